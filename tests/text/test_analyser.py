import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textkin.text.analyser import Analyser, TextOptions
from textkin.text.folding import fold, fold_words
from textkin.text.wordlists import any_of

MIXED = st.lists(
    st.sampled_from([*"ab9 \n-.'+#é\u0301ßﬁＧ…苹蘋果的😀\u200d\0𠀀", "北京大学", "Running"])
).map("".join)


def terms(text, options=None, **settings):
    return [term for term, _, _ in placed(Analyser(options, **settings), text)]


def placed(analyser, text):
    """Each term with its start and end, in reading order."""
    found = analyser.terms([text])
    spans = enumerate(zip(found.starts, found.ends, strict=True))
    return sorted(((found.spelling(place), *span) for place, span in spans), key=lambda each: each[1:])


@pytest.mark.parametrize(
    ("term", "variants"),
    [
        ("cafe", ["café", "cafe\u0301", "CAFÉ"]),
        ("gpu", ["GPU", "ＧＰＵ"]),
        ("covid-19", ["COVID-19", "ＣＯＶＩＤ－１９"]),
        ("苹果", ["蘋果", "苹果"]),
        ("strasse", ["Straße"]),
        ("c++", ["C++"]),
        ("it's", ["It’s"]),
    ],
)
def test_variants_are_one_term_over_the_whole_original(term, variants):
    for variant in variants:
        assert placed(Analyser(), f"（{variant}）") == [(term, 1, 1 + len(variant))]


def test_chinese_and_english_share_a_sentence():
    text = "我来到北京清华大学buying 2 GPUs，花了3.5万"
    assert terms(text, stem=True) == [
        "我",
        "来到",
        "北京",
        "清华大学",
        "buy",
        "2",
        "gpus",
        "花",
        "了",
        "3.5",
        "万",
    ]
    assert terms("猫和狗，ok", units="characters+bigrams") == ["猫", "猫和", "和", "和狗", "狗", "ok"]


@given(st.lists(MIXED | st.text(), max_size=4))
def test_terms_point_into_their_own_text_whatever_the_batch(texts):
    analyser = Analyser(units="words+characters+bigrams")
    for text, together in zip(texts, analyser.sentences(texts), strict=True):
        tokens = placed(analyser, text)
        assert sorted(together) == sorted(term for term, _, _ in tokens)
        assert all(0 <= start < end <= len(text) for _, start, end in tokens)
        assert all(term in fold_words([text[start:end]])[0] for term, start, end in tokens)


def test_simplifying_keeps_every_offset():
    every = "".join(map(chr, [*range(0x3400, 0xA000), *range(0x20000, 0x2FA00)]))
    assert len(fold(every).points) == len(every)


def test_stop_words_are_built_in_or_the_user_s(tmp_path):
    (tmp_path / "stop.txt").write_text("貓\nDOG\n", encoding="utf-16")
    text = "the dog 的 猫 runs"
    assert terms(text, TextOptions(stopwords="builtin")) == ["dog", "猫", "runs"]
    assert terms(text, TextOptions(stopwords=str(tmp_path / "stop.txt")), units="characters") == [
        "the",
        "的",
        "runs",
    ]
    assert terms(text, TextOptions(stopwords=f"builtin+{tmp_path / 'stop.txt'}")) == ["runs"]


def test_a_user_s_words_stay_whole_and_reach_no_other_analyser(tmp_path):
    (tmp_path / "words.txt").write_text(
        "花唄額度 nz\n蚂蚁借呗 900 nz\nNew York\nTCP/IP 5\nT恤\n网商贷\n余额宝\n", encoding="gb18030"
    )
    options, text = (
        TextOptions(dictionary=str(tmp_path / "words.txt")),
        "花呗额度和蚂蚁借呗 new york的tcp/ip T恤 new yorker",
    )
    assert terms(text, options) == [
        "花呗额度",
        "和",
        "蚂蚁借呗",
        "new york",
        "的",
        "tcp/ip",
        "t恤",
        "new",
        "yorker",
    ]
    assert "花呗额度" not in terms(text)
    assert Analyser(options).fingerprint != Analyser().fingerprint


def test_a_word_after_an_accent_is_no_part_of_speech(tmp_path):
    (tmp_path / "words.txt").write_text("café latte", encoding="utf-8")
    assert terms("a café latte", TextOptions(dictionary=str(tmp_path / "words.txt"))) == ["a", "cafe latte"]


@pytest.mark.parametrize("letters", ["ab", "ab -^]\\", "".join(map(chr, range(32, 300)))], ids=len)
def test_a_tree_of_words_matches_as_their_plain_list_does(letters):
    chance = random.Random(0)
    words = {"".join(chance.choices(letters, k=chance.randint(1, 12))) for _ in range(2000)}
    text = "".join(chance.sample(sorted(words), 500))
    plain = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    assert re.findall(f"(?:{any_of(words)})(?!a)", text) == re.findall(f"(?:{plain})(?!a)", text)
