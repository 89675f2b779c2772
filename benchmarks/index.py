"""A collection of 200,000 real embeddings beside Chroma, LanceDB, bm25s and txtai."""

import os
import random
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import arguments, corpus, heading, interleave, ratio, row, verdict

import textkin
from textkin.embeddings.sbert import DEFAULT_MODEL
from textkin.runtime.hub import locate
from textkin.text.analyser import Analyser, TextOptions

SIZE, QUERIES, BATCH = 200_000, 200, 5000
CORPORA = {
    "zh_questions": 45_000,
    "zh_nli": 25_000,
    "zh_thucnews_titles": 19_000,
    "zh_nlpcc2017_headlines": 25_000,
    "en_wordnet_glosses": 45_000,
    "en_wordnet_examples": 30_000,
    "en_stackoverflow_titles": 14_000,
}


def embedded(data, kept):
    """Texts and their vectors. Those past SIZE are the queries."""
    texts = list(
        dict.fromkeys(text for name, count in CORPORA.items() for text in corpus(data, name, count, seed=7))
    )
    random.Random(7).shuffle(texts)
    if not kept.exists():
        np.save(kept, textkin.load_encoder().encode(texts))
    return texts, np.load(kept)


def records(texts, start, end):
    return [
        {"id": str(n), "text": texts[n % len(texts)], "metadata": {"shard": n % 100}}
        for n in range(start, end)
    ]


def our_store(folder, texts, vectors, encoder=None):
    collection = textkin.Store(folder).create("texts", encoder, vectors.shape[1])
    for start in range(0, SIZE, BATCH):
        collection.upsert(records(texts, start, start + BATCH), vectors[start : start + BATCH])
    collection.optimize()
    return collection


def ours(folder, texts, vectors):
    collection = our_store(folder, texts, vectors)
    return lambda query, shard, _effort: [
        int(hit.id) for hit in collection.search(query, where=shard and {"shard": shard})
    ]


def chroma(folder, texts, vectors):
    import chromadb

    client = chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))
    collection = client.create_collection(
        "texts", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
    )
    for start in range(0, SIZE, BATCH):
        numbers = range(start, start + BATCH)
        collection.add(
            list(map(str, numbers)),
            vectors[numbers],
            [{"shard": n % 100} for n in numbers],
            texts[start : start + BATCH],
        )

    def search(query, shard, effort):
        # Asking for more results is what widens the search of an open collection.
        ids = collection.query(
            [query],
            n_results=10 if effort == 1 else 100 * effort,
            where=shard and {"shard": shard},
            include=[] if effort > 1 else ["documents", "metadatas", "distances"],
        )
        return list(map(int, ids["ids"][0][:10]))

    return search


def lance(folder, texts, vectors):
    import lancedb
    import pyarrow as pa
    from lancedb.index import BTree, IvfRq

    matrix = pa.FixedSizeListArray.from_arrays(vectors[:SIZE].ravel(), vectors.shape[1])
    columns = {
        "id": list(map(str, range(SIZE))),
        "text": texts[:SIZE],
        "shard": np.arange(SIZE) % 100,
        "vector": matrix,
    }
    table = lancedb.connect(folder).create_table("texts", pa.table(columns))
    table.create_index("vector", config=IvfRq(distance_type="cosine"))
    table.create_index("shard", config=BTree())

    def search(query, shard, effort):
        found = (
            table.search(query)
            .distance_type("cosine")
            .nprobes(10 * effort)
            .refine_factor(5 * effort)
            .limit(10)
        )
        found = found.where(f"shard = {shard}", prefilter=True) if shard else found
        return [int(hit["id"]) for hit in found.select(["id", "text", "shard", "_distance"]).to_list()]

    return search


def vector_search(texts, vectors, scratch):
    searches, seconds = {}, {}
    for number, (name, build) in enumerate(
        [("textkin", ours), ("LanceDB", lance)] * 5 + [("Chroma", chroma)]
    ):
        os.sync()  # So that no one waits for the disk to take another's files.
        start = time.perf_counter()
        searches[name] = build(str(scratch / f"{name}{number}"), texts, vectors)
        searches[name](vectors[0], None, 1)
        seconds.setdefault(name, []).append(time.perf_counter() - start)
    heading("", *searches, "ratio to the faster", "target")
    lead = min(ratio(seconds[peer], seconds["textkin"]) for peer in ("LanceDB", "Chroma"))
    row(
        "ingest, s",
        *(f"{np.median(each):.1f}" for each in seconds.values()),
        f"{lead:.2f}",
        verdict(lead, 1.25, 2),
    )

    queries, units = (
        vectors[SIZE : SIZE + QUERIES],
        vectors[:SIZE] / np.linalg.norm(vectors[:SIZE], axis=1, keepdims=True),
    )
    for name, shard, target in (("query, ms (recall)", None, (2, 4)), ("1% filter, ms (recall)", 7, (3, 6))):
        among = np.arange(shard, SIZE, 100) if shard else np.arange(SIZE)
        truth, jobs, recalls = among[np.argpartition(-queries @ units[among].T, 10)[:, :10]], {}, {}
        for peer, search in searches.items():
            for effort in (1, 2, 3, 4, 6, 8):  # The least that reaches 0.99.
                jobs[peer] = lambda search=search, shard=shard, effort=effort: [
                    search(query, shard, effort) for query in queries
                ]
                recalls[peer] = np.mean(
                    [np.isin(true, found).mean() for true, found in zip(truth, jobs[peer](), strict=True)]
                )
                if recalls[peer] >= 0.99:
                    break
        times = interleave(jobs, 1 + 4 * (shard is None))
        lead = min(ratio(times[peer], times["textkin"]) for peer in ("LanceDB", "Chroma"))
        row(
            name,
            *(f"{1000 * np.median(times[peer]) / QUERIES:.2f} ({recalls[peer]:.3f})" for peer in jobs),
            f"{lead:.1f}",
            verdict(lead, *target),
        )


def text_search(texts, vectors, scratch):
    import bm25s
    import txtai

    from textkin.indexer.search.bm25 import record_analyser

    queries = texts[SIZE : SIZE + QUERIES]
    heading("ms a query", "textkin", "peer", "ratio", "target")

    def race(name, our_search, their_search, *target):
        times = interleave(
            {
                search: lambda search=search: list(map(search, queries))
                for search in (our_search, their_search)
            },
            3,
        )
        lead = ratio(times[their_search], times[our_search])
        row(
            name,
            *(f"{1000 * np.median(each) / QUERIES:.2f}" for each in times.values()),
            f"{lead:.1f}",
            verdict(lead, *target),
        )

    # bm25s gets the same terms, cut beforehand, so it is timed on retrieval alone.
    keywords = bm25s.BM25(k1=1.2, b=0.75)
    keywords.index(record_analyser().sentences(texts[:SIZE]), show_progress=False)
    terms = Analyser(TextOptions(stopwords="builtin"), units="words+bigrams", stem=True).sentences(queries)
    cut = {query: each or ["a"] for query, each in zip(queries, terms, strict=True)}

    def bm25s_search(query):
        return keywords.retrieve([cut[query]], corpus=texts, k=10, show_progress=False)

    plain, encoded = (
        our_store(scratch / "plain", texts, vectors),
        our_store(scratch / "encoded", texts, vectors, "sbert"),
    )
    race("bm25, no encoder; bm25s", plain.search, bm25s_search, 1, 2)
    race(
        "bm25, and each hit's cosine; bm25s",
        lambda query: encoded.search(query, rank_by="bm25"),
        bm25s_search,
        1,
        2,
    )

    peer = txtai.Embeddings(path=str(locate(DEFAULT_MODEL).folder), hybrid=True, content=True, gpu=False)
    # It too is given the vectors: only its queries are timed, and they run its own model.
    numbers, encode = {text: number for number, text in enumerate(texts)}, peer.model.encode
    peer.model.encode = lambda batch, *_: vectors[[numbers[text] for text in batch]]
    peer.index((number, {"text": texts[number], "shard": number % 100}) for number in range(SIZE))
    del peer.model.encode
    assert peer.model.encode == encode
    race("hybrid; txtai", encoded.search, lambda query: peer.search(query, 10), 3, 5)


if __name__ == "__main__":
    options = arguments(__doc__, only="", vectors=Path("models/benchmark-vectors.npy"))
    data = embedded(options.data, options.vectors)
    for part in (vector_search, text_search):
        if options.only in ("", part.__name__):
            with tempfile.TemporaryDirectory() as folder:
                part(*data, Path(folder))
