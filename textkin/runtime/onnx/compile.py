"""Compiles a model for the ONNX engine, once, and decides whether int8 is faithful enough for it."""

import json
import logging
from collections import defaultdict
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from textkin.runtime.cache import cached, shared
from textkin.runtime.devices import cores
from textkin.runtime.hub import ModelFiles
from textkin.runtime.models.architecture import Architecture
from textkin.runtime.models.weights import Weights
from textkin.runtime.network import Floats, Readout
from textkin.runtime.onnx.engine import EmbeddingTables, OnnxEngine, open_session, pool_tokens
from textkin.runtime.tokenizer import Tokenizer

if TYPE_CHECKING:
    from textkin.runtime.onnx.graph import Activations

log = logging.getLogger(__name__)

_VERSION = 3
MEAN_FIDELITY = 0.998
LEAST_FIDELITY = 0.99
_OUTLIERS = (0, 16, 64)
"""Channels to keep in fp32, tried in turn: each step is slower and more faithful."""


def compile_model(
    files: ModelFiles, model: Architecture, readout: Readout, tokenizer: Tokenizer, limit: int, precision: str
) -> OnnxEngine:
    """An engine in `int8`, `fp32` or, for `auto`, int8 if it passes the fidelity check."""

    def write_tables(folder: Path) -> None:
        weights = Weights(files)
        np.save(folder / "words.npy", weights[model.words])
        positions = weights[model.positions][model.first_position :]
        np.save(folder / "positions.npy", positions + weights[model.token_types][0])

    def write_fp32(folder: Path) -> None:
        from textkin.runtime.onnx.graph import encoder_graph

        (folder / "graph.onnx").write_bytes(encoder_graph(model, Weights(files), readout))

    def write_int8(folder: Path) -> None:
        log.info("Compiling %s for this CPU, once.", files.name)
        graph, report = _quantise(model, Weights(files), readout, tables, _samples(tokenizer, limit))
        (folder / "graph.onnx").write_bytes(graph)
        (folder / "report.json").write_text(json.dumps({"model": files.name, **report}))

    def engine(folder: Path, chosen: str) -> OnnxEngine:
        return shared(folder, lambda: OnnxEngine(folder / "graph.onnx", tables, readout.pooling, chosen))

    tables = EmbeddingTables(cached("tables", [_VERSION, files.digest], write_tables))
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
        from textkin.runtime.onnx.graph import saturation_graph

        (folder / "graph.onnx").write_bytes(saturation_graph())

    session = open_session(cached("graphs", [_VERSION, "saturation"], write) / "graph.onnx", 1)
    sums = [session.run(None, {"embeddings": np.full((rows, 64), 255, np.uint8)})[0] for rows in (1, 17)]
    return 127 if all((block == 64 * 255 * 127).all() for block in sums) else 64


def _samples(tokenizer: Tokenizer, limit: int) -> list[list[list[int]]]:
    """The built-in sample texts as token ids, a list for each language."""
    languages = json.loads((Path(__file__).parents[1] / "samples.json").read_bytes())
    room = limit - len(tokenizer.opening) - len(tokenizer.closing)
    return [
        [[*tokenizer.opening, *ids[:room], *tokenizer.closing] for ids in tokenizer.ids(texts)]
        for texts in languages.values()
    ]


def _quantise(
    model: Architecture,
    weights: Weights,
    readout: Readout,
    tables: EmbeddingTables,
    samples: list[list[list[int]]],
) -> tuple[bytes, dict[str, Any]]:
    """Calibrates on half of the samples and judges on the other half."""
    from textkin.runtime.onnx.graph import Quantisation, encoder_graph

    calibration = [row for language in samples for row in language[::2]]
    held_out = [language[1::2] for language in samples]
    activations, references = _observe(
        encoder_graph(model, weights, readout, observe=True), tables, readout, calibration, held_out
    )
    for outliers in _OUTLIERS:
        graph = encoder_graph(model, weights, readout, Quantisation(weight_limit(), activations, outliers))
        engine = OnnxEngine(graph, tables, readout.pooling, "int8")
        cosines = np.concatenate(
            [
                _centred_cosines(engine.run(rows), reference)
                for rows, reference in zip(held_out, references, strict=True)
            ]
        )
        mean, least = float(cosines.mean()), float(cosines.min())
        passed = mean >= MEAN_FIDELITY and least >= LEAST_FIDELITY
        if passed:
            break
    return graph, {"passed": passed, "mean": mean, "least": least, "outliers": outliers}


def _observe(
    graph: bytes,
    tables: EmbeddingTables,
    readout: Readout,
    calibration: list[list[int]],
    held_out: list[list[list[int]]],
) -> tuple[dict[str, Activations], list[Floats]]:
    from textkin.runtime.onnx.graph import OUTPUT, Activations

    session = open_session(graph, cores())
    sites = [output.name for output in session.get_outputs() if output.name != OUTPUT]
    summaries: dict[str, list[list[Floats]]] = defaultdict(list)
    for row in calibration if sites else []:
        for site, tokens in zip(sites, session.run(sites, tables.inputs([row])), strict=True):
            summaries[site].append([tokens.sum(axis=0), tokens.min(axis=0), tokens.max(axis=0)])
    activations = {}
    for site, rows in summaries.items():
        sums, lows, highs = np.array(rows).transpose(1, 0, 2)
        mean = sums.sum(axis=0) / sum(map(len, calibration))
        activations[site] = Activations(mean, np.maximum(highs.max(axis=0) - mean, mean - lows.min(axis=0)))
    references = [
        np.vstack(
            [pool_tokens(session.run([OUTPUT], tables.inputs([row]))[0], readout.pooling) for row in rows]
        )
        for rows in held_out
    ]
    return activations, references


def _centred_cosines(vectors: Floats, reference: Floats) -> Floats:
    """Raw BERT vectors all look alike, so only what is left after their mean says anything."""
    centre = reference.mean(axis=0)
    ours, theirs = vectors - centre, reference - centre
    norms = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    cosines: Floats = np.nan_to_num((ours * theirs).sum(axis=1) / norms.clip(1e-30))
    return cosines
