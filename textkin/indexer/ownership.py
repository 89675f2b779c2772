"""Which stored records a load may overwrite, and which a sync removes, by the files that gave them."""

from collections.abc import Callable, Mapping
from pathlib import Path

from textkin.errors import ConflictError
from textkin.files.records import printable
from textkin.indexer.backend import Claim, Shelf
from textkin.indexer.ingest import DOCUMENT, Feed, Survey, file_and_sheet, mark

_PAGE = 4096


def check_ids_are_free(shelf: Shelf, feed: Feed, texts: Mapping[str, str]) -> None:
    """`texts` are by id. Unrelated tables often both number their rows from 1."""

    def is_another_s(origin: str) -> bool:
        name = file_and_sheet(origin)[0]
        return bool(name) and not feed.gave(origin) and name not in feed.replaced

    with shelf.reading() as table:
        others = {each.id: each.origin for each in table.claims([*texts]) if is_another_s(each.origin)}
        stored = table.by_ids([*others])
    for id_, row in stored.items():
        if row.text != texts[id_]:
            name, sheet = file_and_sheet(others[id_])
            earlier = feed.as_replaced(name)
            raise ConflictError(
                f"The id {id_!r} already has another text, from {f'sheet {sheet!r} of ' if sheet else ''}"
                f"{earlier}. Nothing was written. If this is that file's newer version, give "
                f'--replaces "{earlier}". If not, change the ids or use another collection.',
                param="replaces",
            )


def gone(feed: Feed, survey: Survey, *, sync: bool) -> Callable[[Claim], bool]:
    """Tells the claims that these sources, or those that they replace, made earlier and not this time.

    Without `sync`, only those on records that were given again, which thereby change hands.
    """
    folders = {Path(printable(str(each.path.resolve()))) for each in feed.sources if each.path.is_dir()}
    home = feed.home.resolve()
    folders.update(home / name for name in feed.replaced)
    sheets = {each.sheet for each in feed.sources if each.format == "workbook"} or {None}
    unread = {file_and_sheet(origin)[1] for origin in survey.unread_sheets if origin}

    def is_gone(claim: Claim) -> bool:
        is_given = (key := mark(claim.id)) in survey.origins
        if survey.origins.get(key) == claim.origin or not (sync or is_given):
            return False
        if claim.origin != DOCUMENT:
            name, sheet = file_and_sheet(claim.origin)
            if feed.gave(claim.origin):
                return claim.origin not in survey.unread_sheets
            was_read = not sheets.isdisjoint((None, sheet)) and sheet not in unread
            return name in feed.replaced and (is_given or was_read)
        for place in (path := home / claim.id, *path.parents):
            if place in survey.unread:
                return False
            if place in folders:
                return True
        return False

    return is_gone


def remove_gone(shelf: Shelf, is_gone: Callable[[Claim], bool]) -> int:
    last, removed = Claim("", ""), 0
    while True:
        with shelf.writing() as table:
            if not (claims := table.claims_after(last, _PAGE)):
                break
            last, left = claims[-1], [*filter(is_gone, claims)]
            table.release(left)
            ids = {claim.id for claim in left}
            ids -= {claim.id for claim in table.claims([*ids])}
            table.write(deleting=[row.key for row in table.by_ids([*ids]).values()])
            removed += len(ids)
    if removed:
        shelf.optimize()
    return removed
