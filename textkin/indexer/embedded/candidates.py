"""Which segments have a FAISS index, and loading one without importing FAISS until then."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from textkin.indexer.embedded.segment import Segment
from textkin.indexer.ranking import Metric
from textkin.indexer.snapshots import DamagedError

if TYPE_CHECKING:
    from textkin.indexer.embedded.quantised import Quantised

EXACT_PASSAGES = 30_000
"""A collection with fewer is always scanned whole."""
_LEAST_SEGMENT = 6000


def is_worth_quantising(passages: int, in_collection: int) -> bool:
    return passages >= _LEAST_SEGMENT and in_collection >= EXACT_PASSAGES


def index_file(folder: Path, metric: Metric) -> Path:
    return folder / f"faiss-{metric}"


def quantised(segment: Segment, metric: Metric, ask_for: Callable[[Metric], None]) -> Quantised | None:
    """The segment's index. If there is none yet, or it is damaged, one is asked for."""
    if metric not in segment.indexes and segment.folder:
        path = index_file(segment.folder, metric)
        if path.exists():
            from textkin.indexer.embedded.quantised import Quantised

            try:
                segment.indexes[metric] = Quantised(path)
            except DamagedError:
                with suppress(OSError):
                    path.unlink()
        if metric not in segment.indexes:
            ask_for(metric)
    return segment.indexes.get(metric)
