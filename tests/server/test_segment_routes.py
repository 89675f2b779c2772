import pytest

import textkin


@pytest.fixture
def post(store):
    client = textkin.create_app(store).test_client()
    return lambda **body: client.post("/v1/segment", json=body)


def test_one_text_or_many_with_the_client_s_words(post):
    assert post(text="来到北京").json == {"words": ["来到", "北京"]}
    assert post(texts=["开通花呗", ""], method="fmm", dictionary=["花呗"], extend=True).json == {
        "words": [["开通", "花呗"], []]
    }
    assert post(text="开通花呗", method="fmm").json == {"words": ["开通", "花", "呗"]}


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ({"dictionary": "words.txt"}, "dictionary"),
        ({"dictionary": ["词" * 33]}, "dictionary"),
        ({"dictionary": ["词"] * 10_001}, "dictionary"),
        ({"model": "models"}, "model"),
        ({"method": "neural"}, "method"),
        ({"method": "neural:models"}, "method"),
        ({"method": "fmm", "mode": "full"}, "mode"),
        ({"text": "词" * 20_001, "mode": "full", "dictionary": ["词词"]}, "text"),
        ({"texts": ["词"]}, "text"),
        ({"text": "词" * 2_000_001}, "text"),
    ],
)
def test_paths_and_excess_are_refused(post, body, param):
    reply = post(**{"text": "北京", **body})
    assert (reply.status_code, reply.json["error"]["param"]) == (400, param)
