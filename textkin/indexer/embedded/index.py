"""Keeps a collection's snapshot current, and its segments saved and whole."""

import logging
import secrets
import shutil
import threading

from textkin.atomic import copy_mode
from textkin.embeddings.spec import Spec
from textkin.embeddings.tfidf import TfidfEncoder
from textkin.errors import StorageError
from textkin.indexer.embedded import compaction
from textkin.indexer.embedded.checksums import DamagedError
from textkin.indexer.embedded.database import FILE, Database
from textkin.indexer.embedded.head_start import HeadStart
from textkin.indexer.embedded.segments import Segment, ann_file, wants_ann
from textkin.indexer.embedded.snapshot import LiveSegment, Snapshot
from textkin.indexer.embedded.transaction import FolderMeta, FolderTransaction, SavedSegment, segment_names
from textkin.indexer.search.bm25 import pair_analyser, record_analyser
from textkin.indexer.search.query import Metric
from textkin.messages import Text
from textkin.runtime.devices import cores

log = logging.getLogger(__name__)

_FOLDER = "indexes"


class Index:
    def __init__(self, database: Database, meta: FolderMeta, background: compaction.Background) -> None:
        self.number, self._dim, self._database, self._background = meta.number, meta.dim, database, background
        self._folder, self._snapshot, self._catching_up = (
            database.folder / _FOLDER,
            Snapshot(),
            threading.Lock(),
        )
        self._damaged: set[str] = set()
        self._metrics: frozenset[Metric] = frozenset(["cosine"] if meta.dim else [])
        self._head_start: HeadStart | None = None

    def committed(self, transaction: FolderTransaction) -> None:
        for low, high, vectors in transaction.written:
            if low == transaction.first_key and self._dim:
                self._head_start = HeadStart(low, self._dim)
            if head_start := self._head_start:
                head_start.offer(low, high, vectors)

    def snapshot(self, transaction: FolderTransaction) -> Snapshot | None:
        """None if another thread has moved it past this transaction, which should then start again."""
        meta, known = transaction.meta, self._snapshot
        if (known.version, known.layout) == (meta.version, meta.layout):
            return known
        with self._catching_up:
            known = self._snapshot
            if known.version > meta.version or known.layout > meta.layout:
                return None
            if (known.version, known.layout) != (meta.version, meta.layout):
                known = self._snapshot = known.caught_up(transaction, self._folder, self._damaged)
                unsaved = sum(len(live.segment.norms) for live in known.segments if not live.segment.folder)
                if unsaved >= compaction.UNSAVED_PASSAGES:
                    self._background.request(self.save, urgent=True)
            return known

    def want_ann(self, metric: Metric) -> None:
        """A Euclidean index is built only once a search wants it; until then that search is exact."""
        self._metrics |= {metric}
        self._background.request(self.save, urgent=True)

    def discard(self, damage: DamagedError) -> None:
        """Until the segment has been rebuilt, searches read it from SQLite."""
        log.info(Text(t"{damage}, so it is being rebuilt."))
        with self._catching_up:
            self._damaged.add(damage.path.parent.name)
            self._snapshot = Snapshot(self._snapshot.version, -1, self._snapshot.segments)
        self._background.request(self.save, urgent=True)

    def save(self) -> None:
        """Saves, merges and indexes what is due. Searches and writes go on meanwhile."""
        if not any(self._due()):
            self._head_start = None
            return
        with self._database.compaction_lock:
            try:
                self._save_next()
                for saved, metric in self._due()[1]:
                    _build_ann(
                        Segment.open(self._folder / saved.name, saved.low, saved.high, self._dim), metric
                    )
            except OSError as error:
                raise StorageError(
                    t"Cannot save an index in {self._folder}: {error}. Free some space; no record is lost."
                ) from error
            except DamagedError as damage:
                self.discard(damage)
            finally:
                sweep(self._database)

    def _due(self) -> tuple[tuple[int, int] | None, list[tuple[SavedSegment, Metric]]]:
        """The keys to save as a segment, and the approximate indexes that saved segments lack."""
        with self._database.reading() as connection:
            transaction = FolderTransaction(connection, self.number)
            keys, saved = compaction.next_range(transaction, self._damaged), transaction.saved()
        total = sum(each.passages for each in saved) + compaction.UNSAVED_PASSAGES
        wanted = [
            (each, metric) for each in saved if wants_ann(each.passages, total) for metric in self._metrics
        ]
        return keys, [pair for pair in wanted if not ann_file(self._folder / pair[0].name, pair[1]).exists()]

    def _save_next(self) -> None:
        folder = self._folder / secrets.token_hex(8)
        with self._database.reading() as connection:
            transaction = FolderTransaction(connection, self.number)
            if not (keys := compaction.next_range(transaction, self._damaged)):
                return
            # The indexes hold the records' words and vectors, so they are as private as the database.
            folder.mkdir(copy_mode(self._database.folder / FILE), parents=True)
            new, meta = LiveSegment(segment := Segment.read(transaction, *keys, folder)), transaction.meta
            earlier = sum(saved.passages for saved in transaction.saved() if saved.high <= keys[0])
            # Among the user's own vectors, keywords are indexed when first searched for: many never are.
            for analyser in (record_analyser(), pair_analyser()) if meta.spec else ():
                new.postings(transaction, analyser)
            if meta.spec and meta.dim:
                new.entries(transaction)
            elif meta.spec:
                new.postings(transaction, TfidfEncoder(Spec.parse(meta.spec)).analyser)
            new.columns(
                transaction, {name for live in self._snapshot.segments for name in live.segment.fields}
            )
        # The old segments serve until the new one can answer as quickly.
        head_start, self._head_start = self._head_start, None
        for metric in self._metrics if wants_ann(len(segment.norms), earlier + len(segment.norms)) else ():
            _build_ann(segment, metric, head_start if metric == "cosine" else None)
        with self._database.writing() as connection:
            saved = SavedSegment(folder.name, *keys, len(segment.keys), len(segment.norms))
            FolderTransaction(connection, self.number).register(saved, meta.version)


def sweep(database: Database) -> None:
    """Removes the segments that no collection lists: merged ones, and those of a killed process."""
    with database.compaction_lock, database.reading() as connection:
        listed = segment_names(connection)
        for path in (database.folder / _FOLDER).glob("*/"):
            if path.name not in listed:
                shutil.rmtree(path, ignore_errors=True)


def _build_ann(segment: Segment, metric: Metric, head_start: HeadStart | None = None) -> None:
    from textkin.indexer.embedded.ann import Builder

    assert segment.folder
    vectors, builder = segment.vectors(), head_start.take(segment) if head_start else None
    if builder is None:
        builder = Builder(vectors, metric, len(vectors), cores())
    builder.finish(vectors, ann_file(segment.folder, metric))
