"""Fits the coefficients that give hits their confidence, and writes them into the package.

It reads the `dev` queries of two FAQ sets, and XQuAD's paragraphs with a fifth of them withheld.
"""

import json
import random
import tempfile
from collections import defaultdict
from unittest.mock import patch

import numpy as np
from faq import SETS, UNSEEN, read, records
from harness import arguments, documents, json_lines
from sklearn.linear_model import LogisticRegression

import textkin
from textkin.indexer.search import confidence

ENCODERS = ("granite", "granite-fast", "sbert", "bert", "word2vec", "tfidf", "keywords")
"""The last stands for a collection without an encoder."""
LIKE_OTHERS = ("granite", "granite-fast", "sbert")
"""An encoder without coefficients of its own is taken to be like these."""
HITS = 3
PARAGRAPHS = 100


def tasks(data, most):
    """Queries with their right ids, and the collections in which to ask them."""
    for name in (name for name in SETS if name != UNSEEN):
        entries, queries = read(data, name, "dev")
        yield (
            [(each["text"], each["answer"]) for each in queries[:most]],
            [records(entries, n) for n in (1, 5)],
        )
    for name in ("xquad-en", "xquad-zh"):
        folder, texts = data / "retrieval" / name, documents(data, name)
        chosen = random.Random(name).sample(sorted(texts), PARAGRAPHS)
        right = dict(line.split("\t")[:2] for line in (folder / "qrels.tsv").read_text().splitlines())
        queries = [(each["text"], right[each["_id"]]) for each in json_lines(folder / "queries.jsonl")]
        kept = [{"id": id_, "text": texts[id_]} for id_ in chosen[PARAGRAPHS // 5 :]]
        yield [query for query in queries if query[1] in chosen][::2], [kept]


def observe(collection, queries, seen):
    """Adds each hit's features, and whether it was right, to the list of its model."""
    encoder, texts = collection.encoder, [text for text, _ in queries]
    is_dense = encoder and not encoder.sparse
    vectors = encoder.embed(texts, "query").comparable() if is_dense else [None] * len(texts)
    rankings = ("hybrid", "cosine") if encoder else ("bm25",)
    with patch.object(confidence, "confidences", wraps=confidence.confidences) as spy:
        for (text, right), vector in zip(queries, vectors, strict=True):
            for rank_by in rankings:
                hits = collection.search(text, HITS, rank_by, vector=vector)
                if hits:
                    model, rows = spy.call_args.args
                    seen[model] += [(row, hit.id == right) for row, hit in zip(rows, hits, strict=True)]
            spy.reset_mock()


def fit(seen):
    rows, right = map(np.array, zip(*seen, strict=True))
    return (
        LogisticRegression(alpha=0.03, fit_intercept=False, max_iter=2000)
        .fit(rows, right)
        .coef_[0]
        .round(3)
        .tolist()
    )


if __name__ == "__main__":
    given = arguments(__doc__, encoders=",".join(ENCODERS), queries=1200)
    seen = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, textkin.Store(folder) as store:
        for encoder in given.encoders.split(","):
            for queries, collections in tasks(given.data, given.queries):
                for each in collections:
                    if encoder == "keywords":
                        store.create("calibration", None, 1).upsert(each, np.ones((len(each), 1)))
                    else:
                        store.create("calibration", encoder).upsert(each)
                    observe(store["calibration"], queries, seen)
                    store.drop("calibration")
            print(encoder, flush=True)
    for kind in ("", "+keywords"):
        if all(name in seen for name in LIKE_OTHERS):
            seen[f"other{kind}"] = [each for name in LIKE_OTHERS for each in seen[name + kind]]
    fitted = json.loads(confidence.COEFFICIENTS.read_text()) | {
        name: fit(each) for name, each in seen.items()
    }
    lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(fitted.items()))
    confidence.COEFFICIENTS.write_text(f"{{\n{lines}\n}}\n")
