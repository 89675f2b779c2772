"""`textkin new-words`."""

from dataclasses import astuple
from pathlib import Path
from typing import Annotated

from typer import Option

from textkin.cli import options
from textkin.cli.inputs import Reading
from textkin.cli.outputs import check_outputs
from textkin.cli.terminal import print_json, print_table, say


def new_words(
    paths: options.Corpus,
    k: Annotated[int, Option("-k", help="How many words.")] = 100,
    output: Annotated[Path | None, Option("--output", "-o", help="Write them as a user dictionary.")] = None,
    unknown_only: Annotated[
        bool, Option("--unknown-only", help="Leave out the words that jieba knows.")
    ] = False,
    min_count: Annotated[int, Option(help="How often a word must occur.")] = 5,
    max_length: Annotated[int, Option(help="The most characters in a word.")] = 6,
    min_cohesion: Annotated[float, Option(help="The least mutual information, in nats.")] = 1.5,
    min_entropy: Annotated[float, Option(help="The least entropy of the neighbours on each side.")] = 1.0,
    *,
    reading: Reading,
    as_json: options.AsJson = False,
) -> None:
    """Find a Chinese corpus's own words."""
    from textkin.files.output import replacing
    from textkin.text import discovery

    check_outputs([output], paths)
    words = discovery.new_words(
        filter(None, reading.texts(paths)),
        k,
        min_count=min_count,
        max_length=max_length,
        min_cohesion=min_cohesion,
        min_entropy=min_entropy,
        unknown_only=unknown_only,
    )
    if as_json:
        print_json(words)
    elif words:
        print_table(
            ["word", "count", "cohesion", "left entropy", "right entropy", "score"], map(astuple, words)
        )
    if not words:
        say("No Chinese word stands out. Give more text, or lower --min-count.")
    elif output:
        with replacing(output) as file:
            # Without a count, the segmenter chooses one that keeps the word whole.
            file.write("".join(f"{each.word}\n" for each in words).encode())
        say(t"Wrote {len(words):,} words. Look them over, then use them with --dictionary {output}")
