"""Groups of texts on one subject, each with its keywords and its most typical texts."""

from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from textkin.embeddings.encoder import Encoder
from textkin.errors import InputError, Option
from textkin.indexer.neighbours import as_dense, closest, members, products, sums_by
from textkin.indexer.search.entries import units
from textkin.lists.items import Input, Reading, read_items
from textkin.lists.results import Rows
from textkin.lists.tsne import MAX_POINTS
from textkin.lists.vectors import encode, term_vectors
from textkin.progress import Progress, unwatched
from textkin.runtime.network import Floats
from textkin.text.checks import check_count
from textkin.text.folding import Offsets
from textkin.text.keywords import keywords_by_category

MAX_CLUSTERS = 1000

_SAMPLE = 4000
"""The groups are found among this many texts. The others join the nearest."""
_MOST_CHOSEN = 200
_NEIGHBOURS = 10
_TERM_WEIGHT = 0.4
_NEARLY_BEST = 0.95
_NAMING_TEXTS = 200
_NAMING_CHARACTERS = 2000
_KEYWORDS, _TYPICAL = 5, 3


@dataclass(frozen=True)
class Member:
    id: str
    text: str
    cluster: int | None
    """None for a row that is blank, or unknown to the encoder."""
    keywords: list[str]
    """Its cluster's."""
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Cluster:
    cluster: int
    """From 1, largest first."""
    size: int
    keywords: list[str]
    typical: list[str]
    """The texts nearest to its centre."""


@dataclass(frozen=True)
class Clustered(Rows[Member]):
    clusters: list[Cluster]
    _drawn: tuple[Offsets, Floats] = field(repr=False, compare=False)
    """A sample of the rows, and their vectors."""

    def html_report(self, subject: str = "") -> str:
        """One file, with the clusters on a map."""
        from textkin.lists.report import cluster_report

        places, vectors = self._drawn
        points = [(self.rows[place].cluster or 0, self.rows[place].text) for place in places.tolist()]
        groups = [(each.size, each.keywords, each.typical) for each in self.clusters]
        return cluster_report(groups, points, vectors, subject)


def cluster(
    rows: Input,
    clusters: int | None = None,
    *,
    seed: int = 0,
    encoder: str | Encoder | None = None,
    progress: Progress = unwatched,
    **reading: Unpack[Reading],
) -> Clustered:
    """Group a list, a file or a collection. The number of `clusters` is chosen unless it is given.

    `seed` draws the sample from which a long list's groups are found.
    """
    if clusters is not None:
        check_count(clusters, "clusters", most=MAX_CLUSTERS)
    random = np.random.default_rng(check_count(seed, "seed", least=0))
    items = read_items(rows, reading)
    vectors, texts = as_dense(encode([items], ["document"], encoder, progress).vectors[0]), items.texts
    # Repeats count once, or a text would have only its own copies for neighbours.
    firsts: dict[str | int, int] = {}
    known = np.flatnonzero(vectors.any(axis=1))
    originals = [firsts.setdefault(texts[place] or place, place) for place in known.tolist()]
    distinct = np.array([*firsts.values()], np.int64)
    if len(distinct) < (clusters or 1):
        remedy = t"Lower {Option('clusters')}." if len(distinct) else t"Check what it holds."
        raise InputError(
            t"The encoder knows {len(distinct):,} different texts in {items.name}. {remedy}", param="clusters"
        )
    sample = np.sort(random.permutation(distinct)[:_SAMPLE])
    groups = np.full(len(items), -1)
    with progress("Clustering", len(distinct)) as advance:
        mean = vectors[sample].mean(axis=0)  # What all the texts share says nothing of their groups.
        points = units(vectors[sample] - mean)
        groups[sample] = _grouped(points, [texts[place] for place in sample], clusters)
        advance(len(sample))
        centres = units(np.asarray(sums_by(groups[sample], count := groups.max() + 1, points)))
        rest = np.setdiff1d(distinct, sample)
        for block in np.split(rest, range(8192, len(rest), 8192)):
            groups[block] = closest(vectors[block] - mean, centres)[:, 0]
            advance(len(block))
    groups[known] = groups[originals]
    sizes = np.bincount(groups[known])
    held = [distinct[each] for each in members(groups[distinct], count)]
    order = sorted(range(count), key=lambda group: (-sizes[group], held[group][0]))
    names = _names([[texts[place] for place in random.permutation(each)[:_NAMING_TEXTS]] for each in held])
    found = {}
    for number, group in enumerate(order, 1):
        likeness = units(vectors[held[group]] - mean) @ centres[group]
        typical = held[group][np.argsort(-likeness, kind="stable")[:_TYPICAL]]
        found[group] = Cluster(number, int(sizes[group]), names[group], [texts[place] for place in typical])
    listed = [
        Member(each.id, each.text, own.cluster if own else None, own.keywords if own else [], each.metadata)
        for each, own in zip(items.records, map(found.get, groups.tolist()), strict=True)
    ]
    drawn = np.sort(random.permutation(distinct)[:MAX_POINTS])
    return Clustered(listed, [*found.values()], (drawn, vectors[drawn]))


def _grouped(points: Floats, texts: list[str], count: int | None) -> Offsets:
    """Ward's clustering, cut where the silhouette is nearly at its best."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    if len(points) < 3:
        return np.arange(len(points)) % (count or 1)
    smooth = _smoothed(points, texts)
    tree = linkage(np.sqrt((2 - 2 * squareform(smooth @ smooth.T, checks=False)).clip(0)), "ward")
    if count:
        return _cut(tree, count)
    most = min(max(len(points) // 3, 2), _MOST_CHOSEN)
    cuts = [_cut(tree, each) for each in np.unique(np.geomspace(2, most, 40).round()).astype(int).tolist()]
    scores = np.array([_silhouette(points, each) for each in cuts])
    return cuts[int((scores >= scores.max() - (1 - _NEARLY_BEST) * abs(scores.max())).argmax())]


def _smoothed(points: Floats, texts: list[str]) -> Floats:
    """Each point moved towards its neighbours by meaning and terms, which widens the gaps between groups."""
    from scipy.sparse import csr_matrix

    size, terms = len(points), term_vectors(texts)
    k = min(_NEIGHBOURS, size // 8) + 1
    near = np.empty((size, k), np.int64)
    for block in (slice(start, start + 512) for start in range(0, size, 512)):
        scores = points[block] @ points.T + _TERM_WEIGHT * products(terms[block], terms)
        near[block] = scores.argpartition(-k, axis=1)[:, -k:]
    graph = csr_matrix((np.ones(near.size, np.float32), near.ravel(), k * np.arange(size + 1)), (size, size))
    graph += graph.T
    return units(graph @ units(graph @ points))


def _cut(tree: Any, count: int) -> Offsets:
    """Exactly `count` groups, even where merges tie."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    size = len(tree) + 1
    children = tree[: size - count, :2].astype(np.int64).ravel()
    parents = size + np.arange(size - count).repeat(2)
    merges = coo_matrix((np.ones(len(children)), (children, parents)), (2 * size - count,) * 2)
    return np.asarray(connected_components(merges, directed=False)[1][:size], np.int64)


def _silhouette(points: Floats, groups: Offsets) -> float:
    """By cosine distance, whose mean over a group follows from the group's sum."""
    sizes, own = np.bincount(groups), (np.arange(len(points)), groups)
    totals = products(points, sums_by(groups, len(sizes), points))
    inside = 1 - (totals[own] - 1) / (sizes[groups] - 1).clip(1)
    totals[own] = -np.inf
    outside = 1 - (totals / sizes.astype(np.float32)).max(axis=1)
    return float(((outside - inside) / np.maximum(inside, outside).clip(1e-9) * (sizes[groups] > 1)).mean())


def _names(groups: list[list[str]]) -> list[list[str]]:
    openings = [(text.strip()[:_NAMING_CHARACTERS], at) for at, texts in enumerate(groups) for text in texts]
    kept = [(text, at) for text, at in openings if text]
    found = keywords_by_category([text for text, _ in kept], [at for _, at in kept], 4 * _KEYWORDS)
    return [_without_overlaps([term for term, _ in found.get(at, [])]) for at in range(len(groups))]


def _without_overlaps(terms: list[str]) -> list[str]:
    """Beside "refund", "refund request" says little more."""
    kept: list[str] = []
    for term in terms:
        if not any(term.lower() in each.lower() or each.lower() in term.lower() for each in kept):
            kept.append(term)
    return kept[:_KEYWORDS]
