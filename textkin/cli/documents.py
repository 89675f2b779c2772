"""The texts that `keywords` and `summarize` work on."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from textkin.cli.terminal import say
from textkin.errors import InputError

if TYPE_CHECKING:
    from textkin.indexer.records import Record

Inputs = Annotated[
    list[str] | None,
    Argument(
        metavar="TEXT | PATH...",
        help="A text; or documents, folders and tables, with - for standard input. A .txt file is one text.",
    ),
]
Text = Annotated[str | None, Option("--text", help="A text that might be taken for a path.")]

_PROSE = re.compile(r"[\s\u3000-\u9fff]")
_PATH = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,7}\Z|\A[\w.~:-]*[/\\][\w./\\-]*\Z")


def paths_or_text(inputs: list[str] | None, text: str | None) -> tuple[list[Path], str | None]:
    """A lone argument is a text if no file has that name and it does not look like a mistyped one."""
    if inputs and text is not None:
        raise InputError("Give either files or --text.")
    match inputs:
        case [one] if _PROSE.search(one) and not (len(one) < 256 and _PATH.search(one)) and not _exists(one):
            return [], one
    return [*map(Path, inputs or ())], text


def _exists(path: str | Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises on a long name.)


def read_documents(
    paths: list[Path],
    text_fields: list[str] | None,
    id_field: str | None,
    encoding: str | None,
    format: str | None,
    sheet: str | None,
) -> "list[Record]":
    """As `index` reads them, except that a plain file is one text unless its format is `lines`."""
    import orjson

    from textkin.files.documents import DOCUMENT_FORMATS
    from textkin.files.records import Fields, printable
    from textkin.files.source import open_sources
    from textkin.indexer.ingest import Feed, describe
    from textkin.indexer.records import Record

    for path in paths:
        if str(path) != "-" and not _exists(path):
            raise InputError(
                f"There is no file {str(path)[:200]!r}. Check the path, or give a text with --text."
            )
    with open_sources(paths, encoding, format, sheet) as sources:
        folders = [source.path for source in sources if source.path.is_dir()]
        plain = () if format or text_fields or id_field else ("", ".txt")
        whole = [
            replace(source, stated_format="text")
            if source.plain_name.suffix.lower() in plain and source.path not in folders
            else source
            for source in sources
        ]
        # Each table has ids of its own. Documents are read together, so that none is read twice.
        documents = [each for each in whole if each.path in folders or each.format in DOCUMENT_FORMATS]
        tables = [
            [each] for each in whole if each.path not in folders and each.format not in DOCUMENT_FORMATS
        ]
        records: list[Record] = []
        prefixes: list[str] = []

        def keep(id_: str, text: str, fields: str) -> None:
            metadata = orjson.loads(fields)
            # Several folders may have sub-folders of one name, or none. A document's id is its path.
            if len(folders) > 1 and list(metadata) == ["folder"] and "/" in id_:
                metadata["folder"] = id_.rpartition("/")[0]
            records.append(Record(id_, text, metadata))

        for group in filter(None, [documents, *tables]):
            feed = Feed(group, Fields(text_fields or (), id_field), Path.cwd())
            survey = feed.survey(lambda record, claim: keep(*record))
            prefixes += ["" if group is documents else f"{printable(group[0].label)}:"] * survey.records
            for line in describe(survey.skipped):
                say(line)
    if len({record.id for record in records}) == len(records):
        return records
    return [replace(each, id=prefix + each.id) for prefix, each in zip(prefixes, records, strict=True)]
