"""`textkin train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textkin.cli import options
from textkin.cli.inputs import PairReading, Reading
from textkin.cli.outputs import check_outputs
from textkin.cli.segment import print_scores
from textkin.cli.terminal import print_json, print_table, print_text, progress, say
from textkin.errors import InputError


def word2vec(
    paths: options.Corpus,
    output: Annotated[Path, Option("--output", "-o", help="Where to write the vectors.")] = Path(
        "models/word2vec.bin"
    ),
    dim: Annotated[int, Option(help="Numbers in a vector.")] = 200,
    epochs: Annotated[int, Option(help="Passes over the corpus.")] = 10,
    window: Annotated[int, Option(help="Words on each side that count as context.")] = 5,
    min_count: Annotated[int, Option(help="Rarer words get no vector.")] = 2,
    dictionary: options.Dictionary = None,
    segmenter: options.Segmenter = "jieba",
    *,
    reading: Reading,
    as_json: options.AsJson = False,
) -> None:
    """Train skip-gram word vectors with gensim."""
    from textkin.training.word_vectors import train_word2vec

    check_outputs([output], [*paths, dictionary])
    result = train_word2vec(
        filter(None, reading.texts(paths)),
        output,
        dim=dim,
        epochs=epochs,
        window=window,
        min_count=min_count,
        dictionary=dictionary,
        segmenter=segmenter,
        progress=progress,
    )
    say(t"Wrote vectors for {result.words:,} words. Use them with --encoder {result.encoder}")
    if as_json:
        print_json(result)


def encoder(
    pairs: Annotated[Path, Argument(help="Questions with their answers, or labelled pairs of texts.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write the model to.")] = Path(
        "models/encoder"
    ),
    encoder: Annotated[str, Option(metavar="SPEC", help="The sbert model to start from.")] = "sbert",
    test: Annotated[Path | None, Option(metavar="FILE", help="Judge by these pairs; hold none out.")] = None,
    held_out: Annotated[float | None, Option(help="The share of pairs to judge by; 0.2 by default.")] = None,
    epochs: Annotated[int, Option(help="Passes over the pairs.")] = 1,
    batch_size: Annotated[int, Option(help="Pairs in a step.")] = 32,
    learning_rate: Annotated[float, Option(help="The highest step size.")] = 5e-5,
    seed: Annotated[int, Option(help="Decides the order of the pairs, and dropout.")] = 0,
    *,
    reading: PairReading,
    as_json: options.AsJson = False,
) -> None:
    """Fine-tune an encoder on an FAQ or on labelled pairs."""
    from textkin.training.encoder import train_encoder

    given = reading.pairs(pairs)
    if given.labels is None:
        say(
            "No labels were found, so every pair counts as a match. "
            "If a column holds some, name it with --label-field."
        )
    result = train_encoder(
        given,
        output,
        encoder,
        test=reading.pairs(test) if test else None,
        held_out=held_out,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
        progress=progress,
    )
    say(t"Trained on {result.trained_pairs:,} pairs, and judged by {result.held_out_pairs:,} others.")
    if result.sampled_negatives:
        say(t"Mismatches made from the judging pairs, which have no labels: {result.sampled_negatives:,}.")
    if result.repeats_left_out:
        say(t"Pairs left out because the test file has them too: {result.repeats_left_out:,}.")
    if result.long_texts:
        say(t"Texts past the model's token limit, learnt from their start only: {result.long_texts:,}.")
    say(t"Wrote the model. Use it with --encoder {result.after.encoder}")
    if as_json:
        print_json(result)
    else:
        stages = {"before": result.before, "after": result.after}
        print_table(
            ["", "spearman", "pearson"], ([name, s.spearman, s.pearson] for name, s in stages.items())
        )
        print_text(t"\n{result.verdict}")


def segmenter(
    paths: Annotated[
        list[Path],
        Argument(metavar="PATH", help="Text with spaces between words, in any form that `index` reads."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="Where to write the model.")] = Path(
        "models/segmenter.safetensors"
    ),
    raw: Annotated[bool, Option("--raw", help="The text is not segmented: let jieba label it.")] = False,
    dictionary: options.Dictionary = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Judge by these lines; hold none out.")] = None,
    held_out: Annotated[float | None, Option(help="The share of lines to judge by; 0.05 by default.")] = None,
    epochs: Annotated[int, Option(help="Passes over the text.")] = 10,
    seed: Annotated[int, Option(help="Decides the first weights, the order and dropout.")] = 0,
    *,
    reading: Reading,
    as_json: options.AsJson = False,
) -> None:
    """Train the neural segmenter, and report how well it does."""
    from textkin.text.segmenters import load_segmenter
    from textkin.training.segmenter import train_segmenter

    if dictionary and not raw:
        raise InputError("--dictionary helps jieba to label raw text. Add --raw, or leave it out.")
    result = train_segmenter(
        reading.texts(paths),
        output,
        raw=raw and load_segmenter(dictionary=dictionary),
        test=reading.texts([test]) if test else None,
        held_out=held_out,
        epochs=epochs,
        seed=seed,
        progress=progress,
    )
    say(t"Trained on {result.trained_words:,} words in {result.trained_lines:,} lines.")
    if result.repeats_left_out:
        say(t"Lines left out because they also judge the model: {result.repeats_left_out:,}.")
    say(t"Wrote the model. Use it with --model {result.model}, or segmenter=neural:{result.model}")
    if as_json:
        print_json(result)
    elif result.scores:
        lines = result.held_out_lines
        say(
            t"On {lines:,} other lines, as jieba cuts them:"
            if raw and not test
            else t"On {lines:,} other lines:"
        )
        print_scores(result.scores)
