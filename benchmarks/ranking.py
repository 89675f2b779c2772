"""nDCG@10 of each ranking on the retrieval sets, with the default model and default settings."""

import tempfile

import numpy as np
import pytrec_eval
from harness import arguments, documents, heading, json_lines, row, verdict

import textkin
from textkin.evaluation.retrieval import evaluate

RANKINGS = ("cosine", "bm25", "hybrid")
TARGETS = {"scifact": (73, 75), "cranfield": (42, 44), "cmrc2018": (99, 99.3), "xquad-zh": (97, 98)}
CROSSED = [("xquad-zh", "xquad-en"), ("xquad-en", "xquad-zh")]


def pytrec_figures(data, name, collection, rank_by):
    judged = {}
    for line in (data / "retrieval" / name / "qrels.tsv").read_text(encoding="utf-8").splitlines()[1:]:
        query, document, grade = line.split("\t")
        judged.setdefault(query, {})[document] = int(grade)
    queries = {
        query["_id"]: query["text"] for query in json_lines(data / "retrieval" / name / "queries.jsonl")
    }
    results = collection.search_many([queries[id_] for id_ in judged], rank_by=rank_by)
    run = {
        id_: {hit.id: -float(place) for place, hit in enumerate(hits)}
        for id_, hits in zip(judged, results, strict=True)
    }
    measures = ("ndcg_cut_10", "recall_10", "recip_rank")
    scores = pytrec_eval.RelevanceEvaluator(judged, {"ndcg_cut.10", "recall.10", "recip_rank"}).evaluate(run)
    return [sum(score[measure] for score in scores.values()) / len(judged) for measure in measures]


def ndcgs(data, name, collection):
    """From `evaluate`, whose every figure must equal pytrec_eval's."""
    results = {
        each.rank_by: each
        for each in evaluate(data / "retrieval" / name, collection, rank_by=RANKINGS).results
    }
    for rank_by, ours in results.items():
        theirs = pytrec_figures(data, name, collection, rank_by)
        np.testing.assert_allclose([ours.ndcg, ours.recall, ours.mrr], theirs, rtol=0, atol=1e-9)
    return [100 * results[rank_by].ndcg for rank_by in RANKINGS]


if __name__ == "__main__":
    data = arguments(__doc__).data
    heading("queries", "corpus", "cosine", "bm25", "hybrid", "target")
    with tempfile.TemporaryDirectory() as folder, textkin.Store(folder) as store:
        for name, corpus in [*zip(TARGETS, TARGETS, strict=True), *CROSSED]:
            if corpus not in store:
                store.create(corpus).upsert(
                    {"id": id_, "text": text} for id_, text in documents(data, corpus).items()
                )
                store[corpus].optimize()
            cosine, bm25, hybrid = ndcgs(data, name, store[corpus])
            target = TARGETS[name] if name == corpus else (round(max(cosine, bm25) - 1, 2),)
            row(
                name,
                corpus,
                f"{cosine:.2f}",
                f"{bm25:.2f}",
                f"{hybrid:.2f}",
                verdict(hybrid, *target) + ", BELOW BM25" * int(hybrid < bm25),
            )
