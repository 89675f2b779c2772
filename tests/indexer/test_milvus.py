"""What only Milvus has: an address, a network, rows in place of transactions, and things that it lacks."""

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import numpy as np
import pytest
from pymilvus.grpc_gen import milvus_pb2, milvus_pb2_grpc

import textkin
from tests.indexer.lite import MilvusLite, milvus_only
from tests.support import run, serving, unrated
from textkin.errors import InputError, NotFoundError, StorageError
from textkin.indexer.milvus import keywords, records
from textkin.indexer.milvus.client import Client
from textkin.indexer.milvus.filters import expression
from textkin.indexer.search.filters import parse_filter


def rows_of(collection):
    return collection.backend.find(collection.name).records


@milvus_only
def test_a_collection_moves_both_ways_and_answers_alike(store, tmp_path, faq, sentences):
    with textkin.Store(tmp_path / "folder") as folder:
        original = folder.create("faq", "sbert,whiten=16")
        original.upsert([*faq, {"id": "long", "text": "\u2028".join(sentences[::2])}])
        folder.export_collection("faq", tmp_path / "out.jsonl")
        moved = store.import_collection("faq", tmp_path / "out.jsonl")
        assert store.export_collection("faq", tmp_path / "back.jsonl") == 201
        back = folder.import_collection("back", tmp_path / "back.jsonl")
        assert list(moved) == list(back) == list(original)
        for query in ("退款多久到账", "change my delivery address"):
            assert back.search(query, 300, "cosine") == original.search(query, 300, "cosine")
            for rank_by in ("cosine", "euclidean"):
                there, here = (each.search(query, 9, rank_by) for each in (moved, original))
                assert unrated(there) == unrated(here)
                assert there[0].confidence == pytest.approx(here[0].confidence, abs=0.05)
            for rank_by, tolerance in (("bm25", 1e-9), ("hybrid", 0.1)):
                there, here = (each.search(query, 5, rank_by) for each in (moved, original))
                assert [(hit.id, hit.matches) for hit in there] == [(hit.id, hit.matches) for hit in here]
                assert [hit.score for hit in there] == pytest.approx(
                    [hit.score for hit in here], rel=tolerance
                )


@milvus_only
@pytest.mark.parametrize(("calls", "left"), [(1, "old "), (2, "new ")])
def test_a_writer_that_dies_between_calls_leaves_one_whole_version(store, monkeypatch, calls, left):
    own, call, made = store.create("own", encoder=None, dim=2), Client.call, []
    own.upsert([{"id": "a", "text": "old " * 10_000}], [[1, 0]])

    def dying(self, method, *arguments, **options):
        made.extend([method] * (method in ("upsert", "delete")))
        if len(made) > calls:
            raise KeyboardInterrupt
        return call(self, method, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Client, "call", dying)
        with pytest.raises(KeyboardInterrupt):
            own.upsert([{"id": "a", "text": "new " * 10_000}], [[0, 1]])
    [hit] = own.search([1, 0])
    assert (hit.text, hit.cosine, len(own)) == (left * 10_000, left == "old ", 1)
    assert (own.check(), rows_of(own).count("lot < 0")) == ([], 4)
    monkeypatch.setattr(records, "_ABANDONED_SECONDS", 0)
    assert (own.check(), rows_of(own).count("lot < 0"), own.search([1, 0])) == ([], 2, [hit])


@milvus_only
def test_a_record_that_lost_a_row_is_reported_and_can_be_deleted(store):
    own = store.create("own", encoder=None, dim=2)
    own.upsert([{"id": "a", "text": "x" * 20_000}, {"id": "b"}], np.eye(2))
    rows_of(own).client.call("delete", rows_of(own).collection, filter="lot < 0")
    [fault] = own.check()
    assert ("record 'a'" in fault, own.delete(["a"]), own.check()) == (True, 1, [])


@milvus_only
def test_searches_get_past_milvus_s_limit_on_results(store, monkeypatch):
    monkeypatch.setattr("textkin.indexer.milvus.search.MAX_RESULTS", 32)
    own = store.create("own", encoder=None, dim=2)
    crowd = {"id": "crowd", "text": "x" * 1_000_000}
    own.upsert([crowd, *({"id": str(n)} for n in range(1, 100))], [[n, 0] for n in range(100)])
    assert [hit.euclidean for hit in own.search([0, 0], 80, "euclidean")] == list(range(80))
    monkeypatch.setattr(records, "MAX_SCANNED", 50)
    assert [hit.euclidean for hit in own.search([0, 0], 9, "euclidean")] == list(range(9))
    with pytest.raises(InputError, match="read 100 records"):
        own.search([0, 0], exact=True)


@milvus_only
def test_milvus_does_the_filtering_and_is_sent_nothing_that_a_user_wrote(store):
    own, field = store.create("own", encoder=None, dim=2), 'día"]'
    values = [-1.5, 2, 3, '2024" or "', "2025", True, [2, "2025"], None]
    own.upsert([{"id": str(n), "metadata": {field: value}} for n, value in enumerate(values)], [[1, 0]] * 8)
    for test, count in (
        ({"$gt": 2}, 1),
        ({"$lte": 2}, 3),
        ({"$lt": "2025"}, 1),
        ({"$ne": 2.0}, 6),
        (values[3], 1),
    ):
        sent = expression(parse_filter({field: test}))
        assert (rows_of(own).count(sent), "día" in sent, "2024" in sent) == (count, False, False)


@milvus_only
def test_common_words_are_weighed_from_samples(store, tmp_path, monkeypatch):
    monkeypatch.setattr(keywords, "_DEPTH", 128)
    monkeypatch.setattr(keywords, "_THINNING", 3)
    texts = [{"id": str(n), "text": f"w{n % 3} w{n % 50}x" + " pad" * (n % 7)} for n in range(1500)]
    with textkin.Store(tmp_path / "folder") as folder:
        hits = []
        for each in (store, folder):
            each.create("own", encoder=None, dim=2).upsert(texts, [[1, 0]] * len(texts))
            hits.append(each["own"].search("w1 w7x", 3, vector=[1, 0]))
    for there, here in zip(*hits, strict=True):
        assert there.id == here.id
        assert (there.bm25, there.parts["bm25"]) == pytest.approx((here.bm25, here.parts["bm25"]), rel=0.15)


@milvus_only
def test_what_milvus_cannot_do_is_refused_and_nothing_is_left_behind(store, tmp_path):
    own = store.create("faq", "word2vec")
    assert own.search("anything") == []
    own.upsert([{"id": "a", "text": "red fox red hen"}])
    connection = rows_of(own).client
    for attempt, message in (
        (lambda: store.create("sparse", "tfidf"), "dense vectors"),
        (lambda: store.create("wide", encoder=None, dim=40_000), "32,768"),
        (lambda: store.reencode("faq", "word2vec"), "new collection"),
        (lambda: store.backup(tmp_path), "Export"),
    ):
        with pytest.raises(InputError, match=message):
            attempt()
    store.drop("faq")
    assert connection.call("list_collections") == []


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("milvus://root:s3cret@127.0.0.1:1", "TEXTKIN_MILVUS_TOKEN"),
        ("milvus://127.0.0.1:1?token=s3cret", "TEXTKIN_MILVUS_TOKEN"),
        ("milvus://root:s3cret", "not valid"),
        ("milvus:/127.0.0.1:1", "not valid"),
        ("http://127.0.0.1:1", "not valid"),
        ("milvus://127.0.0.1:1?ca=x", "Only milvus"),
        ("milvus+tls://127.0.0.1:1?ca=missing.pem", "not a file"),
        ("milvus+tls://127.0.0.1:1?cert=x", "all three"),
    ],
)
def test_a_bad_address_is_refused_without_being_repeated(location, message):
    with pytest.raises(InputError, match=message) as caught:
        textkin.Store(location)
    assert "s3cret" not in str(caught.value)


@contextmanager
def guarded(certificate, key):
    """An empty Milvus behind mutual TLS and a token, which milvus-lite has not."""

    class Guarded(milvus_pb2_grpc.MilvusServiceServicer):
        def Connect(self, request, context):
            if dict(context.invocation_metadata()).get("authorization") != "cm9vdDpzM2NyZXQ=":
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "who are you?")
            return milvus_pb2.ConnectResponse()

        def ShowCollections(self, request, context):
            return milvus_pb2.ShowCollectionsResponse()

        def DescribeCollection(self, request, context):
            context.abort(grpc.StatusCode.PERMISSION_DENIED, "root:s3cret may not")

    with ThreadPoolExecutor(2) as pool:
        milvus_pb2_grpc.add_MilvusServiceServicer_to_server(Guarded(), server := grpc.server(pool))
        port = server.add_secure_port(
            "127.0.0.1:0", grpc.ssl_server_credentials([(key, certificate)], certificate, True)
        )
        server.start()
        try:
            yield port
        finally:
            server.stop(0).wait()


def test_tls_and_the_token_are_used_and_the_token_is_never_shown(tmp_path, monkeypatch, capfd):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=milvus.test -addext subjectAltName=DNS:milvus.test"
    subprocess.run([shutil.which("openssl"), *request.split(), "-keyout", key, "-out", cert], check=True)
    monkeypatch.setenv("TEXTKIN_MILVUS_TOKEN", "root:s3cret")
    with guarded(cert.read_bytes(), key.read_bytes()) as port:
        location = f"milvus+tls://127.0.0.1:{port}?ca={cert}&cert={cert}&key={key}&server_name=milvus.test"
        with textkin.Store(location) as store:
            assert store.collections() == []
            with pytest.raises(StorageError, match="may not") as caught:
                store.open("faq")
        with textkin.Store(location, token="wrong") as other, pytest.raises(StorageError, match="TOKEN"):
            other.collections()
    assert "s3cret" not in f"{caught.value} {store!r} {vars(store)} {capfd.readouterr()}"


@milvus_only
def test_a_call_that_milvus_is_too_busy_for_does_not_cancel_another(store, milvus, monkeypatch):
    own = store.create("own", encoder=None, dim=2)
    own.upsert([{"id": "a"}], [[1, 0]])
    rows = rows_of(own)
    with ThreadPoolExecutor(1) as pool, monkeypatch.context() as patch:
        patch.setattr("textkin.indexer.milvus.client._SHORT_TIMEOUT", 0.3)
        milvus.pause()
        try:
            patient = pool.submit(rows.count)
            with pytest.raises(StorageError, match="does not answer"):
                len(own)
        finally:
            milvus.resume()
    assert (patient.result(), len(own)) == (1, 1)


@milvus_only
def test_a_scan_whose_line_was_dropped_blames_the_line(store, monkeypatch):
    monkeypatch.setattr("textkin.indexer.milvus.client._RETRY_SECONDS", 0)
    own = store.create("own", encoder=None, dim=2)
    own.upsert([{"id": "a"}, {"id": "b"}], np.eye(2))
    pages, connection = rows_of(own).key_pages(size=1), rows_of(own).client
    next(pages)
    connection._disconnect(connection._client)
    with pytest.raises(StorageError, match="does not answer"):
        next(pages)
    assert len(own) == 2


def test_services_share_a_store_and_answer_503_until_it_is_back(tmp_path):
    def until(status, server):
        deadline = time.monotonic() + 30
        while (answer := server.call("POST", "/v1/collections/own/search", {"query": "fox"}))[0] != status:
            assert time.monotonic() < deadline, answer
            time.sleep(0.1)
        return answer[1]

    with MilvusLite(tmp_path) as milvus, serving("--store", milvus.location) as server:
        with textkin.Store(milvus.location) as store:
            store.create("own", encoder=None, dim=2).upsert([{"id": "a", "text": "fox"}], [[1, 0]])
            with pytest.raises(NotFoundError, match="Choose from own"):
                store.open("other")
        assert "own" in run("collections", env=os.environ | {"TEXTKIN_STORE": milvus.location}).stdout
        for stop, start in ((milvus.kill, milvus.start), (milvus.pause, milvus.resume)):
            assert until(200, server)["hits"][0]["id"] == "a"
            stop()
            status, body = server.call("POST", "/v1/collections/own/search", {"query": "fox"})
            assert (status, body["error"]["code"]) == (503, "storage_unavailable")
            assert "does not answer" in body["error"]["message"]
            assert server.call("GET", "/health/ready")[0] == 503
            start()
        assert until(200, server)["hits"][0]["id"] == "a"
