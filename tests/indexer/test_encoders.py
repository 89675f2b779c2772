"""Which encoder a collection gets, and what it says when that is the wrong one."""

import json
import sqlite3
from contextlib import closing

import pytest

import textkin
from tests.indexer.lite import folder_only
from tests.support import MINILM, run, small_model
from textkin.langchain import TextkinVectorStore


@folder_only
@pytest.mark.large_model
def test_new_collections_use_granite_and_vectors_that_callers_keep_stay_sbert_s(store, tmp_path):
    (tmp_path / "a.txt").write_text("refunds")
    client = (app := textkin.create_app(store)).test_client()
    app.extensions["textkin"].warm.wait()
    store.create("python")
    store.index_files("files", tmp_path / "a.txt")
    TextkinVectorStore(collection="langchain", store=store).add_texts(["refunds"])
    client.post("/v1/collections", json={"name": "http"})
    run("index", "command", tmp_path / "a.txt", "--store", store.location)
    assert [info.encoder for info in store.collections()] == ["granite"] * 5
    for model, answered in ((None, "sbert"), ("text-embedding-3-small", "granite")):
        assert client.post("/v1/embeddings", json={"input": "a", "model": model}).json["model"] == answered


@folder_only
def test_it_is_said_when_the_model_knows_nothing_of_many_records(store, tmp_path, caplog):
    texts = ["退款多久到账", "如何重置密码", "where is my parcel"]
    (tmp_path / "a.txt").write_text("\n".join(texts), encoding="utf-8")
    assert store.index_files("faq", tmp_path / "a.txt", f"sbert:{MINILM}").unknown == 2
    store.create("words", "tfidf").upsert({"id": text, "text": text} for text in texts)
    assert store["faq"].upsert([{"id": "1", "text": "refunds"}]).unknown == 0
    store.reencode("words", f"sbert:{MINILM}")
    assert [each.partition(" of these")[0] for each in caplog.messages if "knows nothing" in each] == [
        f"The encoder of {name} knows nothing in 2" for name in ("faq", "words")
    ]


def test_a_collection_built_with_longer_windows_than_the_default_keeps_them(tmp_path):
    model = small_model(tmp_path / "model", max_position_embeddings=1024)
    settings = json.loads((model / "tokenizer_config.json").read_text()) | {"model_max_length": 1024}
    (model / "tokenizer_config.json").write_text(json.dumps(settings))
    text = "word " * 900
    with textkin.Store(tmp_path) as store:
        store.create("old", f"sbert:{model},max_tokens=1024")
    with closing(sqlite3.connect(tmp_path / "textkin.sqlite", isolation_level=None)) as connection:
        connection.execute("UPDATE catalogue SET spec = ?", [f"sbert:{model}"])  # As 0.1.0 stored it.
    for offered in (None, f"sbert:{model}", f"sbert:{model},precision=fp32"):
        with textkin.Store(tmp_path) as store:
            assert len(store.open("old", offered).encoder.passages([text])[0]) == 1
            assert len(store.encoders.get(f"sbert:{model}").passages([text])[0]) == 2
