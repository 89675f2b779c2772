"""Build time, opening time and memory as a collection grows to 2,000,000 vectors.

The vectors are perturbed copies of the 200,000 real ones that index.py embeds.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import arguments, heading, row
from index import BATCH, SIZE, embedded, records

import textkin

OPENING = """
import json, re, sys, time
import numpy as np, textkin
collection, queries = textkin.Store(sys.argv[1])["texts"], np.load(sys.argv[2])
collection.search(queries[0])
answered = time.time()
hits = [[hit.id for hit in collection.search(query)] for query in queries]
each = (time.time() - answered) / len(queries)
private = int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
exact = [[hit.id for hit in collection.search(query, exact=True)] for query in queries]
print(json.dumps([answered, each, private, np.mean([np.isin(*pair).mean() for pair in zip(exact, hits)])]))
"""

if __name__ == "__main__":
    options = arguments(__doc__, vectors=Path("models/benchmark-vectors.npy"))
    texts, vectors = embedded(options.data, options.vectors)
    noise = (
        0.3
        * vectors.std()
        * np.random.default_rng(0).standard_normal((100_003 + BATCH, vectors.shape[1]), np.float32)
    )
    heading(
        "vectors",
        "build, s",
        "µs a vector",
        "process to answer, s (3)",
        "query, ms",
        "private MB (1,000)",
        "recall@10",
    )
    for size in (200_000, 600_000, 2_000_000):
        with tempfile.TemporaryDirectory() as folder:
            start = time.time()
            with textkin.Store(folder) as store:
                collection = store.create("texts", None, vectors.shape[1])
                for first in range(0, size, BATCH):
                    block = vectors[first % SIZE :][:BATCH] + noise[first % 100_003 :][:BATCH]
                    collection.upsert(records(texts, first, first + BATCH), block)
            built = time.time()
            np.save(queries := Path(folder, "queries.npy"), vectors[SIZE : SIZE + 200])
            answered, each, private, recall = json.loads(
                subprocess.check_output([sys.executable, "-c", OPENING, folder, queries])
            )
        figures = built - start, 1e6 * (built - start) / size, answered - built, 1000 * each, private
        row(f"{size:,}", *(f"{figure:.1f}" for figure in figures), f"{recall:.3f}")
