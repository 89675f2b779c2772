"""Compiles a model for the ONNX engine, once, and decides whether int8 is faithful enough for it."""

import json
import logging
from collections import Counter, defaultdict
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from textkin.messages import Text
from textkin.runtime.cache import cached, shared
from textkin.runtime.devices import cores
from textkin.runtime.hub import ModelFiles
from textkin.runtime.models.architecture import Architecture
from textkin.runtime.models.weights import Weights
from textkin.runtime.network import Floats, Readout
from textkin.runtime.onnx.engine import OnnxEngine, open_session
from textkin.runtime.onnx.inputs import Inputs, write_tables
from textkin.runtime.samples import sample_texts
from textkin.runtime.tokenizer import Tokenizer

if TYPE_CHECKING:
    from textkin.runtime.onnx.graph import Activations

log = logging.getLogger(__name__)

_VERSION = 4
MEAN_FIDELITY = 0.998
LEAST_FIDELITY = 0.99
_FIRST_TOKEN_AIM = 0.9993
"""Pooling one token averages no errors out, and they are two or three times as large on passages."""
_OUTLIERS = (0, 16, 64)
"""Channels to keep in fp32, tried in turn: each step is slower and more faithful."""


def compile_model(
    files: ModelFiles, model: Architecture, readout: Readout, tokenizer: Tokenizer, limit: int, precision: str
) -> OnnxEngine:
    """An engine in `int8`, `fp32` or, for `auto`, int8 if it passes the fidelity check."""

    def write_fp32(folder: Path) -> None:
        from textkin.runtime.onnx.builder import save_graph
        from textkin.runtime.onnx.graph import encoder_graph

        save_graph(encoder_graph(model, Weights(files), readout), folder / "graph.onnx")

    def write_int8(folder: Path) -> None:
        from textkin.runtime.onnx.builder import save_graph

        log.info(Text(t"Compiling {files.name} for this CPU, once."))
        graph, report = _quantise(Weights(files), inputs, _samples(tokenizer, limit, readout.pairs))
        save_graph(graph, folder / "graph.onnx")
        (folder / "report.json").write_text(json.dumps({"model": files.name, **report}))

    def engine(folder: Path, chosen: str) -> OnnxEngine:
        return shared(folder, lambda: OnnxEngine(folder / "graph.onnx", inputs, chosen))

    tables = cached(
        "tables", [_VERSION, files.digest], lambda folder: write_tables(model, Weights(files), folder)
    )
    inputs = Inputs(tables, model, readout)
    key = [_VERSION, files.digest, asdict(readout)]
    if precision != "fp32":
        folder = cached("graphs", [*key, "int8", weight_limit()], write_int8)
        if precision == "int8" or json.loads((folder / "report.json").read_bytes())["passed"]:
            return engine(folder, "int8")
    return engine(cached("graphs", key, write_fp32), "fp32")


@cache
def weight_limit() -> int:
    """The largest int8 weight that is safe here: without VNNI, x86 sums pairs of products in 16 bits.

    Measured in every process, because a cache may have been filled on another machine.
    """

    def write(folder: Path) -> None:
        from textkin.runtime.onnx.builder import saturation_graph

        (folder / "graph.onnx").write_bytes(saturation_graph())

    session = open_session(cached("graphs", [_VERSION, "saturation"], write) / "graph.onnx", 1)
    sums = [session.run(None, {"bytes": np.full((rows, 64), 255, np.uint8)})[0] for rows in (1, 17)]
    return 127 if all((block == 64 * 255 * 127).all() for block in sums) else 64


def _samples(tokenizer: Tokenizer, limit: int, pairs: bool) -> list[list[list[int]]]:
    """The built-in sample texts as rows of token ids, a list for each language."""
    languages = [tokenizer.ids(texts) for texts in sample_texts().values()]
    if not pairs:
        room = limit - len(tokenizer.opening) - len(tokenizer.closing)
        return [
            [[*tokenizer.opening, *ids[:room], *tokenizer.closing] for ids in texts] for texts in languages
        ]
    room = (limit - len(tokenizer.pair([], []))) // 2

    def pair(texts: list[list[int]], number: int) -> list[int]:
        """A text and a passage of three, which holds that text in half of the rows."""
        first = number + (number % 4 > 1)
        passage = [token for ids in (texts * 2)[first : first + 3] for token in ids]
        return tokenizer.pair(texts[number][:room], passage[:room])

    return [[pair(texts, number) for number in range(len(texts))] for texts in languages]


def _quantise(
    weights: Weights, inputs: Inputs, samples: list[list[list[int]]]
) -> tuple[bytes, dict[str, Any]]:
    """Calibrates on half of the samples and judges on the other half."""
    from textkin.runtime.onnx.graph import Quantisation, encoder_graph

    write = partial(encoder_graph, inputs.model, weights, inputs.readout)
    activations = _calibrate(write(observe=True), inputs, [row for rows in samples for row in rows[::2]])
    held_out = [rows[1::2] for rows in samples]
    references = list(map(OnnxEngine(write(), inputs, "fp32").run, held_out))
    # A gated MLP has outliers only where it needs them, and then few, so one try is enough.
    for outliers in _OUTLIERS[1:2] if inputs.model.gated else _OUTLIERS:
        graph = write(Quantisation(weight_limit(), activations, outliers))
        vectors = map(OnnxEngine(graph, inputs, "int8").run, held_out)
        cosines = np.concatenate(list(map(_centred_cosines, vectors, references, strict=True)))
        mean, least = float(cosines.mean()), float(cosines.min())
        passed = mean >= MEAN_FIDELITY and least >= LEAST_FIDELITY
        if passed and (inputs.readout.pooling != "cls" or mean >= _FIRST_TOKEN_AIM):
            break
    return graph, {"passed": passed, "mean": mean, "least": least, "outliers": outliers}


def _calibrate(graph: bytes, inputs: Inputs, rows: list[list[int]]) -> dict[str, Activations]:
    from textkin.runtime.onnx.builder import OUTPUT
    from textkin.runtime.onnx.graph import Activations

    session = open_session(graph, cores())
    sites = [output.name for output in session.get_outputs() if output.name != OUTPUT]
    summaries: dict[str, list[list[Floats]]] = defaultdict(list)
    counts: Counter[str] = Counter()
    for row in rows if sites else []:
        for site, tokens in zip(sites, session.run(sites, inputs.feed([row])), strict=True):
            summaries[site].append([tokens.sum(0), np.square(tokens).sum(0), tokens.min(0), tokens.max(0)])
            counts[site] += len(tokens)
    activations = {}
    for site, summary in summaries.items():
        sums, squares, lows, highs = np.array(summary).transpose(1, 0, 2)
        mean = sums.sum(axis=0) / counts[site]
        spread = np.maximum(highs.max(axis=0) - mean, mean - lows.min(axis=0))
        activations[site] = Activations(mean, spread, np.sqrt(squares.sum(axis=0) / counts[site]))
    return activations


def _centred_cosines(vectors: Floats, reference: Floats) -> Floats:
    """Raw BERT vectors all look alike, so only what is left after their mean says anything."""
    centre = reference.mean(axis=0)
    ours, theirs = vectors - centre, reference - centre
    norms = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    cosines: Floats = np.nan_to_num((ours * theirs).sum(axis=1) / norms.clip(1e-30))
    return cosines
