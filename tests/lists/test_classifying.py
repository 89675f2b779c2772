import numpy as np
import pytest

import textkin
from textkin.errors import InputError


def test_examples_in_one_language_label_another_and_an_unsure_label_is_withheld(examples, sbert):
    rows = ["I want my money back", "我的包裹丢失", "忘记密码", "", "volcanoes erupt in Iceland"]
    found = textkin.classify(rows, examples, min_confidence=0.3, encoder=sbert)
    assert [row.label for row in found] == ["refund", "parcel", "password", None, None]
    assert found[3].confidence is None
    assert 0 < found[4].confidence < 0.3


def test_its_accuracy_is_that_of_leaving_each_example_out(given):
    random = np.random.default_rng(0)
    examples = [(f"w{number}", "abc"[number % 3]) for number in range(27)]
    encoder = given(
        {text: np.eye(16)[ord(label) - 97] + 0.5 * random.normal(size=16) for text, label in examples}
    )
    guesses = [
        textkin.classify([text], examples[:place] + examples[place + 1 :], encoder=encoder)[0].label
        for place, (text, _) in enumerate(examples)
    ]
    wrong = [(label, guess) for (_, label), guess in zip(examples, guesses, strict=True) if label != guess]
    found = textkin.classify(["w0"], examples, encoder=encoder)
    assert 0.4 < found.accuracy == pytest.approx(1 - len(wrong) / 27) != 1
    assert {(each.label, each.taken_for): each.count for each in found.confusions} == {
        pair: wrong.count(pair) for pair in wrong
    }


def test_a_label_s_only_example_is_not_tested():
    found = textkin.classify(["late parcel"], [("parcel", 0), ("refund", 1)], encoder="tfidf")
    assert (found[0].label, found.accuracy, found.tested) == ("0", None, 0)


def test_a_category_is_the_label_rather_than_a_type_and_the_choice_is_told(caplog):
    examples = [
        {"text": "parcel", "type": "email", "分类": "物流"},
        {"text": "refund", "type": "chat", "分类": "退款"},
    ]
    with caplog.at_level("INFO", "textkin.lists.classifying"):
        assert textkin.classify(["refund"], examples, encoder="tfidf")[0].label == "退款"
    assert "the label is '分类'" in caplog.text


def test_an_faq_s_entries_are_labels(tickets):
    entries = [{"id": label, "text": first, "variants": rest} for label, (first, *rest) in tickets.items()]
    found = textkin.classify(["parcel lost"], entries, encoder="tfidf")
    assert (found[0].label, found.tested) == ("parcel", 15)


@pytest.mark.parametrize(
    ("examples", "said"),
    [
        (["a", "b"], "no labels"),
        ([("a", "x"), ("b", "x"), ("c", ""), ("d", float("nan"))], "Different labels: 1"),
        ([{"text": "a", "team": "x", "day": 1}], "Name one of 'team', 'day' with label_field"),
        ([("a", ["x", "y"])], "several labels"),
    ],
)
def test_bad_examples_are_explained(examples, said):
    with pytest.raises(InputError, match=said):
        textkin.classify(["a"], examples, encoder="tfidf")


def test_an_faq_without_ids_labels_by_its_questions(store, tmp_path):
    sheet = "question,other wordings\nRefund time?,money back\nLost parcel?,package missing\n"
    (tmp_path / "faq.csv").write_text(sheet)
    store.index_files("faq", tmp_path / "faq.csv", "tfidf")
    assert [row.label for row in textkin.classify(["package missing"], store["faq"]).rows] == ["Lost parcel?"]
