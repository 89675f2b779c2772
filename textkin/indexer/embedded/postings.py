"""The inverted index of a segment: raw counts, so that any weighting can be applied at query time."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from textkin.indexer.embedded.database import Table
from textkin.indexer.embedded.segment import Blocks, Rows
from textkin.indexer.embedded.view import Live
from textkin.indexer.snapshots import Arrays
from textkin.runtime.batching import chunk_texts
from textkin.runtime.cache import digest
from textkin.text.analyser import Analyser, Ids
from textkin.text.counts import count_terms, find


class Postings:
    """Term `t` occurs in records `rows[starts[t]:starts[t + 1]]`, ascending, `counts` times each."""

    def __init__(self, arrays: Arrays) -> None:
        self.ids: Ids = arrays["ids"]
        self.starts: NDArray[np.int64] = arrays["starts"]
        self.rows: NDArray[np.int32] = arrays["rows"]
        self.counts: NDArray[np.integer] = arrays["counts"]
        self.lengths: NDArray[np.int32] = arrays["lengths"]

    @staticmethod
    def of(table: Table, live: Live, analyser: Analyser) -> Postings:
        name, size = f"terms-{digest(analyser.fingerprint)}", len(live.segment.keys)
        return live.segment.part(
            name, table, live.alive, "text", lambda blocks: _build(analyser, blocks, size), Postings
        )

    def entries(self, ids: Ids) -> tuple[Rows, Rows]:
        """The places of these terms' entries, and for each, which of the terms it belongs to."""
        places, present = find(self.ids, ids)
        starts = self.starts[places]
        sizes = (self.starts[places + 1] - starts) * present
        return np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes).repeat(sizes), np.arange(
            len(ids)
        ).repeat(sizes)

    @cached_property
    def terms(self) -> NDArray[np.int32]:
        """Each entry's place in `ids`."""
        return np.arange(len(self.ids), dtype=np.int32).repeat(np.diff(self.starts))


def _build(analyser: Analyser, blocks: Blocks, size: int) -> Arrays:
    lengths, pieces = np.zeros(size, np.int32), []
    for block_rows, texts in blocks:
        for chunk in chunk_texts(texts):
            rows, found = np.array(block_rows[chunk], np.int32), count_terms(analyser, texts[chunk])
            lengths[rows] = np.bincount(found.texts, found.counts, len(rows))
            narrow = found.counts.astype(np.min_scalar_type(found.counts.max(initial=0)))
            pieces.append((found.ids, np.bincount(found.terms).astype(np.int32), rows[found.texts], narrow))
    ids = np.unique(np.concatenate([np.empty(0, np.uint64), *(piece[0] for piece in pieces)]))
    totals, places = np.zeros(len(ids), np.int64), [ids.searchsorted(piece[0]) for piece in pieces]
    for place, (_, sizes, _, _) in zip(places, pieces, strict=True):
        totals[place] += sizes
    starts = np.concatenate([[0], totals.cumsum()])
    # Each piece is in term order already, so its entries go straight to their places without a sort.
    rows = np.empty(starts[-1], np.int32)
    counts = np.empty(starts[-1], np.result_type(np.uint8, *{piece[3].dtype for piece in pieces}))
    free = starts[:-1].copy()
    for place, (_, sizes, piece_rows, piece_counts) in zip(places, pieces, strict=True):
        targets = np.arange(len(piece_rows)) + (free[place] - (sizes.cumsum() - sizes)).repeat(sizes)
        rows[targets], counts[targets] = piece_rows, piece_counts
        free[place] += sizes
    return {"ids": ids, "starts": starts, "rows": rows, "counts": counts, "lengths": lengths}
