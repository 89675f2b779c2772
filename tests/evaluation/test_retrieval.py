import csv
import json
import math
import random
import sqlite3
from contextlib import closing

import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

import textkin
from tests.support import run
from textkin.errors import InputError
from textkin.evaluation.judgements import QueryFields, load_judgements
from textkin.evaluation.relevance import measure_ranking
from textkin.evaluation.retrieval import evaluate
from textkin.files.source import Source

RECORDS = [
    {"id": "007", "text": "如何重置密码"},
    {"id": "2", "text": "退款多久到账"},
    {"id": "3", "text": "track a parcel"},
]
IDS = st.sampled_from("abcdefghij")


def by_pytrec(judged, ranked, k):
    """Each query's figures, for hits in the order in which a search lists them."""
    scores = {query: {id_: -float(n) for n, id_ in enumerate(ids[:k])} for query, ids in ranked.items()}
    found = pytrec_eval.RelevanceEvaluator(judged, {f"ndcg_cut.{k}", f"recall.{k}", "recip_rank"})
    names = f"ndcg_cut_{k}", f"recall_{k}", "recip_rank"
    return [tuple(each[name] for name in names) for each in found.evaluate(scores).values()]


def write_beir(folder, records, queries, judged, qrels="qrels.tsv"):
    (folder / qrels).parent.mkdir(parents=True, exist_ok=True)
    for name, texts in (("corpus", {r["id"]: r["text"] for r in records}), ("queries", queries)):
        lines = (json.dumps({"_id": id_, "text": text}) + "\n" for id_, text in texts.items())
        (folder / f"{name}.jsonl").write_text("".join(lines))
    rows = (f"{query}\t{id_}\t{grade}\n" for query, grades in judged.items() for id_, grade in grades.items())
    (folder / qrels).write_text("query-id\tcorpus-id\tscore\n" + "".join(rows))
    return folder


@given(
    st.lists(IDS, unique=True, min_size=1),
    st.dictionaries(IDS, st.integers(0, 4), min_size=1),
    st.integers(1, 12),
)
def test_one_ranking_is_measured_as_by_pytrec_eval(ids, grades, k):
    assert measure_ranking(ids, grades, k) == pytest.approx(by_pytrec({"q": grades}, {"q": ids}, k)[0])


def test_a_negative_grade_gains_nothing():
    grades = {"a": -1, "b": 2}
    assert measure_ranking(["a", "b"], grades, 5) == pytest.approx((1 / math.log2(3), 1, 0.5))
    assert measure_ranking(["a", "b"], grades, 5) == pytest.approx(
        by_pytrec({"q": grades}, {"q": "ab"}, 5)[0]
    )


def test_a_beir_folder_with_ties_and_grades_equals_pytrec_eval(tmp_path, store, faq):
    chance = random.Random(0)
    records = [{"id": f"{copy}{n}", "text": faq[n]["text"]} for n in range(40) for copy in "ab"]
    queries = {f"q{n}": faq[n]["metadata"]["answer"] for n in range(40)} | {"q40": "zzzz"}
    judged = {
        query: {
            id_: chance.randint(0, 3)
            for id_ in (f"a{query[1:]}", f"b{query[1:]}", chance.choice(records)["id"])
        }
        for query in queries
    }
    found = evaluate(write_beir(tmp_path / "set", records, queries, judged), k=5)

    assert len(found.results) == 10
    assert [each.ndcg for each in found.results] == sorted(
        (each.ndcg for each in found.results), reverse=True
    )
    for name in ("granite", "sbert", "tfidf"):
        store.create(name, name).upsert(records)
    for result in found.results:
        hits = store[result.encoder or "sbert"].search_many(queries.values(), 5, result.rank_by)
        assert any(each[0].score == each[1].score for each in hits if len(each) > 1)
        ranked = {query: [hit.id for hit in each] for query, each in zip(queries, hits, strict=True)}
        expected = [sum(column) / len(queries) for column in zip(*by_pytrec(judged, ranked, 5), strict=True)]
        assert [result.ndcg, result.recall, result.mrr] == pytest.approx(expected, abs=1e-12)
        assert result.ndcg_interval[0] < result.ndcg < result.ndcg_interval[1]


def test_what_does_not_fit_is_counted(tmp_path):
    queries = {"1": "重置密码", "2": "parcel", "3": "nobody judged this", "4": "退款", "5": " "}
    judged = {
        "1": {"007": 1},
        "2": {"3": 1, "gone": 1, "empty": 1},
        "4": {"2": 0},
        "5": {"2": 1},
        "9": {"2": 1},
    }
    folder = write_beir(tmp_path, [*RECORDS, {"id": "empty", "text": " "}], queries, judged)
    found = evaluate(folder, rank_by="bm25")
    assert (found.queries, found.records, found.empty_records) == (3, 3, 1)
    assert (found.unknown_ids, found.unknown_queries) == (["empty", "gone"], ["5", "9"])
    assert (found.unjudged_queries, found.queries_without_relevant) == (1, 1)
    assert found.results[0].recall == pytest.approx((1 + 1 / 3 + 0) / 3)


def test_the_test_split_is_the_default_and_another_can_be_named(tmp_path):
    write_beir(tmp_path, RECORDS, {"1": "parcel"}, {"1": {"3": 1}}, "qrels/test.tsv")
    (tmp_path / "qrels/dev.tsv").write_text("1\t2\t1\n")
    assert evaluate(tmp_path, rank_by=["bm25"]).results[0].ndcg == 1
    assert evaluate(tmp_path, rank_by=["bm25"], split="dev").verdict.startswith("No ranking finds")
    with pytest.raises(InputError, match="Choose from dev, test"):
        evaluate(tmp_path, split="train")


def test_a_lead_is_real_only_with_enough_queries():
    topics = ["猫", "雨", "音乐", "足球", "医生", "火车", "咖啡", "大海", "学校", "月亮"]
    english = ["cat", "rain", "music", "football", "doctor", "train", "coffee", "ocean", "school", "moon"]
    records = [{"id": word, "text": text} for word, text in zip(english, topics, strict=True)]
    rows = [(word, word) for word in english]
    many, few = (evaluate(each, records, ["sbert"], rank_by=["bm25", "cosine"]) for each in (rows, rows[:3]))
    assert [each.clearly_behind for each in many.results] == [False, True]
    assert many.verdict.startswith("Best is sbert with cosine")
    assert "over bm25 is real" in many.verdict
    assert "may be chance" in few.verdict
    assert "tie for best" in evaluate([("track a parcel", 3)], RECORDS, ["tfidf"]).verdict


def test_wins_and_losses_that_nearly_cancel_are_no_lead():
    records = [
        {"id": "fruit", "text": "苹果"},
        {"id": "code", "text": "banana zq7"},
        {"id": "car", "text": "汽车"},
    ]
    rows = [("car" + "!" * n, "car") for n in range(7)]
    rows += [("automobile vehicle car sedan zq7" + "!" * n, "code") for n in range(6)]
    found = evaluate(rows, records, ["sbert"], rank_by=["bm25", "cosine"], k=1)
    assert [each.ndcg for each in found.results] == pytest.approx([7 / 13, 6 / 13])
    low, high = found.results[1].gap_interval
    assert low < 0 < high
    assert "may be chance (95% interval" in found.verdict


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"queries": [("parcel", "7")]}, "None of the right ids, such as '7'.*look like '007'"),
        ({"queries": [("parcel", "3", 1), ("parcel", "3", 2)]}, "Query 1.*already gave"),
        ({"queries": [("parcel", "3", math.nan)]}, "the grade is nan"),
        ({"queries": [("parcel", "3", 0)]}, "grade above 0"),
        ({"queries": [(" ", "3")]}, "Query 0"),
        ({"queries": ["parcel"]}, "not a query with an id"),
        ({"queries": []}, "No query"),
        ({"queries": "no-such-folder"}, "is not a BEIR folder"),
        ({"corpus": None}, "nothing to search"),
        ({"corpus": [{"id": "3", "text": ""}]}, "No record has any text"),
        ({"corpus": RECORDS * 2}, "used twice"),
        ({"encoders": ["blend"]}, "cannot hold a collection"),
        ({"rank_by": ["best"]}, "Unknown ranking"),
        ({"k": 0}, "k is 0"),
        ({"split": "dev"}, "Only a BEIR folder"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"queries": [("parcel", "3")], "corpus": RECORDS, **arguments})


def test_own_vectors_are_judged_by_keywords_and_by_other_encoders(store):
    own = store.create("own", None, dim=2)
    own.upsert([*RECORDS, {"id": "4"}], vectors=[[1, 0]] * 4)
    found = evaluate([("parcel", "3")], own, ["tfidf"], rank_by=["bm25", "cosine"])
    assert [(each.name, each.mrr) for each in found.results] == [("bm25", 1), ("tfidf with cosine", 1)]
    assert found.empty_records == 1
    with pytest.raises(InputError, match="your own vectors"):
        evaluate([("parcel", "3")], own, rank_by=["cosine"])


def test_the_command_reads_a_spreadsheets_file_and_writes_a_table_and_csv(tmp_path):
    rows = "编号;问题;答案编号\r\n1;忘记密码，怎么重置;007\r\n"
    rows += "2;退款什么时候到账;2\r\n2;退款什么时候到账;9\r\n3;还没有答案的问题;\r\n"
    (tmp_path / "q.csv").write_text(rows, encoding="utf-8-sig", newline="")
    (tmp_path / "c.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))
    command = "evaluate", "q.csv", "c.jsonl", "--encoder", "tfidf"
    done = run(*command, "--csv", "out.csv", cwd=tmp_path)
    assert "ndcg@10" in done.stdout
    assert "tie for best" in done.stdout
    assert "set min_confidence" in done.stdout.splitlines()[-1]
    assert "counted as missed: 1 ('9')" in done.stderr
    assert "should get no answer: 1" in done.stderr
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["recall@10"]) for row in csv.DictReader(file)] == [0.75] * 4
    run(*command, "--csv", "q.csv", cwd=tmp_path, ok=False)
    assert (tmp_path / "q.csv").read_bytes() == rows.encode("utf-8-sig")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c.jsonl", "out.csv", "q.csv"]


def test_a_collection_is_evaluated_beside_other_encoders_and_left_as_it_was(tmp_path):
    def state():
        with closing(sqlite3.connect(tmp_path / "store/textkin.sqlite")) as database:
            rows = list(database.iterdump())
        return rows, sorted((tmp_path / "store").rglob("indexes/*/*"))

    with textkin.Store(tmp_path / "store") as store:
        store.create("faq", "sbert").upsert(RECORDS)
    (tmp_path / "q.tsv").write_text("forgot my password\t007\nwhen is my refund due\t2\n")
    before = state()
    options = "--collection faq --store store --encoder tfidf --encoder sbert"
    options += " --query-field 1 --answer-field 2 --json"
    found = json.loads(run("evaluate", "q.tsv", *options.split(), cwd=tmp_path).stdout)
    figures = {(each["encoder"], each["rank_by"]): each["mrr"] for each in found["results"]}
    assert (figures["sbert (in faq)", "cosine"], figures[None, "bm25"], len(figures)) == (1, 0, 7)
    assert state() == before


def test_a_bare_id_beside_another_is_asked_about(tmp_path):
    (path := tmp_path / "q.csv").write_text("id,query,faq_id\n1,refund,7\n")
    assert (
        "any of 'id', 'faq_id'. Name one with --answer-field" in run("evaluate", path, path, ok=False).stderr
    )
    [query] = load_judgements(Source(path, "q.csv"), QueryFields(answer="faq_id")).queries
    assert query.grades == {"7": 1}
    with pytest.raises(InputError, match="is not a BEIR folder"):
        evaluate(path, [{"id": "7", "text": "refund"}])
