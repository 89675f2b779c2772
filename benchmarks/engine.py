"""textkin's CPU engine beside its peers, on the same models: speed, start-up and fidelity."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from harness import (
    arguments,
    corpus,
    documents,
    heading,
    interleave,
    json_lines,
    pairs,
    ratio,
    row,
    spearman,
    verdict,
)

import textkin
from textkin.embeddings.granite import CHECKPOINTS
from textkin.embeddings.sbert import DEFAULT_MODEL
from textkin.embeddings.similarity import measure
from textkin.runtime.hub import locate

PARTS = "granite,granite-fast,sbert,defaults,rerank,start,fidelity"
MODELS = {**{name: each.model for name, each in CHECKPOINTS.items()}, "sbert": DEFAULT_MODEL}
RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
TORCH = ["torch fp32", "torch bf16"]
PEERS = {
    "granite": [
        *("ONNX fp32", "ONNX int8", "OpenVINO", "OpenVINO int8 weights", "OpenVINO int8"),
        *("fastembed", "llama.cpp Q8_0"),
    ],
    # CTranslate2 has no ModernBERT.
    "granite-fast": ["CTranslate2 int8"],
    "sbert": ["CTranslate2 int8"],
}
MEAN_FIDELITY, LEAST_FIDELITY = 0.998, 0.99
# A child's peak counts the memory of the process that forked it, so a small one does the forking.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
# The peer loads from a folder and searches with NumPy: it pays for no network and no index.
PEER_PROCESS = """
import sys, numpy as np
from sentence_transformers import SentenceTransformer
vector = SentenceTransformer(sys.argv[1], device="cpu").encode("how do I get a refund")
print(np.argsort(np.load(sys.argv[2]) @ -vector)[:10])
"""


class Contender:
    """A process of engine_peers.py."""

    def __init__(self, stack, options, kind, model, *, python=sys.executable, checkout=None):
        folder = Path(options.scratch or stack.enter_context(tempfile.TemporaryDirectory()))
        script = Path(__file__).with_name("engine_peers.py")
        self._errors = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115  (the stack closes it)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._errors}
        command = [python, script, kind, model, folder / Path(model).name]
        self._process = stack.enter_context(subprocess.Popen(command, env=environment(checkout), **pipes))

    def __call__(self, calls):
        """The seconds that the calls took, and their results."""
        time.sleep(0.1)  # Lets the last contender's threads stop spinning.
        try:
            pickle.dump(calls, self._process.stdin)
            self._process.stdin.flush()
            seconds, results = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError) as error:
            self._errors.seek(0)
            raise RuntimeError(self._errors.read().decode().strip().rpartition("\n")[2]) from error
        return seconds, np.concatenate(results)


def environment(checkout):
    return {**os.environ, "PYTHONPATH": checkout} if checkout else None


def race(contenders, calls, rounds):
    """Each contender's seconds in each round, and its results. They take turns, after an uncounted round."""
    results = {name: contender(calls)[1] for name, contender in contenders.items()}
    times = [[contender(calls)[0] for contender in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, np.transpose(times), strict=True)), results


def centred_cosines(vectors, reference):
    centre = reference.mean(axis=0)
    return measure(vectors - centre, reference - centre)[0]


def sentences(data):
    sources = {"zh_nli": 160, "en_wordnet_examples": 80, "en_stackoverflow_titles": 80}
    return [text for name, count in sources.items() for text in corpus(data, name, count)]


def passages(data, encoder, count):
    """The first passage of each of some English and Chinese documents."""
    texts = [
        text
        for name in ("scifact", "cmrc2018")
        for text in list(documents(data, name).values())[: count // 2]
    ]
    return [text[slice(*spans[0])] for text, spans in zip(texts, encoder.passages(texts), strict=True)]


def typical_passages(data, encoder):
    """Eight of about the median length, so that a peer pads them as little as it would in a large job."""
    texts = passages(data, encoder, 200)
    order = np.argsort([len(ids) for ids in encoder.tokenizer.ids(texts)], kind="stable")
    return [texts[place] for place in order[96:104]]


def encoding(options, name):
    """The model as published, without granite's mean, so that all contenders give the same vectors."""
    spec, folder = f"sbert:{MODELS[name]}", str(locate(MODELS[name]).folder)
    short, long = sentences(options.data), typical_passages(options.data, textkin.load_encoder(spec))
    with ExitStack() as stack:
        start = partial(Contender, stack, options)
        contenders = {"textkin": start("textkin", spec)} | {kind: start(kind, folder) for kind in TORCH}
        for kind in filter(lambda kind: kind not in options.skip.split(","), PEERS[name]):
            try:
                (peer := start(kind, folder, python=options.peers))([(short[:1],)])
                contenders[kind] = peer
            except RuntimeError as error:
                print(f"\n{kind} did not run: {error}")
        jobs = [[(short,)], [(long,)], [([text],) for text in short[::16]]]
        times, results = zip(*(race(contenders, calls, options.rounds) for calls in jobs), strict=True)

    heading(
        name, "sentences a second", "passages a second", "one query, ms", "textkin's leads", "centred cosine"
    )
    leads, faithful = {}, []
    for kind in contenders:
        cosines = np.concatenate([centred_cosines(each[kind], each["torch fp32"]) for each in results[:2]])
        leads[kind] = [ratio(each[kind], each["textkin"]) for each in times]
        faithful += [kind] * bool(
            kind != "textkin" and cosines.mean() >= MEAN_FIDELITY and cosines.min() >= LEAST_FIDELITY
        )
        bulk, passage, single = (np.median(each[kind]) for each in times)
        figures = (
            f"{len(short) / bulk:.0f}",
            f"{len(long) / passage:.1f}",
            f"{1000 * single / len(jobs[2]):.2f}",
        )
        row(
            kind,
            *figures,
            ", ".join(f"{lead:.2f}" for lead in leads[kind]),
            f"{cosines.mean():.4f}, {cosines.min():.4f}",
        )
    if name != "granite":
        return
    heading("granite, against", "ratio", "target")
    for place, texts in enumerate(("sentences", "passages")):
        fastest = min(faithful, key=lambda kind: leads[kind][place])
        for kind, label, target in (
            ("torch fp32", "torch fp32", (5, 8)),
            ("torch bf16", "torch bf16", (2, 3)),
            (fastest, f"the fastest faithful peer, {fastest}", (1.2, 2)),
        ):
            row(f"{label}, {texts}", f"{leads[kind][place]:.2f}", verdict(leads[kind][place], *target))
    lead = min(leads[kind][2] for kind in TORCH)
    row("torch at its faster precision, one query", f"{lead:.2f}", verdict(lead, 4, 6))


def defaults(options):
    """Against `sbert` as the released code runs it, if a checkout of that is given."""
    texts = sentences(options.data)
    with ExitStack() as stack:
        contenders = {name: Contender(stack, options, "textkin", name) for name in MODELS}
        contenders["baseline"] = Contender(stack, options, "textkin", "sbert", checkout=options.released)
        times, _ = race(contenders, [(texts,)], 3 * options.rounds)
    heading("sentences", "a second", "against the baseline's sbert", "target")
    for name, target in (("granite", (0.7, 0.85)), ("granite-fast", (1.8, 2.2)), ("sbert", None)):
        lead = ratio(times["baseline"], times[name])
        row(
            name,
            f"{len(texts) / np.median(times[name]):.0f}",
            f"{lead:.2f}",
            verdict(lead, *target) if target else "",
        )


def rerank(options):
    """50 passages short enough to fit beside the query, so that both sides read the same tokens."""
    texts = passages(options.data, textkin.load_encoder("granite,max_tokens=256"), 50)
    query = json_lines(options.data / "retrieval/scifact/queries.jsonl")[0]["text"]
    with ExitStack() as stack:
        kinds, folder = ("textkin reranker", "CrossEncoder"), str(locate(RERANKER).folder)
        contenders = {kind: Contender(stack, options, kind, folder) for kind in kinds}
        times, scores = race(contenders, [(query, texts)], options.rounds)
    heading("reranking 50 passages, ms", "CrossEncoder.predict", "ratio", "target", "scores' correlation")
    lead, correlation = ratio(times[kinds[1]], times[kinds[0]]), np.corrcoef(*scores.values())[0, 1]
    row(
        *(f"{1000 * np.median(each):.0f}" for each in times.values()),
        f"{lead:.2f}",
        verdict(lead, 4, 6),
        f"{correlation:.4f}",
    )


def start(options):
    """A hybrid `textkin search` in a fresh process."""
    texts, peaks = sentences(options.data), {}

    def launch(name, command, checkout=None):
        line = [sys.executable, "-c", LAUNCHER, sys.executable, *command]
        peaks[name] = float(subprocess.check_output(line, env=environment(checkout), cwd=folder))

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "texts.txt").write_text("\n".join(texts), encoding="utf-8")
        jobs = {}
        for name, encoder, checkout in (
            ("baseline", "sbert", options.released),
            *((each, each, None) for each in MODELS),
        ):
            launch(
                name,
                [
                    "-m",
                    "textkin",
                    "index",
                    "texts",
                    "texts.txt",
                    "--format",
                    "lines",
                    "--encoder",
                    encoder,
                    "--store",
                    name,
                ],
                checkout,
            )
            search = ["-m", "textkin", "search", "texts", "how do I get a refund", "--store", name]
            jobs[name] = partial(launch, name, search, checkout)
        np.save(Path(folder, "vectors.npy"), textkin.load_encoder("granite").encode(texts))
        peer = ["-c", PEER_PROCESS, locate(MODELS["granite"]).folder, "vectors.npy"]
        jobs["sentence-transformers, on granite"] = partial(launch, "sentence-transformers, on granite", peer)
        times = interleave(jobs, options.rounds)
    heading(
        "a fresh process to its first result",
        "seconds",
        "times the baseline's (1.3 at most, aim 1)",
        "peak MB",
    )
    for name, seconds in times.items():
        row(
            name,
            f"{np.median(seconds):.2f}",
            f"{ratio(seconds, times['baseline']):.2f}",
            f"{peaks[name]:.0f}",
        )


def fidelity(options):
    """int8 against the engine's own fp32, which the tests hold to sentence-transformers' within 1e-4."""
    heading("encoder", "set", "Spearman, int8", "fp32", "centred cosine: mean (0.998)", "least (0.99)")
    for name in MODELS:
        encoders = [textkin.load_encoder(name, device="cpu", precision=each) for each in ("auto", "fp32")]
        for part in ("stsb-zh", "stsb-en", "passages"):
            if part == "passages":
                vectors = [each.encode(passages(options.data, encoders[0], 100)) for each in encoders]
                scores = "", ""
            else:
                left, right, labels = pairs(options.data, f"{part}.test")
                vectors = [each.encode(left + right) for each in encoders]
                scores = [f"{spearman(each, labels):.2f}" for each in vectors]
            cosines = centred_cosines(*vectors)
            row(name, part, *scores, f"{cosines.mean():.4f}", f"{cosines.min():.4f}")


if __name__ == "__main__":
    # --peers is a Python that has the peers, and --skip names some to leave out. --released is a checkout
    # to compare with, and --scratch a folder in which to keep the peers' converted models between runs.
    given = arguments(__doc__, parts=PARTS, rounds=3, peers=sys.executable, released="", scratch="", skip="")
    parts = {name: partial(encoding, name=name) for name in MODELS}
    parts |= {part.__name__: part for part in (defaults, rerank, start, fidelity)}
    for part in [parts[name] for name in given.parts.split(",")]:
        part(given)
