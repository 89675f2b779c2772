import math
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from textkin.errors import InputError
from textkin.text.analyser import Analyser, TextOptions
from textkin.text.corpora import TextCorpus
from textkin.text.keywords import keywords, keywords_by_category, keywords_many
from textkin.text.phrases import phrases, read_words
from textkin.text.roles import WordRoles

PLAIN = {"phrases": False, "stopwords": "none"}
PIECES = [
    "苹果",
    "蘋果",
    "的",
    "网络",
    "猫",
    "the",
    "US",
    "Nets",
    "café",
    "ＧＰＵ",
    "½",
    "3.5",
    "😀",
    *" -。\n\0\xad",
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=30).map("".join).filter(str.strip)


def terms(found):
    return [term for term, _ in found]


@pytest.mark.parametrize("cut", ["/", ""])
def test_the_worked_example(cut):
    documents = [
        each.replace("/", cut)
        for each in ("我/爱/吃/苹果/和/香蕉", "苹果/是/一种/水果", "香蕉/和/苹果/都/很/好吃")
    ]
    weights = dict(keywords(documents[0], 6, corpus=documents, tf="relative", idf="plus-one", **PLAIN))
    assert (round(weights["爱"], 4), round(weights["苹果"], 4)) == (0.0676, -0.0479)


def test_plain_weights_are_scikit_learn_s():
    documents = ["red fox red dog", "dog cat", "red cat cat cat owl"]
    theirs = TfidfVectorizer(norm=None, sublinear_tf=True)
    rows = theirs.fit_transform(documents).toarray()
    for found, row in zip(
        keywords_many(documents, 9, corpus=documents, tf="log", **PLAIN), rows, strict=True
    ):
        assert dict(found) == pytest.approx(
            {word: row[at] for word, at in theirs.vocabulary_.items() if row[at]}
        )


def test_phrases_lead_and_are_shown_as_written():
    english = "Neural Networks for Café Reviews\nWe show that a neural network can rank them very quickly."
    assert set(terms(keywords(english, 2))) == {"Neural Networks", "Café Reviews"}
    chinese = "機器學習在醫學影像中的應用\n本文介绍了机器学习的发展，并讨论医学影像的特点。"
    assert set(terms(keywords(chinese, 2))) == {"機器學習", "醫學影像"}


def test_hyphens_and_capitals_keep_stop_words_in_a_phrase():
    found = terms(keywords("It is a state-of-the-art compiler for the US economy, made in New York.", 50))
    assert {"state-of-the-art compiler", "US economy", "New York"} <= set(found)
    assert not {"art compiler", "state", "It"} & set(found)


@given(st.lists(st.sampled_from(["fox", "owl", "elk", "the", ","]), min_size=1, max_size=25))
def test_candidates_are_the_runs_that_a_loop_finds(tokens):
    text, runs = " ".join(tokens), Counter()
    for run in re.split("the|,", text):
        words = run.split()
        runs.update(
            " ".join(words[a:b]) for a in range(len(words)) for b in range(a + 1, min(a + 5, len(words)) + 1)
        )
    assert sorted(terms(keywords(text, 1000))) == sorted(runs)


def test_a_phrase_counts_once_inside_a_longer_one_that_repeats():
    text = "polar bear cub, polar bear cub, polar bear cub, brown bear"
    words = read_words(Analyser(), WordRoles(TextOptions("builtin")), [text])
    found = phrases(words)
    spans = zip(words.starts[found.firsts], words.ends[found.lasts], found.counts, strict=True)
    counts = {text[start:end]: count for start, end, count in spans}
    assert [counts[term] for term in ("polar bear cub", "polar bear", "bear")] == pytest.approx([3, 1, 2])


@given(st.lists(texts, min_size=1, max_size=4), st.booleans())
def test_a_text_has_the_same_keywords_alone_and_in_a_batch(batch, with_phrases):
    together = keywords_many(batch, 4, phrases=with_phrases)
    assert together == [keywords(text, 4, phrases=with_phrases) for text in batch]
    for text, found in zip(batch, together, strict=True):
        assert all(term in text and math.isfinite(weight) for term, weight in found)
        assert found == sorted(found, key=lambda keyword: -keyword[1])
        assert len(dict(found)) == len(found) <= 4


def test_what_the_whole_corpus_says_is_no_keyword():
    text, corpus = "Zebrafish, and the kitchen", TextCorpus(["zebrafish"] * 5000)
    assert terms(keywords(text, 1)) == ["Zebrafish"]
    assert terms(keywords(text, 1, corpus=corpus)) == ["kitchen"]


def test_categories_get_what_sets_them_apart():
    documents = ["新闻：足球，足球", "新闻：足球，球迷", "新闻：股票，股票", "新闻：股票，基金", "的"]
    found = keywords_by_category(documents, ["sport", "sport", 7, 7, None], 1)
    assert {name: terms(each) for name, each in found.items()} == {"sport": ["足球"], 7: ["股票"], None: []}


def test_the_user_s_lists_apply_and_may_be_edited(tmp_path):
    text, listed = "Kubernetes and the zebrafish", tmp_path / "words.txt"
    for word, left in (("zebrafish", "Kubernetes"), ("Kubernetes", "zebrafish")):
        listed.write_text(word)
        assert terms(keywords(text, stopwords=f"builtin+{listed}")) == [left]
    listed.write_text("bank of england\nkubernetes")
    found = keywords(
        "Bank of England: Kubernetes", corpus=[text], dictionary=str(listed), idf="plus-one", **PLAIN
    )
    assert dict(found) == pytest.approx({"Bank of England": math.log(1 / 2), "Kubernetes": math.log(1 / 2)})


def test_any_segmenter_may_cut():
    assert terms(keywords("研究生命起源", segmenter="fmm", idf="none", **PLAIN)) == ["研究生", "命", "起源"]
    assert terms(keywords("研究生命起源", segmenter="bmm", idf="none", **PLAIN)) == ["研究", "生命", "起源"]


@pytest.mark.parametrize("text", ["...", "the of 的 了", "😀"])
def test_a_text_without_content_has_none(text):
    assert keywords(text) == []


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: keywords(" "), "blank"),
        (lambda: keywords(["a"]), "not a string"),
        (lambda: keywords("a", 0), "k is 0"),
        (lambda: keywords("a", tf="sqrt"), "Choose from"),
        (lambda: keywords("a", stop_words="none"), "no option stop_words"),
        (lambda: keywords("a", stopwords=["a"]), "as a string"),
        (lambda: keywords("a", stopwords="missing.txt"), "missing.txt"),
        (lambda: keywords("a", corpus=[]), "corpus is empty"),
        (lambda: keywords("a", corpus="a"), "In the corpus"),
        (lambda: keywords_many("a"), "list of texts"),
        (lambda: keywords_by_category(["a", "b"], ["x"]), "2 categories"),
    ],
)
def test_bad_input_is_explained(call, said):
    with pytest.raises(InputError, match=said):
        call()
