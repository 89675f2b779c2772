"""The geometry of the report's plots. They are SVG, so the browser's own fonts draw their text."""

import math
from dataclasses import dataclass, field

import numpy as np

from textkin.evaluation.advice import best_first
from textkin.evaluation.findings import Comparison, Result
from textkin.evaluation.statistics import Interval
from textkin.evaluation.tables import shortened
from textkin.messages import Text
from textkin.runtime.network import Doubles

_MOST_DOTS = 1000
_BINS = 30
_LINE_HEIGHT = 12
LEFT, RIGHT, TOP, BOTTOM = 46, 350, 12, 222


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    start: int
    end: int
    ticks: dict[float, str]

    @staticmethod
    def over(title: str, values: Doubles, start: int, end: int) -> Axis:
        """With a margin, and about five ticks at round numbers."""
        margin = 0.06 * float(np.ptp(values)) or 0.05
        low, high = float(values.min()) - margin, float(values.max()) + margin
        unit = 10.0 ** math.floor(math.log10((high - low) / 6))
        step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= 6)
        numbers = range(math.ceil(low / step), math.floor(high / step) + 1)
        return Axis(title, low, high, start, end, {number * step: f"{number * step:g}" for number in numbers})

    def at(self, value: float) -> float:
        return round(self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 1)


@dataclass(frozen=True)
class Plot:
    title: str
    x: Axis
    y: Axis
    dots: list[tuple[float, float, str, str]] = field(default_factory=list)
    """Each with its CSS class and its tooltip."""
    bars: list[tuple[float, float, float, str]] = field(default_factory=list)
    """From, to, height and CSS class."""
    marks: list[tuple[float, float, Interval, str, float]] = field(default_factory=list)
    """A point with its interval along y, its name, and the name's height in the picture."""
    rule: float | None = None
    """A threshold on x."""


def label_plots(comparison: Comparison) -> list[Plot]:
    pairs, labels = comparison.pairs, comparison.pairs.labels
    if labels is None or not comparison.criterion:
        return []
    random, grades, classes = np.random.default_rng(0), np.unique(labels), _classes(comparison)
    shown = random.permutation(len(pairs))[:_MOST_DOTS].tolist()
    # Pairs of one grade would hide each other on a single line.
    spread = labels + random.uniform(-0.25, 0.25, len(labels)) * np.diff(grades).min() * (len(grades) <= 12)
    y = Axis.over(Text("label"), spread, BOTTOM, TOP)
    if pairs.is_binary:
        y = Axis(
            Text("label"),
            y.low,
            y.high,
            BOTTOM,
            TOP,
            dict(zip(grades.tolist(), (Text("no"), Text("yes")), strict=True)),
        )
    tips = {
        place: f"{shortened(pairs.first[place], 60)}\n{shortened(pairs.second[place], 60)}" for place in shown
    }
    return [
        Plot(
            result.encoder,
            Axis.over(Text("cosine"), result.cosines, LEFT, RIGHT),
            y,
            dots=[(result.cosines[place], spread[place], classes[place], tips[place]) for place in shown],
            rule=_rule(result),
        )
        for result in comparison.results
    ]


def distribution_plots(comparison: Comparison) -> list[Plot]:
    classes, plots = _classes(comparison), []
    for result in comparison.results if len(classes) > 1 else ():
        x = Axis.over(Text("cosine"), result.cosines, LEFT, RIGHT)
        edges = np.linspace(x.low, x.high, _BINS + 1)
        bars = [
            (float(edges[place]), float(edges[place + 1]), float(count), str(name))
            for name in np.unique(classes)
            for place, count in enumerate(np.histogram(result.cosines[classes == name], edges)[0].tolist())
            if count
        ]
        y = Axis.over(Text("pairs"), np.array([0, max(5, *(bar[2] for bar in bars))]), BOTTOM, TOP)
        plots.append(
            Plot(
                result.encoder,
                x,
                Axis(y.title, 0, y.high, BOTTOM, TOP, y.ticks),
                bars=bars,
                rule=_rule(result),
            )
        )
    return plots


def speed_plot(comparison: Comparison, criterion: str, title: str) -> Plot:
    results = best_first(comparison.results)
    speeds = [math.log10(result.texts_per_second) for result in results]
    low, high = math.floor(min(speeds) - 0.1), math.ceil(max(speeds) + 0.1)
    ticks = {
        float(power): f"{10**power:,}".replace(",000,000", "M").replace(",000", "k")
        for power in range(low, high + 1)
    }
    y = Axis.over(title, np.array([result.intervals[criterion] for result in results]), BOTTOM, TOP)
    marks, height = [], 0.0
    for result, speed in zip(results, speeds, strict=True):
        figure = getattr(result, criterion)
        height = max(y.at(figure), height + _LINE_HEIGHT)  # Near ties would print over each other.
        marks.append((speed, figure, result.intervals[criterion], shortened(result.encoder, 28), height))
    return Plot("", Axis(Text("texts a second"), low, high + 0.1, LEFT, RIGHT, ticks), y, marks=marks)


def _classes(comparison: Comparison) -> np.ndarray:
    labels = comparison.pairs.labels
    if labels is None:
        return np.full(len(comparison.pairs), "high")
    cut = comparison.results[0].threshold
    return np.where(labels >= cut.match_grade if cut else labels == labels.max(), "high", "low")


def _rule(result: Result) -> float | None:
    return result.threshold.min_cosine if result.threshold else None
