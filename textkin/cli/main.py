"""The entry point. Each command imports what it needs when it runs, so that start-up stays short."""

import gc
import io
import shlex
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from textkin.cli import (
    collections,
    compare,
    doctor,
    embed,
    evaluate,
    index,
    keywords,
    lists,
    mcp,
    new_words,
    search,
    segment,
    serve,
    summarize,
    train,
)
from textkin.cli.groups import with_groups
from textkin.cli.terminal import say, show_log
from textkin.errors import Option, TextkinError
from textkin.messages import LANGUAGE, language_of_locale, translate


class Command(TyperCommand):
    allow_extra_args = True
    """So that `invoke` can refuse them with the remedy."""

    def invoke(self, ctx: Any) -> Any:
        """An error's options are spelt as this command's flags."""
        if ctx.args:
            ctx.fail(
                translate(t"Too many arguments: {' '.join(ctx.args)}. Put a text that has spaces in quotes.")
            )
        flags = {each.name: each.opts[0] for each in self.params if each.opts[0].startswith("-")}

        def spell(option: Option) -> str:
            flag = flags.get(option.name, f"--{option.name.replace('_', '-')}")
            return flag if option.value is None else f"{flag} {shlex.quote(option.value)}"

        try:
            return super().invoke(ctx)
        except TextkinError as error:
            error.change_options(spell)
            raise


app = typer.Typer(
    help="Semantic search and sentence comparison for Chinese and English.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"textkin {version('textkin')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


for command in (
    index.index,
    search.search,
    serve.serve,
    mcp.mcp,
    compare.compare,
    evaluate.evaluate,
    segment.segment,
    keywords.keywords,
    summarize.summarize,
    new_words.new_words,
    embed.embed,
    lists.match,
    lists.classify,
    lists.cluster,
    lists.dedupe,
    doctor.doctor,
):
    app.command(cls=Command)(with_groups(command))
app.add_typer(collections.commands, name="collections")
trainers = typer.Typer(help="Train a model on your own text.", no_args_is_help=True)
for trainer in (train.word2vec, train.encoder, train.segmenter):
    trainers.command(cls=Command)(with_groups(trainer))
app.add_typer(trainers, name="train")


def main() -> None:
    # Records and results pile up without cycles, and the collector would walk them again and again.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows, or the C locale, cannot carry Chinese.
        sys.stdout.reconfigure(encoding="utf-8")
    LANGUAGE.set(language_of_locale())
    show_log()
    try:
        if LANGUAGE.get() == "en":
            app(prog_name="textkin")
        else:
            from textkin.cli.help import run_translated

            run_translated(app)
    except TextkinError as error:
        say(t"Error: {error}")
        sys.exit(1)
