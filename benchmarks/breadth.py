"""Every feature at three sizes: Python and the command in a fresh process, and HTTP on a running server."""

import csv
import json
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import features
from features import FEATURES

SIZES = {False: (20, 7000, 70_000), True: (20, 200, 2000)}
"""Texts, by whether a transformer has to read them all. One long text is those texts joined."""
COMMAND = [sys.executable, "-m", "textkin"]
# A child's peak includes its parent's at the fork, so a small process stands between.
_MEASURE = (
    "import resource, subprocess as s, sys, time; start = time.perf_counter(); "
    "s.run(sys.argv[1:], stdout=s.DEVNULL, check=True); "
    "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
)


def prepare(texts, stored, vectors):
    """`stored` and their `vectors` fill the collection, so that it need not be encoded."""
    from index import records

    import textkin

    Path("folder").mkdir()
    files = {
        "texts.txt": "\n".join(texts),
        "long.txt": "。".join(texts),
        "long.md": "。".join(texts),
        "unbroken.txt": "".join(filter(str.isalpha, "".join(texts))),
        "one.txt": "yet another record",
        **{f"folder/{start}.txt": "\n".join(texts[start : start + 10]) for start in range(0, len(texts), 10)},
    }
    for name, content in files.items():
        Path(name).write_text(content, encoding="utf-8")
    tables = {
        "records.csv": [("id", "text", "shard"), *((n, text, n % 100) for n, text in enumerate(texts))],
        "pairs.csv": [
            ("text1", "text2", "label"),
            *((texts[n], texts[n - n % 2][:12], 1 - n % 2) for n in range(len(texts) // 2)),
        ],
        "queries.csv": [("query", "answer_id"), *((text[:12], n) for n, text in enumerate(texts[:100]))],
    }
    for name, rows in tables.items():
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
    with textkin.Store("store") as store:
        store.create("texts", "sbert").upsert(records(stored, 0, len(texts)), vectors[: len(texts)])
        store["texts"].optimize()


def process(*line):
    done = subprocess.run([sys.executable, "-c", _MEASURE, *line], capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return "{:.2f} s, {:.0f} MB".format(*map(float, done.stdout.split()))


def request(port, *asked):
    from load import call

    start = time.perf_counter()
    status, body = call(port, *asked)
    while status in (200, 202) and asked[0] == "PUT" and (job := json.loads(body))["status"] != "done":
        assert job["status"] != "failed", job
        time.sleep(0.02)
        status, body = call(port, "GET", f"/v1/jobs/{job['id']}")
    if status == 400 and any(word in body for word in (b"limit", b"at most")):
        return "over its limit"
    assert status == 200, body
    return f"{time.perf_counter() - start:.3f} s"


def main():
    from harness import arguments, corpus, heading, row
    from index import embedded
    from load import served

    options = arguments(__doc__, only="", vectors=Path("models/benchmark-vectors.npy"))
    stored = embedded(options.data, options.vectors)
    # No setting or fast path was tuned on these two.
    both = zip(corpus(options.data, "zh_reviews"), corpus(options.data, "en_agnews"), strict=False)
    source = [
        text.strip()
        for pair in both
        for whole in pair
        for at in range(0, len(whole), 50)
        if (text := whole[at : at + 50]).strip()
    ]
    assert len(source) >= max(SIZES[False])
    rows = {name: [] for name in FEATURES if options.only in name}
    for size in sorted({size for name in rows for size in SIZES[FEATURES[name].encodes]}):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            prepare(source[:size], *stored)
            for loaded in (features.texts, features.text):
                loaded.cache_clear()
            with served([*COMMAND, "serve", "--store", "store", "--port"]) as (_, port):
                for name, found in rows.items():
                    if size in SIZES[(each := FEATURES[name]).encodes]:
                        on_store = each.command and each.command.split()[0] in (
                            "index",
                            "search",
                            "collections",
                            "dedupe",
                        )
                        cells = (
                            each.python and process(sys.executable, __file__, "--run", name, "python"),
                            each.command
                            and process(
                                *COMMAND, *shlex.split(each.command), *["--store", "store"] * on_store
                            ),
                            each.http and request(port, *each.http()),
                            each.peer and process(sys.executable, __file__, "--run", name, "peer"),
                        )
                        found.append((f"{size:,}", *(cell or "" for cell in cells)))
    heading("feature", "texts", "Python", "command", "HTTP", "peer")
    for name, found in rows.items():
        for cells in found:
            row(name, *cells)


if __name__ == "__main__":
    getattr(FEATURES[sys.argv[2]], sys.argv[3])() if sys.argv[1:2] == ["--run"] else main()
