"""Minutes of searches, writes, uploads and bad requests at once, with a worker killed each minute."""

import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from itertools import chain

import psutil
from harness import arguments, corpus, heading, row
from load import call, memory, served

import textkin

PATH, IDS, CLIENTS = "/v1/collections/soak", 10_000, 16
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
    """The statuses, and the records and jobs that were acknowledged and that nothing overwrites."""
    draw, statuses, kept, jobs = random.Random(seed), Counter(), [], []
    while time.monotonic() < until:
        text, ids = draw.choice(texts), draw.sample(range(IDS), 10)
        search = {"query": text, "rank_by": draw.choice(["hybrid", "cosine", "euclidean", "bm25"])}
        own = records(draw, texts, [IDS * (1 + seed + CLIENTS * statuses.total())])
        requests = [
            (8, "POST", f"{PATH}/records", own),
            (50, "POST", f"{PATH}/search", search),
            (10, "POST", f"{PATH}/search", {**search, "where": {"n": ids[0] % 50}}),
            (10, "POST", "/v1/embeddings", {"input": text}),
            (8, "POST", f"{PATH}/records", records(draw, texts, ids)),
            (2, "DELETE", f"{PATH}/records", {"ids": list(map(str, ids[:3]))}),
            (0.2, "PUT", f"{PATH}/files/more.txt?sync=true", "\n".join(draw.sample(texts, 50)).encode()),
            (15, "POST", f"{PATH}/search", draw.choice(BAD)),
            (5, "GET", f"/v1/collections/{draw.random()}", None),
        ]
        request = draw.choices(requests, [each[0] for each in requests])[0][1:]
        try:
            status, reply = call(port, *request)
        except OSError, HTTPException:
            status, reply = "cut", None
        statuses[status] += 1
        kept += own["records"] * (request[2] is own and status == 200)
        jobs += [json.loads(reply)["id"]] if status == 202 else []
    return statuses, kept, jobs


def outcome(port, job):
    while (status := json.loads(call(port, "GET", f"/v1/jobs/{job}")[1])["status"]) in ("queued", "running"):
        time.sleep(0.1)
    return status


if __name__ == "__main__":
    options = arguments(__doc__, minutes=10)
    texts = corpus(options.data, "zh_questions", 50_000) + corpus(options.data, "en_wordnet_examples", 30_000)
    with tempfile.TemporaryDirectory() as folder:
        with textkin.Store(folder) as store:
            store.create("soak").upsert(records(random.Random(0), texts, range(IDS))["records"])
        command = [sys.executable, "-m", "textkin", "serve", "--store", folder, "--workers", 2, "--port"]
        with served(command) as (process, port), ThreadPoolExecutor(CLIENTS) as pool:
            until, supervisor = time.monotonic() + 60 * options.minutes + 10, psutil.Process(process.pid)
            clients = [pool.submit(client, port, texts, seed, until) for seed in range(CLIENTS)]
            heading("minute", "MB", "open files")
            for minute in range(1, options.minutes + 1):
                time.sleep(60)
                row(minute, memory(process) >> 20, sum(each.num_fds() for each in supervisor.children()))
                random.choice(supervisor.children()).kill()
            statuses, kept, jobs = zip(*(each.result() for each in clients), strict=True)
            outcomes = Counter(outcome(port, job) for job in chain(*jobs))
        with textkin.Store(folder) as store:
            stored, faults = {each.id: each.text for each in store["soak"]}, store["soak"].check()
    lost = sum(stored.get(each["id"]) != each["text"] for each in chain(*kept))
    print(f"\nStatuses: {dict(sum(statuses, Counter()))}. Jobs: {dict(outcomes)}. Faults: {faults}.")
    print(f"Lost {lost} of {sum(map(len, kept)):,} acknowledged writes: {'MISSED' if lost else 'met'}.")
