"""Answering from an FAQ, beside Chroma and txtai with a record for each wording.

Figures are of the `test` queries. Each system gets its best threshold. The peers get their vectors from
textkin's engine: on their default model, and on ours.
"""

import tempfile

import numpy as np
from harness import arguments, heading, json_lines, row, verdict

import textkin

SETS = ("banking77", "clinc150", "cic")
UNSEEN = "cic"
"""`calibrate.py` never reads this one."""
MODELS = {"MiniLM": "sbert:sentence-transformers/all-MiniLM-L6-v2", "granite": "granite"}
PRECISION = 0.8


def read(data, name, split):
    queries = json_lines(data / "faq" / name / "queries.jsonl")
    return json_lines(data / "faq" / name / "entries.jsonl"), [
        each for each in queries if each["split"] == split
    ]


def records(entries, wordings):
    return [
        {"id": each["id"], "text": each["questions"][0], "variants": each["questions"][1:wordings]}
        for each in entries
    ]


def figures(queries, firsts):
    """Top-1, and the share of answerable queries answered rightly while enough answers are right."""
    right = np.array([query["answer"] == id_ for query, (id_, _) in zip(queries, firsts, strict=True)])
    answerable = sum(query["kind"] == "answerable" for query in queries)
    counts = right[np.argsort([-score for _, score in firsts], kind="stable")].cumsum()
    sure = counts[counts >= PRECISION * np.arange(1, len(counts) + 1)].max(initial=0)
    return 100 * right.sum() / answerable, 100 * sure / answerable


def calibration_error(queries, firsts):
    """Of the first hits, in ten bins of equal width."""
    chances = np.array([chance for _, chance in firsts])
    right = np.array([query["answer"] == id_ for query, (id_, _) in zip(queries, firsts, strict=True)])
    return np.abs(np.bincount((chances * 10).astype(int), chances - right)).sum() / len(chances)


def chroma(vectors, asked):
    import chromadb

    client = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
    collection = client.create_collection("faq", metadata={"hnsw:space": "cosine"})
    collection.add([*map(str, range(len(vectors)))], vectors)
    found = collection.query(asked, n_results=1)
    client.delete_collection("faq")
    return [(int(id_), -far) for [id_], [far] in zip(found["ids"], found["distances"], strict=True)]


def txtai(vectors, asked):
    from txtai import Embeddings

    both = np.concatenate([vectors, asked])
    index = Embeddings(method="external", transform=lambda places: both[[*map(int, places)]])
    index.index([*map(str, range(len(vectors)))])
    found = index.batchsearch([*map(str, range(len(vectors), len(both)))], 1)
    return [hits[0] if hits else (0, -1) for hits in found]


def measured(store, entries, queries):
    texts, found = [query["text"] for query in queries], {}
    wordings = [(each["id"], text) for each in entries for text in each["questions"]]
    for model, spec in MODELS.items():
        encoder = textkin.load_encoder(spec)
        vectors, asked = encoder.encode([text for _, text in wordings]), encoder.encode(texts)
        for count, kept in ((1, slice(None, None, 5)), (5, slice(None))):
            for peer in (chroma, txtai):
                firsts = [(wordings[kept][place][0], score) for place, score in peer(vectors[kept], asked)]
                found[f"{peer.__name__}, {model}", count] = firsts
    for count in (1, 5):
        collection = store.create(f"faq{count}")
        collection.upsert(records(entries, count))
        for rank_by in ("cosine", "hybrid"):
            hits = collection.search_many(texts, 1, rank_by)
            found[f"textkin, {rank_by}", count] = [(hit.id, hit.confidence) for [hit] in hits]
    return found


if __name__ == "__main__":
    given = arguments(__doc__, split="test")
    table, far, errors = {}, {1: [], 5: []}, {}
    for name in SETS:
        entries, queries = read(given.data, name, given.split)
        with tempfile.TemporaryDirectory() as folder, textkin.Store(folder) as store:
            found = measured(store, entries, queries)
        for key, firsts in found.items():
            table.setdefault(key, []).append(figures(queries, firsts))
        for count, shares in far.items():
            ours = found["textkin, hybrid", count]
            chances = [
                chance for query, (_, chance) in zip(queries, ours, strict=True) if query["kind"] == "far"
            ]
            shares.append(100 * np.mean(np.array(chances) < 0.5))
            errors[name, count] = calibration_error(queries, ours)

    heading("system", "wordings", "top-1", "sure", *(f"top-1, {name}" for name in SETS))
    for key, each in sorted(table.items(), key=lambda item: item[0][::-1]):
        row(*key, *(f"{figure:.1f}" for figure in (*np.mean(each, axis=0), *np.array(each)[:, 0])))
    one, five = (np.mean(table["textkin, hybrid", count], axis=0) for count in (1, 5))
    gap = min(
        np.subtract(table["textkin, hybrid", count], table["textkin, cosine", count])[:, 0].min()
        for count in far
    )
    heading("measure", "figure", "target")
    for measure, value, *target in (
        ("Top-1, one question", one[0], 52, 56),
        ("Top-1, five wordings", five[0], 77.5, 81),
        ("Sure answers, five wordings", five[1], 62, 70),
        ("Hybrid less cosine, at worst", gap, -0.5, 0.01),
        *(
            (f"Far queries below 0.5, wordings: {count}", np.mean(each), 90, 97)
            for count, each in far.items()
        ),
    ):
        row(measure, f"{value:.1f}", verdict(value, *target))
    for (name, count), error in errors.items():
        met = "aim met" if error <= 0.05 else "met" if error <= 0.1 else "MISSED"
        row(f"Calibration error, {name}, wordings: {count}", f"{error:.3f}", met * (name == UNSEEN))
