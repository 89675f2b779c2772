"""`textkin segment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from textkin.cli import options
from textkin.cli.inputs import Reading, texts_or_paths
from textkin.cli.terminal import harmless, print_json, print_table
from textkin.errors import InputError

if TYPE_CHECKING:
    from textkin.text.segmenters.scoring import Scores


def segment(
    inputs: options.TextsOrPaths = None,
    are_paths: options.ArePaths = None,
    gold: Annotated[
        Path | None, Option(metavar="FILE", help="Score against lines of words with spaces between them.")
    ] = None,
    method: Annotated[
        Literal["jieba", "fmm", "bmm", "bimm", "neural"] | None,
        Option(help="jieba by default, or neural if there is a --model."),
    ] = None,
    mode: Annotated[Literal["precise", "full", "search"], Option(help="jieba's mode.")] = "precise",
    hmm: Annotated[bool, Option(help="Whether jieba guesses words that its dictionary lacks.")] = True,
    dictionary: options.Dictionary = None,
    extend: Annotated[
        bool, Option("--extend", help="fmm, bmm, bimm: use jieba's words as well as the dictionary's.")
    ] = False,
    keep_latin: Annotated[
        bool, Option("--keep-latin", help="fmm, bmm, bimm: keep runs of letters and digits whole.")
    ] = False,
    model: Annotated[str | None, Option(metavar="PATH", help="A model from `train segmenter`.")] = None,
    known: Annotated[
        str | None, Option(metavar="FILE", help="With --gold: the known words; the segmenter's by default.")
    ] = None,
    separator: Annotated[
        str, Option(metavar="TEXT", help="What to print between words.", show_default="a space")
    ] = " ",
    *,
    reading: Reading,
    as_json: options.AsJson = False,
) -> None:
    """Cut Chinese into words, or score a segmenter."""
    from textkin.runtime.batching import in_batches
    from textkin.text.segmenters import load_segmenter
    from textkin.text.segmenters.scoring import score, segmented_lines
    from textkin.text.wordlists import read_dictionary

    if bool(inputs) == bool(gold):
        raise InputError("Give texts or files, or else --gold FILE.")
    if known and not gold:
        raise InputError("--known is for scoring. Add --gold FILE, or use --dictionary.")
    segmenter = load_segmenter(
        method or ("neural" if model else "jieba"),
        mode=mode,
        hmm=hmm,
        dictionary=dictionary,
        extend=extend,
        keep_latin=keep_latin,
        model=model,
    )
    texts, paths = ([], [gold]) if gold else texts_or_paths(inputs, are_paths)
    read = texts or reading.texts(paths)
    if gold:
        words = [entry.word for entry in read_dictionary(known)] if known else None
        scores = score(segmenter, segmented_lines(read), words)
        (print_json if as_json else print_scores)(scores)
        return
    for batch in in_batches(read, len):
        if as_json:
            for pieces in segmenter.cut_many(batch):
                print_json(pieces)
        else:
            lines = segmenter.cut_many(line for text in batch for line in text.splitlines() or [""])
            print(harmless("\n".join(separator.join(filter(str.strip, pieces)) for pieces in lines)))


def print_scores(scores: Scores) -> None:
    shares = scores.precision, scores.recall, scores.f1, scores.unknown_recall
    cells = ["-" if share is None else f"{100 * share:.1f}" for share in shares]
    print_table(
        ["precision", "recall", "F1", "recall on unknown", "words", "unknown"],
        [[*cells, f"{scores.words:,}", f"{scores.unknown_words:,}"]],
    )
