"""From each segment's candidates to a collection's best hits."""

import numpy as np
import orjson

from textkin.embeddings.encoder import Span
from textkin.indexer.database import Row, Table
from textkin.indexer.filters import Filter
from textkin.indexer.records import Hit
from textkin.indexer.segment import Rows
from textkin.indexer.space import Measured, Metric, Probe, leaders
from textkin.indexer.view import View
from textkin.runtime.network import Doubles


def rank(
    table: Table, view: View, probe: Probe, metric: Metric, k: int, where: Filter | None, exact: bool
) -> list[Hit]:
    found = []
    for live in view.lives:
        records = probe.nearest(live, live.allowed(table, where), metric, k, exact)
        found.append((live.segment.keys[records], *probe.measure(live, records, metric)))
    if not found:
        return []
    keys, *columns = (np.concatenate(column) for column in zip(*found, strict=True))
    measured = Measured(*columns)
    scores = measured.cosine if metric == "cosine" else 0.0 - measured.euclidean
    places = _best(table, keys, scores, k)
    rows = table.by_keys(keys[places].tolist())
    hits = [
        Hit(
            row.id, row.text, orjson.loads(row.metadata), score, cosine, euclidean, known, spans(row)[passage]
        )
        for key, score, cosine, euclidean, passage, known in zip(
            *(column[places].tolist() for column in (keys, scores, *measured)), strict=True
        )
        for row in [rows[key]]
    ]
    return sorted(hits, key=lambda hit: (-hit.score, hit.id))


def spans(row: Row) -> list[Span]:
    if row.spans is None:
        return [(0, len(row.text))]
    return [(start, end) for start, end in np.frombuffer(row.spans, "<i4").reshape(-1, 2).tolist()]


def _best(table: Table, keys: Rows, scores: Doubles, k: int) -> Rows:
    """The places of the `k` highest scores, in no order. A tie for the last places goes by id."""
    places = leaders(scores, k)
    if len(places) <= k:
        return places
    is_tied = scores[places] == scores[places].min()
    sure, tied = places[~is_tied], places[is_tied]
    chosen = table.first_by_id(keys[tied].tolist(), k - len(sure))
    return np.concatenate([sure, tied[np.isin(keys[tied], chosen)]])
