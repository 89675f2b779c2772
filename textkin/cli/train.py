"""`textkin train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from textkin.cli import options
from textkin.cli.terminal import progress, say
from textkin.errors import InputError

commands = Typer(help="Train a model on your own text.", no_args_is_help=True)


@commands.command()
def word2vec(
    paths: Annotated[list[Path], Argument(help="The corpus, in any form that `index` reads.")],
    output: Annotated[Path, Option("--output", "-o", help="Where to write the vectors.")] = Path(
        "models/word2vec.bin"
    ),
    dim: Annotated[int, Option(min=2, max=4096, help="Numbers in a vector.")] = 200,
    epochs: Annotated[int, Option(min=1, help="Passes over the corpus.")] = 10,
    window: Annotated[int, Option(min=1, help="Words on each side that count as context.")] = 5,
    min_count: Annotated[int, Option(min=1, help="Rarer words get no vector.")] = 2,
    dictionary: Annotated[
        str | None, Option(metavar="FILE", help="A user dictionary in jieba's format.")
    ] = None,
    text_field: options.TextFields = None,
    id_field: options.IdField = None,
    encoding: options.Encoding = None,
) -> None:
    """Train skip-gram word vectors with gensim."""
    from textkin.embeddings.spec import Spec
    from textkin.files.records import Fields
    from textkin.files.source import open_sources
    from textkin.indexer.ingest import Feed
    from textkin.text.analyser import TextOptions
    from textkin.training.word_vectors import Settings, train_word_vectors

    if output.suffix in (".gz", ".xz") or output.resolve() in [path.resolve() for path in paths]:
        raise InputError(
            f"{output} cannot take the vectors. Name a new, uncompressed file, such as words.bin."
        )
    with open_sources(paths, encoding) as sources, progress("Training", epochs) as advance:
        batches = Feed(sources, Fields(text_field or (), id_field), Path.cwd()).batches()
        texts = ([record["text"] for record in batch] for batch in batches)
        settings = Settings(dim, epochs, window, min_count)
        words = train_word_vectors(
            texts, output, settings, TextOptions(dictionary=dictionary), lambda: advance(1)
        )
    say(
        f"Wrote vectors for {words:,} words. "
        f"Use them with --encoder {Spec('word2vec', str(output)).having(dictionary=dictionary)}"
    )
