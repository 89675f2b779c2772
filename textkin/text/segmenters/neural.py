"""`neural`: a BiLSTM scores the tags B, M, E and S for each character, and a CRF picks the best sequence."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from scipy.sparse import csr_array

from textkin.runtime.batching import map_threads
from textkin.runtime.devices import cores
from textkin.runtime.network import Floats
from textkin.runtime.onnx.engine import open_session
from textkin.text.folding import Flags, Offsets
from textkin.text.segmenters import features as f
from textkin.text.segmenters.base import BatchSegmenter, joined
from textkin.text.segmenters.matching import phrase_spans
from textkin.text.segmenters.model_file import Arrays
from textkin.text.segmenters.trie import Trie

_WINDOW, _MARGIN = 128, 16
"""A longer run is tagged a window at a time, each with a margin of context on both sides."""
_BLOCK = 1 << 14
"""The characters that one thread works on at once."""
_BATCH = 1024
"""Characters in one run of the network: its activations stay in a core's cache."""
_NEVER = np.float32(-1e9)
_RULE = 200
"""Outweighs any score, and is small enough to keep the others' precision."""


class NeuralSegmenter(BatchSegmenter):
    def __init__(self, model: Arrays) -> None:
        self._features = f.Features.from_arrays(model)
        self._table, self._bigram_table = model["table"], model["bigram_table"].astype(np.float32)
        self._transitions = model["transitions"]
        self._session = open_session(_graph(model), 1)
        self._words: frozenset[str] = frozenset()
        self._trie: Trie | None = None

    def having(self, words: Sequence[str]) -> NeuralSegmenter:
        """The same model, keeping these words whole."""
        other = copy(self)
        other._words, other._trie = frozenset(words), Trie.of(words) if words else None
        return other

    def knows(self, words: list[str]) -> list[bool]:
        points, ends = joined(words)
        found = f.symbols(points)
        known = np.zeros(len(points), np.int64)
        for size, starts, numbers in self._features.trie.matches(found):
            known[starts[self._features.classes[numbers, 1] > 0]] = size
        firsts, sizes = ends[:-1] + 1, np.diff(ends) - 1
        whole = (known[firsts] == sizes) | ((found[firsts] == f.GAP) & (sizes == 1))
        return [hit or word in self._words for hit, word in zip(whole.tolist(), words, strict=True)]

    def cuts(self, points: Offsets) -> Flags:
        found = f.symbols(points)
        must, never = self._rules(points, found)
        starts, ends = _windows(*f.runs(found))
        share = min(_BLOCK, max(len(points) // cores() + 1, 4 * _BATCH))
        edges = np.flatnonzero(np.diff(starts // share)) + 1
        cuts = np.ones(len(points), np.bool_)
        work = partial(self._tag_block, found, must, never, cuts)
        if len(edges):
            blocks = list(zip(np.split(starts, edges), np.split(ends, edges), strict=True))
            list(map_threads(lambda block: work(*block), blocks, cores(), len(blocks)))
        elif len(starts):
            work(starts, ends)
        return (cuts | must) & ~never

    def _rules(self, points: Offsets, found: Offsets) -> tuple[Flags, Flags]:
        """Where a piece must start, and where none may."""
        must, never = np.zeros(len(points), np.bool_), f.within_latin(found)
        if self._trie:
            starts, ends = phrase_spans(self._trie, points)
            must[starts] = must[ends] = True
            depth = np.bincount(starts + 1, minlength=len(points)) - np.bincount(ends, minlength=len(points))
            never |= depth.cumsum() > 0
        return must, never

    def _tag_block(
        self, found: Offsets, must: Flags, never: Flags, cuts: Flags, starts: Offsets, ends: Offsets
    ) -> None:
        """Fills in `cuts` for some neighbouring windows."""
        # With room to see any word that reaches into a margin, so that a block's edge changes nothing.
        low, high = max(starts[0] - 2 * _MARGIN, 0), ends[-1] + 2 * _MARGIN
        part = np.append(found[low:high], f.GAP)
        inputs = self._inputs(part)
        firsts = starts - _MARGIN * (found[starts - 1] != f.GAP)
        lasts = np.minimum(ends + _MARGIN, _next_gaps(part, ends - low) + low)
        order = np.argsort(firsts - lasts, kind="stable")
        firsts, sizes = firsts[order], (lasts - firsts)[order]

        # Step by step, and within a step the longest window first: those still running are then a prefix.
        running = np.searchsorted(-sizes, -np.arange(sizes[0]))
        offsets = np.append(0, running.cumsum())
        scores = np.empty((offsets[-1], 4), np.float32)
        places, windows = np.empty((2, offsets[-1]), np.int64)
        for batch, size in _batches(sizes):
            grid, cells = firsts[batch] + np.arange(size)[:, None], offsets[:size, None] + batch
            scores[cells] = self._session.run(None, {"inputs": inputs.take(grid - low, axis=0)})[0]
            places[cells], windows[cells] = grid, order[batch]
        for flags, tags in ((must, [f.MIDDLE, f.LAST]), (never, [f.BEGIN, f.SINGLE])):
            scores[np.flatnonzero(flags[places])[:, None], tags] -= _RULE
        opens = best_cuts(scores, self._transitions, running.tolist())
        own = (places >= starts[windows]) & (places < ends[windows])
        cuts[places[own]] = opens[own]

    def _inputs(self, found: Offsets) -> Floats:
        """The sum of each symbol's features, with its left bigram in one half and its right in the other."""
        ids, bigrams = self._features.of(found)
        present, offsets = f.bags(ids)
        features = csr_array(
            (np.ones(len(present), np.float32), present, offsets), (len(ids), len(self._table))
        )
        inputs: Floats = features @ self._table
        pairs = np.stack([bigrams[:-1], bigrams[1:]], axis=1)
        inputs[1:] += self._bigram_table.take(pairs, axis=0).reshape(len(pairs), -1)
        return inputs


def best_cuts(scores: Floats, transitions: Floats, running: list[int]) -> Flags:
    """Viterbi's algorithm on many sequences at once: whether each best tag starts a word.

    `scores` holds step after step, and step t has the first `running[t]` sequences.
    """
    columns, offsets = np.ascontiguousarray(scores.T), np.cumsum([0, *running]).tolist()
    # Each tag can follow just two: B and S come after E or S, and M and E after B or M.
    one, other = (
        np.array([f.LAST, f.BEGIN, f.BEGIN, f.LAST]),
        np.array([f.SINGLE, f.MIDDLE, f.MIDDLE, f.SINGLE]),
    )
    from_one, from_other = (transitions[before, range(4)][:, None] for before in (one, other))
    best = columns[:, : running[0]] + np.where(f.FOLLOWS[f.SINGLE], 0, _NEVER)[:, None]
    choices = []
    for count, offset in zip(running[1:], offsets[1:], strict=False):
        left, right = best[one, :count] + from_one, best[other, :count] + from_other
        choices.append(np.where(left >= right, one[:, None], other[:, None]))
        best[:, :count] = np.maximum(left, right) + columns[:, offset : offset + count]
    tags, every = np.where(best[f.LAST] >= best[f.SINGLE], f.LAST, f.SINGLE), np.arange(running[0])
    chosen = np.empty(len(scores), np.int64)
    for step in reversed(range(len(running))):
        count = running[step]
        chosen[offsets[step] : offsets[step + 1]] = tags[:count]
        if step:
            tags[:count] = choices[step - 1][tags[:count], every[:count]]
    opens: Flags = f.FOLLOWS[f.SINGLE].take(chosen)
    return opens


def _windows(starts: Offsets, ends: Offsets) -> tuple[Offsets, Offsets]:
    counts = -((starts - ends) // _WINDOW)
    firsts = (starts - _WINDOW * (counts.cumsum() - counts)).repeat(counts) + _WINDOW * np.arange(
        counts.sum()
    )
    return firsts, np.minimum(firsts + _WINDOW, ends.repeat(counts))


def _next_gaps(found: Offsets, places: Offsets) -> Offsets:
    gaps = np.flatnonzero(found == f.GAP)
    return gaps[gaps.searchsorted(places)]


def _batches(sizes: Offsets) -> Iterator[tuple[Offsets, int]]:
    """Windows of one length, so that none is padded. `sizes` is sorted."""
    for group in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(sizes)) + 1):
        size = int(sizes[group[0]])
        count = max(_BATCH // size, 16)
        yield from ((group[start : start + count], size) for start in range(0, len(group), count))


def _graph(model: Arrays) -> bytes:
    hidden = model["recurrent"].shape[2]
    constants = {
        **{name: model[name] for name in ("input", "recurrent", "bias", "score_bias")},
        "sides": np.ascontiguousarray(model["scores"].T.reshape(2, hidden, 4)),
        "direction": np.array([1]),
    }
    nodes = [
        helper.make_node(
            "LSTM",
            ["inputs", "input", "recurrent", "bias"],
            ["states"],
            direction="bidirectional",
            hidden_size=hidden,
        ),
        helper.make_node("MatMul", ["states", "sides"], ["halves"]),
        helper.make_node("ReduceSum", ["halves", "direction"], ["sums"], keepdims=0),
        helper.make_node("Add", ["sums", "score_bias"], ["tags"]),
    ]
    graph = helper.make_graph(
        nodes,
        "tagger",
        [
            helper.make_tensor_value_info(
                "inputs", TensorProto.FLOAT, ["length", "windows", model["input"].shape[2]]
            )
        ],
        [helper.make_tensor_value_info("tags", TensorProto.FLOAT, ["length", "windows", 4])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    written: bytes = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    ).SerializeToString()
    return written
