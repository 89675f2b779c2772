"""Other people's clients and tools, on a real server."""

import sys
from functools import partial
from pathlib import Path

import cohere
import numpy as np
import openai
import psutil
import pytest
from scipy.special import expit

import textkin
from tests.support import MINILM, cosines, run, serving
from textkin.embeddings.sbert import DEFAULT_MODEL

pytestmark = pytest.mark.large_model

FAQ = Path(__file__).parents[2] / "data" / "faq.jsonl"
TEXTS = ["如何重置密码", "reset my password", "如何重置密码"]
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    encoders = ["--encoder", "sbert", "--encoder", "tfidf"]
    with serving(FAQ, "--store", tmp_path_factory.mktemp("store"), *encoders) as running:
        yield running


@pytest.fixture
def client(server):
    with openai.OpenAI(
        base_url=f"http://127.0.0.1:{server.port}/v1", api_key="unused", max_retries=0
    ) as made:
        yield made


def units(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("options", [{}, {"encoding_format": "float"}])
def test_the_openai_client_gets_the_encoders_vectors(client, sbert, options):
    reply = client.embeddings.create(model="sbert", input=TEXTS, **options)
    np.testing.assert_allclose([each.embedding for each in reply.data], units(sbert.encode(TEXTS)), atol=1e-6)
    assert reply.usage.total_tokens == sum(len(ids) + 2 for ids in sbert.tokenizer.ids(TEXTS))
    assert [model.id for model in client.models.list()] == [client.models.retrieve("sbert").id] == ["sbert"]


@pytest.mark.parametrize(
    "model", ["text-embedding-3-small", "text-embedding-ada-002", DEFAULT_MODEL, DEFAULT_MODEL.split("/")[1]]
)
def test_openais_names_and_the_hubs_are_answered_and_the_reply_says_by_what(client, sbert, model):
    reply = client.embeddings.create(model=model, input=TEXTS, extra_body={"normalize": False})
    assert reply.model == "sbert"
    np.testing.assert_allclose([each.embedding for each in reply.data], sbert.encode(TEXTS), atol=1e-6)


def test_langchains_openai_client_works_with_its_default_model(client, sbert):
    from langchain_openai import OpenAIEmbeddings

    theirs = OpenAIEmbeddings(
        base_url=str(client.base_url), api_key="unused", check_embedding_ctx_length=False
    )
    with theirs.client._client:
        np.testing.assert_allclose(theirs.embed_documents(TEXTS), units(sbert.encode(TEXTS)), atol=1e-6)


@pytest.mark.parametrize(
    ("asked", "error", "said"),
    [
        ({"model": "sbret"}, openai.NotFoundError, "Use one of sbert"),
        ({"model": "tfidf"}, openai.BadRequestError, "sparse"),
        ({"input": [[15339, 1917]]}, openai.BadRequestError, "check_embedding_ctx_length=False"),
        ({"input": ["a", ""]}, openai.BadRequestError, "Text 1"),
        ({"input": ["a"] * 2049}, openai.BadRequestError, "2,048"),
        ({"input": ["a" * 100_000] * 51}, openai.BadRequestError, "5,000,000"),
        ({"dimensions": 256}, openai.BadRequestError, "384"),
    ],
)
def test_the_openai_client_gets_errors_that_it_knows(client, asked, error, said):
    with pytest.raises(error, match=said):
        client.embeddings.create(**{"model": "sbert", "input": "a", **asked})


def test_rerank_scores_chinese_by_cosine_and_reads_past_the_token_limit(server, sbert):
    documents = ["今天天气很好", {"text": "退款三天到账"}, "今天天气很好。" * 80 + "退款三天到账。" * 30]
    body = {"model": "rerank-v3.5", "query": "退款多久到账", "documents": documents, "top_n": 2}
    results = {each["index"]: each for each in server.call("POST", "/v1/rerank", body)[1]["results"]}
    assert results.keys() == {1, 2}
    assert results[1]["document"] == documents[1]
    assert results[1]["relevance_score"] == pytest.approx(
        cosines(*sbert.encode([body["query"], "退款三天到账"]))
    )
    assert results[2]["relevance_score"] > 0.7


def test_rerank_uses_the_operators_cross_encoder(tmp_path):
    from sentence_transformers import CrossEncoder

    query, documents = "how long does a refund take", ["Parcels ship daily.", "Refunds take three days."]
    logits = CrossEncoder(CROSS_ENCODER, device="cpu").predict([(query, each) for each in documents])
    with serving("--store", tmp_path, "--reranker", CROSS_ENCODER) as server:
        parent = psutil.Process(server.process.pid)
        assert sum(each.memory_info().rss > 100e6 for each in (parent, *parent.children())) == 1
        for kind in (cohere.Client, cohere.ClientV2):
            with kind(api_key="unused", base_url=f"http://127.0.0.1:{server.port}") as client:
                results = client.rerank(model="rerank-v3.5", query=query, documents=documents).results
            assert [each.index for each in results] == [1, 0]
            assert [each.relevance_score for each in results] == pytest.approx(expit(logits[::-1]), abs=0.01)


def test_coheres_client_chooses_the_fields_to_rank_by(server):
    documents = [{"title": "Refunds", "text": "Shipping"}, {"title": "Shipping", "text": "Refunds"}]
    with cohere.Client(api_key="unused", base_url=f"http://127.0.0.1:{server.port}") as client:
        rerank = partial(client.rerank, query="money back", documents=documents)
        assert [rerank(**asked).results[0].index for asked in ({}, {"rank_fields": ["title"]})] == [1, 0]
        with pytest.raises(cohere.BadRequestError, match="Document 0 needs"):
            rerank(rank_fields=["body"])


def test_the_api_docs_render_from_this_server_alone(server, browser):
    with browser.new_page() as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"http://127.0.0.1:{server.port}/docs")
        page.get_by_text("Encode texts, as OpenAI").wait_for()
    assert all(url.startswith((f"http://127.0.0.1:{server.port}/", "data:")) for url in asked)


def test_schemathesis_finds_no_server_error_and_no_mismatch(server, tmp_path):
    # Without a collection that exists, most routes would only ever answer 404.
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "faq"\n')
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    done = run(
        *(
            "run",
            f"http://127.0.0.1:{server.port}/openapi.json",
            "--checks",
            checks,
            "--seed",
            1,
            "--max-examples",
            6,
        ),
        *("--phases", "examples,coverage,fuzzing", "--exclude-operation-id", "drop_collection"),
        command=[Path(sys.executable).with_name("schemathesis")],
        cwd=tmp_path,
    )
    assert "passed" in done.stdout


def test_a_model_whose_name_has_a_slash_is_described(store):
    spec = f"sbert:{MINILM}"
    app = textkin.create_app(store, encoders=[spec])
    app.extensions["textkin"].warm.wait()  # Or it would go on loading, and logging, during later tests.
    assert app.test_client().get(f"/v1/models/{spec}").json["id"] == spec
