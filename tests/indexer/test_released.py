"""What a released textkin stored still opens, whole.

`released/format-1.tar.xz` was written by commit 53dd056: a folder store, its exports, milvus-lite's data, the
files that were indexed, and in `expected.json` the records and hits that this commit gave.
"""

import json
import signal
import sqlite3
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import textkin
from tests.indexer.lite import MilvusLite
from textkin.indexer.embedded.migrations import FORMAT


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).parent / "released" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def assert_whole(store, released, kind):
    expected = json.loads((released / "expected.json").read_bytes())[kind]
    assert list(store) == list(expected)
    for name, was in expected.items():
        assert list(store[name]) == [textkin.Record(**record) for record in was["records"]]
        hits = store[name].search("refund", 100, vector=[4, 4] if name == "own" else None)
        # int8 rounds otherwise on another processor, and whitening so few texts magnifies that.
        assert [(hit.id, list(hit.passage)) for hit in hits[:1]] == [(was["hits"][0][0], was["hits"][0][3])]
        cosines = {hit.id: hit.cosine for hit in hits}
        assert [cosines[hit[0]] for hit in was["hits"]] == pytest.approx(
            [hit[2] for hit in was["hits"]], abs=0.05
        )
        assert store[name].check() == []


def test_a_released_store_answers_as_it_did_and_goes_on(released, backend):
    with ExitStack() as stack:
        milvus = backend == "milvus" and stack.enter_context(MilvusLite(released / "milvus"))
        store = stack.enter_context(textkin.Store(milvus.location if milvus else released / "store"))
        assert_whole(store, released, backend)
        fitted = store["fitted"]
        fitted.upsert([{"id": "new", "text": "a refund", "metadata": {"authors": [{"name": "Ann"}]}}])
        for where, ids in (
            ({"authors.name": "Ann"}, ["1", "3", "5", "7", "new"]),
            ({"year": {"$exists": True}}, ["0", "1", "2"]),
        ):
            assert sorted(hit.id for hit in fitted.search("refund", where=where)) == ids
        # It still knows which file gave each record.
        (released / "faq.csv").write_text("id,text,topic\n1,How long does a refund take?,money\n")
        (released / "notes" / "b.md").unlink()
        synced = store.index_files(
            "dense", [released / "faq.csv", released / "notes"], sync=True, home=released
        )
        # The document is read once more, and gains its outline.
        assert (synced.unchanged, synced.replaced, synced.removed, synced.records) == (1, 1, 3, 2)
        assert {hit.line is None for hit in store["dense"].search("refund")} == {True, False}


def test_released_exports_import(released):
    with textkin.Store(released / "new") as store:
        for path in released.glob("*.jsonl"):
            store.import_collection(path.stem, path)
        assert_whole(store, released, "folder")


def test_an_older_process_that_has_the_store_open_can_write_nothing_after_a_migration(released):
    with closing(sqlite3.connect(released / "store" / "textkin.sqlite")) as older:
        start_of_every_write = "SELECT * FROM collections"
        assert older.execute(start_of_every_write).fetchall()
        textkin.Store(released / "store").close()
        with pytest.raises(sqlite3.OperationalError):
            older.execute(start_of_every_write)


KILLED = """
import os, signal, sqlite3, sys, textkin
connect = sqlite3.connect
def tracing(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(lambda sql: sys.argv[2] in sql and os.kill(os.getpid(), signal.SIGKILL))
    return connection
sqlite3.connect = tracing
textkin.Store(sys.argv[1])
"""


def test_a_kill_during_a_migration_leaves_the_old_format_whole(released):
    def contents():
        with closing(sqlite3.connect(released / "store" / "textkin.sqlite")) as connection:
            return connection.execute("PRAGMA user_version").fetchone()[0], list(connection.iterdump())

    before = contents()
    for statement in ("UPDATE collections", "DROP TABLE vectors_2", "COMMIT"):
        killed = subprocess.run([sys.executable, "-c", KILLED, released / "store", statement])
        assert killed.returncode == -signal.SIGKILL
        assert contents() == before
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: textkin.Store(released / "store").close(), range(4)))
    assert (before[0], contents()[0]) == (1, FORMAT)
    with textkin.Store(released / "store") as store:
        assert_whole(store, released, "folder")
