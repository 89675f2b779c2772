import json
import socket
import time
from pathlib import Path

import numpy as np
import pytest

import textkin
from tests.support import MINILM, cosines, run, serving
from textkin.server.schemas import MAX_BODY_BYTES

pytestmark = pytest.mark.large_model

FAQ = Path(__file__).parents[2] / "data" / "faq.jsonl"
SEARCH = "/v1/collections/faq/search"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def server(folder):
    with serving(FAQ, "--store", folder) as running:
        yield running


@pytest.mark.parametrize("query", ["忘记密码了", "when will I get my money back"])
@pytest.mark.parametrize("rank_by", ["cosine", "euclidean"])
def test_hits_are_numpy_s(server, faq, query, rank_by):
    encoder = textkin.load_encoder("granite")
    vectors, [vector] = encoder.encode([record["text"] for record in faq]), encoder.encode([query])
    cosine, distance = cosines(vectors, vector), np.linalg.norm(vectors - vector, axis=1)
    best = np.argsort(-cosine if rank_by == "cosine" else distance)[:5]
    hits = server.call("POST", SEARCH, {"query": query, "k": 5, "rank_by": rank_by})[1]["hits"]
    assert [hit["id"] for hit in hits] == [faq[place]["id"] for place in best]
    np.testing.assert_allclose(
        [(hit["cosine"], hit["euclidean"]) for hit in hits], np.c_[cosine, distance][best], atol=1e-5
    )


def test_a_collection_from_creation_to_deletion(server):
    path = "/v1/collections/%E7%AC%94%E8%AE%B0"
    records = [
        {"id": "a/1", "text": "one", "metadata": {"n": 1}},
        {"id": "b", "text": "", "metadata": {"n": 2}},
    ]
    assert server.call("POST", "/v1/collections", {"name": "笔记", "encoder": None, "dim": 2})[0] == 201
    assert (
        server.call("POST", f"{path}/records", {"records": records, "vectors": [[0, 1], [1, 0]]})[1]["added"]
        == 2
    )
    assert (
        server.call("POST", f"{path}/search", {"query": [3, 5], "where": {"n": 1}})[1]["hits"][0]["euclidean"]
        == 5
    )
    records = [record | {"variants": []} for record in records]
    assert server.call("GET", f"{path}/records?id=b&id=a%2F1&id=c")[1] == {"records": records[::-1]}
    assert server.call("GET", f"{path}/records?limit=1&after=a%2F1")[1] == {"records": records[1:]}
    assert server.call("DELETE", f"{path}/records", {"where": {"n": {"$gt": 1}}})[1] == {"deleted": 1}
    assert server.call("GET", path)[1]["records"] == 1
    assert server.call("DELETE", path)[0] == 200
    assert "笔记" not in [info["name"] for info in server.call("GET", "/v1/collections")[1]["collections"]]


def test_similarity_and_health(server):
    body = server.call("POST", "/v1/similarity", {"text1": "the dog", "text2": "the cat"})[1]
    assert body["cosine"] == pytest.approx(textkin.similarity("the dog", "the cat").cosine, abs=1e-5)
    assert server.call("GET", "/health")[1]["status"] == "ok"


def test_the_next_search_sees_what_the_command_wrote(server, folder):
    server.call("POST", "/v1/collections", {"name": "live"})
    assert server.call("POST", "/v1/collections/live/search", {"query": "penguin"})[1] == {"hits": []}
    run("index", "live", "-", "--store", folder, input="企鹅\n")
    assert (
        server.call("POST", "/v1/collections/live/search", {"query": "penguin"})[1]["hits"][0]["text"]
        == "企鹅"
    )


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "param"),
    [
        ("POST", SEARCH, {"query": " "}, 400, "query"),
        ("POST", SEARCH, {"query": "a", "k": 0}, 400, "k"),
        ("POST", SEARCH, {"query": "a", "k": "3"}, 400, "k"),
        ("POST", SEARCH, {"query": "a", "top_k": 3}, 400, "top_k"),
        ("POST", SEARCH, {"query": "a", "where": {"n": {"$like": 1}}}, 400, "where"),
        ("POST", SEARCH, {"query": [1.0]}, 400, "query"),
        ("POST", SEARCH, '{"query": [NaN]}', 400, None),
        ("POST", SEARCH, '{"query": "\\ud800"}', 400, None),
        pytest.param("POST", SEARCH, "[" * 100_000, 400, None, id="deep"),
        ("POST", SEARCH, "[]", 400, None),
        ("POST", "/v1/collections/nope/search", {"query": "a"}, 404, "name"),
        ("POST", "/v1/collections", {"name": "faq"}, 409, "name"),
        ("POST", "/v1/collections", {"name": "../out"}, 400, "name"),
        ("POST", "/v1/collections", {"name": "x", "encoder": f"sbert:{MINILM}"}, 400, "encoder"),
        ("POST", "/v1/similarity", {"text1": "a", "text2": "b", "encoder": "sbert:/tmp"}, 400, "encoder"),
        (
            "POST",
            "/v1/collections/faq/records",
            {"records": [{"id": "1", "text": "a"}, {"id": "2"}]},
            400,
            "records",
        ),
        ("DELETE", "/v1/collections/faq/records", {}, 400, "where"),
        ("GET", "/nowhere", None, 404, None),
        ("PUT", "/health", None, 405, None),
    ],
)
def test_every_error_has_one_shape(server, method, path, body, status, param):
    answered, reply = server.call(method, path, body)
    assert (answered, reply["error"]["param"]) == (status, param)
    assert set(reply["error"]) == {"message", "type", "param", "code"}
    assert server.call("GET", "/v1/collections/faq")[1]["records"] == 200


def test_an_unknown_path_points_to_the_routes(server):
    assert "start with /v1" in server.call("POST", "/embeddings", {"input": "a"})[1]["error"]["message"]


def test_a_chunked_body_is_read_whole_or_refused(server):
    start = json.dumps({"query": "a", "k": 1}).encode()
    assert server.call("POST", SEARCH, iter([start[:5], start[5:]]))[0] == 200
    assert server.call("POST", SEARCH, iter([start, b" " * MAX_BODY_BYTES]))[0] == 413


def test_a_port_in_use_is_not_shared(server, folder):
    assert (
        "in use). Choose another" in run("serve", "--port", server.port, "--store", folder, ok=False).stderr
    )


def test_a_killed_server_frees_its_port(tmp_path):
    with serving("--store", tmp_path, workers=2) as doomed:
        doomed.process.kill()
        for _ in range(300):
            with socket.socket() as probe:
                if refused := probe.connect_ex(("127.0.0.1", doomed.port)):
                    break
            time.sleep(0.1)
        assert refused


@pytest.mark.parametrize("encoder", ["bert", "word2vec", "tfidf"])
def test_every_plain_encoder_serves_pairs_and_collections(server, faq, encoder):
    pair = {"text1": "忘记密码", "text2": "重置密码"}
    reply = server.call("POST", "/v1/similarity", {**pair, "encoder": encoder})[1]
    assert reply["cosine"] == pytest.approx(textkin.similarity(*pair.values(), encoder).cosine)
    server.call("POST", "/v1/collections", {"name": encoder, "encoder": encoder})
    server.call("POST", f"/v1/collections/{encoder}/records", {"records": faq[:30]})
    assert (
        server.call("POST", f"/v1/collections/{encoder}/search", {"query": "怎样重置密码"})[1]["hits"][0][
            "id"
        ]
        == "zh-account-01"
    )


def test_the_service_answers_as_python_does(server, folder):
    def post(route, **body):
        return server.call("POST", f"/v1/collections/faq/{route}", body)[1]

    def plain(value):
        return json.loads(json.dumps(value, default=vars))

    with textkin.Store(folder) as store:
        faq = store["faq"]
        assert post("search", query="退款", min_cosine=0.5, all_terms=True) == plain(
            {"hits": faq.search("退款", min_cosine=0.5, all_terms=True), "answer_fields": ["answer"]}
        )
        assert post("search-many", queries=["refund"], rank_by="bm25") == plain(
            {"results": [{"hits": faq.search("refund", rank_by="bm25")}]}
        )
        assert post("neighbours", id="en-app-01", k=2) == plain(
            {"hits": faq.neighbours("en-app-01", 2), "answer_fields": ["answer"]}
        )
        assert post("duplicates", min_cosine=0.8, min_overlap=0) == plain({"groups": faq.duplicates(0.8, 0)})
    assert post("search", query="refund", rerank=True)["error"]["param"] == "rerank"
    assert post("search", query="refund", rerank="/a/path")["error"]["param"] == "rerank"
