"""Which stored records a load may overwrite, and which a sync removes, by the files that gave them."""

from collections.abc import Callable, Mapping
from pathlib import Path

from textkin.errors import ConflictError, Option
from textkin.files.records import printable
from textkin.indexer.backend import RecordSource
from textkin.indexer.collection import Collection
from textkin.indexer.ingest.read import DOCUMENT, RecordReader, Survey, file_and_sheet, id_hash

_PAGE = 4096


def check_ids_are_free(collection: Collection, reader: RecordReader, texts: Mapping[str, str]) -> None:
    """`texts` are by id. Unrelated tables often both number their rows from 1."""

    def is_another_s(origin: str) -> bool:
        name = file_and_sheet(origin)[0]
        return bool(name) and not reader.gave(origin) and name not in reader.replaced

    with collection.reading() as transaction:
        others = {each.id: each.origin for each in transaction.sources([*texts]) if is_another_s(each.origin)}
        stored = transaction.get([*others])
    for id_, row in stored.items():
        if row.text != texts[id_]:
            name, sheet = file_and_sheet(others[id_])
            earlier = reader.as_replaced(name)
            raise ConflictError(
                t"The id {id_!r} already has another text, from {f'sheet {sheet!r} of ' if sheet else ''}"
                t"{earlier}. Nothing was written. If this is that file's newer version, give "
                t"{Option('replaces', earlier)}. If not, change the ids or use another collection.",
                param="replaces",
                earlier=earlier,
            )


def gone(reader: RecordReader, survey: Survey, *, sync: bool) -> Callable[[RecordSource], bool]:
    """Tells the records that these files, or those that they replace, gave earlier and not this time.

    Without `sync`, only those that were given again, which thereby change hands.
    """
    folders = {Path(printable(str(each.path.resolve()))) for each in reader.sources if each.path.is_dir()}
    home = reader.home.resolve()
    folders.update(home / name for name in reader.replaced)
    sheets = {each.sheet for each in reader.sources if each.format == "workbook"} or {None}
    unread = {file_and_sheet(origin)[1] for origin in survey.unread_sheets if origin}

    def is_gone(source: RecordSource) -> bool:
        is_given = (key := id_hash(source.id)) in survey.origins
        if survey.origins.get(key) == source.origin or not (sync or is_given):
            return False
        if source.origin != DOCUMENT:
            name, sheet = file_and_sheet(source.origin)
            if reader.gave(source.origin):
                return source.origin not in survey.unread_sheets
            was_read = not sheets.isdisjoint((None, sheet)) and sheet not in unread
            return name in reader.replaced and (is_given or was_read)
        for place in (path := home / source.id, *path.parents):
            if place in survey.unread:
                return False
            if place in folders:
                return True
        return False

    return is_gone


def remove_gone(collection: Collection, is_gone: Callable[[RecordSource], bool]) -> int:
    last, removed = RecordSource("", ""), 0
    while True:
        with collection.writing() as transaction:
            if not (sources := transaction.sources_after(last, _PAGE)):
                break
            last, left = sources[-1], [*filter(is_gone, sources)]
            transaction.change_sources([], left)
            ids = {source.id for source in left}
            ids -= {source.id for source in transaction.sources([*ids])}
            transaction.write(deleting=[*ids])
            removed += len(ids)
    if removed:
        collection.optimize()
    return removed
