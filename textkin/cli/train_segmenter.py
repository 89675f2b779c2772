"""`textkin train segmenter`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textkin.cli import options
from textkin.cli.segment import Dictionary, print_scores, texts_of
from textkin.cli.terminal import print_json, progress, say
from textkin.errors import InputError


def segmenter(
    paths: Annotated[
        list[Path], Argument(help="Text with spaces between words, in any form that `index` reads.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="Where to write the model.")] = Path(
        "models/segmenter.safetensors"
    ),
    raw: Annotated[bool, Option("--raw", help="The text is not segmented: let jieba label it.")] = False,
    dictionary: Dictionary = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Judge by these lines; hold none out.")] = None,
    held_out: Annotated[float | None, Option(help="The share of lines to judge by; 0.05 by default.")] = None,
    epochs: Annotated[int, Option(min=1, help="Passes over the text.")] = 10,
    seed: Annotated[int, Option(help="Decides the first weights, the order and dropout.")] = 0,
    text_field: options.TextFields = None,
    encoding: options.Encoding = None,
    format: options.Format = None,
    sheet: options.Sheet = None,
    as_json: options.AsJson = False,
) -> None:
    """Train the neural segmenter, and report how well it does."""
    from textkin.files.source import open_sources
    from textkin.text.segmenters import load_segmenter
    from textkin.training.segmenter import train_segmenter

    if dictionary and not raw:
        raise InputError("--dictionary helps jieba to label raw text. Add --raw, or leave it out.")
    with (
        open_sources(paths, encoding, format, sheet) as sources,
        open_sources([test] if test else [], encoding, format, sheet) as tests,
    ):
        result = train_segmenter(
            texts_of(sources, text_field),
            output,
            raw=raw and load_segmenter(dictionary=dictionary),
            test=texts_of(tests, text_field) if test else None,
            held_out=held_out,
            epochs=epochs,
            seed=seed,
            progress=progress,
        )
    say(f"Trained on {result.trained_words:,} words in {result.trained_lines:,} lines.")
    if result.repeats_left_out:
        say(f"Lines left out because they also judge the model: {result.repeats_left_out:,}.")
    say(f"Wrote the model. Use it with --model {result.model}, or segmenter=neural:{result.model}")
    if as_json:
        print_json(result)
    elif result.scores:
        say(f"On {result.held_out_lines:,} other lines{', as jieba cuts them' * (raw and not test)}:")
        print_scores(result.scores)
