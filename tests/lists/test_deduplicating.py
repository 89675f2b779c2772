import time

import numpy as np
import pytest

import textkin
from textkin.indexer import duplicates
from textkin.text.codes import codes

TEXTS = [
    "订单20231101退款未到账",
    "订单20231107退款未到账",
    "订单20231101退款未到账！",
    "Error E1021",
    "Error E1012",
]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("error E1021", "error F1021"),
        ("2023-01-11", "2023-11-01"),
        ("1.5 kg", "15 kg"),
        ("256 GB", "256 MB"),
        ("at -5 degrees", "at 5 degrees"),
        ("三天内到账", "五天内到账"),
        ("第一章", "第章"),
        ("ERR_NO_DATA", "ERR_NO_AUTH"),
        ("维生素A", "维生素B"),
        ("two rooms", "three rooms"),
    ],
)
def test_these_numbers_or_codes_differ(first, second):
    assert codes(first) != codes(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("error e-1021.", "Error Ｅ１０２１"),
        ("iPhone15 256GB", "iphone 15, 256 gb"),
        ("1,200 yuan", "一千二百元"),
        ("三天", "three days"),
        ("请看一下，十分感谢", "请看看，非常感谢"),
        ("it's a parcel", "it is the parcel"),
    ],
)
def test_these_do_not(first, second):
    assert codes(first) == codes(second)


def test_different_numbers_keep_equal_vectors_apart_unless_ignored(given):
    encoder = given(dict.fromkeys(TEXTS, (1, 0)))
    found = textkin.dedupe(TEXTS, encoder=encoder)
    assert [row.duplicate_of for row in found] == [None, None, "0", None, None]
    assert found.kept == TEXTS[:2] + TEXTS[3:]
    assert textkin.dedupe(TEXTS, 0.95, 0.5, ignore_numbers=True, encoder=encoder).kept == [TEXTS[0], TEXTS[3]]


@pytest.mark.parametrize("spec", ["tfidf", pytest.param("blend", marks=pytest.mark.large_model)])
def test_sparse_encoders_give_their_own_cosines(spec):
    texts = ["reset my password", "track my parcel", "please reset my password"]
    [[_, repeat]] = textkin.dedupe(texts, 0.7, encoder=spec).groups
    vectors = textkin.load_encoder(spec).fit(texts).encode(texts).toarray()
    assert (repeat.id, repeat.cosine) == ("2", pytest.approx(vectors[0] @ vectors[2], abs=1e-4))


def test_a_repeat_joins_the_closer_of_two_groups(given):
    encoder = given(
        {text: [np.cos(angle), np.sin(angle)] for text, angle in zip("猫狗鸟", (0, 0.5, 0.3), strict=True)}
    )
    found = textkin.dedupe(["猫", "狗", "鸟"], min_overlap=0, encoder=encoder)
    assert [row.duplicate_of for row in found] == [None, None, "1"]


def test_a_tfidf_collection_has_duplicates_too(store):
    notes = store.create("notes", "tfidf")
    assert notes.duplicates() == []
    notes.upsert([{"id": str(number), "text": text} for number, text in enumerate(TEXTS)])
    assert [[each.id for each in group] for group in notes.duplicates(0.5)] == [["0", "2"]]
    assert [len(group) for group in notes.duplicates(0.5, ignore_numbers=True)] == [3]
    assert textkin.dedupe("notes", 0.5, store=store).groups == notes.duplicates(0.5)


def test_the_index_finds_what_a_scan_does_among_sparse_vectors(sentences, monkeypatch):
    texts = [*sentences, *(f"{each} ok" for each in sentences)]
    scanned = textkin.dedupe(texts, 0.8, ignore_numbers=True, encoder="tfidf").groups
    monkeypatch.setattr(duplicates, "_MOST_EXACT", 200)
    assert len(scanned) > 200
    assert textkin.dedupe(texts, 0.8, ignore_numbers=True, encoder="tfidf").groups == scanned


def test_thousands_of_copies_leave_one_and_blank_rows_stay():
    rows = ["退款没有到账"] * 5000 + ["???", "", "???", None]
    assert textkin.dedupe(rows, encoder="tfidf").kept == ["退款没有到账", "???", "", None]


def test_a_form_filled_in_many_times_takes_no_quadratic_time():
    texts, start = [f"订单{number}退款未到账" for number in range(20_000)], time.process_time()
    vectors, likeness = np.ones((len(texts), 1), np.float32), duplicates.Likeness(0.95, 0.6, False)
    assert duplicates.duplicate_groups(texts, vectors, likeness) == []
    assert time.process_time() - start < 5
