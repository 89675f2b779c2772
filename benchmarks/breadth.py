"""Every feature at three sizes: Python and the command in a fresh process, and HTTP on a running server."""

import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from html import escape
from itertools import batched
from pathlib import Path

import features
from features import FEATURES

SIZES = {False: (20, 7000, 70_000), True: (20, 100, 1000)}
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
    import docx
    from index import records

    import textkin

    for folder in ("folder", "edited"):
        Path(folder).mkdir()
    sections = [(part[0][:20], "。".join(part)) for part in batched(texts, 5, strict=False)]
    manual, word = "".join(f"## {title}\n\n{body}\n\n" for title, body in sections), docx.Document()
    end, heading = word.add_paragraph(), word.styles["Heading 2"].style_id
    for title, body in sections:
        end.insert_paragraph_before(title)._p.style = heading
        end.insert_paragraph_before(body)
    word.save("manual.docx")
    files = {
        "manual.md": manual,
        "edited/manual.md": manual.replace("\n\n", "\n\nA new sentence. ", 1),
        "manual.html": "".join(f"<h2>{escape(title)}</h2><p>{escape(body)}</p>" for title, body in sections),
        "texts.txt": "\n".join(texts),
        "long.txt": "。".join(texts),
        "unbroken.txt": "".join(filter(str.isalpha, "".join(texts))),
        "one.txt": "yet another record",
        **{f"folder/{start}.txt": "\n".join(texts[start : start + 10]) for start in range(0, len(texts), 10)},
    }
    for name, content in files.items():
        Path(name).write_text(content, encoding="utf-8")
    tables = {
        "records.csv": [("id", "text", "shard"), *((n, text, n % 100) for n, text in enumerate(texts))],
        "edited/records.csv": [
            ("id", "text", "shard"),
            *((n, text + " again" * (n % 100 == 0), n % 100) for n, text in enumerate(texts)),
        ],
        "partners.csv": [("text",), *((text[:30],) for text in reversed(texts))],
        "examples.csv": [
            ("text", "label"),
            *((text, f"label {n % 10}") for n, text in enumerate(texts[:50])),
        ],
        "faq.csv": [
            ("id", "question", "similar question 1", "similar question 2", "answer"),
            *((n, *part) for n, part in enumerate(batched(texts, 4, strict=True))),
        ],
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


def measure(name, port):
    each = FEATURES[name]
    if each.edits:
        shutil.copy(Path("edited", each.edits), each.edits)
    cells = (
        each.python and process(sys.executable, __file__, "--run", name, "python"),
        each.command and process(*COMMAND, *shlex.split(each.command)),
        each.http and request(port, *each.http()),
        each.peer and process(sys.executable, __file__, "--run", name, "peer"),
    )
    return [cell or "" for cell in cells]


def main():
    from harness import arguments, corpus, heading, row
    from index import embedded
    from load import served

    options = arguments(
        __doc__, only="", most=max(SIZES[False]), vectors=Path("models/benchmark-vectors.npy")
    )
    os.environ["TEXTKIN_STORE"] = "store"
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
    for size in sorted(
        {size for name in rows for size in SIZES[FEATURES[name].encodes] if size <= options.most}
    ):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            prepare(source[:size], *stored)
            for loaded in (features.texts, features.text):
                loaded.cache_clear()
            encoders = [f"--encoder={name}" for name in ("sbert", "granite", "tfidf", "word2vec")]
            with served([*COMMAND, "serve", *encoders, "--port"]) as (_, port):
                for name, found in rows.items():
                    if size in SIZES[FEATURES[name].encodes]:
                        found.append((f"{size:,}", *measure(name, port)))
                        print(name, *found[-1], sep=" | ", file=sys.stderr)
    heading("feature", "texts", "Python", "command", "HTTP", "peer")
    for name, found in rows.items():
        for cells in found:
            row(name, *cells)


if __name__ == "__main__":
    getattr(FEATURES[sys.argv[2]], sys.argv[3])() if sys.argv[1:2] == ["--run"] else main()
