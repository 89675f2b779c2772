import csv
import json

import pytest

import textkin
from tests.support import run
from textkin.evaluation.answers import Outcome, Tally, judge_answers


def outcomes(count, confidence, right_ids, rank):
    return [Outcome("q", right_ids, rank, "found", "text", confidence)] * count


def test_the_advised_threshold_gives_the_most_right_answers_at_the_precision():
    given = [
        *outcomes(9, 0.9, ["a"], 1),
        *outcomes(1, 0.8, ["a"], 3),
        *outcomes(3, 0.605, ["a"], 1),
        *outcomes(5, 0.395, [], None),
        *outcomes(1, 0.2, ["a"], 1),
        Outcome("nothing found", [], None, None, None, 0),
    ]
    found = judge_answers("hybrid", given, 0.9)
    assert found.advised == Tally(0.5, 12, 1, 1, 6, 12 / 13)
    assert found.thresholds[0] == Tally(0, 13, 6, 0, 1, 13 / 19)
    assert [(miss.kind, miss.right_rank) for miss in found.misses] == [
        ("wrong record", 3),
        ("right but unsure", 1),
    ]
    assert judge_answers("hybrid", given, 0.6).advised.right == 13
    assert judge_answers("hybrid", given, 0.99).advised is None


def test_the_command_writes_the_misses_and_a_report(tmp_path):
    (tmp_path / "faq.csv").write_text("id,text\n1,refund time\n2,重置密码\n3,track a parcel\n")
    (tmp_path / "q.csv").write_text("query,answer_id\nrefund time,1\n=<b>parcel,2\nvolcano,\n")
    arguments = "q.csv faq.csv --encoder tfidf --rank-by hybrid --misses m.csv --report r.html --json"
    found = json.loads(run("evaluate", *arguments.split(), cwd=tmp_path).stdout)
    assert (found["queries"], found["unanswerable_queries"]) == (2, 1)
    with (tmp_path / "m.csv").open(encoding="utf-8-sig") as file:
        [miss] = csv.DictReader(file)
    assert (miss["kind"], miss["right_id"], miss["found_text"]) == ("wrong record", "2", "track a parcel")
    assert not miss["query"].startswith("=")
    assert "=&lt;b&gt;parcel" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("query", ["cheque", "reimbursement"])
def test_an_evaluation_searches_answers_and_variants(query):
    records = [
        {"id": "1", "text": "orders"},
        {"id": "2", "text": "refunds", "variants": ["reimbursement"], "metadata": {"answer": "By cheque."}},
    ]
    found = textkin.evaluate([(query, "2"), ("volcano", None)], records, rank_by=["bm25"])
    assert (found.results[0].mrr, found.answers.thresholds[0].rightly_unanswered) == (1, 1)
