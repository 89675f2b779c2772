import logging
import random
import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import textkin
from textkin.errors import ConflictError, InputError
from textkin.text.analyser import Analyser, TextOptions
from textkin.text.segmenters import load_segmenter, segment
from textkin.text.segmenters.lookup import Lookup
from textkin.text.segmenters.scoring import score, segmented_lines

WORDS = ["北京", "北京大学", "大学生", "前来", "生前", "报到", "友好", "的哥", "哥谭", "市民"]
MATCHERS = ["fmm", "bmm", "bimm"]
AWKWARD = st.text(
    st.sampled_from("北京大学生，。 \r\n\0\u3000aZ1.é\u0301𠮷😀/T恤") | st.characters(codec="utf-8")
)


def cut(text, *arguments, **options):
    return "/".join(segment(text, *arguments, **options))


@pytest.fixture(scope="module")
def jieba(tmp_path_factory):
    with warnings.catch_warnings(action="ignore"):
        import jieba

        jieba.setLogLevel(logging.ERROR)
        tokenizer = jieba.Tokenizer()
        tokenizer.tmp_dir = str(tmp_path_factory.mktemp("jieba"))
        tokenizer.initialize()
    return tokenizer


def test_worked_examples():
    assert cut("我来到北京清华大学") == "我/来到/北京/清华大学"
    assert cut("我来到北京清华大学", mode="search") == "我/来到/北京/清华/华大/大学/清华大学"
    assert cut("我来到北京清华大学，GPT4", mode="full") == "我/来到/北京/清华/清华大学/华大/大学/，/GPT4"
    assert (cut("网易杭研大厦"), cut("网易杭研大厦", hmm=False)) == ("网易/杭研/大厦", "网易/杭/研/大厦")
    for text, forward, backward in [
        ("北京大学生前来报到", "北京大学/生前/来/报到", "北京/大学生/前来/报到"),
        ("友好的哥谭市民", "友好/的哥/谭/市民", "友好/的/哥谭/市民"),
    ]:
        assert [cut(text, method, dictionary=WORDS) for method in MATCHERS] == [forward, backward, backward]


def test_the_modes_agree_with_the_jieba_package(jieba, sentences):
    texts = [
        run for text in sentences for run in "".join(c if "一" <= c <= "龥" else " " for c in text).split()
    ]
    assert len(texts) > 100
    assert load_segmenter().cut_many(texts) == list(map(jieba.lcut, texts))
    assert load_segmenter(hmm=False).cut_many(texts) == [jieba.lcut(text, HMM=False) for text in texts]
    assert load_segmenter(mode="search").cut_many(texts) == list(map(jieba.lcut_for_search, texts))
    assert load_segmenter(mode="full").cut_many(texts) == [jieba.lcut(text, cut_all=True) for text in texts]


@given(st.lists(AWKWARD, max_size=5))
@example(["北京大学生 ab3-C++ T恤京大\n😀"])
def test_full_mode_cuts_a_short_text_as_it_does_in_a_batch(texts):
    for segmenter in (
        load_segmenter(mode="full"),
        load_segmenter(mode="full", dictionary=["京大", "北京", "b3"]),
    ):
        assert segmenter.cut_many([*texts, "长" * 500])[:-1] == list(map(segmenter.cut, texts))


def by_the_book(text, words, method):
    if method == "bimm":
        return min(
            (by_the_book(text, words, way) for way in ("bmm", "fmm")),
            key=lambda cut: (len(cut), sum(p not in words for p in cut), sum(len(p) == 1 for p in cut)),
        )
    if method == "bmm":
        return [piece[::-1] for piece in by_the_book(text[::-1], {word[::-1] for word in words}, "fmm")[::-1]]
    pieces = []
    while text:
        pieces.append(max((word for word in words if text.startswith(word)), key=len, default=text[0]))
        text = text[len(pieces[-1]) :]
    return pieces


@pytest.mark.parametrize("method", MATCHERS)
def test_matching_is_the_textbook_s_alone_and_in_a_batch(method):
    draw = random.Random(0)
    for _ in range(60):
        letters = draw.choice(["甲乙", "甲乙丙", "甲𠮷\0\n"])
        words, texts = (
            ["".join(draw.choices(letters, k=draw.randint(*sizes))) for _ in range(count)]
            for sizes, count in (((1, 4), 8), ((0, 14), 90))
        )
        words = [word for word in words if word.strip()]
        segmenter, expected = (
            load_segmenter(method, dictionary=words),
            [by_the_book(t, words, method) for t in texts],
        )
        assert segmenter.cut_many(texts) == list(map(segmenter.cut, texts)) == expected


@pytest.mark.parametrize("method", MATCHERS)
def test_the_longest_allowed_words_are_found_across_blocks(method):
    words = ["啊" * 199 + "吧", "吧" + "啊" * 199]
    assert segment("啊" * 40_000, method, dictionary=words) == ["啊"] * 40_000
    assert segment(words[0] * 400, method, dictionary=words[:1]) == words[:1] * 400


@given(st.lists(AWKWARD, max_size=5))
@example(["", "T恤 a/b", "北京" * 200, ""])
def test_the_pieces_join_back(texts):
    for segmenter in [
        load_segmenter(),
        load_segmenter(dictionary=["a/b", "京 大", "😀"]),
        load_segmenter("fmm"),
        load_segmenter("bmm", keep_latin=True),
        load_segmenter("bimm", dictionary=["T恤", "京大"], extend=True),
    ]:
        found = segmenter.cut_many(texts)
        assert list(map("".join, found)) == texts
        assert all(map(all, found))
        assert found == list(map(segmenter.cut, texts))


@pytest.mark.parametrize(
    "options",
    [{}, {"mode": "search"}, {"mode": "full"}, *({"method": each, "extend": True} for each in MATCHERS)],
)
def test_every_method_loads_a_user_dictionary_and_sees_it_change(options, tmp_path):
    path, text = tmp_path / "words.txt", "开通花呗额度在New York用TCP/IP和卡拉OK厅"
    path.write_text("花呗额度 nz\r\n\r\nNew York\r\nTCP/IP 5\r\n卡拉OK厅 20 n\r\n", encoding="utf-8-sig")
    assert {"开通", "花呗额度", "New York", "TCP/IP", "卡拉OK厅"} <= set(
        segment(text, dictionary=path, **options)
    )
    assert "花呗额度" not in segment(text, **options)
    path.write_text("清华大学 0\n", encoding="utf-8")
    assert "花呗额度" not in segment(text, dictionary=path, **options)
    assert "清华大学" not in segment("清华大学", dictionary=path, **options)


def test_a_matcher_s_dictionary_stands_alone_and_latin_may_stay_whole():
    assert cut("开通花呗", "fmm", dictionary=["花呗"]) == "开/通/花呗"
    assert cut("买ab12吗", "fmm") == "买/a/b/1/2/吗"
    assert cut("买ab12吗", "bimm", dictionary=["买a", "2吗"], keep_latin=True) == "买/ab12/吗"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (None, {}, "not a string"),
        ("a\ud800", {}, "surrogate"),
        ("字", {"method": "hmm"}, "Choose from jieba, fmm"),
        ("字", {"mode": "all"}, "Choose from precise"),
        ("字", {"method": "fmm", "mode": "full"}, "option of jieba"),
        ("字", {"method": "neural"}, "textkin train segmenter"),
        ("字", {"model": "some.safetensors"}, "takes no model"),
        ("字", {"dictionary": ["词", " "]}, "Word 1 .* is blank"),
        ("字", {"dictionary": ["词" * 201]}, "over 200"),
        ("字", {"dictionary": "no-such-file.txt"}, "no-such-file.txt"),
    ],
)
def test_bad_input_is_named(text, options, message):
    with pytest.raises(InputError, match=message):
        segment(text, **options)


def test_scores_by_hand():
    gold = segmented_lines(["北京  大学生 前来\u3000报到\n\n", "友好 的 哥谭 市民"])
    found = score(load_segmenter("fmm", dictionary=[*WORDS[:8], "的"]), gold)
    # 北京大学/生前/来/报到 and 友好/的哥/谭/市/民: two of nine are right, of eight.
    assert (found.precision, found.recall, found.f1) == pytest.approx((2 / 9, 2 / 8, 4 / 17))
    assert (found.unknown_words, found.unknown_recall) == (2, 0)
    assert score(load_segmenter("bmm", dictionary=WORDS), gold, ["北京"]).unknown_recall == 1
    with pytest.raises(InputError, match="Overlapping"):
        score(load_segmenter(mode="full"), gold)


@given(st.lists(st.integers(1, 2**45), unique=True), st.lists(st.integers(1, 2**45)))
def test_the_hash_table_is_a_dict(keys, others):
    table, numbers = Lookup.of(np.array(keys, np.int64)), {key: place for place, key in enumerate(keys, 1)}
    assert table.find(np.array(keys + others, np.int64)).tolist() == [
        numbers.get(k, 0) for k in keys + others
    ]
    assert table.keys().tolist() == keys


def test_jieba_s_words_are_read_without_importing_it():
    code = (
        "import sys; from textkin.text.segmenters import segment;"
        "assert len(segment('\\u5317\\u4eac', 'fmm')) == 1; assert not {'jieba', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)


def test_an_encoder_cuts_with_the_segmenter_it_is_given(tmp_path):
    (tmp_path / "words.txt").write_text("\n".join(WORDS), encoding="utf-8")
    options = {"dictionary": str(tmp_path / "words.txt")}
    texts = ["北京大學生前來報到，GPU", "北京大学生"]
    analysers = [Analyser(TextOptions(segmenter=method, **options)) for method in MATCHERS]
    assert analysers[0].sentences(texts) == [["北京大学", "生前", "来", "报到", "gpu"], ["北京大学", "生"]]
    assert analysers[1].sentences(texts) == [["北京", "大学生", "前来", "报到", "gpu"], ["北京", "大学生"]]
    analysers.append(Analyser(TextOptions(segmenter="fmm", extend=True, **options)))
    assert len({str(each.fingerprint) for each in analysers}) == 4
    assert "生前" in textkin.load_encoder("tfidf", segmenter="fmm", **options).fit(texts).terms
    with pytest.raises(InputError, match="no words for fmm"):
        textkin.load_encoder("tfidf,units=characters,segmenter=fmm")
    with pytest.raises(InputError, match="no segmenter 'mm'"):
        textkin.load_encoder("tfidf,segmenter=mm")


def test_a_collection_keeps_its_dictionary_or_refuses_another(tmp_path, monkeypatch):
    words = tmp_path / "words.txt"
    words.write_text("花呗", encoding="utf-8")
    with textkin.Store(tmp_path) as store:
        docs = store.create("docs", f"tfidf,units=words,segmenter=bmm,dictionary={words}")
        docs.upsert([{"id": "word", "text": "花呗"}, {"id": "parts", "text": "呗花"}])
    words.write_text("借呗", encoding="utf-8")
    with textkin.Store(tmp_path) as store:
        hits = store["docs"].search("花呗", rank_by="cosine")
        assert [(hit.id, round(hit.cosine, 3)) for hit in hits] == [("word", 1), ("parts", 0)]
    monkeypatch.setenv("TEXTKIN_CACHE", str(tmp_path / "emptied"))
    with textkin.Store(tmp_path) as store, pytest.raises(ConflictError, match="dictionary was"):
        store["docs"].search("花呗")
