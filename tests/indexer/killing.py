"""Kills a writer at a random moment, and checks what it left. `python -m tests.indexer.killing 200`."""

import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import textkin

BATCH, SLOTS, DIM = 1500, 24, 8
"""Write n replaces the records of slot n % SLOTS. Together the slots are enough for FAISS."""


def vectors_of(write):
    return np.random.default_rng(write).normal(size=(BATCH, DIM)).astype(np.float32)


def keep_writing(folder, first):
    own = textkin.Store(folder)["own"]
    for write in range(first, first + 10_000):
        records = [
            {"id": f"{write % SLOTS}-{n}", "text": f"w{write}", "metadata": {"write": write}}
            for n in range(BATCH)
        ]
        own.upsert(records, vectors_of(write))
        print(write, flush=True)
        if write % 4 == 0:
            own.search(vectors_of(write)[0])  # Starts saving and retraining, beside the next writes.


def verify(folder, acknowledged):
    """Returns the last write that is there: the last acknowledged, or the one after it."""
    with textkin.Store(folder) as store:
        own, writes = store["own"], {}
        for record in own:
            writes.setdefault(record.metadata["write"], []).append(record.id)
        last = max(writes)
        assert last in (acknowledged, acknowledged + 1)
        assert {write: len(ids) for write, ids in writes.items()} == dict.fromkeys(
            range(max(0, last - SLOTS + 1), last + 1), BATCH
        )
        for write in writes:
            hit = own.search(vectors_of(write)[7])[0]
            assert (hit.id, hit.euclidean) == (f"{write % SLOTS}-7", 0)
        assert own.check() == []
    return last


def kill_and_verify(folder, rounds):
    with textkin.Store(folder) as store:
        store.create("own", encoder=None, dim=DIM)
    rng, last = random.Random(0), -1
    for _ in range(rounds):
        command = [
            sys.executable,
            "-c",
            f"from tests.indexer.killing import *; keep_writing(sys.argv[1], {last + 1})",
            folder,
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as writer:
            said = writer.stdout.readline()
            time.sleep(rng.uniform(0, 0.9))
            writer.kill()
            said += writer.stdout.read()
        assert writer.returncode == -signal.SIGKILL
        last = verify(folder, int(said.split()[-1]))
    return last + 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(
            f"{sys.argv[1]} kills, {kill_and_verify(scratch, int(sys.argv[1]))} writes of {BATCH} records, "
            "none lost or partial"
        )
