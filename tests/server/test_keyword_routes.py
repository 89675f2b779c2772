import pytest

from textkin.server.app import create_app
from textkin.text.keywords import keywords

FRUIT = ["我爱吃苹果和香蕉", "苹果是一种水果", "香蕉和苹果都很好吃"]
PLAIN = {"phrases": False, "tf": "relative", "idf": "plus-one", "stopwords": "none", "k": 6}


@pytest.fixture
def post(store):
    records = [{"id": str(n), "text": text, "metadata": {"odd": n % 2}} for n, text in enumerate(FRUIT)]
    store.create("fruit", encoder="tfidf").upsert(records)
    client = create_app(store, encoders=["tfidf"]).test_client()
    return lambda path, **body: client.post(f"/v1/{path}", json=body)


def test_the_worked_example_against_each_kind_of_corpus(post):
    for found in (
        post("keywords", text=FRUIT[0], corpus=FRUIT, **PLAIN).json,
        post("keywords", text=FRUIT[0], collection="fruit", **PLAIN).json,
        post("keywords", texts=FRUIT, **PLAIN).json["results"][0],
    ):
        weights = {each["term"]: round(each["weight"], 4) for each in found["keywords"]}
        assert (weights["爱"], weights["苹果"]) == (0.0676, -0.0479)


def test_a_lone_text_and_categories(post):
    assert post("keywords", text=FRUIT[0]).json == {
        "keywords": [{"term": term, "weight": weight} for term, weight in keywords(FRUIT[0])]
    }
    given = post("keywords", texts=FRUIT, categories=["0", "1", "0"], k=1).json
    assert given == post("keywords", collection="fruit", by="odd", k=1).json
    assert (given["results"][1]["category"], given["results"][1]["keywords"][0]["term"]) == ("1", "水果")


def test_summaries(post):
    text = "。".join(FRUIT)
    assert post("summarize", text=text, sentences=1, method="first").json == {"summary": f"{FRUIT[0]}。"}
    assert post("summarize", texts=[text]).json == {"results": [{"summary": text}]}


@pytest.mark.parametrize(
    ("path", "body", "param"),
    [
        ("keywords", {}, "text"),
        ("keywords", {"text": " "}, "text"),
        ("keywords", {"by": "odd"}, "text"),
        ("keywords", {"by": "even", "collection": "fruit"}, "by"),
        ("keywords", {"texts": FRUIT, "categories": ["a"]}, "categories"),
        ("keywords", {"text": "a", "stopwords": "words.txt"}, "stopwords"),
        ("keywords", {"text": "a", "dictionary": "words.txt"}, "dictionary"),
        ("keywords", {"text": "a", "segmenter": "neural:model"}, "segmenter"),
        ("summarize", {"text": "a", "texts": ["a"]}, "text"),
        ("summarize", {"text": "a", "sentences": 0}, "sentences"),
    ],
)
def test_bad_requests_name_the_field(post, path, body, param):
    response = post(path, **body)
    assert (response.status_code, response.json["error"]["param"]) == (400, param)
