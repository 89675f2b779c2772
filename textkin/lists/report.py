"""Clusters as an HTML report: a table of them, and a map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textkin.evaluation.report import render
from textkin.evaluation.tables import ReportTable, shortened
from textkin.lists.tsne import lay_out
from textkin.messages import Text
from textkin.runtime.network import Floats

_SIDE, _MARGIN = 720, 60
_NAMED = 40
_LINE_HEIGHT, _NAME_WIDTH = 15, 110


class Mark(NamedTuple):
    x: float
    y: float
    hue: int
    text: str


def cluster_report(
    clusters: Sequence[tuple[int, list[str], list[str]]],
    points: Sequence[tuple[int, str]],
    vectors: Floats,
    subject: str,
) -> str:
    """`clusters` are each one's size, keywords and typical texts; `points` each have a cluster and a text."""
    places = (_MARGIN + lay_out(vectors).astype(float) * (_SIDE - 2 * _MARGIN)).round(1)
    numbers, names = np.array([number for number, _ in points]), list[Mark]()
    for number, (_, keywords, _) in enumerate(clusters[:_NAMED], 1):
        if len(own := places[numbers == number]):
            x, y = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()].tolist()
            # A name that would print over a larger cluster's is left out.
            if all(abs(x - each.x) > _NAME_WIDTH or abs(y - each.y) > _LINE_HEIGHT for each in names):
                names.append(Mark(x, y, _hue(number), shortened(f"{number} {''.join(keywords[:1])}", 20)))
    dots = [
        Mark(x, y, _hue(number), Text(t"Cluster {number}: {shortened(text, 120)}"))
        for (number, text), (x, y) in zip(points, places.tolist(), strict=True)
    ]
    rows = [
        (str(number), f"{size:,}", ", ".join(keywords), " / ".join(shortened(each, 100) for each in typical))
        for number, (size, keywords, typical) in enumerate(clusters, 1)
    ]
    table = ReportTable("Clusters", "Largest first.", ["cluster", "size", "keywords", "typical texts"], rows)
    summary = Text(t"Texts: {sum(size for size, _, _ in clusters):,}. Clusters: {len(clusters):,}.")
    drawing = {"side": _SIDE, "dots": dots, "names": names}
    return render({"title": Text("Clusters"), "summary": summary, "tables": [table], "map": drawing}, subject)


def _hue(number: int) -> int:
    """Steps of the golden angle keep the hues of any few clusters apart."""
    return round(number * 137.5) % 360
