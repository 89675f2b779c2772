"""The entry point. Each command imports what it needs when it runs, so that start-up stays short."""

import io
import logging
import sys

import typer

from textkin.cli import (
    collections,
    compare,
    dedupe,
    doctor,
    embed,
    evaluate,
    index,
    keywords,
    new_words,
    search,
    segment,
    serve,
    summarize,
    train,
    train_segmenter,
)
from textkin.cli.terminal import say
from textkin.errors import TextkinError

app = typer.Typer(
    help="Semantic search and sentence comparison for Chinese and English.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    index.index,
    search.search,
    serve.serve,
    compare.compare,
    evaluate.evaluate,
    segment.segment,
    keywords.keywords,
    summarize.summarize,
    new_words.new_words,
    embed.embed,
    dedupe.dedupe,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(collections.commands, name="collections")
train.commands.command()(train_segmenter.segmenter)
app.add_typer(train.commands, name="train")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows, or the C locale, cannot carry Chinese.
        sys.stdout.reconfigure(encoding="utf-8")
    log = logging.getLogger("textkin")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="textkin")
    except TextkinError as error:
        say(f"Error: {error}")
        sys.exit(1)
