import re
import textwrap
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textkin.files.markdown import outline_of
from textkin.files.outline import Outline
from textkin.text.passages import split_passages, word_starts
from textkin.text.sentences import sentence_ends


@pytest.mark.parametrize(
    "sentences",
    [
        ["他说：“走吧。”", "我们就走了！", "真的吗？"],
        [
            "Dr. Li paid 3.50 for it, e.g. by card. ",
            'She asked "Why?" and left. ',
            "See example.com/a?b=1 now",
        ],
        ["A line that\nwraps here.\n\n", "Heading\n", "Body"],
        ["It shipped on Jan. 5 by air. ", "I told Jan. ", "She left."],
        ["lower-case abstracts do this . ", "and go on ."],
        ["1. Install it. ", "2. Run it.\n", "3.打开设置。", "It costs 4. ", "That was in 2024. ", "Pay now."],
        ["Steps: 1. Install it ", "2. Run it"],
        ["他说：“今天下雨。明天再去。”", "“好。走吧”，她说。", "“没有关上的引号。", "下一句。"],
        ["How to reset a password on the mobile app\n", "Open the settings and tap Reset."],
        ["第二章 发票\n", "发票可以在订单完成之后申请，电子发票会在三\n个工作日内发出。"],
        ["- Refunds for orders that were paid by card\n", "- Refunds for orders paid in cash\n", "Ask us."],
        ["如何在手机上重置我的登录密码\n", "如何在电脑上修改我的收货地址\n", "如何在订单里申请开具电子发票"],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(sentences):
    text = "".join(sentences)
    assert [text[start:end] for start, end in pairwise([0, *sentence_ends(text)])] == sentences


@given(st.text("ab 。.,\n", min_size=1).filter(str.strip), st.integers(1, 12))
def test_passages_fit_and_lose_nothing(text, limit):
    starts = [match.start() for match in re.finditer(r"\S", text)]
    pieces = ["".join(text[start:end].split()) for start, end in split_passages(text, starts, limit)]
    assert "".join(pieces) == "".join(text.split())
    assert all(0 < len(piece) <= limit for piece in pieces)


def test_passages_end_with_sentences():
    text = "一二三。四五，六七。八九十。"
    assert [text[start:end] for start, end in split_passages(text, range(len(text)), 7)] == [
        "一二三。",
        "四五，六七。",
        "八九十。",
    ]


def pieces_of(text, limit, outline=None):
    spans = split_passages(text, word_starts([text])[0], limit, outline or outline_of(text))
    return [text[start:end] for start, end in spans]


@given(
    st.lists(st.sampled_from(["# a\n", "## b c\n", "\n", "- d e\n", "f g. ", "猫。", "```\n"]), min_size=1),
    st.integers(4, 20),
)
def test_an_outline_loses_nothing_and_no_block_that_fits_is_cut(parts, limit):
    text = "".join(parts)
    pieces = pieces_of(text, limit)
    assert "".join("".join(pieces).split()) == "".join(text.split())
    for start, end in pairwise([*outline_of(text).blocks, len(text)]):
        if len(word_starts([block := text[start:end].strip()])[0]) <= limit:
            assert any(block in piece for piece in pieces)


def test_passages_end_where_the_author_ended_something():
    pieces = [
        "# Guide\n\n## Install\n\nRun:\n\n```\nmake. Then\n\nmake test\n```",
        "## Use\n\nThis paragraph is long enough to stand alone.",
        "So is this one, although both would fit.",
        "## Limits\n\n- a\n- b",
    ]
    assert pieces_of("\n\n".join(pieces), 40) == pieces
    assert pieces_of("One.\nTwo.", 40, Outline(blocks=(0, 5), pages=(0, 5))) == ["One.", "Two."]


@pytest.mark.parametrize("text", ["Yes. " * 20_000, "x" * 400_000, "猫" * 100_000, "- a\n" * 20_000], ids=len)
def test_a_text_that_repeats_itself_is_cut_evenly(text):
    assert all(16 <= len(starts) <= 64 for starts in word_starts(pieces_of(text, 64)))


ENGLISH = [
    "The board met in London on Monday to discuss the offer that Northern Rail made to the City of Leeds. ",
    "Members from France, Germany and Spain said in March that 40 of the European Union rules apply. ",
    "A vote is due in June.",
]
CHINESE = [
    "电子发票会在订单完成之后的三个工作日之内发送到您在下单时填写的邮箱。",
    "如果没有收到，请先查看垃圾邮件，再联系在线客服并提供订单编号和付款凭证。",
    "纸质发票需要另付邮费。",
]


@pytest.mark.parametrize(
    ("sentences", "width"),
    [*((ENGLISH, width) for width in range(36, 100, 4)), *((CHINESE, width) for width in range(14, 45, 3))],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_wrapping_changes_no_sentence(sentences, width, newline):
    text = newline.join(["Notice", *textwrap.wrap("".join(sentences), width)])
    found = [text[start:end] for start, end in pairwise([0, *sentence_ends(text)])]
    assert ["".join(each.split()) for each in found] == ["Notice", *("".join(s.split()) for s in sentences)]
