"""From a file to a first answer and beyond, beside txtai and Chroma + sentence-transformers, on one model.

Each runs in a process of its own, with the model downloaded and, for textkin, compiled. A system is a
function that indexes a file, and returns its search and the most tokens that it reads of a text.
"""

import json
import subprocess
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path


def textkin_search(path, model):
    import textkin

    store = textkin.Store(path.with_name("textkin"))
    store.index_files("texts", path, f"sbert:{model}")
    return lambda query: [hit.id for hit in store["texts"].search(query)], sys.maxsize


def txtai_search(path, model):
    from txtai import Embeddings

    index = Embeddings(path=model, hybrid=True, content=True, gpu=False)
    index.index((each["id"], each["text"], None) for each in read(path))
    index.save(str(path.with_name("txtai")))
    return lambda query: [hit["id"] for hit in index.search(query, 10)], index.model.model.maxlength


def chroma_search(path, model):
    import chromadb
    from chromadb.utils.embedding_functions import SentenceTransformerEmbeddingFunction

    client = chromadb.PersistentClient(
        path.with_name("chroma"), chromadb.Settings(anonymized_telemetry=False)
    )
    encode = SentenceTransformerEmbeddingFunction(model)
    collection = client.create_collection(
        "texts", embedding_function=encode, metadata={"hnsw:space": "cosine"}
    )
    records = read(path)
    for start in range(0, len(records), 5000):
        batch = records[start : start + 5000]
        collection.add([each["id"] for each in batch], documents=[each["text"] for each in batch])
    return lambda query: collection.query(query_texts=[query])["ids"][0], encode._model.max_seq_length


SYSTEMS = {
    "textkin": (textkin_search, ["textkin"]),
    "txtai": (txtai_search, ["txtai"]),
    "Chroma": (chroma_search, ["chromadb", "sentence-transformers"]),
}


def read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def child(system, folder, model, began):
    queries = json.loads(Path(folder, "queries.json").read_bytes())
    search, limit = SYSTEMS[system][0](Path(folder, "corpus.jsonl"), model)
    search("a first question")
    first, start = time.time() - float(began), time.perf_counter()
    run = {
        id_: {hit: -float(place) for place, hit in enumerate(search(text))} for id_, text in queries.items()
    }
    rate = len(queries) / (time.perf_counter() - start)
    # getrusage would count the parent's memory at the fork.
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    Path(folder, "result.json").write_text(json.dumps([first, rate, peak / 1024, limit, run]))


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


def main():
    import pytrec_eval
    from harness import arguments, corpus, documents, heading, json_lines, row

    import textkin
    from textkin.embeddings.sbert import DEFAULT_MODEL
    from textkin.runtime.hub import locate

    data, encoder, judged = arguments(__doc__).data, textkin.load_encoder(), {}
    for line in (data / "retrieval/scifact/qrels.tsv").read_text().splitlines()[1:]:
        query, document, grade = line.split("\t")
        judged.setdefault(query, {})[document] = int(grade)
    claims = {each["_id"]: each["text"] for each in json_lines(data / "retrieval/scifact/queries.jsonl")}
    jobs = {
        "Chinese titles": (
            dict(enumerate(corpus(data, "zh_thucnews_titles"))),
            dict(enumerate(corpus(data, "zh_nlpcc2017_headlines", 300))),
        ),
        "scifact": (documents(data, "scifact"), {id_: claims[id_] for id_ in judged}),
    }
    for name, (texts, queries) in jobs.items():
        lengths = [len(ids) for ids in encoder.tokenizer.ids(list(texts.values()))]
        heading(
            name,
            "first answer, s",
            "queries a second",
            "nDCG@10",
            "peak MB",
            "text tokens encoded",
            "installed MB",
        )
        for system, (_, packages) in SYSTEMS.items():
            with tempfile.TemporaryDirectory() as folder:
                lines = (json.dumps({"id": str(id_), "text": text}) for id_, text in texts.items())
                Path(folder, "corpus.jsonl").write_text("\n".join(lines))
                Path(folder, "queries.json").write_text(json.dumps(queries))
                line = [__file__, "--child", system, folder, locate(DEFAULT_MODEL).folder, str(time.time())]
                subprocess.run([sys.executable, *line], check=True, stdout=subprocess.DEVNULL)
                first, rate, peak, limit, run = json.loads(Path(folder, "result.json").read_bytes())
            scores = pytrec_eval.RelevanceEvaluator(judged, {"ndcg_cut.10"}).evaluate(
                run if name == "scifact" else {}
            )
            ndcg = (
                f"{100 * sum(each['ndcg_cut_10'] for each in scores.values()) / len(judged):.1f}"
                if scores
                else ""
            )
            tokens = sum(min(length, limit - 2) for length in lengths)
            row(
                system,
                f"{first:.1f}",
                f"{rate:.0f}",
                ndcg,
                f"{peak:,.0f}",
                f"{tokens:,}",
                f"{installed_megabytes(packages):,.0f}",
            )


if __name__ == "__main__":
    child(*sys.argv[2:]) if sys.argv[1:2] == ["--child"] else main()
