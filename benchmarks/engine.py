"""The default model on textkin's CPU engine, beside sentence-transformers and CTranslate2."""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import ctranslate2
import numpy as np
from harness import arguments, corpus, documents, heading, interleave, pairs, ratio, row, spearman, verdict
from sentence_transformers import SentenceTransformer

import textkin
from textkin.embeddings.sbert import DEFAULT_MODEL
from textkin.embeddings.similarity import measure
from textkin.runtime.batching import plan_batches
from textkin.runtime.devices import cores
from textkin.runtime.hub import locate

# The peer loads from a folder and searches with NumPy: it pays for no network and no index.
PEER_PROCESS = """
import sys, numpy as np
from sentence_transformers import SentenceTransformer
vector = SentenceTransformer(sys.argv[1], device="cpu").encode("how do I get a refund")
print(np.argsort(np.load(sys.argv[2]) @ -vector)[:10])
"""
# A child's peak counts the memory of the process that forked it, so a small one does the forking.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def translated(folder, tokenizer, scratch):
    """CTranslate2 in int8, given the batches that textkin plans and a worker for each core."""
    ctranslate2.converters.TransformersConverter(folder).convert(str(scratch / "ct2"), quantization="int8")
    model = ctranslate2.Encoder(
        str(scratch / "ct2"), compute_type="int8", inter_threads=cores(), intra_threads=1
    )

    def encode(texts):
        rows = [[*tokenizer.opening, *ids, *tokenizer.closing] for ids in tokenizer.ids(texts)]

        def run(batch):
            return np.asarray(model.forward_batch([rows[place] for place in batch]).last_hidden_state).mean(
                axis=1
            )

        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(run, plan_batches([len(ids) for ids in rows], 256)))

    return encode


def throughput(data, ours, theirs, other):
    sentences = (
        corpus(data, "zh_nli", 500)
        + corpus(data, "en_wordnet_examples", 250)
        + corpus(data, "en_stackoverflow_titles", 250)
    )
    long = list(documents(data, "scifact").values())[:100] + list(documents(data, "cmrc2018").values())[:100]
    passages = [text[slice(*spans[0])] for text, spans in zip(long, ours.passages(long), strict=True)]
    heading("texts a second", "textkin", "sentence-transformers", "ratio", "target", "CTranslate2", "ratio")
    for name, texts, target in (("sentences", sentences, (2.5, 4)), ("passages", passages, (1.8, 2.5))):
        times = interleave(
            {key: partial(encode, texts) for key, encode in enumerate((ours.encode, theirs.encode, other))}
        )
        rates = [f"{len(texts) / np.median(seconds):.0f}" for seconds in times.values()]
        lead = ratio(times[1], times[0])
        row(
            name,
            *rates[:2],
            f"{lead:.1f}",
            verdict(lead, *target),
            rates[2],
            f"{ratio(times[2], times[0]):.2f}",
        )
    return sentences


def latency(ours, theirs, sentences, folder, scratch):
    heading("", "textkin", "sentence-transformers", "ratio", "target")

    def report(name, figures, target):
        lead = ratio(figures[1], figures[0])
        row(name, *(f"{np.median(column):.2f}" for column in figures), f"{lead:.1f}", verdict(lead, *target))

    queries = sentences[::10]
    times = interleave(
        {model: lambda model=model: [model.encode([query]) for query in queries] for model in (ours, theirs)}
    )
    report("one query, ms", [1000 * seconds / len(queries) for seconds in times.values()], (4, 6))

    with textkin.Store(scratch / "store") as store:
        store.create("texts", ours).upsert(
            {"id": str(number), "text": text} for number, text in enumerate(sentences)
        )
    np.save(scratch / "vectors.npy", ours.encode(sentences))
    commands = [
        ["-m", "textkin", "search", "texts", "how do I get a refund", "--store", scratch / "store"],
        ["-c", PEER_PROCESS, folder, scratch / "vectors.npy"],
    ]
    peaks = [[], []]

    def launch(side):
        peaks[side].append(
            float(subprocess.check_output([sys.executable, "-c", LAUNCHER, sys.executable, *commands[side]]))
        )

    report(
        "fresh process to a result, s",
        list(interleave({side: partial(launch, side) for side in (0, 1)}).values()),
        (4, 8),
    )
    report("its peak memory, MB", peaks, (2, 4))


def fidelity(data, ours, theirs):
    exact = textkin.load_encoder("sbert,device=cpu,precision=fp32")
    heading(
        "set", "Spearman", "reference's", "mean cosine (0.998)", "least (0.99)", "fp32's largest error (1e-4)"
    )
    for name in ("stsb-zh", "stsb-en"):
        left, right, labels = pairs(data, f"{name}.test")
        embedding, reference = ours.embed(left + right), theirs.encode(left + right)
        fits = embedding.windows == 1
        cosines = measure(embedding.vectors, reference)[0][fits]
        error = np.abs(exact.encode(left + right) - reference)[fits].max()
        scores = (f"{spearman(vectors, labels):.2f}" for vectors in (embedding.vectors, reference))
        row(name, *scores, f"{cosines.mean():.4f}", f"{cosines.min():.4f}", f"{error:.0e}")


if __name__ == "__main__":
    data, folder = arguments(__doc__).data, str(locate(DEFAULT_MODEL).folder)
    ours, theirs = textkin.load_encoder("sbert,device=cpu"), SentenceTransformer(folder, device="cpu")
    with tempfile.TemporaryDirectory() as name:
        sentences = throughput(data, ours, theirs, translated(folder, ours.tokenizer, Path(name)))
        latency(ours, theirs, sentences, folder, Path(name))
    fidelity(data, ours, theirs)
