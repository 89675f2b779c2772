"""Options that several commands take."""

from typing import Annotated

from typer import Argument, Option

Name = Annotated[str, Argument(help="The collection's name.")]
StorePath = Annotated[
    str, Option("--store", envvar="TEXTKIN_STORE", help="The store: a folder, or milvus://HOST:PORT.")
]
DEFAULT_STORE = "textkin-data"
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
EncoderSpec = Annotated[
    str | None, Option("--encoder", metavar="SPEC", help="NAME[:MODEL][,option=value...]; sbert by default.")
]
TextFields = Annotated[
    list[str] | None,
    Option("--text-field", help="The column that holds the text; repeat it to join several."),
]
IdField = Annotated[str | None, Option(help="The column that holds the id.")]
LabelField = Annotated[str | None, Option(help="The column that holds each pair's label.")]
Format = Annotated[
    str | None,
    Option("--format", help="The files' format, where their names do not say: csv, jsonl.gz, lines..."),
]
Sheet = Annotated[str | None, Option(help="The one sheet of a workbook to read; all by default.")]
Encoding = Annotated[str | None, Option(help="The files' encoding, if it is not found by itself.")]
