"""`textkin segment`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from textkin.cli import options
from textkin.cli.terminal import harmless, print_json, print_table, say
from textkin.errors import InputError

if TYPE_CHECKING:
    from textkin.files.source import Source
    from textkin.text.segmenters.scoring import Scores

Dictionary = Annotated[str | None, Option(metavar="FILE", help="A user dictionary in jieba's format.")]


def segment(
    texts: Annotated[list[str] | None, Argument(help="Texts to cut.")] = None,
    files: Annotated[
        list[Path] | None,
        Option("--file", "-f", help="Cut a file's or folder's records instead; - for standard input."),
    ] = None,
    gold: Annotated[
        Path | None, Option(metavar="FILE", help="Score against lines of words with spaces between them.")
    ] = None,
    method: Annotated[
        Literal["jieba", "fmm", "bmm", "bimm", "neural"] | None,
        Option(help="jieba by default, or neural if there is a --model."),
    ] = None,
    mode: Annotated[Literal["precise", "full", "search"], Option(help="jieba's mode.")] = "precise",
    hmm: Annotated[bool, Option(help="Whether jieba guesses words that its dictionary lacks.")] = True,
    dictionary: Dictionary = None,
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
    separator: Annotated[str, Option(help="What to print between words.", show_default="a space")] = " ",
    text_field: options.TextFields = None,
    encoding: options.Encoding = None,
    format: options.Format = None,
    sheet: options.Sheet = None,
    as_json: options.AsJson = False,
) -> None:
    """Cut Chinese into words, or score a segmenter."""
    from textkin.files.source import open_sources
    from textkin.indexer.ingest import batched
    from textkin.text.segmenters import load_segmenter
    from textkin.text.segmenters.scoring import score, segmented_lines
    from textkin.text.wordlists import read_dictionary

    if sum(map(bool, (texts, files, gold))) != 1:
        raise InputError("Give one of these: texts, --file PATH or --gold FILE.")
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
    for text in texts or ():
        if Path(text).suffix and os.path.isfile(text):  # noqa: PTH113 (Path's raises for a long name)
            say(f"Cutting the name {text} itself. For that file's text, write --file {text}.")
    with open_sources([gold] if gold else files or [], encoding, format, sheet) as sources:
        read = texts or texts_of(sources, text_field)
        if gold:
            words = [entry.word for entry in read_dictionary(known)] if known else None
            scores = score(segmenter, segmented_lines(read), words)
            return print_json(scores) if as_json else print_scores(scores)
        for batch in batched(read, len):
            if as_json:
                for pieces in segmenter.cut_many(batch):
                    print_json(pieces)
            else:
                lines = segmenter.cut_many(line for text in batch for line in text.splitlines() or [""])
                print(harmless("\n".join(separator.join(filter(str.strip, pieces)) for pieces in lines)))
    return None


def texts_of(sources: "list[Source]", text_fields: list[str] | None) -> Iterator[str]:
    """Blank rows are kept, so that the lines of the output match those of the input."""
    from textkin.files.records import BLANK_ROWS, Fields, read_records

    for source in sources:
        for record in read_records(source, Fields(text_fields or ())):
            if record.text or record.skipped == BLANK_ROWS:
                yield record.text
            else:
                say(f"Skipped ({record.skipped}): {record.detail or record.source.label}")


def print_scores(scores: "Scores") -> None:
    shares = scores.precision, scores.recall, scores.f1, scores.unknown_recall
    cells = ["-" if share is None else f"{100 * share:.1f}" for share in shares]
    print_table(
        ["precision", "recall", "F1", "recall on unknown", "words", "unknown"],
        [[*cells, f"{scores.words:,}", f"{scores.unknown_words:,}"]],
    )
