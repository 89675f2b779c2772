"""A collection as the corpus that keywords are weighed against, and records in categories."""

from collections.abc import Iterable
from dataclasses import dataclass

import orjson

from textkin.errors import InputError
from textkin.indexer.collection import Collection
from textkin.indexer.records import Record
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids


@dataclass(frozen=True)
class CollectionCorpus:
    """A collection as the `corpus` for keywords, as it stands at each call."""

    collection: Collection

    def doc_freqs(self, analyser: Analyser, ids: Ids) -> tuple[Doubles, int]:
        backend, name = self.collection.backend, self.collection.name
        doc_freqs, records = backend.searching(name, lambda searcher: searcher.doc_freqs(analyser, ids))
        if not records:
            raise InputError(
                t"The collection {self.collection.name!r} is empty. Add records, or leave it out.",
                param="collection",
            )
        return doc_freqs, records


def by_field(records: Iterable[Record], field: str) -> tuple[list[str], list[str]]:
    """Texts and their categories: once for each value of a list, and under "" without the field."""
    fields: set[str] = set()
    texts, categories = [], []
    for record in records:
        fields.update(record.metadata)
        value = record.metadata.get(field)
        for each in (value or [None] if isinstance(value, list) else [value]) if record.text.strip() else ():
            texts.append(record.text)
            categories.append(
                each if isinstance(each, str) else "" if each is None else orjson.dumps(each).decode()
            )
    if field not in fields:
        remedy = (
            t"Choose from {', '.join(sorted(fields)[:50])}." if fields else t"These have no fields but text."
        )
        raise InputError(t"No record has the field {field!r}. {remedy}", param="by")
    return texts, categories
