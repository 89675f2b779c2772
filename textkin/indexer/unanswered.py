"""The queries that got no sure answer, kept for an operator who asks for that."""

import logging
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import orjson
import xxhash

from textkin.embeddings.encoder import Encoder
from textkin.errors import InputError, NotFoundError, TextkinError
from textkin.indexer.backend import Backend
from textkin.indexer.hidden import Hidden, note
from textkin.indexer.records import MAX_VARIANT_CHARACTERS, Hit, Row
from textkin.indexer.search.confidence import SURE
from textkin.indexer.search.entries import units
from textkin.messages import Text

log = logging.getLogger(__name__)

MAX_KEPT = 10_000

_SAVED_AFTER_SECONDS = 5
_TYPING_SECONDS = 2
_LEAST_COSINE = 0.7


@dataclass(frozen=True)
class UnansweredQuery:
    text: str
    count: int
    last_asked: str


@dataclass(frozen=True)
class UnansweredGroup:
    queries: list[UnansweredQuery]
    """The most asked first. The others are like it."""
    count: int
    nearest: Hit | None
    """What the first finds now."""


class UnansweredLog:
    """Queries wait in memory for a few seconds, so that no search waits for a write."""

    def __init__(self, backend: Backend, limit: int) -> None:
        self._backend, self._limit = backend, limit
        self._waiting = deque[tuple[str, str]](maxlen=MAX_KEPT)
        self._noted_at = 0.0
        self._timer: threading.Timer | None = None
        self._noting, self._saving = threading.Lock(), threading.Lock()

    def note(self, name: str, text: str, hits: Sequence[Hit], min_confidence: float | None) -> None:
        if not self._limit or len(text := " ".join(text.split())) > MAX_VARIANT_CHARACTERS:
            return
        with self._noting:
            # A box that searches as one types sends the beginnings of a query before the query.
            last_name, last = self._waiting[-1] if self._waiting else ("", "")
            is_soon, self._noted_at = (now := time.monotonic()) - self._noted_at < _TYPING_SECONDS, now
            if is_soon and name == last_name and text != last and text.startswith(last):
                self._waiting.pop()
            if not any((hit.confidence or 0) >= (min_confidence or SURE) for hit in hits):
                self._waiting.append((name, text))
                if not self._timer:
                    self._timer = threading.Timer(_SAVED_AFTER_SECONDS, self.save)
                    self._timer.daemon = True
                    self._timer.start()

    def save(self) -> None:
        with self._saving:
            with self._noting:
                waiting, timer, self._timer = [*self._waiting], self._timer, None
                self._waiting.clear()
            if timer:
                timer.cancel()
            counts = defaultdict[str, Counter[str]](Counter)
            for name, text in waiting:
                counts[name][text] += 1
            for name, each in counts.items():
                try:
                    self._add(name, each)
                except TextkinError as error:
                    log.warning(Text(t"The unanswered queries of {name} were not kept: {error}"))

    def read(self, name: str) -> list[UnansweredQuery]:
        """The most asked first, and among those the latest."""
        self.save()
        return _most_asked(_hidden(self._backend, name).rows())

    def forget(self, name: str, text: str | None = None) -> None:
        """One query, or all."""
        self.save()
        if text is None:
            _hidden(self._backend, name).drop()
        else:
            dismiss(self._backend, name, [text])

    def _add(self, name: str, counts: Counter[str]) -> None:
        if name not in self._backend.names():
            return
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with _hidden(self._backend, name).writing() as transaction:
            stored = {row.id: row for block in transaction.blocks() for row in block}
            changed = {}
            for text, count in counts.items():
                earlier = _query(stored[id_]).count if (id_ := _id_of(text)) in stored else 0
                changed[id_] = note(id_, text, orjson.dumps({"count": earlier + count, "last_asked": now}))
            # The longest unasked go, so that a new question always gets the chance to recur.
            others = sorted(stored.keys() - changed, key=lambda id_: _query(stored[id_]).last_asked)
            # A process with a lower limit does not shorten a list that another has kept.
            kept = set([*others, *changed][-max(self._limit, len(stored)) :])
            outdated = transaction.get([id_ for id_ in stored if id_ in changed or id_ not in kept])
            transaction.write([row for row in changed.values() if row.id in kept], [*outdated])


def dismiss(backend: Backend, name: str, texts: Iterable[str]) -> None:
    """Takes saved queries off a collection's list."""
    with suppress(NotFoundError):
        backend.delete(_hidden(backend, name).name, [_id_of(" ".join(text.split())) for text in texts], None)


def check_limit(limit: int) -> None:
    if type(limit) is not int or not 0 <= limit <= MAX_KEPT:
        raise InputError(
            t"Cannot keep {limit!r} unanswered queries. Give a whole number from 0 to {MAX_KEPT:,}.",
            param="keep_unanswered",
        )


def grouped(queries: list[UnansweredQuery], encoder: Encoder) -> list[list[UnansweredQuery]]:
    """Each joins the group whose first query is most like it, or starts one. The most asked come first."""
    texts = [query.text for query in queries]
    vectors = (encoder.fit(texts) if encoder.sparse else encoder).embed(texts, "query").comparable()
    vectors = vectors if encoder.sparse else units(vectors)
    groups, is_first = dict[int, list[UnansweredQuery]](), np.zeros(len(queries), np.bool_)
    for start in range(0, len(queries), 256):
        block = vectors[start : start + 256] @ vectors.T
        for place, cosines in enumerate(block.toarray() if encoder.sparse else block, start):
            likest = int((cosines := cosines * is_first).argmax())
            first = likest if cosines[likest] >= _LEAST_COSINE else place
            groups.setdefault(first, []).append(queries[place])
            is_first[first] = True
    return sorted(groups.values(), key=lambda group: -sum(query.count for query in group))


def _hidden(backend: Backend, name: str) -> Hidden:
    return Hidden(backend, f".unanswered.{name}")


def _id_of(text: str) -> str:
    return xxhash.xxh3_128_hexdigest(text.encode())


def _query(row: Row) -> UnansweredQuery:
    return UnansweredQuery(row.text, **orjson.loads(row.metadata))


def _most_asked(rows: Iterable[Row]) -> list[UnansweredQuery]:
    return sorted(map(_query, rows), key=lambda each: (each.count, each.last_asked, each.text), reverse=True)
