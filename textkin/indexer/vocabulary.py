"""A collection as the corpus that keywords are weighed against, and records in categories."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import orjson

from textkin.errors import InputError
from textkin.indexer.bm25 import record_analyser
from textkin.indexer.collection import Collection
from textkin.indexer.database import Table
from textkin.indexer.postings import Postings
from textkin.indexer.records import Record
from textkin.indexer.view import Live, View
from textkin.runtime.network import Doubles
from textkin.text.analyser import Analyser, Ids
from textkin.text.counts import look_up


@dataclass(frozen=True)
class CollectionCorpus:
    """Reads the collection's keyword index as it stands at each call, so no record is analysed again."""

    collection: Collection

    def holders(self, analyser: Analyser, ids: Ids) -> tuple[Doubles, int]:
        # Search's index has the same words, beside characters and bigrams. Other words get their own index.
        searched = record_analyser()
        if analyser.fingerprint | {"units": searched.fingerprint["units"]} == searched.fingerprint:
            analyser = searched

        def count(table: Table, view: View) -> tuple[Doubles, int]:
            if not table.head.records:
                raise InputError(
                    f"The collection {self.collection.name!r} is empty. Add records, or leave it out.",
                    param="collection",
                )
            segments = view.remember(
                ("holders", *map(str, analyser.fingerprint.values())),
                lambda: [_holders(Postings.of(table, live, analyser), live) for live in view.lives],
            )
            return np.sum([look_up(*segment, ids) for segment in segments], axis=0), table.head.records

        return self.collection._read(count)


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
            f"Choose from {', '.join(sorted(fields)[:50])}." if fields else "These have no fields but text."
        )
        raise InputError(f"No record has the field {field!r}. {remedy}", param="by")
    return texts, categories


def _holders(postings: Postings, live: Live) -> tuple[Ids, Doubles]:
    if live.alive is None or not len(postings.ids):
        return postings.ids, np.diff(postings.starts).astype(np.float64)
    return postings.ids, np.add.reduceat(live.alive[postings.rows], postings.starts[:-1], dtype=np.float64)
