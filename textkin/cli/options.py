"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from textkin.indexer.locations import DEFAULT_FOLDER

DEFAULT_STORE = DEFAULT_FOLDER

Name = Annotated[str, Argument(metavar="NAME", help="The collection's name.")]
StorePath = Annotated[
    str,
    Option(
        "--store", envvar="TEXTKIN_STORE", metavar="PLACE", help="The store: a folder, or milvus://HOST:PORT."
    ),
]
KeepUnanswered = Annotated[
    int,
    Option(
        envvar="TEXTKIN_KEEP_UNANSWERED",
        metavar="N",
        help="Keep each collection's latest N queries that got no sure answer.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
EncoderSpec = Annotated[
    str | None,
    Option(
        "--encoder",
        metavar="SPEC",
        help="NAME[:MODEL][,option=value...]; granite for a new collection, and else sbert.",
    ),
]
PassageTokens = Annotated[
    int | None,
    Option(metavar="N", help="The most tokens in a passage; 256 for a new collection."),
]
RayAddress = Annotated[
    str | None,
    Option(
        "--ray", metavar="ADDRESS", help="Encode on a Ray cluster: HOST:PORT, auto, or local to start one."
    ),
]
Dictionary = Annotated[str | None, Option(metavar="FILE", help="A user dictionary in jieba's format.")]
Segmenter = Annotated[
    str, Option(metavar="METHOD", help="What cuts Chinese: jieba, fmm, bmm, bimm or neural:MODEL.")
]

Corpus = Annotated[list[Path], Argument(metavar="PATH", help="The corpus, in any form that `index` reads.")]
TextsOrPaths = Annotated[
    list[str] | None,
    Argument(metavar="TEXT | PATH", help="Texts; or files and folders, with - for standard input."),
]
ArePaths = Annotated[
    bool | None,
    Option(
        "--file/--text",
        "-f",
        help="Whether the arguments are paths or texts. By default, paths if they look like paths.",
    ),
]
