"""Steady indexing on a local Ray cluster, beside a single process on the same cores."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import arguments, corpus, heading, ratio, row, verdict

import textkin

ROUNDS = 2


def index(path, *options):
    """Texts a second, from the third batch's arrival to the last but two's; and the seconds in all."""
    with tempfile.TemporaryDirectory() as folder, textkin.Store(folder) as store:
        collection, arrivals, start = store.create("texts", "sbert"), {}, time.perf_counter()
        command = [sys.executable, "-m", "textkin", "index", "texts", path, "--store", folder, *options]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                arrivals.setdefault(len(collection), time.perf_counter() - start)
                time.sleep(0.1)
        assert not process.returncode
    counts, times = np.array(list(arrivals.items()))[3:-2].T
    return np.polyfit(times, counts, 1)[0], time.perf_counter() - start


if __name__ == "__main__":
    data = arguments(__doc__).data
    with tempfile.TemporaryDirectory() as scratch:
        texts = corpus(data, "zh_questions", 16 * 4096)
        (file := Path(scratch, "texts.txt")).write_text("\n".join(texts), encoding="utf-8")
        alone, spread = np.array(
            [[index(file), index(file, "--ray", "local")] for _ in range(ROUNDS)]
        ).transpose(1, 2, 0)
    heading("", "steady texts a second", "whole job, s")
    for name, (rates, seconds) in {"one process": alone, "Ray": spread}.items():
        row(name, f"{np.median(rates):,.0f}", f"{np.median(seconds):.0f}")
    row("ratio", f"{(share := ratio(spread[0], alone[0])):.2f}", verdict(share, 0.85))
