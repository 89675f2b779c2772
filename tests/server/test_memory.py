"""What a request may cost in memory."""

import tracemalloc

import orjson
import pytest

import textkin
from textkin.server import protocol

MANY = [None] * 200_000


def peak_of(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def client(store):
    app = textkin.create_app(store)
    app.extensions["textkin"].warm.wait()
    return app.test_client()


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("collections/a/search", {"query": MANY}),
        ("collections/a/search", {"query": "a", "vector": MANY}),
        ("collections/a/search", {"query": "a", **dict.fromkeys(map("field{}".format, range(100_000)), 1)}),
        ("collections/a/search-many", {"queries": [MANY]}),
        ("collections/a/records", {"records": [], "vectors": [MANY]}),
        ("compare", {"pairs": [[[]] * 100_000]}),
        ("new-words", {"texts": MANY}),
    ],
)
def test_a_body_of_bad_items_costs_memory_in_proportion_to_its_size(client, path, body):
    data = orjson.dumps(body)
    response, peak = peak_of(lambda: client.post(f"/v1/{path}", data=data, content_type="application/json"))
    assert response.status_code == 400
    assert peak < 40 * len(data)


def test_a_reply_past_the_limit_is_refused_before_it_is_built(client, store, monkeypatch):
    records = [{"id": str(number), "text": "word " * 200} for number in range(1000)]
    store.create("a", None, 1).upsert(records, [[1]] * 1000)
    monkeypatch.setattr(protocol, "MAX_REPLY_BYTES", 500_000)
    many = {"queries": [[1.0]] * 60, "k": 1000}
    response, peak = peak_of(lambda: client.post("/v1/collections/a/search-many", json=many))
    assert "Lower k" in response.json["error"]["message"]
    assert peak < 10_000_000
    assert client.post("/v1/collections/a/search", json={"query": [1.0], "k": 1000}).status_code == 400
    assert client.get("/v1/collections/a/records?limit=1000").status_code == 400
    read = client.get("/v1/collections/a/records?limit=300").json["records"]
    assert [record["id"] for record in read] == sorted(map(str, range(1000)))[:300]
