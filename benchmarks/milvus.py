"""nDCG@10 of each ranking in a folder and in Milvus, which gets the same vectors by export and import.

It starts milvus-lite on loopback, unless --milvus gives an address. --folder keeps the encoded sets.
"""

import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytrec_eval
from harness import arguments, documents, heading, json_lines, row

import textkin

SETS = "cranfield,xquad-zh,scifact"
RANKINGS = ("cosine", "euclidean", "bm25", "hybrid")


def start_lite(stack, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    line = [sys.executable, "-u", "-m", "milvus_lite", "server", "--host", "127.0.0.1", "--port", str(port)]
    server = stack.enter_context(subprocess.Popen([*line, "--data-dir", folder], stdout=subprocess.PIPE))
    stack.callback(server.kill)
    server.stdout.readline()
    return f"milvus://127.0.0.1:{port}"


def judged_queries(folder):
    judged = {}
    for line in (folder / "qrels.tsv").read_text(encoding="utf-8").splitlines()[1:]:
        query, document, grade = line.split("\t")
        judged.setdefault(query, {})[document] = int(grade)
    texts = {query["_id"]: query["text"] for query in json_lines(folder / "queries.jsonl")}
    return judged, [texts[id_] for id_ in judged]


def ndcg(judged, rankings):
    run = {
        id_: {hit: -float(at) for at, hit in enumerate(hits)}
        for id_, hits in zip(judged, rankings, strict=True)
    }
    scores = pytrec_eval.RelevanceEvaluator(judged, {"ndcg_cut.10"}).evaluate(run)
    return 100 * sum(score["ndcg_cut_10"] for score in scores.values()) / len(judged)


def compare(data, name, here, there):
    judged, queries = judged_queries(data / "retrieval" / name)
    for rank_by in RANKINGS:
        ours, theirs = (
            [[hit.id for hit in hits] for hits in each.search_many(queries, rank_by=rank_by)]
            for each in (here, there)
        )
        shared = sum(len({*one} & {*other}) for one, other in zip(ours, theirs, strict=True)) / sum(
            map(len, ours)
        )
        first, second = ndcg(judged, ours), ndcg(judged, theirs)
        row(
            name,
            rank_by,
            f"{first:.2f}",
            f"{second:.2f}",
            f"{shared:.1%}",
            "met" if abs(first - second) <= 1 else "MISSED",
        )


if __name__ == "__main__":
    given = arguments(__doc__, sets=SETS, milvus="", folder="")
    heading("set", "ranking", "folder", "Milvus", "hits shared", "within 1 point")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder = stack.enter_context(textkin.Store(given.folder or scratch / "folder"))
        milvus = stack.enter_context(textkin.Store(given.milvus or start_lite(stack, scratch / "milvus")))
        for name in given.sets.split(","):
            if name not in folder:
                texts = documents(given.data, name)
                folder.create(name).upsert({"id": id_, "text": text} for id_, text in texts.items())
            folder.export_collection(name, scratch / "export.jsonl")
            moved = milvus.import_collection(f"benchmark-{name}", scratch / "export.jsonl")
            stack.callback(milvus.drop, moved.name)
            compare(given.data, name, folder[name], moved)
