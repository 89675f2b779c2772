"""The records that an evaluation searches, wherever they come from."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from textkin.errors import InputError
from textkin.files.records import BLANK_ROWS, EMPTY_FILES
from textkin.indexer.collection import Collection
from textkin.indexer.ingest.read import RecordReader, Skipped
from textkin.indexer.records import Record, RecordLike, check_records
from textkin.runtime.batching import in_batches

CorpusLike = Collection | RecordReader | Iterable[RecordLike]


@dataclass(frozen=True)
class Corpus:
    batches: Callable[[], Iterable[list[dict[str, Any]]]]
    """Reads the records again, for each encoder, so that files need not fit in memory."""
    empty: int
    """Records without text, which are left out."""
    skipped: dict[str, Skipped] = field(default_factory=dict)
    """Files in a folder that were not read, by kind."""

    @staticmethod
    def of(given: CorpusLike) -> Corpus:
        if isinstance(given, RecordReader):
            skipped = given.survey().skipped
            empty = sum(skipped.pop(kind).count for kind in (BLANK_ROWS, EMPTY_FILES) if kind in skipped)
            return Corpus(given.batches, empty, skipped)
        if isinstance(given, Collection):
            empty = 0 if given.info().encoder else sum(not record.text.strip() for record in given)
            return Corpus(lambda: _batched(given), empty)
        if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
            raise InputError(
                'Expected a collection, or a list of records such as [{"id": "1", "text": "..."}].',
                param="corpus",
            )
        records = list(given)
        filled = [record for record in records if not _is_blank(record)]
        checked = [row.record() for row in check_records(filled, needs_text=True)]
        return Corpus(lambda: _batched(checked), len(records) - len(filled))


def _is_blank(record: RecordLike) -> bool:
    text = record.get("text") if isinstance(record, Mapping) else getattr(record, "text", None)
    return isinstance(text, str) and not text.strip()


def _batched(records: Iterable[Record]) -> Iterator[list[dict[str, Any]]]:
    filled = (vars(record) for record in records if record.text.strip())
    return in_batches(filled, lambda record: len(record["text"]))
