"""Minutes of searches, writes, uploads and bad requests at once: the statuses, and the worker's memory."""

import random
import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import arguments, corpus, heading, row
from load import call, served

PATH, IDS = "/v1/collections/soak", 10_000
BAD = [
    "{",
    "[" * 5000,
    '{"query": NaN}',
    '{"query": "\\ud800"}',
    {"query": " "},
    {"query": "a", "k": 10**9},
    {"query": "a", "where": {"$or": []}},
]


def records(draw, texts, ids):
    return {
        "records": [{"id": str(id_), "text": draw.choice(texts), "metadata": {"n": id_ % 50}} for id_ in ids]
    }


def client(port, texts, seed, until):
    """Ids come from a fixed range, so that the collection stays about one size."""
    draw, statuses = random.Random(seed), Counter()
    while time.monotonic() < until:
        text, ids = draw.choice(texts), draw.sample(range(IDS), 10)
        search = {"query": text, "rank_by": draw.choice(["hybrid", "cosine", "euclidean", "bm25"])}
        requests = [
            (50, "POST", f"{PATH}/search", search),
            (10, "POST", f"{PATH}/search", {**search, "where": {"n": ids[0] % 50}}),
            (10, "POST", "/v1/embeddings", {"input": text}),
            (8, "POST", f"{PATH}/records", records(draw, texts, ids)),
            (2, "DELETE", f"{PATH}/records", {"ids": list(map(str, ids[:3]))}),
            (0.2, "PUT", f"{PATH}/files/more.txt?sync=true", "\n".join(draw.sample(texts, 50)).encode()),
            (15, "POST", f"{PATH}/search", draw.choice(BAD)),
            (5, "GET", f"/v1/collections/{draw.random()}", None),
        ]
        statuses[call(port, *draw.choices(requests, [each[0] for each in requests])[0][1:])[0]] += 1
    return statuses


if __name__ == "__main__":
    options = arguments(__doc__, minutes=10)
    texts = corpus(options.data, "zh_questions", 50_000) + corpus(options.data, "en_wordnet_examples", 30_000)
    with (
        tempfile.TemporaryDirectory() as folder,
        served([sys.executable, "-m", "textkin", "serve", "--store", folder, "--port"]) as (_, port),
        ThreadPoolExecutor(16) as pool,
    ):
        call(port, "POST", "/v1/collections", {"name": "soak"})
        call(port, "POST", f"{PATH}/records", records(random.Random(0), texts, range(IDS)))
        clients = [
            pool.submit(client, port, texts, seed, time.monotonic() + 60 * options.minutes)
            for seed in range(16)
        ]
        heading("minute", "resident MB", "open files")
        for minute in range(1, options.minutes + 1):
            time.sleep(60)
            metrics = dict(
                re.findall(r"^(process_\w+) (.*)", call(port, "GET", "/metrics")[1].decode(), re.MULTILINE)
            )
            row(
                minute,
                f"{float(metrics['process_resident_memory_bytes']) / 1e6:.0f}",
                metrics["process_open_fds"],
            )
        statuses = sum((each.result() for each in clients), Counter())
    print(
        f"\nStatuses: {dict(sorted(statuses.items()))}. No 5xx: {'met' if max(statuses) < 500 else 'MISSED'}."
    )
