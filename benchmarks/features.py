"""Every feature as `breadth.py` runs it: in Python, as a command, over HTTP, and by any peer.

Each runs in a folder that holds the inputs of one size, and a store with the collection `texts`.
"""

import csv
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path

import textkin

COLLECTION = "/v1/collections/texts"
QUERY = "质量很好 delivery was late"


@dataclass(frozen=True)
class Feature:
    python: Callable | None = None
    command: str | None = None
    http: Callable | None = None
    """Gives the method, the path and the body."""
    peer: Callable | None = None
    encodes: bool = False
    """Whether a transformer reads all of the input, which is then smaller."""
    edits: str | None = None
    """A file that is first replaced by its copy in `edited`."""


@cache
def texts():
    return Path("texts.txt").read_text(encoding="utf-8").splitlines()


@cache
def pairs():
    with Path("pairs.csv").open(encoding="utf-8", newline="") as file:
        return [(one, other, int(label)) for one, other, label in list(csv.reader(file))[1:]]


@cache
def text(name="long.txt"):
    return Path(name).read_text(encoding="utf-8")


def indexed(name, path, encoder, dry_run):
    with textkin.Store("store") as store:
        store.index_files(name, path, encoder, dry_run=dry_run)


def on_collection(call):
    with textkin.Store("store") as store:
        call(store["texts"])


def exported():
    with textkin.Store("store") as store:
        store.export_collection("texts", "export.jsonl")


def backed_up():
    with textkin.Store("store") as store:
        store.backup("backup-python")


def retrieved():
    from textkin.langchain import TextkinVectorStore

    with textkin.Store("store") as store:
        TextkinVectorStore(collection="texts", store=store).similarity_search(QUERY)


def asked_by_assistant():
    import asyncio

    from mcp import Client, StdioServerParameters

    async def ask():
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "textkin", "mcp", "--store", "store"]
        )
        async with Client(server) as client:
            assert not (await client.call_tool("search", {"collection": "texts", "query": QUERY})).is_error

    asyncio.run(ask())


def post(path, **body):
    return "POST", path, json.dumps(body)


def put(path, file):
    return "PUT", path, Path(file).read_bytes()


def jieba_cut():
    import jieba

    return [jieba.lcut(each) for each in texts()]


def jieba_keywords():
    from jieba.analyse import extract_tags

    return [extract_tags(each, 5) for each in texts()]


def indexing(name, file, encoder, dry_run=False, edited=False, **more):
    return Feature(
        lambda: indexed(f"{name}-python", file, encoder, dry_run),
        f"index {name}-command {file} --encoder {encoder}{' --dry-run' * dry_run}",
        (lambda: put(f"/v1/collections/{name}-http/files/{file}?encoder={encoder}&dry_run={dry_run}", file))
        if "." in file
        else None,
        edits=file if edited else None,
        **more,
    )


def searching(**options):
    flags = "".join(
        f" --{name.replace('_', '-')} '{value if name == 'rank_by' else json.dumps(value)}'"
        for name, value in options.items()
    )
    return Feature(
        lambda: on_collection(lambda each: each.search(QUERY, **options)),
        f"search texts '{QUERY}'{flags}",
        lambda: post(f"{COLLECTION}/search", query=QUERY, **options),
    )


def on_list(job, encoder, file, **more):
    """`file` holds the other list, if the job takes two."""
    flag = f"--examples {file}" if job == "classify" else file

    def request():
        from werkzeug.datastructures import FileStorage
        from werkzeug.test import encode_multipart

        query = f"?encoder={encoder}&csv=true&preview=20"
        if not file:
            return put(f"/v1/{job}/records.csv{query}", "records.csv")
        files = {each: FileStorage(BytesIO(Path(each).read_bytes()), each) for each in ("records.csv", file)}
        boundary, body = encode_multipart(files)
        return "PUT", f"/v1/{job}{query}", body, f"multipart/form-data; boundary={boundary}"

    return Feature(
        lambda: getattr(textkin, job)("records.csv", *[file] * bool(file), encoder=encoder),
        f"{job} records.csv {flag} --encoder {encoder} --json",
        request,
        **more,
    )


def one_text(file, call, command, path):
    return Feature(lambda: call(text(file)), f"{command} {file}", lambda: post(path, text=text(file)))


LISTS = {"match": "partners.csv", "classify": "examples.csv", "cluster": "", "dedupe": ""}
ONE = {"id": "one", "text": "one more record"}
FEATURES = {
    "--help": Feature(command="--help"),
    "similarity": Feature(
        lambda: textkin.similarity(*texts()[:2]),
        "compare 退款 refund --encoder sbert",
        lambda: post("/v1/similarity", text1=texts()[0], text2=texts()[1]),
    ),
    "embed": Feature(
        lambda: textkin.load_encoder().encode(texts()),
        "embed -f texts.txt -o vectors.npy",
        lambda: post("/v1/embeddings", input=texts()),
        encodes=True,
    ),
    "index": indexing("dense", "texts.txt", "granite", encodes=True),
    "index an FAQ with variants and answers": indexing("faq", "faq.csv", "granite", encodes=True),
    "index a manual": indexing("manual", "manual.md", "granite", encodes=True),
    "index it after one edit": indexing("manual", "manual.md", "granite", edited=True, encodes=True),
    **{job: on_list(job, "granite", second, encodes=True) for job, second in LISTS.items()},
    "compare, with the report": Feature(
        lambda: textkin.html_report(textkin.compare(pairs())),
        "compare --pairs pairs.csv --report out.html",
        lambda: put("/v1/compare/pairs.csv", "pairs.csv"),
        encodes=True,
    ),
    "rerank": Feature(http=lambda: post("/v1/rerank", query=QUERY, documents=texts()), encodes=True),
    "reopen and search": searching(),
    "the same, by cosine with a filter": searching(rank_by="cosine", where={"shard": 7}),
    "the same, through LangChain": Feature(retrieved),
    "the same, through MCP": Feature(asked_by_assistant),
    "write one record": Feature(
        lambda: on_collection(lambda each: each.upsert([ONE])),
        "index texts one.txt",
        lambda: post(f"{COLLECTION}/records", records=[{**ONE, "id": "two"}]),
    ),
    "add a variant": Feature(
        lambda: on_collection(lambda each: each.add_variant("3", "another wording")),
        http=lambda: post(f"{COLLECTION}/variants", id="4", text="another wording"),
    ),
    "delete 1% by a filter": Feature(
        lambda: on_collection(lambda each: each.delete(where={"shard": 1})),
        http=lambda: ("DELETE", f"{COLLECTION}/records", {"where": {"shard": 2}}),
    ),
    "export": Feature(exported, "collections export texts export.jsonl"),
    "back up": Feature(backed_up, "collections backup backup-command"),
    "restore": Feature(
        lambda: textkin.Store.restore("backup-python", "restored-python"),
        "collections restore backup-command --store restored-command",
    ),
    "duplicates": Feature(
        lambda: on_collection(lambda each: each.duplicates()),
        "dedupe texts --json",
        lambda: post(f"{COLLECTION}/duplicates"),
    ),
    "map": Feature(http=lambda: ("GET", f"{COLLECTION}/map", None)),
    "index a CSV, tfidf": indexing("csv", "records.csv", "tfidf"),
    "index it again": indexing("csv", "records.csv", "tfidf"),
    "a dry run of it, 1% edited": indexing("csv", "records.csv", "tfidf", edited=True, dry_run=True),
    "index it, 1% edited": indexing("csv", "records.csv", "tfidf", edited=True),
    "list its sources": Feature(
        lambda: textkin.Store("store").sources("csv-python"),
        "collections sources csv-command",
        lambda: ("GET", "/v1/collections/csv-http/sources", None),
    ),
    **{
        f"index a manual, {kind}, tfidf": indexing(kind, f"manual.{kind}", "tfidf")
        for kind in ("md", "html", "docx")
    },
    **{f"{job}, tfidf": on_list(job, "tfidf", second) for job, second in LISTS.items()},
    "index a folder, tfidf": indexing("folder", "folder", "tfidf"),
    "index the folder again": indexing("folder", "folder", "tfidf"),
    "compare, tfidf": Feature(
        lambda: textkin.compare(pairs(), ["tfidf"]),
        "compare --pairs pairs.csv --encoder tfidf",
        lambda: put("/v1/compare/pairs.csv?encoder=tfidf", "pairs.csv"),
    ),
    "evaluate, tfidf": Feature(command="evaluate queries.csv records.csv --encoder tfidf"),
    "segment": Feature(
        lambda: textkin.load_segmenter().cut_many(texts()),
        "segment -f texts.txt",
        lambda: post("/v1/segment", texts=texts()),
        jieba_cut,
    ),
    "segment one text without spaces, bimm": Feature(
        lambda: textkin.segment(text("unbroken.txt"), "bimm"),
        "segment -f unbroken.txt --method bimm",
        lambda: post("/v1/segment", text=text("unbroken.txt"), method="bimm"),
    ),
    "new words": Feature(
        lambda: textkin.new_words(texts()),
        "new-words texts.txt",
        lambda: post("/v1/new-words", texts=texts()),
    ),
    "keywords of each text": Feature(
        lambda: textkin.keywords_many(texts()),
        "keywords records.csv --json",
        lambda: post("/v1/keywords", texts=texts()),
        jieba_keywords,
    ),
    "keywords of one long text": one_text(
        "long.txt", lambda each: textkin.keywords(each), "keywords", "/v1/keywords"
    ),
    "summary of one long text": one_text(
        "long.txt", lambda each: textkin.summarize(each), "summarize", "/v1/summarize"
    ),
    "summary of one text without spaces": one_text(
        "unbroken.txt", lambda each: textkin.summarize(each), "summarize", "/v1/summarize"
    ),
}
