"""One collection of a folder: its transactions, and the index that answers for it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from textkin.embeddings.tfidf import TfidfEncoder
from textkin.indexer import backend
from textkin.indexer.backend import Row
from textkin.indexer.binding import Encoders
from textkin.indexer.bm25 import pair_analyser, record_analyser
from textkin.indexer.columns import Mask
from textkin.indexer.duplicates import Duplicate, duplicate_groups
from textkin.indexer.embedded.checking import record_faults, verify_derived
from textkin.indexer.embedded.database import Database, Table
from textkin.indexer.embedded.index import Index, OutdatedError
from textkin.indexer.embedded.postings import Postings
from textkin.indexer.embedded.ranker import answer
from textkin.indexer.embedded.segment import Rows
from textkin.indexer.embedded.upkeep import Background
from textkin.indexer.embedded.view import Live, View
from textkin.indexer.filters import Filter
from textkin.indexer.ranking import Question
from textkin.indexer.records import Hit
from textkin.runtime.network import Doubles, Floats
from textkin.text.analyser import Analyser, Ids
from textkin.text.counts import look_up


class Shelf:
    is_in_process = True

    def __init__(self, database: Database, encoders: Encoders, name: str, *, is_draft: bool = False) -> None:
        """A draft's indexes are saved once, at the end, and not as it is written."""
        self._database, self._encoders, self._name, self._is_draft = database, encoders, name, is_draft
        self._indexed: tuple[int, Index] | None = None
        self._backgrounds: list[Background] = []
        self._switching = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[Table]:
        with self._database.reading() as transaction:
            yield transaction.table(self._name)

    @contextmanager
    def writing(self) -> Iterator[Table]:
        with self._database.writing() as transaction:
            yield (table := transaction.table(self._name))
        if not self._is_draft:
            self._index(table).background.request(urgent=False)

    def delete(self, ids: list[str] | None, where: Filter | None) -> int:
        def matching(table: Table, view: View) -> list[int]:
            masks = [(live.segment.keys, live.allowed(table, where)) for live in view.lives]
            return [key for keys, mask in masks for key in (keys if mask is None else keys[mask]).tolist()]

        with self.writing() as table:
            found = [] if ids is None else [{row.key for row in table.by_ids(ids).values()}]
            if where:
                found.append(set(self._index(table).use(table, matching)))
            keys = sorted(set.intersection(*found))
            table.write(deleting=keys)
        return len(keys)

    def search(self, ask: Callable[[backend.Table], list[Question]]) -> list[list[Hit]]:
        def run(table: Table, view: View) -> list[list[Hit]]:
            ask_for = self._index(table).ask_for
            return [answer(table, view, question, ask_for) for question in ask(table)]

        return self._read(run)

    def sample(self, n: int, characters: int) -> tuple[list[Row], Floats]:
        def read(table: Table, view: View) -> tuple[list[Row], Floats]:
            keys, dim = _live_keys(view), table.head.dim
            lots = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
            chosen = np.sort(keys[np.argsort(lots)[:n]]).tolist()
            rows, vectors = [], np.empty((len(chosen), dim), np.float32)
            for place, key in enumerate(chosen):  # One at a time, since a record may be a whole book.
                row = table.by_keys([key])[key]
                rows.append(row._replace(text=row.text[:characters]))
                if dim:
                    vectors[place] = np.frombuffer(table.vectors([key])[key], "<f4").reshape(-1, dim).mean(0)
            return rows, vectors

        return self._read(read)

    def duplicates(self, min_cosine: float, min_overlap: float) -> list[list[Duplicate]]:
        def read(table: Table, view: View) -> list[list[Duplicate]]:
            if not table.head.records:
                return []
            sums = np.concatenate(
                [
                    np.add.reduceat(live.segment.vectors(), live.segment.bounds[:-1])[_alive(live)]
                    for live in view.lives
                    if live.count
                ]
            )
            return duplicate_groups(_live_keys(view), sums, table.by_keys, min_cosine, min_overlap)

        return self._read(read)

    def holders(self, analyser: Analyser, ids: Ids) -> tuple[Doubles, int]:
        def count(table: Table, view: View) -> tuple[Doubles, int]:
            segments = view.remember(
                ("holders", *map(str, analyser.fingerprint.values())),
                lambda: [_holders(Postings.of(table, live, analyser), live) for live in view.lives],
            )
            return np.sum([look_up(*segment, ids) for segment in segments], axis=0), table.head.records

        return self._read(count)

    def faults(self) -> list[str]:
        with self.reading() as table:
            return record_faults(table)

    def repair(self) -> None:
        self._read(lambda table, view: verify_derived(view))
        self.optimize()

    def optimize(self) -> None:
        with self.reading() as table:
            index = self._index(table)
        index.save()

    def finish(self) -> None:
        for background in self._backgrounds:
            background.finish()

    def release(self) -> None:
        """Frees the indexes held in memory; the next search opens them again."""
        self.finish()
        with self._switching:
            self._indexed, self._backgrounds = None, [each for each in self._backgrounds if each.busy]

    def _prepare(self, table: Table, live: Live) -> None:
        # Among the user's own vectors, keywords are indexed when first searched for: many never are.
        if table.head.spec:
            Postings.of(table, live, record_analyser())
            Postings.of(table, live, pair_analyser())
        if not table.head.dim and isinstance(encoder := self._encoders.of(table), TfidfEncoder):
            Postings.of(table, live, encoder.analyser)

    def _read[Result](self, read: Callable[[Table, View], Result]) -> Result:
        while True:
            with self.reading() as table:
                try:
                    return self._index(table).use(table, read)
                except OutdatedError:
                    continue

    def _index(self, table: Table) -> Index:
        head = table.head
        with self._switching:
            if self._indexed and self._indexed[0] == head.number:
                return self._indexed[1]
            index = Index(self._database, self._name, head.number, head.dim, self._prepare)
            self._backgrounds = [each for each in self._backgrounds[:-1] if each.busy] + self._backgrounds[
                -1:
            ]
            if self._indexed and self._indexed[0] > head.number:  # A reader from before a re-encoding.
                self._backgrounds.insert(0, index.background)
            else:
                self._indexed = head.number, index
                self._backgrounds.append(index.background)
            return index


def _alive(live: Live) -> Mask | slice:
    return slice(None) if live.alive is None else live.alive


def _live_keys(view: View) -> Rows:
    return np.concatenate([np.empty(0, np.int64), *(live.segment.keys[_alive(live)] for live in view.lives)])


def _holders(postings: Postings, live: Live) -> tuple[Ids, Doubles]:
    if live.alive is None or not len(postings.ids):
        return postings.ids, np.diff(postings.starts).astype(np.float64)
    return postings.ids, np.add.reduceat(live.alive[postings.rows], postings.starts[:-1], dtype=np.float64)
