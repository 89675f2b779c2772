"""One collection in Milvus."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from textkin.indexer import backend
from textkin.indexer.backend import Row
from textkin.indexer.columns import passing
from textkin.indexer.duplicates import Duplicate, duplicate_groups
from textkin.indexer.filters import Filter
from textkin.indexer.milvus.catalogue import Entry
from textkin.indexer.milvus.connection import in_blocks
from textkin.indexer.milvus.entities import HEADS, Version, key_of, matrix_of
from textkin.indexer.milvus.filtering import expression
from textkin.indexer.milvus.ranker import answer, scanned
from textkin.indexer.milvus.records import DamagedRecordError
from textkin.indexer.milvus.table import Table, row_of
from textkin.indexer.ranking import Question
from textkin.indexer.records import Hit
from textkin.runtime.batching import chunk_texts
from textkin.runtime.network import Doubles, Floats
from textkin.text.analyser import Analyser, Ids
from textkin.text.counts import Frequencies, count_terms, look_up


class Shelf:
    is_in_process = False

    def __init__(self, find: Callable[[], Entry]) -> None:
        self._find = find

    @contextmanager
    def reading(self) -> Iterator[Table]:
        yield Table(self._find())

    @contextmanager
    def writing(self) -> Iterator[Table]:
        yield (table := Table(self._find()))
        table.commit()

    def delete(self, ids: list[str] | None, where: Filter | None) -> int:
        records, count = self._find().records, 0
        for keys in (
            records.key_pages(expression(where, HEADS))
            if ids is None
            else in_blocks([*map(key_of, set(ids))])
        ):
            if where is None:  # Heads are enough, so that even a damaged record can go.
                versions = list(map(Version.of, records.fetch(keys, "version", "size").values()))
            else:
                found = records.read(keys)
                matches = passing(where, [each.row.metadata for each in found])
                versions = [each.version for each, passes in zip(found, matches, strict=True) if passes]
            records.delete(versions)
            count += len(versions)
        return count

    def search(self, ask: Callable[[backend.Table], list[Question]]) -> list[list[Hit]]:
        with self.reading() as table:
            questions, entry = ask(table), table.entry
        if not table.head.fitted:
            return [[] for _ in questions]
        return answer(entry.records, cache(entry.profile), questions)

    def sample(self, n: int, characters: int) -> tuple[list[Row], Floats]:
        records, rows, vectors = self._find().records, list[Row](), []
        for keys in in_blocks(records.sample(n, records.count())):
            for each in records.read(keys):
                rows.append(row_of(each, len(rows))._replace(text=each.row.text[:characters]))
                vectors.append(matrix_of(each.row, records.dim).mean(0))
        return rows, np.array(vectors, np.float32).reshape(-1, records.dim)

    def duplicates(self, min_cosine: float, min_overlap: float) -> list[list[Duplicate]]:
        records = self._find().records
        found = sorted(
            (
                each.version.version,
                row_of(each, 0)._replace(metadata=""),
                matrix_of(each.row, records.dim).sum(0),
            )
            for keys in scanned(records, HEADS)
            for each in records.read(keys)
        )
        if not found:
            return []
        _, rows, sums = zip(*found, strict=True)
        return duplicate_groups(
            np.arange(len(rows)),
            np.array(sums),
            lambda keys: {key: rows[key] for key in keys},
            min_cosine,
            min_overlap,
        )

    def holders(self, analyser: Analyser, ids: Ids) -> tuple[Doubles, int]:
        records = self._find().records
        blocks = ([each.row.text for each in records.read(keys)] for keys in scanned(records, HEADS))
        whole = Frequencies.total(
            Frequencies.of(count_terms(analyser, texts[chunk]))
            for texts in blocks
            for chunk in chunk_texts(texts)
        )
        return look_up(whole.ids, whole.holders, ids), whole.size

    def faults(self) -> list[str]:
        records = self._find().records

        def faults_in(keys: list[str]) -> list[str]:
            try:
                records.read(keys)
            except DamagedRecordError as error:
                half = len(keys) // 2
                return faults_in(keys[:half]) + faults_in(keys[half:]) if half else [str(error)]
            return []

        return [fault for keys in records.key_pages() for fault in faults_in(keys)]

    def repair(self) -> None:
        self._find().records.sweep()

    def optimize(self) -> None:
        """Seals what was written, so that Milvus indexes it."""
        records = self._find().records
        records.connection.call("flush", records.collection)

    def finish(self) -> None:
        """Milvus does its own background work."""
