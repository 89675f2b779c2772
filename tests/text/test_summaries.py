from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textkin.errors import InputError
from textkin.text.sentences import sentence_ends
from textkin.text.summaries import summarize

METHODS = ["central", "mean", "first"]
SENTENCES = [
    "苹果很甜。",
    "他说：“香蕉涨价了！”",
    "Dr. Li paid 3.50 for it. ",
    "Owls hunt at night.\n",
    "股票下跌。",
    "Any rain? ",
]


def split(text):
    return [text[start:end].strip() for start, end in pairwise([0, *sentence_ends(text)])]


def test_a_short_text_comes_back_whole():
    text = "  Dr. Li paid 3.50 for it.  他说：“走吧。”\n"
    assert summarize(text, 2) == text


@given(
    st.lists(st.sampled_from(SENTENCES), min_size=4, max_size=12), st.integers(1, 3), st.sampled_from(METHODS)
)
def test_a_summary_is_distinct_sentences_of_the_text_in_order(sentences, count, method):
    chosen, rest = split(summarize("".join(sentences), count, method=method)), map(str.strip, sentences)
    assert all(sentence in rest for sentence in chosen)
    assert len(set(chosen)) == len(chosen) == min(count, len(set(sentences)))


def test_mean_takes_the_sentence_of_rare_and_repeated_words():
    text = "People like good days. Zebrafish regenerate. Time goes on and people see zebrafish. Good day."
    assert summarize(text, 1, method="mean") == "Zebrafish regenerate."


def test_the_default_passes_over_an_opening_that_is_beside_the_point():
    text = "大家早上好。火山喷发导致机场关闭。火山灰飘向机场，航班取消。专家说火山还会喷发。午饭吃面条。"
    assert summarize(text, 1) == "火山喷发导致机场关闭。"
    assert summarize(text, 1, method="first") == "大家早上好。"


@pytest.mark.parametrize("method", METHODS)
def test_near_repeats_are_left_out(method):
    text = (
        "The volcano closed the Naples airport. A volcano closes Naples airport today! Flights resume soon."
    )
    summary = summarize(text, 2, method=method)
    assert summary.count("volcano") == 1
    assert summary.endswith(" Flights resume soon.")


def test_a_text_without_words_gives_its_opening():
    assert summarize("？\n。\n！\n…", 2) == "？"


def test_a_long_row_of_dots_is_split_at_once():
    text = "." * 1_000_000 + "x"
    assert sentence_ends(text) == [len(text)]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"text": ""}, "blank"),
        ({"sentences": 0}, "sentences is 0"),
        ({"sentences": 1001}, "from 1 to 1,000"),
        ({"method": "x"}, "central"),
    ],
)
def test_bad_input_is_explained(options, said):
    with pytest.raises(InputError, match=said):
        summarize(**{"text": "A text.", **options})
