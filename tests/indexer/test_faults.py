import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import textkin
from tests.indexer.killing import kill_and_verify
from tests.indexer.lite import folder_only
from tests.support import run
from textkin.errors import NotFoundError


@pytest.mark.slow
def test_a_killed_writer_loses_nothing_that_it_acknowledged(tmp_path):
    assert kill_and_verify(str(tmp_path), 6) >= 6


FULL_DISK = """
import resource, sys
import numpy as np, textkin
own = textkin.Store(sys.argv[1]).create("own", encoder=None, dim=64)
resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, resource.RLIM_INFINITY))
try:
    for write in range(1000):
        own.upsert([{"id": f"{write}-{n}"} for n in range(500)], np.full((500, 64), write + 1))
except textkin.TextkinError as error:
    print(write, len(own.search(np.ones(64), k=10**6)), error)
"""


def test_a_full_disk_refuses_the_write_and_keeps_the_rest(tmp_path):
    writes, found, message = run("-c", FULL_DISK, tmp_path, command=[sys.executable]).stdout.split(" ", 2)
    assert "free space" in message
    with textkin.Store(tmp_path) as store:
        assert len(store["own"]) == int(found) == 500 * int(writes) > 0
        assert store["own"].check() == []


def test_an_index_that_cannot_be_saved_costs_only_speed(tmp_path, caplog):
    (tmp_path / "indexes").write_text("in the way")
    with textkin.Store(tmp_path) as store:
        store.create("own", encoder=None, dim=1).upsert(
            [{"id": str(n)} for n in range(3000)], np.arange(3000)[:, None]
        )
        assert store["own"].search([7], rank_by="euclidean")[0].id == "7"
    assert "not saved" in caplog.text


WRITER = """
import os, sys, time
import numpy as np, textkin
with textkin.Store(sys.argv[1]) as store:
    for write in range(25):
        shared = {"text": "word", "metadata": {"by": sys.argv[2], "write": write}}
        records = [{"id": f"{sys.argv[2]}{n}", **shared} for n in range(200)]
        store["own"].upsert(records, np.full((200, 4), write + 1))
        while not os.path.exists(sys.argv[3]):
            time.sleep(0.01)
"""


@folder_only
def test_searches_see_whole_writes_while_threads_and_processes_write(store, tmp_path):
    """After its first write, each writer waits for the file that says a search has seen it."""
    own, done = store.create("own", encoder=None, dim=4), threading.Event()

    def write_here():
        for write in range(25):
            records = [
                {"id": f"c{n}", "text": "word", "metadata": {"by": "c", "write": write}} for n in range(200)
            ]
            own.upsert(records, np.full((200, 4), write + 1))
            while not (tmp_path / "c").exists():
                time.sleep(0.01)

    def keep_searching(by, query):
        seen = [-1]
        try:
            while not done.is_set():
                if hits := own.search(query, k=500, where={"by": by}):
                    [write] = {hit.metadata["write"] for hit in hits}
                    assert len(hits) == 200
                    assert write >= seen[-1]
                    seen.append(write)
                    (tmp_path / by).touch()
        finally:
            (tmp_path / by).touch()  # A search that fails must not hold up its writer.
        return seen

    with ThreadPoolExecutor(6) as pool:
        searches = [
            pool.submit(keep_searching, *job)
            for job in (("a", [1, 1, 1, 1]), ("b", "word"), ("c", [1, 0, 0, 0]))
        ]
        writes = [
            pool.submit(run, "-c", WRITER, store.location, by, tmp_path / by, command=[sys.executable])
            for by in "ab"
        ]
        try:
            for write in [*writes, pool.submit(write_here)]:
                write.result(timeout=300)
        finally:
            done.set()
        assert all(len(search.result()) > 1 for search in searches)
    assert [record.metadata["write"] for record in own] == [24] * 600


@folder_only
def test_check_reports_a_damaged_record(store):
    own = store.create("own", encoder=None, dim=2)
    own.upsert([{"id": "a"}, {"id": "b"}], [[1, 0], [0, 1]])
    with closing(sqlite3.connect(store.scratch / "textkin.sqlite", isolation_level=None)) as connection:
        connection.execute("UPDATE vectors SET data = x'00' WHERE key = (SELECT max(key) FROM vectors)")
    assert "record 'b'" in run("collections", "check", "--store", store.location, ok=False).stderr


def test_a_closed_store_says_so(tmp_path):
    with textkin.Store(tmp_path) as store:
        own = store.create("own", encoder=None, dim=2)
    with pytest.raises(textkin.TextkinError, match="closed"):
        len(own)


@folder_only
def test_a_collection_is_dropped_while_writes_keep_coming(store):
    own = store.create("own", encoder=None, dim=1)

    def keep_writing():
        for write in range(20_000):
            own.upsert([{"id": str(write)}], [[1]])

    with ThreadPoolExecutor() as pool:
        own.upsert([{"id": "first"}], [[1]])
        writing = pool.submit(keep_writing)
        store.drop("own")
        assert isinstance(writing.exception(), NotFoundError)
