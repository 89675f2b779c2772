import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textkin.text.passages import split_passages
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
        ["lower-case abstracts do this . ", "and go on ."],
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
