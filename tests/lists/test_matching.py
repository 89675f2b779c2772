import numpy as np
import pytest

import textkin
from tests.support import cosines
from textkin.errors import InputError
from textkin.indexer import neighbours
from textkin.indexer.search.entries import units

CATALOGUE = [
    "HP 63XL black ink",
    "HP 64XL black ink",
    "小米手环8 标准版",
    "小米手环8 NFC版",
    "华为Mate 60 手机",
]


def test_meaning_matches_across_languages_and_a_stranger_gets_no_partner(sbert):
    partners = ["How long does a refund take?", "How do I reset my password?", "Track my parcel"]
    rows = ["如何重置密码", "", "退款多久到账", "火山喷发"]
    found = textkin.match(rows, partners, min_confidence=0.3, encoder=sbert)
    assert [(row.id, row.match_id) for row in found] == [("0", "1"), ("1", None), ("2", "0"), ("3", None)]
    assert found[0].cosine == pytest.approx(cosines(*sbert.encode([rows[0], partners[1]])), abs=1e-3)
    assert (found.unmatched, found[3].cosine, found[3].confidence) == (2, None, None)


def test_a_code_finds_its_partner_where_vectors_do_not(given):
    partners = [f"part XK{number}" for number in range(1000, 1100)]
    random = np.random.default_rng(0)
    vectors = {text: 1 + 0.1 * random.normal(size=8) for text in [*partners, "xk 1042", "XK1077"]}
    found = textkin.match(["xk 1042", "XK1077"], partners, encoder=given(vectors))
    assert [row.match_text for row in found] == ["part XK1042", "part XK1077"]


def test_another_model_number_is_never_a_sure_match():
    same, other = textkin.match(["华为Mate 60", "华为Mate 50 手机"], CATALOGUE, encoder="tfidf")
    assert same.match_text == other.match_text == CATALOGUE[-1]
    assert other.confidence < 0.5 < same.confidence


def test_another_size_is_never_a_sure_match():
    rows, partners = ["纯棉T恤黑色 M", "纯棉T恤黑色", "纯棉T恤黑色 L"], [*CATALOGUE, "纯棉T恤 黑色 M"]
    same, unstated, other = textkin.match(rows, partners, encoder="tfidf")
    assert other.confidence < 0.5 < min(same.confidence, unstated.confidence)


def test_an_equal_text_is_a_sure_match_even_beside_its_copy():
    assert textkin.match(["Ink"], ["ink", "ink"], encoder="tfidf")[0].confidence == 1


def test_several_partners_come_best_first_and_above_the_threshold():
    found = textkin.match(["hp 64xl ink", "小米手环 NFC"], CATALOGUE, 3, min_cosine=0.2, encoder="tfidf")
    assert [row.id + row.match_id for row in found] == ["01", "00", "13", "12"]


def test_one_to_one_gives_a_partner_to_the_closest_row_and_the_next_to_the_other():
    rows = ["black ink 63XL refill", "HP 63XL black ink", "ink refill kit"]
    assert {row.match_id for row in textkin.match(rows, CATALOGUE, encoder="tfidf")} == {"0"}
    found = textkin.match(rows, CATALOGUE, one_to_one=True, encoder="tfidf")
    assert [row.match_id for row in found] == ["1", "0", None]


def test_clusters_find_nearly_every_nearest_vector_and_exact_finds_all(monkeypatch):
    random = np.random.default_rng(0)
    queries, documents = (units(random.normal(size=(size, 12))) for size in (500, 5000))
    monkeypatch.setattr(neighbours, "_EXACT_PAIRS", 0)
    expected = np.argsort(-queries @ documents.T, axis=1)[:, :3]
    counts = []
    assert (neighbours.nearest(queries, documents, 3, advance=counts.append) == expected).mean() > 0.95
    assert (sum(counts), len(counts) > 100) == (500, True)
    assert (neighbours.nearest(queries, documents, 3, exact=True) == expected).all()


@pytest.mark.parametrize(
    ("rows", "options", "said"),
    [
        ([], {}, "no text"),
        ([" "], {}, "no text"),
        (["ink", 7], {}, "Row 1"),
        ([{"text": 7}], {}, "not a string"),
        (["\ud800"], {}, "surrogate"),
        ({"text": "ink"}, {}, "Expected a list"),
        (["ink"], {"k": 2, "one_to_one": True}, "Leave out k"),
        (["ink"], {"min_confidence": 50}, "from 0 to 1"),
        (["ink"], {"textfields": ["a"]}, "no option textfields"),
    ],
)
def test_bad_input_is_explained(rows, options, said):
    with pytest.raises(InputError, match=said):
        textkin.match(rows, CATALOGUE, encoder="tfidf", **options)
