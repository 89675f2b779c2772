"""The right passage of a long file, beside LangChain's splitter with Chroma, and txtai on the same chunks.

`quality` joins the retrieval sets' paragraphs into long files; a fifth of the questions is `dev`, on which
settings were chosen. `codes` writes manuals of error codes. `edit` and `speed` are timed, and
`--keep FOLDER` saves the latter's two indexes for the next run. `--clock process_time` is for a busy machine.
"""

import random
import tempfile
import time
from bisect import bisect_right
from collections import Counter
from itertools import batched, cycle
from pathlib import Path
from string import ascii_uppercase
from unittest.mock import patch

import numpy as np
from harness import arguments, corpus, heading, interleave, json_lines, ratio, row, verdict

import textkin
from textkin.embeddings.encoder import Embedding
from textkin.embeddings.granite import CHECKPOINTS
from textkin.runtime.hub import locate

SETS = ("xquad-zh", "xquad-en", "cmrc2018")
PARAGRAPHS_A_FILE = 40
CHUNKS = {"xquad-en": (1000, 200), "zh": (300, 60)}
"""Characters and overlap: LangChain's tutorial's, and what keeps Chinese under 256 tokens."""
CODES = 400


def long_files(data, name, headed):
    """Markdown by file name, and each paragraph's file. XQuAD has no titles, so its headings are numbers."""
    files, homes = {}, {}
    every = json_lines(data / "retrieval" / name / "corpus.jsonl")
    for number, group in enumerate(batched(every, PARAGRAPHS_A_FILE, strict=False)):
        parts = []
        for place, each in enumerate(group, 1):
            title = each["title"] or (f"Section {place}" if name.endswith("en") else f"第{place}节")
            parts += [f"## {title}"] * headed + [text := " ".join(each["text"].split())]
            homes[each["_id"]] = f"{number}.md", text
        files[f"{number}.md"] = "\n\n".join(parts)
    return files, homes


def questions(data, name, split):
    folder = data / "retrieval" / name
    right = dict(line.split("\t")[:2] for line in (folder / "qrels.tsv").read_text().splitlines())
    asked = [(each["text"], right[each["_id"]]) for each in json_lines(folder / "queries.jsonl")]
    return [each for place, each in enumerate(asked) if (place % 5 == 0) == (split == "dev")]


def shingles(text):
    """Without spaces and markup, which a reader may drop."""
    letters = "".join(filter(str.isalnum, text))
    return Counter(letters[at : at + 4] for at in range(len(letters) - 3))


def lies_in(passage, paragraph, share=0.9):
    own = shingles(passage)
    return (own & shingles(paragraph)).total() >= share * max(own.total(), 1)


def indexed(store, folder, name, files, **settings):
    (home := folder / name).mkdir()
    for file, text in files.items():
        (home / file).write_text(text, encoding="utf-8")
    store.index_files(name, home, home=home, **settings)
    return store[name]


def body(passage, headings=()):
    lines = passage.splitlines()
    return "\n".join(line for line in lines if not line.startswith("## ") and line not in headings)


def peer_passages(encoder, files, name, queries):
    """Each peer's first chunk for each query. Both get their vectors from textkin's engine."""
    import chromadb
    import txtai
    from langchain_chroma import Chroma
    from langchain_text_splitters import RecursiveCharacterTextSplitter

    from textkin.langchain import TextkinEmbeddings

    size, overlap = CHUNKS.get(name, CHUNKS["zh"])
    splitter = RecursiveCharacterTextSplitter(chunk_size=size, chunk_overlap=overlap)
    chunks = [chunk for text in files.values() for chunk in splitter.split_text(text)]
    client = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
    chroma = Chroma.from_texts(chunks, TextkinEmbeddings(encoder), client=client)
    asked = encoder.encode(queries, "query").tolist()
    yield "Chroma", [chroma.similarity_search_by_vector(each, 10)[0].page_content for each in asked]
    chroma.delete_collection()
    hybrid = txtai.Embeddings(
        method="external", transform=lambda texts: encoder.encode([*texts]), hybrid=True
    )
    hybrid.index(chunks)
    yield "txtai", [chunks[hits[0][0]] for hits in hybrid.batchsearch(queries, 10)]


def manuals():
    """Codes as sections, list items and table rows, in both languages, and questions about some."""
    rng = random.Random(0)
    long = [f"E{number}" for number in rng.sample(range(1000, 10_000), CODES)]
    short = [f"{letter}{digit}" for letter in ascii_uppercase for digit in range(1, 10)]
    for language, parts, faults, cures, forms in (
        (
            "en",
            ["pump", "fan", "door lock", "heater", "display", "drain valve", "motor", "water sensor"],
            ["does not respond", "has overheated", "draws too much current", "is blocked"],
            ["Restart the machine.", "Check the cable and try again.", "Call the service line."],
            ["{}", "what does {} mean", "my machine shows {} and the door is stuck, how do I fix it"],
        ),
        (
            "zh",
            ["水泵", "风扇", "门锁", "加热器", "显示屏", "排水阀", "电机", "水位传感器"],
            ["没有响应", "温度过高", "电流过大", "被堵住了"],
            ["请重新启动。", "请检查连线后再试。", "请联系售后服务。"],
            ["{}", "{}是什么意思", "机器显示{}，门也打不开，怎么办"],
        ),
    ):
        sentence = "The {} {}. {}" if language == "en" else "{}{}。{}"
        for layout, names, top, line in (
            ("sections", long, "", "## {}\n\n{}\n"),
            ("list", long, "", "- {}: {}"),
            ("table", long, "| Code | Meaning |\n|---|---|\n", "| {} | {} |"),
            ("short-codes", short, "", "- {}: {}"),
        ):
            texts = {code: sentence.format(*map(rng.choice, (parts, faults, cures))) for code in names}
            asked = [(form.format(code), code) for form, code in zip(cycle(forms), rng.sample(names, 100))]
            lines = "\n".join(line.format(*each) for each in texts.items())
            yield f"{language}-{layout}", {"manual.md": f"# Error codes\n\n{top}{lines}"}, asked


def quality(given, store, folder):
    encoder, peers = store.encoders.get("granite"), ["Chroma", "txtai"] * given.peers

    def cell(right, passages):
        return f"{100 * np.mean(right):.1f} ({np.mean([*map(len, encoder.tokenizer.ids(passages))]):.0f})"

    heading("in the right paragraph, % (mean tokens)", "textkin", *peers, "target")
    for name, headed in ((name, headed) for name in given.sets.split(",") for headed in (True, False)):
        files, homes = long_files(given.data, name, headed)
        queries, right = zip(*questions(given.data, name, given.split), strict=True)
        collection = indexed(store, folder, f"{name}-{headed}", files, passage_tokens=given.tokens or None)
        hits = [found[0] for found in collection.search_many(queries, 1)]
        ours = [
            hit.id == homes[id_][0] and lies_in(body(hit.excerpt, hit.headings), homes[id_][1])
            for hit, id_ in zip(hits, right, strict=True)
        ]
        cells = [cell(ours, [hit.excerpt for hit in hits])]
        for _, found in peer_passages(encoder, files, name, list(queries)) if peers else ():
            # A peer's chunk may join paragraphs, so half of it is enough.
            theirs = [lies_in(body(each), homes[id_][1], 0.5) for each, id_ in zip(found, right, strict=True)]
            cells.append(cell(theirs, found))
        row(f"{name}, {'with' if headed else 'no'} headings", *cells, verdict(100 * np.mean(ours), 90, 95))


def codes(given, store, folder):
    encoder, peers = store.encoders.get("granite"), ["Chroma", "txtai"] * given.peers
    heading("holds the code, %", "hybrid", "bm25", *peers, "target")
    for name, files, asked in manuals():
        queries, collection = [query for query, _ in asked], indexed(store, folder, name, files)
        found = [
            [hits[0].excerpt for hits in collection.search_many(queries, 1, rank_by)]
            for rank_by in ("hybrid", "bm25")
        ]
        chunking = "xquad-en" if name.startswith("en") else "zh"
        found += [each for _, each in peer_passages(encoder, files, chunking, queries)] if peers else []
        shares = [sum(code in text for text, (_, code) in zip(each, asked, strict=True)) for each in found]
        row(name, *shares, verdict(shares[0], 98, 100))


def confidence(given, store, folder):
    """With the last third of the files withheld, so that their questions have no answer."""
    heading("first hits", "right, %", "mean confidence", "calibration error", "unanswerable under 0.5, %")
    for name in given.sets.split(","):
        files, homes = long_files(given.data, name, False)
        queries, right = zip(*questions(given.data, name, given.split), strict=True)
        for count in (1, 2 * len(files) // 3):
            kept = dict([*files.items()][:count])
            collection = indexed(store, folder, f"sure-{name}-{count}", kept)
            hits = [found[0] for found in collection.search_many(queries, 1)]
            is_right = np.array(
                [lies_in(hit.excerpt, homes[id_][1]) for hit, id_ in zip(hits, right, strict=True)]
            )
            chances, absent = (
                np.array([hit.confidence for hit in hits]),
                [homes[id_][0] not in kept for id_ in right],
            )
            error = np.abs(np.bincount((10 * chances).astype(int), is_right - chances)).sum() / len(hits)
            figures = 100 * is_right.mean(), chances.mean(), error, 100 * (chances[absent] < 0.5).mean()
            row(f"{name}, files: {count}", *(f"{each:.2f}" for each in figures))


def edit(given, store, folder):
    paragraphs = [each["text"] for each in json_lines(given.data / "retrieval" / "scifact" / "corpus.jsonl")]
    paragraphs = paragraphs[: bisect_right(np.cumsum([*map(len, paragraphs)]), 1_000_000)]
    store.create("edit").warm_up()
    seconds = []
    for place in (None, 3, len(paragraphs) // 2, -5):
        if place:
            paragraphs[place] = f"This paragraph was revised in May. {paragraphs[place]}"
        (folder / "long.md").write_text("\n\n".join(paragraphs), encoding="utf-8")
        start = time.perf_counter()
        store.index_files("edit", folder / "long.md")
        store["edit"].search("revised in May")
        seconds.append(time.perf_counter() - start)
    heading("1 MB file, until searchable", "first time, s", "after an edit, s", "ratio", "target")
    lead = seconds[0] / np.median(seconds[1:])
    row("", f"{seconds[0]:.1f}", f"{np.median(seconds[1:]):.2f}", f"{lead:.0f}", verdict(lead, 10, 30))


def speed(given, store, folder):
    """Passages are real sentences, in files of 100. Only a few are encoded, and the rest get noisy copies."""
    import txtai

    rng, encoder = random.Random(0), store.encoders.get("granite")
    pools = [corpus(given.data, name) for name in ("en_agnews", "zh_nlpcc2017_headlines")]
    queries = [" ".join(text.split()[:8])[:60] for text in rng.sample(pools[0], 50)]
    queries += [text[:15] for text in rng.sample(pools[1], 50)]
    passages = [
        " ".join(rng.choices(pools[number // 100 % 2], k=2 + number // 100 % 2))
        for number in range(given.passages)
    ]
    seeds = encoder.encode([text for pool in pools for text in rng.sample(pool, 400)])

    def noisy(texts, *_):
        noise = np.random.default_rng(rng.getrandbits(32))
        vectors = seeds[noise.integers(len(seeds), size=(2, len(texts)))].sum(axis=0)
        vectors += 0.02 * noise.standard_normal(vectors.shape, np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    if "speed" not in store:
        files = (
            {
                "id": str(number),
                "text": "\n\n".join(f"## {place}\n{text}" for place, text in enumerate(group)),
            }
            for number, group in enumerate(batched(passages, 100, strict=False))
        )
        with patch.object(encoder, "embed", lambda texts: Embedding.of(noisy(texts))):
            store.create("speed", encoder).upsert(files)
        store["speed"].optimize()
    if not (saved := folder / "txtai").exists():
        path = str(locate(CHECKPOINTS["granite"].model, CHECKPOINTS["granite"].revision).folder)
        peer = txtai.Embeddings(path=path, hybrid=True, content=True, gpu=False, vectors={"dtype": "float32"})
        with patch.object(peer.model, "encode", noisy):
            peer.index(passages)
        peer.save(str(saved))
    collection, peer = store["speed"], txtai.Embeddings().load(str(saved))
    vectors = dict(zip(queries, encoder.encode(queries, "query"), strict=True))

    def measure(name, ours, *target):
        jobs = {
            "textkin": lambda: [*map(ours, queries)],
            "txtai": lambda: [peer.search(q, 10) for q in queries],
        }
        times = interleave(jobs, 3, getattr(time, given.clock))
        lead = ratio(times["txtai"], times["textkin"])
        each_ms = (f"{1000 * np.median(each) / len(queries):.1f}" for each in times.values())
        row(name, *each_ms, f"{lead:.1f}", verdict(lead, *target) if target else "")

    heading(f"hybrid query on {given.passages:,} passages, ms", "textkin", "txtai", "ratio", "target")
    measure("whole", collection.search, 3, 5)
    with patch.object(peer.model, "encode", lambda texts, *_: np.array([vectors[text] for text in texts])):
        measure("less encoding the query", lambda query: collection.search(query, vector=vectors[query]))


if __name__ == "__main__":
    given = arguments(
        __doc__,
        parts="quality,codes,confidence,edit,speed",
        sets=",".join(SETS),
        split="test",
        tokens=0,
        peers=1,
        passages=200_000,
        keep="",
        clock="perf_counter",
    )
    parts = {each.__name__: each for each in (quality, codes, confidence, edit, speed)}
    for part in given.parts.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(given.keep if part == "speed" and given.keep else scratch)
            with textkin.Store(folder / "store") as store:
                parts[part](given, store, folder)
