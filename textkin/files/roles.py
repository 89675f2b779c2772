"""Columns that a person names as wordings or answer. They are read as if they had the usual headings."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from textkin.errors import InputError
from textkin.files import records
from textkin.files.documents import DOCUMENT_FORMATS
from textkin.files.entries import is_answer, is_variants
from textkin.files.objects import ID_NAMES, OBJECT_FORMATS, Objects, read_objects
from textkin.files.records import Fields, FileRecord
from textkin.files.rows import KEY_SETS, Column, choose_columns, find, numbered, present, read_tables
from textkin.files.source import Source, naming_bad_rows


@dataclass(frozen=True)
class Roles:
    variant_fields: Sequence[str] = ()
    answer_field: str | None = None
    named_only: bool = False
    """Whether a usual heading no longer makes a column the id, the answer or wordings."""

    def apply_to(self, source: Source) -> bool:
        has_columns = not source.path.is_dir() and source.format not in (*DOCUMENT_FORMATS, "lines")
        return has_columns and self != Roles()

    def read(self, source: Source, fields: Fields) -> Iterator[FileRecord]:
        return naming_bad_rows(source, partial(self._read, fields))

    def _read(self, fields: Fields, source: Source) -> Iterator[FileRecord]:
        if source.format in OBJECT_FORMATS:
            yield from records.with_dates(
                lambda each: records.from_objects(each, self._objects(each, fields), fields), source
            )
            return
        stated = [*fields.text, *filter(None, [fields.id])]
        for table in read_tables(
            source, fields.headings(), partial(numbered, stated) if fields.text else None
        ):
            if table.header:
                choose_columns(table.source, None, self._check, table.header)
                renamed = choose_columns(table.source, None, partial(self._renamed, fields), table.header)
                yield from records.from_table(
                    replace(table, header=renamed), _same_text(fields, table.header, renamed)
                )
            else:
                yield from records.from_table(table, fields)

    def _objects(self, source: Source, fields: Fields) -> Objects:
        renamed = lru_cache(KEY_SETS)(partial(self._renamed, fields))
        for line, item in read_objects(source, fields.headings()):
            if isinstance(item, dict) and item:
                names = choose_columns(source, line, renamed, tuple(item))
                item = dict(zip(names, item.values(), strict=True))
            yield line, item

    def _check(self, names: Sequence[str]) -> None:
        for name in filter(None, [*self.variant_fields, self.answer_field]):
            find(Column("", (), stated=name), names)

    def _renamed(self, fields: Fields, names: Sequence[str]) -> list[str]:
        """A column that loses its usual role gets an underscore after its name."""
        layout = records.choose_layout(fields, names)
        variants, answers = present(self.variant_fields, names), present([self.answer_field or ""], names)
        losing = [*filter(is_answer, names)] if answers or self.named_only else []
        if self.named_only:
            losing += [*layout.wordings, *([] if fields.id else present(ID_NAMES, names))]

        def rename(place: int, name: str) -> str:
            if name in layout.texts or (fields.id and name == layout.id):
                return name
            if name in variants:
                return name if is_variants(name) else f"variants ({place})"
            if name in answers:
                return name if is_answer(name) else "answer" if name.isascii() else "答案"
            return f"{name}_" if name in losing else name

        return [rename(place, name) for place, name in enumerate(names, 1)]


def _same_text(fields: Fields, names: Sequence[str], renamed: Sequence[str]) -> Fields:
    """Which column is taken for the text depends on whether there is an answer, and must not change."""
    texts = records.choose_layout(fields, names).texts
    with suppress(InputError):
        if records.choose_layout(fields, renamed).texts == texts:
            return fields
    return replace(fields, text=texts)
