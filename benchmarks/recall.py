"""Recall@10 of the index under each dense encoder, for both metrics, with and without a hard filter."""

import tempfile

import numpy as np
from harness import arguments, corpus, heading, row

import textkin

SIZE, QUERIES = 32_000, 200

if __name__ == "__main__":
    data = arguments(__doc__).data
    names = ("zh_questions", "zh_nli")
    texts = [corpus(data, name, SIZE // 2 + QUERIES, seed=3) for name in names]
    stored = [*texts[0][QUERIES:], *texts[1][QUERIES:]]
    queries = texts[0][: QUERIES // 2] + corpus(data, "zh_thucnews_titles", QUERIES // 2)
    heading("encoder (0.99)", "cosine", "filtered", "euclidean", "filtered")
    for spec in ("sbert", "sbert,whiten=256", "word2vec", "bert"):
        with tempfile.TemporaryDirectory() as folder:
            with textkin.Store(folder) as store:
                encoder = textkin.load_encoder(spec).fit(stored[::4])
                records = [{"id": str(n), "metadata": {"corpus": names[2 * n // SIZE]}} for n in range(SIZE)]
                vectors = encoder.encode(queries)
                own = store.create("own", None, encoder.dim)
                own.upsert(records, encoder.encode(stored))
                own.optimize()
                own.search(vectors[0], rank_by="euclidean")
                own.optimize()
                recalls = []
                for rank_by in ("cosine", "euclidean"):
                    for where in (None, {"corpus": names[1]}):  # It leaves out the questions' own kind.
                        exact, found = (
                            own.search_many(vectors, 10, rank_by, where, exact=flag) for flag in (True, False)
                        )
                        recalls.append(
                            np.mean(
                                [
                                    hit in hits
                                    for truth, hits in zip(exact, found, strict=True)
                                    for hit in truth
                                ]
                            )
                        )
            row(spec, *(f"{recall:.3f}" for recall in recalls))
