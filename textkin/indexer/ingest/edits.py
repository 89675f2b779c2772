"""Carrying an operator's edits over to the next version of a record's file.

An edited record keeps its claim on the file, and the claim's stamp notes what the file had given for each
part that was edited. That is the base of a three-way merge: a part that the file still gives so is kept.
"""

from collections.abc import Callable, Sequence
from typing import Any

import orjson

from textkin.errors import ConflictError, Option
from textkin.indexer.backend import RecordSource
from textkin.indexer.collection import Collection
from textkin.indexer.ingest.changes import claims_of
from textkin.indexer.ingest.plan import Step
from textkin.indexer.ingest.read import file_and_sheet
from textkin.indexer.records import Row
from textkin.runtime.cache import digest

type Part = tuple[str, str]
type Base = dict[str, str]
"""For the digest of a part's name, that of its value in the file. The text is always there, to know it by."""
type Keep = Callable[[Row, RecordSource | None], None]

_TEXT = ("text", "")
_ABSENT = ""


def is_edited(claim: RecordSource) -> bool:
    """A table gives no stamps of its own."""
    return bool(claim.stamp) and "\n" in claim.origin


def stamped(claim: RecordSource, old: Row, new: Row) -> RecordSource:
    """The claim of a record that is edited from `old` to `new`. A document's stays as it is."""
    if "\n" not in claim.origin:
        return claim
    earlier = orjson.loads(claim.stamp or "{}")
    return claim._replace(stamp=_stamp(_digests(_parts(old)) | earlier, _digests(_parts(new))))


class Edits:
    """Those made to the records of the sources that a load reads or takes over."""

    def __init__(self, collection: Collection | None, steps: Sequence[Step], *, overwrite: bool) -> None:
        self._collection, self._overwrite = collection, overwrite
        wanted = {source.name for step in steps for source in (step.own, *step.earlier)}
        self._waiting: dict[str, tuple[Row, Base]] = {}
        if collection is not None:
            claims = filter(is_edited, claims_of(collection))
            stamps = {each.id: each.stamp for each in claims if file_and_sheet(each.origin)[0] in wanted}
            with collection.reading() as transaction:
                rows = transaction.get([*stamps]).values()
            self._waiting = {row.id: (row, orjson.loads(stamps[row.id])) for row in rows}
        # A sheet's ids may be renumbered, and those that come from its name change with that.
        self._by_text: dict[str, list[str]] = {}
        for id_, (row, base) in self._waiting.items():
            for text in {base[_digest(_TEXT)], _digest(row.text)}:
                self._by_text.setdefault(text, []).append(id_)
        self._taken: set[str] = set()

    def applied(self, keep: Keep) -> Keep:
        """Passes on each row of a file with its edits."""

        def merging(row: Row, claim: RecordSource | None) -> None:
            if row.id in self._waiting:
                self._taken.add(row.id)
            if claim and (id_ := self._edited_as(row)):
                merged = self._merged(row, *self._waiting.pop(id_))
                row, claim = merged, stamped(claim, row, merged)
            keep(row, claim)

        return merging if self._waiting else keep

    def check_lost(self, leaving: Sequence[RecordSource]) -> None:
        """After the last row: refuses to replace or remove an edited record whose row was not found."""
        lost = self._waiting.keys() & {*self._taken, *(claim.id for claim in leaving)}
        if lost and not self._overwrite:
            row, _ = self._waiting[min(lost)]
            raise ConflictError(
                t"The record {row.text[:60]!r} was edited here, and the file has reworded or removed its "
                t"row. Nothing was written. To give up that edit, give {Option('overwrite')}.",
                param="overwrite",
            )

    def _edited_as(self, row: Row) -> str | None:
        """The id of the edited record that this row gave. Several rows may have one text."""
        ids = [id_ for id_ in self._by_text.get(_digest(row.text), ()) if id_ in self._waiting]
        if not ids or self._collection is None:
            return None
        if row.id in ids:
            return row.id
        return None if any(each.text == row.text for each in self._collection.get([row.id])) else ids[0]

    def _merged(self, given: Row, edited: Row, base: Base) -> Row:
        parts, own = _parts(given), _parts(edited)
        theirs, ours = _digests(parts), _digests(own)
        for part in [*parts | own]:
            name = _digest(part)
            if name not in base or ours.get(name, _ABSENT) in (base[name], theirs.get(name, _ABSENT)):
                continue
            if theirs.get(name, _ABSENT) != base[name]:
                if not self._overwrite:
                    raise ConflictError(
                        t"The field {part[1]!r} of the record {edited.text[:60]!r} was edited here, and the "
                        t"file has changed it in another way. Nothing was written. Make the two agree or, "
                        t"to take the file's version, give {Option('overwrite')}.",
                        param="overwrite",
                    )
            elif part in own:
                parts[part] = own[part]
            else:
                del parts[part]
        metadata = {name: value for (kind, name), value in parts.items() if kind == "field"}
        variants = [name for kind, name in parts if kind == "variant"]
        row = Row(given.id, parts[_TEXT], orjson.dumps(metadata).decode(), orjson.dumps(variants).decode())
        return row.adding(edited.added_variants())


def _parts(row: Row) -> dict[Part, Any]:
    """Added variants are no part, since every load keeps them."""
    fields = {("field", name): value for name, value in orjson.loads(row.metadata).items()}
    variants = {("variant", each): True for each in orjson.loads(row.variants) if isinstance(each, str)}
    return {_TEXT: row.text, **fields, **variants}


def _digest(value: object) -> str:
    return digest(value)[:12]


def _digests(parts: dict[Part, Any]) -> Base:
    return {_digest(part): _digest(value) for part, value in parts.items()}


def _stamp(given: Base, edited: Base) -> str:
    """Empty if the two agree."""
    base = {
        name: given.get(name, _ABSENT)
        for name in given | edited
        if given.get(name, _ABSENT) != edited.get(name, _ABSENT)
    }
    if not base:
        return ""
    text = _digest(_TEXT)
    return orjson.dumps(base | {text: given[text]}, option=orjson.OPT_SORT_KEYS).decode()
