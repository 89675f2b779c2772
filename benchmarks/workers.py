"""What a worker costs in memory, and how long a request holds Python's lock. It needs wrk and py-spy."""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import arguments, heading, row, verdict
from index import embedded
from load import family, memory, served, wrk
from service import CLIENTS, SEARCH, SIZE, build

import textkin

SECONDS, SAMPLES_A_SECOND, WORKERS = 10, 100, 16


def processor_seconds(process):
    return sum(sum(each.cpu_times()[:2]) for each in family(process))


def costs(process, port, path, bodies, samples):
    """A request's seconds with the lock, by sampling who holds it, and its seconds of processor time."""
    spy = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking", "--format", "raw"]
    spy += ["--rate", SAMPLES_A_SECOND, "--duration", SECONDS, "--pid", process.pid, "--output", samples]
    before = processor_seconds(process)
    with subprocess.Popen([*map(str, spy)], stdout=subprocess.PIPE, text=True) as sampler:
        requests = SECONDS * wrk(port, path, bodies, CLIENTS, SECONDS)[0]
        # A sample fails if the stack changes while it is read, and then too the lock was held.
        [(read, failed)] = re.findall(r"Samples: (\d+) Errors: (\d+)", sampler.communicate()[0])
    held = (int(read) + int(failed)) / SAMPLES_A_SECOND
    return held / requests, (processor_seconds(process) - before) / requests


def share_of_bulk(port, bodies, texts):
    """The rate of /v1/embeddings over that of `encode` on a list, by turns."""
    encoder, shares = textkin.load_encoder(), []
    for number in range(5):
        rate, start = wrk(port, "/v1/embeddings", bodies, CLIENTS, 4)[0], time.perf_counter()
        encoder.encode(texts[number * 2000 :][:2000])
        shares.append(rate * (time.perf_counter() - start) / 2000)
    return statistics.median(shares[1:])


def main(options, folder):
    texts, vectors = embedded(options.data, Path(options.vectors))
    build(folder, texts, vectors)
    jobs = {
        "embeddings": (
            "/v1/embeddings",
            [{"input": [text], "model": "sbert"} for text in texts[SIZE:][:50_000]],
        ),
        "hybrid search": (SEARCH, [{"query": text} for text in texts[SIZE:][:50_000]]),
    }
    command, used = [sys.executable, "-m", "textkin", "serve", "--store", folder / "store"], {}
    heading(
        "request", "ms with the lock", "ms of processor", "one worker's ceiling", "16 cores, estimated", "64"
    )
    shares = []
    for workers in (1, 2):
        with served([*command, "--workers", workers, "--port"]) as (process, port):
            for name, job in jobs.items():
                held, spent = costs(process, port, *job, folder / "samples")
                if workers == 1:
                    rates = 1 / held, *(min(WORKERS / held, cores / spent) for cores in (16, 64))
                    row(
                        name,
                        f"{1000 * held:.2f}",
                        f"{1000 * spent:.2f}",
                        *(f"{each:,.0f}/s" for each in rates),
                    )
            used[workers] = memory(process) >> 20
            shares.append(share_of_bulk(port, jobs["embeddings"][1], texts[SIZE:]))
    heading("/v1/embeddings, as a share of the rate in process", "one worker", "two", "target")
    row("sbert", *(f"{each:.2f}" for each in shares), verdict(shares[1], 0.7, 0.8))
    share = used[2] / used[1] - 1
    reached = "aim met" if share <= 0.25 else "met" if share <= 0.5 else "MISSED"
    heading("one worker, MB", "two, with their supervisor", "the second's share", "target")
    row(used[1], used[2], f"{share:.2f}", f"0.5 (aim 0.25): {reached}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments(__doc__, vectors="models/benchmark-vectors.npy"), Path(scratch))
