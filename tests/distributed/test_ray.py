import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet
import pytest

import textkin
from tests.support import COMMAND, run, small_model
from textkin.distributed.connection import private_environment
from textkin.distributed.parquet import embed_to_parquet

pytestmark = pytest.mark.ray

ROWS = 36_000
AFTER_A_FAULT = """
import textkin
from textkin.cli.main import main
from textkin.distributed.encoding import map_on_ray
from textkin.errors import ModelError

try:
    list(map_on_ray("local", lambda encoder, batch: {}[batch], textkin.load_encoder("tfidf"), ["boom"]))
except ModelError as error:
    print(error)
main()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    environment = {**os.environ, **private_environment(tmp_path_factory.mktemp("home"))}
    command = [sys.executable, Path(__file__).with_name("two_nodes.py")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as nodes:
        yield psutil.Process(nodes.pid), nodes.stdout.readline().strip(), environment


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, sentences):
    path = tmp_path_factory.mktemp("corpus") / "texts.txt"
    lines = [f"{number} {sentences[number % 200]}" * (1 if number % 5000 else 90) for number in range(ROWS)]
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return f"sbert:{small_model(tmp_path_factory.mktemp('model'))}"


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, "It ended before the fault."
        time.sleep(0.02)


def workers_of(nodes):
    for each in nodes.children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # Ray ends its idle processes at any time.
            if "MapWorker" in " ".join(each.cmdline()):
                yield each


def test_a_killed_worker_leaves_the_collection_of_a_single_process(cluster, corpus, model, tmp_path):
    nodes, address, environment = cluster
    arguments = [corpus, "--encoder", f"{model},whiten=16", "--store", tmp_path / "store"]
    run("index", "alone", *arguments)
    with (
        textkin.Store(tmp_path / "store") as store,
        subprocess.Popen(
            [*COMMAND, "index", "spread", *arguments, "--ray", address], env=environment
        ) as driver,
    ):
        wait_until(lambda: "spread" in store and len(store["spread"]) > 4096, driver)
        next(workers_of(nodes)).kill()
        assert len(store["spread"]) < ROWS - 4096
        assert driver.wait(500) == 0
        for name in ("alone", "spread"):
            store.export_collection(name, tmp_path / name)
    alone, spread = (sorted((tmp_path / name).read_bytes().splitlines()[1:]) for name in ("alone", "spread"))
    assert len(spread) == ROWS
    assert alone == spread


def test_a_killed_driver_costs_only_the_unfinished_parts(cluster, corpus, model, tmp_path):
    _, address, environment = cluster
    folder = tmp_path / "vectors.parquet"
    arguments = ["embed", "--file", corpus, "--encoder", model, "-o", folder, "--ray", address]
    with subprocess.Popen([*COMMAND, *arguments], env={**environment, "TMPDIR": str(tmp_path)}) as driver:
        wait_until(lambda: any(folder.glob("part-*")), driver)
        driver.send_signal(signal.SIGKILL)
    finished = {path: path.stat().st_mtime_ns for path in folder.glob("part-*")}
    assert not (folder / "_SUCCESS").exists()
    run(*arguments, env=environment)
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    table, texts = pyarrow.parquet.read_table(folder), corpus.read_text(encoding="utf-8").splitlines()
    assert table["text"].to_pylist() == texts
    np.testing.assert_allclose(
        np.stack(table["vector"].to_numpy()), textkin.load_encoder(model).encode(texts), atol=1e-5
    )


def test_a_worker_s_fault_is_named_and_a_second_local_cluster_replaces_an_earlier_run(tmp_path):
    folder = tmp_path / "vectors.parquet"
    run("embed", "an earlier text", "--encoder", "tfidf", "-o", folder)
    arguments = "embed", "退款", "a cat", "--encoder", "tfidf", "-o", folder, "--ray", "local"
    assert "KeyError('boom')" in run(*arguments, command=[sys.executable, "-c", AFTER_A_FAULT]).stdout
    vectors = pyarrow.parquet.read_table(folder)["vector"].to_pylist()
    expected = textkin.load_encoder("tfidf").encode(["退款", "a cat"])
    assert vectors == [{"indices": row.indices.tolist(), "values": row.data.tolist()} for row in expected]


def test_index_starts_a_local_cluster(model, tmp_path):
    with textkin.Store(tmp_path / "store") as store:
        store.create("texts", model).upsert([{"id": "1", "text": "the first write fits the encoder"}])
        (tmp_path / "texts.txt").write_text("a cat\na dog\n")
        run("index", "texts", tmp_path / "texts.txt", "--store", store.location, "--ray", "local")
        assert store["texts"].search("a dog", rank_by="cosine")[0].cosine == pytest.approx(1)


def test_another_precision_replaces_the_parts(model, tmp_path):
    for precision in ("int8", "fp32"):
        encoder = textkin.load_encoder(model, precision=precision, device="cpu")
        embed_to_parquet(tmp_path, encoder, [[{"id": "a", "text": "a cat"}]])
        assert (
            pyarrow.parquet.read_table(tmp_path)["vector"].to_pylist() == encoder.encode(["a cat"]).tolist()
        )


def test_bad_addresses_and_folders_are_refused(tmp_path):
    def said(*more):
        return run("embed", "a", "--encoder", "tfidf", *more, ok=False).stderr

    (kept := tmp_path / "mine.parquet").write_text("my data")
    assert "Name a new one" in said("-o", kept)
    assert kept.read_text() == "my data"
    assert "--output NAME.parquet" in said("--ray", "local")
    assert "HOST:PORT" in said("-o", tmp_path / "a.parquet", "--ray", "ray://127.0.0.1:10001")
