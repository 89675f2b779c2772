import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from textkin.runtime.batching import BatchScheduler


class Held:
    """A network that adds up each row, and holds its first batch until it is let go."""

    def __init__(self):
        self.batches, self.entered, self.go = [], threading.Event(), threading.Event()
        self.scheduler = BatchScheduler(self.work, 1, 64, padding=1)

    def work(self, rows, _prompt_length, _alone):
        self.batches.append([row[0] for row in rows])
        self.entered.set()
        assert self.go.wait(60)
        if -1 in self.batches[-1]:
            raise ValueError("a bad text")
        return np.array([[sum(row)] for row in rows], np.float32)

    def queue(self, pool, first, others):
        futures = [pool.submit(self.scheduler.run, first, 0, 1)]
        assert self.entered.wait(60)
        for count, rows in enumerate(others, 1):
            futures.append(pool.submit(self.scheduler.run, rows, 0, 1))
            while len(self.scheduler._batcher._waiting) < count:
                time.sleep(0.001)
        self.go.set()
        return futures


def test_a_lone_call_runs_at_once_and_those_that_queue_share_a_batch():
    held = Held()
    with ThreadPoolExecutor(8) as pool:
        futures = held.queue(pool, [[1]], [[[n] * n] for n in range(2, 6)])
    assert held.batches == [[1], [2, 3, 4, 5]]
    assert [future.result().item() for future in futures] == [1, 4, 9, 16, 25]


def test_a_fault_in_a_shared_batch_fails_only_its_own_call():
    with ThreadPoolExecutor(8) as pool:
        _, before, bad, after = Held().queue(pool, [[1]], [[[2]], [[-1]], [[3]]])
    assert (before.result().item(), after.result().item()) == (2, 3)
    with pytest.raises(ValueError, match="a bad text"):
        bad.result()


def test_a_small_call_overtakes_bulk_work_and_a_row_over_the_budget_runs_alone():
    held = Held()
    with ThreadPoolExecutor(8) as pool:
        held.queue(pool, [[7] * 100] * 50, [[[2]]])
    assert held.batches == [[7], [2], *[[7]] * 49]


def test_threads_that_share_a_model_get_the_vectors_of_a_lone_caller(sbert, sentences):
    with ThreadPoolExecutor(24) as pool:
        together = list(pool.map(lambda text: sbert.encode([text])[0], sentences))
    np.testing.assert_allclose(together, [sbert.encode([text])[0] for text in sentences], atol=1e-5)
