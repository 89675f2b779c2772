"""nDCG@10 of each ranking on the retrieval sets, with the default model and default settings."""

import tempfile

import numpy as np
import pytrec_eval
from harness import arguments, documents, heading, json_lines, row, verdict

import textkin

TARGETS = {"scifact": (70, 73), "cranfield": (39, 41), "cmrc2018": (98.8, 99.3), "xquad-zh": (97, 98)}
CROSSED = [("xquad-zh", "xquad-en"), ("xquad-en", "xquad-zh")]


def ndcg(data, name, collection, rank_by):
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
    scores = pytrec_eval.RelevanceEvaluator(judged, {"ndcg_cut.10"}).evaluate(run)
    return 100 * np.sum([score["ndcg_cut_10"] for score in scores.values()]) / len(judged)


if __name__ == "__main__":
    data = arguments(__doc__).data
    heading("queries", "corpus", "cosine", "bm25", "hybrid", "target")
    with tempfile.TemporaryDirectory() as folder, textkin.Store(folder) as store:
        for name, corpus in [*zip(TARGETS, TARGETS, strict=True), *CROSSED]:
            if corpus not in store:
                store.create(corpus).upsert(
                    {"id": id_, "text": text} for id_, text in documents(data, corpus).items()
                )
            cosine, bm25, hybrid = (
                ndcg(data, name, store[corpus], each) for each in ("cosine", "bm25", "hybrid")
            )
            target = TARGETS[name] if name == corpus else (round(max(cosine, bm25) - 1, 2),)
            row(
                name,
                corpus,
                f"{cosine:.2f}",
                f"{bm25:.2f}",
                f"{hybrid:.2f}",
                verdict(hybrid, *target) + ", BELOW BM25" * int(hybrid < bm25),
            )
