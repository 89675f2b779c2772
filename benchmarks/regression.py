"""This checkout beside another, on the jobs of index.py and service.py, in one interleaved run.

--only index, service or faq chooses the jobs; the last are left out otherwise.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import index
import numpy as np
import service
from harness import arguments, heading, ratio, row
from load import served, wrk

import textkin

QUERIES, REQUESTS, SECONDS = 300, 20_000, 4


def work(texts, vectors, folder, only):
    """In a process of either checkout: runs each job that is named on standard input, and prints its ms."""
    stores, asked, points = {}, texts[index.SIZE :][:QUERIES], vectors[index.SIZE :][:QUERIES]

    def ingest():
        stores["plain"] = index.our_store(tempfile.mkdtemp(dir=folder), texts, vectors)

    def create(count):
        with tempfile.TemporaryDirectory(dir=folder) as place, textkin.Store(place) as store:
            return [store.create(f"c{number}", None, 2) for number in range(count)]

    def faq(size):
        """A thousand entries have an answer and, where the checkout knows of them, four variants."""
        if size not in stores:
            stores[size] = textkin.Store(folder / f"faq{size}").create("faq", "sbert")
            stores[size].upsert(
                {"id": str(n), "text": texts[n], "metadata": {"answer": texts[size + n]}}
                | (
                    {"variants": texts[size + n :: 1000][1:5]}
                    if hasattr(textkin.Collection, "add_variant")
                    else {}
                )
                for n in range(1000)
            )
            if size > 1000:
                stores[size].upsert(index.records(texts, 1000, size), vectors[1000:size])
            stores[size].optimize()
        return [stores[size].search(each) for each in asked]

    jobs = {
        "ingest": ingest,
        "vector query": lambda: [stores["plain"].search(each) for each in points],
        "1% filter": lambda: [stores["plain"].search(each, where={"shard": 7}) for each in points],
        "bm25, no encoder": lambda: [stores["plain"].search(each) for each in asked],
        "bm25 and cosine": lambda: [stores["encoded"].search(each, rank_by="bm25") for each in asked],
        "hybrid": lambda: [stores["encoded"].search(each) for each in asked],
        "FAQ of 1,000": lambda: faq(1000),
        "FAQ of 100,000": lambda: faq(100_000),
        "100 collections": lambda: create(100),
        "1,000 collections": lambda: create(1000),
    }
    if only != "faq":
        stores["encoded"] = index.our_store(folder / "encoded", texts, vectors, "sbert")
    print("\t".join(job for job in jobs if ("FAQ" in job) == (only == "faq")), flush=True)
    for line in sys.stdin:
        start = time.perf_counter()
        jobs[line.strip()]()
        print(1000 * (time.perf_counter() - start), flush=True)


def compare(name, runs, rounds):
    """Each of the two runs gives figures of which less is better. They take turns at going first."""
    figures = [[], []]
    for number in range(rounds + 1):
        for side in (number % 2, 1 - number % 2):
            figures[side].append(runs[side]())
    ours, theirs = np.array(figures).reshape(2, rounds + 1, -1)[:, 1:].transpose(0, 2, 1)
    for label, new, old in zip((name, f"{name}, p99"), ours, theirs, strict=False):
        row(label, f"{np.median(new):,.3f}", f"{np.median(old):,.3f}", f"{ratio(old, new):.2f}")


def ask(process, job):
    print(job, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def load(port, path, bodies):
    rate, p99 = wrk(port, path, bodies, service.CLIENTS, SECONDS)
    return 1000 / rate, p99


def main(options, texts, vectors, folder):
    checkouts = [
        {**os.environ, "PYTHONPATH": str(each)} for each in (Path(__file__).parents[1], options.other)
    ]
    heading("ms", "this checkout", "the other", "times as fast")
    with ExitStack() as stack:
        workers = []
        for side, environment in enumerate(checkouts * (options.only != "service")):
            command = [sys.executable, *sys.argv, "--worker", folder / f"index{side}"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            workers.append(stack.enter_context(subprocess.Popen(command, env=environment, **pipes)))
        for job in [each.stdout.readline() for each in workers].pop().strip().split("\t") if workers else ():
            rounds = 2 if "collections" in job else 3 if job == "ingest" else 9
            compare(job, [lambda each=each, job=job: ask(each, job) for each in workers], rounds)
    with ExitStack() as stack:
        ports = []
        for side, environment in enumerate(checkouts * (options.only in ("", "service"))):
            (place := folder / f"service{side}").mkdir()
            subprocess.run([sys.executable, *sys.argv, "--build", place], env=environment, check=True)
            command = [sys.executable, "-P", "-m", "textkin", "serve", "--store", place / "store", "--port"]
            ports.append(stack.enter_context(served(command, env=environment))[1])
        for name, path, body in (
            ("hybrid over HTTP", service.SEARCH, lambda text: {"query": text}),
            ("cosine over HTTP", service.SEARCH, lambda text: {"query": text, "rank_by": "cosine"}),
            ("embeddings over HTTP", "/v1/embeddings", lambda text: {"input": [text], "model": "sbert"}),
        )[: 3 * len(ports)]:
            bodies = list(map(body, texts[service.SIZE :][:REQUESTS]))
            compare(
                name,
                [lambda port=port, given=(path, bodies): load(port, *given) for port in ports],
                options.rounds,
            )


if __name__ == "__main__":
    given = arguments(
        __doc__,
        other="",
        only="",
        rounds=5,
        worker="",
        build="",
        vectors=Path("models/benchmark-vectors.npy"),
    )
    data = index.embedded(given.data, given.vectors)
    if given.worker:
        work(*data, Path(given.worker), given.only)
    elif given.build:
        service.build(Path(given.build), *data)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(given, *data, Path(scratch))
