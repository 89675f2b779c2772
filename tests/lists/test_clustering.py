import numpy as np
import pytest

import textkin
from textkin.errors import InputError
from textkin.lists import clustering


def test_it_finds_the_subjects_and_names_them(tickets):
    rows = [text for texts in zip(*tickets.values(), strict=True) for text in texts] + ["", "lost parcel"]
    found = textkin.cluster(rows, encoder="tfidf")
    assert [row.cluster for row in found] == [2, 1, 3] * 5 + [None, 1]
    assert [(each.size, each.keywords[0]) for each in found.clusters] == [
        (6, "parcel"),
        (5, "退款"),
        (5, "password"),
    ]
    assert len(set(found.clusters[0].typical) & set(tickets["parcel"])) == 3
    assert found[0].keywords == found.clusters[1].keywords


def test_a_long_list_is_grouped_from_a_seeded_sample(given, monkeypatch):
    monkeypatch.setattr(clustering, "_SAMPLE", 200)
    random = np.random.default_rng(0)
    vectors = {f"w{number}": np.eye(16)[number % 7] + 0.1 * random.normal(size=16) for number in range(700)}

    def groups(*count, **options):
        return [
            row.cluster for row in textkin.cluster(list(vectors), *count, encoder=given(vectors), **options)
        ]

    assert groups() == [1, 2, 3, 4, 5, 6, 7] * 100
    assert groups(12, seed=1) == groups(12, seed=1) != groups(12, seed=2)


@pytest.mark.parametrize(("size", "count"), [(1, None), (2, None), (2, 2), (3, 1), (9, 4), (9, 9)])
def test_it_gives_as_many_groups_as_were_asked_for_even_among_equal_vectors(given, size, count):
    vectors = {f"w{number}": [1, 0] for number in range(size)}
    found = textkin.cluster(list(vectors), count, encoder=given(vectors))
    assert {row.cluster for row in found} == set(range(1, (count or 1) + 1))


def test_more_groups_than_texts_are_refused():
    with pytest.raises(InputError, match=r"2 different texts .* Lower clusters"):
        textkin.cluster(["cat", "cat", "dog"], 3, encoder="tfidf")


def test_the_report_draws_every_text_and_keeps_it_text(examples):
    rows = [text for text, _ in examples] + ["<script>parcel</script>"]
    page = textkin.cluster(rows, encoder="tfidf").html_report("<b>")
    assert page.count("<circle") == 16
    assert "&lt;script&gt;parcel" in page
    assert "<script" not in page
    assert "<b>" not in page
