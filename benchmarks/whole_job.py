"""From a file to a right answer, beside txtai and Chroma: as they come, and on textkin's default model.

Each runs in a process of its own, with its model downloaded and, for textkin, compiled. A system is a
function that indexes a file and returns its search. The peers get a record for each wording of an entry.
"""

import json
import subprocess
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path

QUERIES = 300
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
"""The default of both peers."""


def textkin_search(path, _model):
    import textkin

    store = textkin.Store(path.with_name("textkin"))
    store.index_files("texts", path)
    return lambda query: [hit.id for hit in store["texts"].search(query)]


def txtai_search(path, model):
    from txtai import Embeddings

    # Left to itself, the model loads in bf16, which is slower on a CPU that lacks it.
    chosen = {"path": model, "hybrid": True, "method": "sentence-transformers", "vectors": FLOAT32}
    index, (owners, texts) = Embeddings(content=True, gpu=False, **(chosen if model else {})), wordings(path)
    index.index(texts)
    index.save(str(path.with_name("txtai")))
    return lambda query: [owners[int(hit["id"])] for hit in index.search(query, 10)]


def chroma_search(path, model):
    import chromadb
    from chromadb.utils.embedding_functions import SentenceTransformerEmbeddingFunction

    client = chromadb.PersistentClient(
        path.with_name("chroma"), chromadb.Settings(anonymized_telemetry=False)
    )
    chosen = model and {
        "embedding_function": SentenceTransformerEmbeddingFunction(model, **FLOAT32),
        "metadata": {"hnsw:space": "cosine"},
    }
    collection, (owners, texts) = client.create_collection("texts", **(chosen or {})), wordings(path)
    for start in range(0, len(texts), 5000):
        batch = texts[start : start + 5000]
        collection.add([str(start + n) for n in range(len(batch))], documents=batch)
    return lambda query: [owners[int(n)] for n in collection.query(query_texts=[query])["ids"][0]]


FLOAT32 = {"model_kwargs": {"dtype": "float32"}}
SYSTEMS = {
    "textkin": (textkin_search, ["textkin"], True),
    "txtai as it comes": (txtai_search, ["txtai"], False),
    "Chroma as it comes": (chroma_search, ["chromadb"], False),
    "txtai on granite, hybrid": (txtai_search, ["txtai", "sentence-transformers"], True),
    "Chroma on granite": (chroma_search, ["chromadb", "sentence-transformers"], True),
}
"""Each one's function and packages, and whether it runs textkin's model."""


def wordings(path):
    pairs = [(each["id"], text) for each in read(path) for text in (each["text"], *each.get("variants", ()))]
    return map(list, zip(*pairs, strict=True))


def read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def child(system, folder, model, began):
    queries = json.loads(Path(folder, "queries.json").read_bytes())
    search = SYSTEMS[system][0](Path(folder, "corpus.jsonl"), model)
    search("a first question")
    first, start = time.time() - float(began), time.perf_counter()
    found = list(map(search, queries))
    rate = len(queries) / (time.perf_counter() - start)
    # getrusage would count the parent's memory at the fork.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    Path(folder, "result.json").write_text(json.dumps([first, rate, peak / 1024, found]))


def installed_megabytes(names):
    """Of these packages and all that they require, as installed here: torch is its small CPU build."""
    from packaging.requirements import Requirement

    waiting, files = [Requirement(name) for name in names], {}
    while waiting:
        wanted = waiting.pop()
        found = metadata.distribution(wanted.name)
        if (key := (found.name, *sorted(wanted.extras))) not in files:
            files[key] = [Path(each.locate()) for each in found.files if each.suffix != ".pyc"]
            for needed in map(Requirement, found.requires or ()):
                if not needed.marker or any(
                    needed.marker.evaluate({"extra": extra}) for extra in {"", *wanted.extras}
                ):
                    waiting.append(needed)
    return sum(path.stat().st_size for path in set().union(*files.values()) if path.exists()) / 1e6


def job(data, name):
    """The records, and queries that have an answer, each with its right ids."""
    import random

    import faq
    from harness import documents, json_lines

    if name in faq.SETS:
        entries, asked = faq.read(data, name, "test")
        records = faq.records(entries, 5)
        queries = [(each["text"], {each["answer"]}) for each in asked if each["kind"] == "answerable"]
    else:
        folder, right = data / "retrieval" / name, {}
        for query, document, grade in map(str.split, (folder / "qrels.tsv").read_text().splitlines()[1:]):
            if int(grade) > 0:
                right.setdefault(query, set()).add(document)
        records = [{"id": id_, "text": text} for id_, text in documents(data, name).items()]
        asked = json_lines(folder / "queries.jsonl")
        queries = [(each["text"], right[each["_id"]]) for each in asked if each["_id"] in right]
    return records, random.Random(0).sample(queries, min(QUERIES, len(queries)))


def main():
    from harness import arguments, heading, row, verdict

    import textkin
    from textkin.embeddings.granite import CHECKPOINTS
    from textkin.runtime.hub import locate

    given = arguments(__doc__, jobs="cic,banking77,xquad-zh,cranfield")
    textkin.load_encoder("granite").encode(["Compiles the model."])
    ours = locate(CHECKPOINTS["granite"].model, CHECKPOINTS["granite"].revision).folder
    heading("", "installed MB", "model MB")
    for system, (_, packages, on_ours) in SYSTEMS.items():
        files = [*(ours if on_ours else locate(MINILM).folder).glob("*.*")]
        row(
            system,
            f"{installed_megabytes(packages):,.0f}",
            f"{sum(f.stat().st_size for f in files) / 1e6:.0f}",
        )
    for name in given.jobs.split(","):
        (records, queries), times = job(given.data, name), []
        heading(
            f"{name}: {len(records):,}", "first answer, s", "queries a second", "first hit right", "peak MB"
        )
        for system, (*_, on_ours) in SYSTEMS.items():
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "corpus.jsonl").write_text("\n".join(map(json.dumps, records)))
                Path(folder, "queries.json").write_text(json.dumps([text for text, _ in queries]))
                line = [__file__, "--child", system, folder, ours if on_ours else "", str(time.time())]
                subprocess.run([sys.executable, *line], check=True, stdout=subprocess.DEVNULL)
                first, rate, peak, found = json.loads(Path(folder, "result.json").read_bytes())
            right = sum(ids[0] in wanted for ids, (_, wanted) in zip(found, queries, strict=True))
            row(system, f"{first:.1f}", f"{rate:.0f}", f"{100 * right / len(found):.1f}", f"{peak:,.0f}")
            times.append((first, 1 / rate))
        leads = [min(peers) / own for own, *peers in zip(*times, strict=True)]
        row("against the fastest", *(f"{lead:.1f}x; {verdict(lead, 2)}" for lead in leads), "", "")


if __name__ == "__main__":
    child(*sys.argv[2:]) if sys.argv[1:2] == ["--child"] else main()
