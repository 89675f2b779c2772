import json
import math
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import textkin
from tests.support import run, serving
from textkin.errors import InputError


@pytest.fixture(scope="module")
def corpus(faq):
    """The FAQ's Chinese, with an invented product name dropped in at random places."""
    texts = [record["metadata"]["answer"] for record in faq if record["id"].startswith("zh")]
    places = [random.Random(number).randrange(len(text)) for number, text in enumerate(texts)]
    return [text[:place] + "鲸蓝貝" + text[place:] for text, place in zip(texts, places, strict=True)]


@given(st.lists(st.text("天地人和", min_size=1, max_size=30), min_size=1, max_size=12))
def test_the_figures_are_those_of_counting_by_hand(texts):
    places = [
        (text, start, end)
        for text in texts
        for start in range(len(text))
        for end in range(start + 1, len(text) + 1)
    ]
    counts, total = Counter(text[start:end] for text, start, end in places), sum(map(len, texts))

    def entropy(neighbours):
        seen = Counter(neighbour or place for place, neighbour in enumerate(neighbours))
        return -sum(n / len(neighbours) * math.log(n / len(neighbours)) for n in seen.values())

    found = textkin.new_words(texts, 1000, min_count=2, max_length=4, min_cohesion=-99, min_entropy=0)
    assert {each.word for each in found} == {
        word for word, n in counts.items() if n >= 2 and 2 <= len(word) <= 4
    }
    for each in found:
        word = each.word
        around = [
            (text[:start][-1:], text[end : end + 1]) for text, start, end in places if text[start:end] == word
        ]
        cohesion = min(
            math.log(total * counts[word] / counts[word[:cut]] / counts[word[cut:]])
            for cut in range(1, len(word))
        )
        assert (each.count, each.cohesion, each.left_entropy, each.right_entropy) == pytest.approx(
            (counts[word], cohesion, *map(entropy, zip(*around, strict=True))), abs=1e-9
        )


def test_an_invented_word_leads_as_it_was_written_and_its_pieces_do_not_appear(corpus):
    words = [each.word for each in textkin.new_words(corpus)]
    assert words[0] == "鲸蓝貝"
    assert "鲸蓝" not in words
    assert "订单" in words
    assert "订单" not in [each.word for each in textkin.new_words(corpus, unknown_only=True)]


def test_text_without_chinese_has_no_words_and_a_bad_setting_is_named():
    assert textkin.new_words(["hello world"] * 9) == textkin.new_words([]) == []
    with pytest.raises(InputError, match="max_length"):
        textkin.new_words(["你好"], max_length=99)


def test_the_command_writes_a_dictionary_that_the_analyser_follows(corpus, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(corpus), encoding="utf-8")
    found = json.loads(
        run("new-words", tmp_path / "corpus.txt", "-k", 3, "-o", tmp_path / "words.txt", "--json").stdout
    )
    encoder = textkin.load_encoder("tfidf,units=words", dictionary=tmp_path / "words.txt")
    assert "鲸蓝贝" in encoder.fit(["我的鲸蓝贝壳"]).terms
    with serving("--store", tmp_path / "store") as server:
        assert server.call("POST", "/v1/new-words", {"texts": corpus, "k": 3})[1]["words"] == found
