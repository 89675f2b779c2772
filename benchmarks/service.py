"""The service under 32 clients, beside the usual Flask recipe and, with --infinity COMMAND, Infinity."""

import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from harness import arguments, heading, ratio, row, verdict
from index import embedded, records
from load import served, wrk

import textkin
from textkin.embeddings.sbert import DEFAULT_MODEL
from textkin.runtime.hub import locate

SIZE, CLIENTS, ROUNDS, SECONDS, A_ROUND = 100_000, 32, 3, 8, 25_000
SEARCH = "/v1/collections/texts/search"


def build(folder, texts, vectors):
    with textkin.Store(folder / "store") as store:
        collection = store.create("texts", "sbert")
        for start in range(0, SIZE, 5000):
            collection.upsert(records(texts, start, start + 5000), vectors[start : start + 5000])
        collection.optimize()
    np.save(folder / "vectors.npy", vectors[:SIZE])
    (folder / "records.json").write_text(json.dumps(records(texts, 0, SIZE)))


def race(jobs, queries):
    """Each job's rates and p99s. Every round has queries of its own, none of them in the collection."""
    rounds = [
        [job(queries[number * A_ROUND :][:A_ROUND]) for job in jobs.values()] for number in range(ROUNDS + 1)
    ]
    return dict(zip(jobs, np.array(rounds[1:]).transpose(1, 2, 0), strict=True))


def main(options, folder, servers):
    texts, vectors = embedded(options.data, Path(options.vectors))
    build(folder, texts, vectors)
    model, encoder = locate(DEFAULT_MODEL).folder, textkin.load_encoder()

    def start(*command, **more):
        return servers.enter_context(served(command, **more))[1]

    def loading(port, path, body, clients=CLIENTS):
        return lambda queries: wrk(port, path, list(map(body, queries)), clients, SECONDS)

    def in_process(queries):
        began = time.perf_counter()
        encoder.encode(queries[:8000])
        return 8000 / (time.perf_counter() - began), np.nan

    def report(title, results, targets):
        heading(title, "a second", "p99, ms", "textkin's ratio", "target")
        for name, (rates, p99s) in results.items():
            lead = ratio(results["textkin"][0], rates)
            row(
                name,
                f"{np.median(rates):,.0f}",
                f"{np.median(p99s):,.0f}",
                f"{lead:.2f}",
                verdict(lead, *targets[name]) if name in targets else "",
            )

    ours = start(sys.executable, "-m", "textkin", "serve", "--store", folder / "store", "--port")
    # Threads that all use every core can get in each other's way, so the recipe is tried with and without.
    script = Path(__file__).with_name("flask_baseline.py")
    flasks = {
        f"Flask, threads={count}": start(sys.executable, script, folder, model, count) for count in (1, 4)
    }
    jobs = {
        name: loading(port, SEARCH, lambda text: {"query": text})
        for name, port in {"textkin": ours, **flasks}.items()
    }
    jobs["textkin, by cosine"] = loading(ours, SEARCH, lambda text: {"query": text, "rank_by": "cosine"})
    report("searches", race(jobs, texts[SIZE:]), dict.fromkeys(flasks, (4, 8)))

    def one_text(text):
        return {"input": [text], "model": "sbert"}

    jobs = {
        name: loading(port, "/v1/embeddings", one_text) for name, port in {"textkin": ours, **flasks}.items()
    }
    if options.infinity:
        settings = (
            "--served-model-name sbert --engine torch --device cpu --no-bettertransformer --no-model-warmup"
        )
        command = [options.infinity, "v2", "--model-id", model, *settings.split(), "--log-level", "error"]
        private = {
            **os.environ,
            "DO_NOT_TRACK": "1",
            "INFINITY_ANONYMOUS_USAGE_STATS": "0",
            "HF_HUB_OFFLINE": "1",
        }
        port = start(*command, "--host", "127.0.0.1", "--port", ready="/health", env=private, cwd=folder)
        jobs["Infinity"] = loading(port, "/embeddings", one_text)
    results = race({**jobs, "in process": in_process}, texts[SIZE:])
    report("embeddings", results, {"Infinity": (2,), "in process": (0.7, 0.8)})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        main(arguments(__doc__, infinity="", vectors="models/benchmark-vectors.npy"), Path(scratch), stack)
