"""A list's near-duplicates, and the list without them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

from textkin.embeddings.encoder import Encoder
from textkin.errors import InputError
from textkin.files.output import replacing
from textkin.indexer.duplicates import Duplicate, Likeness, duplicate_groups
from textkin.lists.items import Input, Reading, read_items
from textkin.lists.results import Rows, as_json, write_table
from textkin.lists.vectors import encode
from textkin.progress import Progress, unwatched

_ENDINGS = (".csv", ".jsonl", ".json", ".txt")


@dataclass(frozen=True)
class Checked:
    id: str
    text: str
    duplicate_of: str | None
    """The id of the earlier row that this one repeats."""
    cosine: float | None
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Deduplicated(Rows[Checked]):
    groups: list[list[Duplicate]] = field(repr=False)
    """Largest first, each led by its earliest row."""
    _originals: list[Any] = field(repr=False)

    @property
    def kept(self) -> list[Any]:
        """The rows that repeat no earlier one, as they were given: texts, or cells by column."""
        return [own for row, own in zip(self.rows, self._originals, strict=True) if row.duplicate_of is None]

    def write_kept(self, path: str | os.PathLike[str]) -> None:
        """As CSV, JSON Lines, JSON or a text a line, by the name's ending."""
        ending, kept = check_ending(path := Path(path)), self.kept
        if ending == ".csv":
            return write_table(path, [each if isinstance(each, Mapping) else {"text": each} for each in kept])
        if ending == ".txt":
            texts = (row.text for row in self.rows if row.duplicate_of is None)
            lines = [" ".join(text.splitlines()).encode() for text in texts]
        else:
            lines = [as_json(kept)] if ending == ".json" else list(map(as_json, kept))
        with replacing(path) as file:
            return file.writelines(line + b"\n" for line in lines)


def check_ending(path: Path) -> str:
    if (ending := path.suffix.lower()) not in _ENDINGS:
        raise InputError(
            t"{path} is in no format that can be written. End its name in {', '.join(_ENDINGS)}."
        )
    return ending


def dedupe(
    rows: Input,
    min_cosine: float = 0.95,
    min_overlap: float = 0.6,
    *,
    ignore_numbers: bool = False,
    encoder: str | Encoder | None = None,
    progress: Progress = unwatched,
    **reading: Unpack[Reading],
) -> Deduplicated:
    """Find the repeats in a list, a file or a collection, by the rules of `Collection.duplicates`."""
    likeness, items = Likeness(min_cosine, min_overlap, ignore_numbers), read_items(rows, reading)
    [vectors], records = encode([items], ["document"], encoder, progress).vectors, items.records
    with progress("Comparing", len(items)) as advance:
        groups = duplicate_groups(items.texts, vectors, likeness, advance)
    checked = [Checked(each.id, each.text, None, None, each.metadata) for each in records]
    for (first, _), *repeats in groups:
        for place, cosine in repeats:
            checked[place] = replace(checked[place], duplicate_of=records[first].id, cosine=round(cosine, 4))
    return Deduplicated(
        checked,
        [[Duplicate(records[at].id, records[at].text, cosine) for at, cosine in group] for group in groups],
        items.originals,
    )
