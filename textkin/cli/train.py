"""`textkin train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from textkin.cli import options
from textkin.cli.terminal import harmless, print_json, print_table, progress, say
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
    segmenter: Annotated[
        str | None, Option(help="jieba (the default), fmm, bmm, bimm or neural:MODEL.")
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
            texts,
            output,
            settings,
            TextOptions(dictionary=dictionary, segmenter=segmenter or "jieba"),
            lambda: advance(1),
        )
    spec = Spec("word2vec", str(output)).having(dictionary=dictionary, segmenter=segmenter)
    say(f"Wrote vectors for {words:,} words. Use them with --encoder {spec}")


@commands.command()
def encoder(
    pairs: Annotated[Path, Argument(help="Pairs of texts with labels, in any form that `compare` reads.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write the model to.")] = Path(
        "models/encoder"
    ),
    encoder: Annotated[str, Option(metavar="SPEC", help="The sbert model to start from.")] = "sbert",
    test: Annotated[Path | None, Option(metavar="FILE", help="Judge by these pairs; hold none out.")] = None,
    held_out: Annotated[float | None, Option(help="The share of pairs to judge by; 0.2 by default.")] = None,
    epochs: Annotated[int, Option(min=1, help="Passes over the pairs.")] = 1,
    batch_size: Annotated[int, Option(min=2, help="Pairs in a step.")] = 32,
    learning_rate: Annotated[float, Option(help="The highest step size.")] = 5e-5,
    seed: Annotated[int, Option(help="Decides the order of the pairs, and dropout.")] = 0,
    text_field: Annotated[
        list[str] | None, Option("--text-field", help="The columns that hold the two texts; give it twice.")
    ] = None,
    label_field: options.LabelField = None,
    encoding: options.Encoding = None,
    format: options.Format = None,
    sheet: options.Sheet = None,
    as_json: options.AsJson = False,
) -> None:
    """Fine-tune an encoder on labelled pairs, and report what it gained."""
    from textkin.evaluation.pairs import load_pairs
    from textkin.files.pairs import PairFields
    from textkin.files.source import open_sources
    from textkin.training.encoder import train_encoder

    with open_sources([pairs, test or pairs], encoding, format, sheet) as sources:
        loaded = [
            load_pairs(replace(source, tell=say), PairFields(text_field or (), label_field))
            for source in sources
        ]
    result = train_encoder(
        loaded[0],
        output,
        encoder,
        test=loaded[-1] if test else None,
        held_out=held_out,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
        progress=progress,
    )
    say(f"Trained on {result.trained_pairs:,} pairs, and judged by {result.held_out_pairs:,} others.")
    if result.repeats_left_out:
        say(f"Pairs left out because the test file has them too: {result.repeats_left_out:,}.")
    if result.long_texts:
        say(f"Texts past the model's token limit, learnt from their start only: {result.long_texts:,}.")
    say(f"Wrote the model. Its spec is {result.after.encoder}")
    if as_json:
        print_json(result)
    else:
        stages = {"before": result.before, "after": result.after}
        print_table(
            ["", "spearman", "pearson"], ([name, s.spearman, s.pearson] for name, s in stages.items())
        )
        print(f"\n{harmless(result.verdict)}")
