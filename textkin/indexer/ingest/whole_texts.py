"""Files as records in memory, for work on whole texts, such as keywords and summaries."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import orjson

from textkin.files.documents import DOCUMENT_FORMATS
from textkin.files.records import Fields, printable
from textkin.files.source import Source
from textkin.indexer.ingest.read import RecordReader, Skipped
from textkin.indexer.records import Record


def read_whole_texts(
    sources: Sequence[Source], fields: Fields, on_skipped: Callable[[dict[str, Skipped]], None]
) -> list[Record]:
    """As for indexing, except that a plain file is one text unless its format is `lines`."""
    folders = [source.path for source in sources if source.path.is_dir()]
    documents, tables = list[Source](), list[list[Source]]()
    for source in sources:
        is_plain = source.plain_name.suffix.lower() in ("", ".txt")
        if source.path in folders or source.format in DOCUMENT_FORMATS:
            documents.append(source)
        elif is_plain and not (source.stated_format or fields.text or fields.id):
            documents.append(replace(source, stated_format="text"))
        else:
            tables.append([source])
    records: list[Record] = []
    prefixes: list[str] = []

    def keep(id_: str, text: str, packed: str) -> None:
        metadata = orjson.loads(packed)
        # Several folders may have sub-folders of one name, or none. A document's id is its path.
        if len(folders) > 1 and list(metadata) == ["folder"] and "/" in id_:
            metadata["folder"] = id_.rpartition("/")[0]
        records.append(Record(id_, text, metadata))

    # Each table has ids of its own. Documents are read together, so that none is read twice.
    for group in filter(None, [documents, *tables]):
        survey = RecordReader(group, fields, Path.cwd()).survey(lambda row, _: keep(*row[:3]))
        prefixes += ["" if group is documents else f"{printable(group[0].label)}:"] * survey.records
        on_skipped(survey.skipped)
    if len({record.id for record in records}) == len(records):
        return records
    return [replace(each, id=prefix + each.id) for prefix, each in zip(prefixes, records, strict=True)]
