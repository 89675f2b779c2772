"""What ranking needs from a collection's vectors, be they dense or sparse."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from textkin.indexer.columns import Mask
from textkin.indexer.embedded.segment import Rows
from textkin.indexer.embedded.view import Live
from textkin.indexer.ranking import Measured, Metric
from textkin.runtime.network import Doubles


class Probe(Protocol):
    """One query against one view."""

    def nearest(self, live: Live, allowed: Mask | None, metric: Metric, k: int, exact: bool) -> Rows:
        """Allowed records that include the nearest `k` and whatever ties with them."""
        ...

    def measure(self, live: Live, records: Rows, metric: Metric) -> Measured: ...

    def cosines(self, live: Live, records: Rows) -> Doubles:
        """As `measure` would give them, to within ROUNDING, but quicker."""
        ...

    def spread(self) -> tuple[float, float]:
        """The mean and deviation of the query's cosines over the collection, whatever the filter."""
        ...


def leaders(scores: NDArray[np.floating], k: int, slack: float | NDArray[np.floating] = 0.0) -> Rows:
    """The places that may be among the `k` highest, if each score may be off by `slack`."""
    if len(scores) <= k:
        return np.arange(len(scores))
    least = scores - slack
    least.partition(len(scores) - k)
    return np.flatnonzero(scores + slack >= least[len(scores) - k])
