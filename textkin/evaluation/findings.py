"""What a comparison of encoders finds. These are also the fields of its JSON."""

from dataclasses import dataclass, field
from typing import Any

from textkin.evaluation.pairs import Pairs, Roles
from textkin.evaluation.statistics import Interval
from textkin.evaluation.thresholds import Threshold
from textkin.runtime.network import NumberList


@dataclass(frozen=True)
class Lead:
    """How far the best encoder is ahead of another."""

    by: float
    interval: Interval
    real: bool


@dataclass(frozen=True)
class Example:
    position: int
    text1: str
    text2: str
    label: float | None
    cosines: list[float]
    """Under each encoder, in the order of the results."""


@dataclass(frozen=True)
class PairFigures:
    encoder: str
    cosine: float
    euclidean: float
    angle: float
    known: bool
    """False if the encoder knew nothing in one of the texts."""


@dataclass(frozen=True)
class Result:
    """One encoder's. What needs labels is None without them; `auc` needs yes/no labels."""

    encoder: str
    texts_per_second: float
    bytes_per_vector: float
    unknown: list[int]
    """The positions of the pairs with a text in which the encoder knew nothing."""
    cosines: NumberList = field(repr=False)
    euclideans: NumberList = field(repr=False)
    angles: NumberList = field(repr=False)
    spearman: float | None = None
    pearson: float | None = None
    auc: float | None = None
    euclidean_spearman: float | None = None
    """Of minus the distance, so that higher is better here too."""
    euclidean_pearson: float | None = None
    euclidean_auc: float | None = None
    intervals: dict[str, Interval] = field(default_factory=dict)
    """The 95% bootstrap interval of each of those six figures."""
    behind: Lead | None = None
    threshold: Threshold | None = None
    misses: list[Example] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. Its fields are also those of the command's and the service's JSON."""

    results: list[Result]
    """In the order that the encoders were given."""
    roles: Roles
    criterion: str | None
    """What decides the best: `auc` for yes/no labels, `spearman` for graded ones."""
    best: str | None
    recommended: str | None
    """The simplest encoder that the best does not really lead."""
    recommendation: str | None
    disagreements: list[Example] = field(repr=False)
    pairs: Pairs = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        """For orjson, with its NumPy option. The caller has the texts, so only their number is given."""
        return {**vars(self), "pairs": len(self.pairs)}

    def side_by_side(self, position: int = 0) -> list[PairFigures]:
        """One pair's figures under each encoder."""
        return [
            PairFigures(
                result.encoder,
                float(result.cosines[position]),
                float(result.euclideans[position]),
                float(result.angles[position]),
                position not in result.unknown,
            )
            for result in self.results
        ]
