"""What the benchmarks share: the public data, interleaved timing, and a table of results."""

import argparse
import json
import lzma
import random
import statistics
import time
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from textkin.embeddings.similarity import measure


def arguments(description, **defaults):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of public data")
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args()


def corpus(data, name, count=None, seed=0):
    with lzma.open(data / "corpora" / f"{name}.txt.xz", "rt", encoding="utf-8") as file:
        texts = list(dict.fromkeys(line.strip() for line in file if line.strip()))
    return random.Random(seed).sample(texts, count) if count else texts


def json_lines(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def documents(data, name):
    rows = json_lines(data / "retrieval" / name / "corpus.jsonl")
    texts = {row["_id"]: f"{row.get('title', '')}\n{row['text']}".strip() for row in rows}
    return {id_: text for id_, text in texts.items() if text}


def pairs(data, name):
    """Left texts, right texts and labels."""
    with (data / "pairs" / f"{name}.tsv").open(encoding="utf-8") as file:
        left, right, labels = zip(*(line.rstrip("\n").split("\t") for line in list(file)[1:]), strict=True)
    return list(left), list(right), np.array(labels, float)


def spearman(vectors, labels):
    """Times 100, for the left texts' vectors followed by the right texts'."""
    return 100 * spearmanr(measure(vectors[: len(labels)], vectors[len(labels) :])[0], labels)[0]


def interleave(jobs, rounds=5, clock=time.perf_counter):
    """Each job's seconds in each round. Jobs take turns, after one round that is not counted."""
    seconds = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            time.sleep(0.2)  # Lets the last job's threads stop spinning.
            start = clock()
            job()
            seconds[name].append(clock() - start)
    return {name: np.array(times[1:]) for name, times in seconds.items()}


def ratio(theirs, ours):
    """The median over rounds, so that the machine's drift cancels."""
    return statistics.median(np.asarray(theirs) / np.asarray(ours))


def heading(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|", flush=True)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def verdict(value, must, aim=None):
    reached = "aim met" if aim and value >= aim else "met" if value >= must else "MISSED"
    return f"{must}{f' (aim {aim})' if aim else ''}: {reached}"
