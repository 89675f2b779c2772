import multiprocessing
import os
import time
from multiprocessing.connection import Listener

import numpy as np
import pytest

from textkin.errors import ModelError
from textkin.runtime import remote


class Sums:
    precision = "fp32"

    def __init__(self):
        self.device = str(os.getpid())

    def run(self, rows, _prompt_length):
        if [-1] in rows:
            raise ModelError("No memory is left.")
        return np.array([[sum(row)] for row in rows], np.float32)


def lend(listening):
    remote.serve(listening)
    time.sleep(60)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_an_engine_in_another_process_answers_and_outlives_a_kill(monkeypatch):
    with Listener(family="AF_UNIX") as listener:
        monkeypatch.setattr(remote, "address", listener.address)
        rows, engine = [[number] * (1 + number % 500) for number in range(400)], None
        for _ in range(2):
            (lender := multiprocessing.get_context("fork").Process(target=lend, args=[listener])).start()
            try:
                engine = engine or remote.RemoteEngine(Sums)
                assert engine.run(rows)[:, 0].tolist() == [*map(sum, rows)]
                assert engine.device == str(lender.pid)
                with pytest.raises(ModelError, match="No memory"):
                    engine.run([[-1]])
            finally:
                lender.kill()
                lender.join()
