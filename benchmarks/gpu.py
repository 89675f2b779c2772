"""textkin on an NVIDIA GPU, beside sentence-transformers in fp16: speed, fidelity, faults and start-up.

For a machine that cannot download: `--export FOLDER` elsewhere saves the models' settings and tokenizers,
and `--settings FOLDER` here gives those random weights.
"""

import base64
import json
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers
from engine import RERANKER, centred_cosines
from harness import arguments, corpus, documents, heading, interleave, ratio, row, verdict
from load import call, served
from safetensors.torch import load_file, save_file
from sentence_transformers import CrossEncoder, SentenceTransformer

import textkin
from textkin.embeddings import bert, sbert
from textkin.embeddings.cross_encoder import load_cross_encoder
from textkin.embeddings.granite import CHECKPOINTS
from textkin.runtime.engines import RunOptions
from textkin.runtime.hub import locate

PARTS = "granite,sbert,bert,rerank,faults,service,start,index"
MODELS = {
    "granite": CHECKPOINTS["granite"].model,
    "sbert": sbert.DEFAULT_MODEL,
    "bert": bert.DEFAULT_MODEL,
    "rerank": RERANKER,
}
TARGETS = {"sentences": (3, 6), "passages": (2, 3), "one query": (4, 8)}
FIDELITY = 0.999
COMMAND = [sys.executable, "-m", "textkin"]


def folder(options, name):
    if not options.settings:
        return str(locate(MODELS[name]).folder)
    if not (made := options.scratch / name).exists():
        shutil.copytree(Path(options.settings, name), made)
        kind = transformers.AutoModelForSequenceClassification if name == "rerank" else transformers.AutoModel
        torch.manual_seed(0)
        with torch.device("cuda"):
            weights = kind.from_config(transformers.AutoConfig.from_pretrained(made)).state_dict()
        # Fresh biases are all zero, which would hide a misplaced one.
        noisy = {
            key: each + 0.02 * torch.randn_like(each) * (each.ndim == 1) for key, each in weights.items()
        }
        save_file(noisy, made / "model.safetensors", {"format": "pt"})
    return str(made)


def spec(options, name):
    """granite as published, without its mean, so that all contenders give the same vectors."""
    return f"{'bert' if name == 'bert' else 'sbert'}:{folder(options, name)}"


def sentences(data, count):
    shares = {"zh_nli": 2, "en_wordnet_examples": 4, "en_stackoverflow_titles": 4}
    texts = [text for name, share in shares.items() for text in corpus(data, name, count // share)]
    return np.random.default_rng(0).permutation(np.array(texts, object)).tolist()


def passages(data, encoder, count):
    """Documents' beginnings, up to the model's limit."""
    names, room = ("scifact", "cmrc2018"), encoder.recipe.limit - 8
    texts = [text for name in names for text in documents(data, name).values()][::-1][:count]
    return [
        text[: starts[room]] if len(starts) > room else text
        for text, starts in zip(texts, encoder.tokenizer.starts(texts), strict=True)
    ]


def at_best_batch_size(run, items, sizes):
    jobs = {size: partial(run, items, batch_size=size) for size in sizes}
    run(items[:256])
    return min(jobs.values(), key=timed)


def timed(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def fidelity(vectors, reference):
    least = centred_cosines(vectors, reference).min()
    return f"{least:.5f}", verdict(least, FIDELITY)


def encoding(options, name):
    """For `bert`, the peer pools only the last layer, which is a little less work."""
    ours = textkin.load_encoder(spec(options, name), device="cuda")
    exact = textkin.load_encoder(spec(options, name), device="cpu", precision="fp32")
    peer = SentenceTransformer(folder(options, name), device="cuda", model_kwargs={"dtype": torch.float16})
    peer.max_seq_length = ours.recipe.limit
    short, long = sentences(options.data, options.sentences), passages(options.data, ours, options.passages)
    heading(name, "textkin", "peer", "ratio", "target", "centred cosine", "target")
    for kind, texts, sizes in (("sentences", short, (256, 1024, 4096)), ("passages", long, (64, 256, 1024))):
        theirs = at_best_batch_size(peer.encode, texts, sizes)
        jobs = {"ours": partial(ours.encode, texts), "peer": theirs}
        seconds, step = interleave(jobs, options.rounds), len(texts) // 100
        rates = {key: f"{len(texts) / np.median(each):,.0f}/s" for key, each in seconds.items()}
        lead, embedded = ratio(seconds["peer"], seconds["ours"]), ours.embed(texts)
        row(
            f"{kind} of {embedded.tokens.mean():.0f} tokens",
            *(rates["ours"], f"{rates['peer']} by {theirs.keywords['batch_size']}"),
            *(f"{lead:.2f}", verdict(lead, *TARGETS[kind])),
            *fidelity(embedded.vectors[::step], exact.encode(texts[::step])),
        )

    def each_alone(model):
        return np.concatenate([model.encode([text]) for text in short[:50]])

    jobs = {key: partial(each_alone, model) for key, model in {"ours": ours, "peer": peer}.items()}
    seconds = interleave(jobs, options.rounds)
    times, lead = (
        [f"{20 * np.median(each):.2f} ms" for each in seconds.values()],
        ratio(seconds["peer"], seconds["ours"]),
    )
    row(
        *("one query", *times, f"{lead:.2f}", verdict(lead, *TARGETS["one query"])),
        *fidelity(each_alone(ours), exact.encode(short[:50])),
    )


def reranking(options):
    model = folder(options, "rerank")
    ours = load_cross_encoder(model, RunOptions("cuda"))
    exact = load_cross_encoder(model, RunOptions("cpu", "fp32"))
    peer = CrossEncoder(model, device="cuda", model_kwargs={"dtype": torch.float16})
    query, texts = "what causes this disease", [*documents(options.data, "scifact").values()]
    texts = [text[:1000] for text in texts[:50]]
    theirs = partial(peer.predict, [(query, text) for text in texts], batch_size=64)
    seconds = interleave({"ours": partial(ours, query, texts), "peer": theirs}, 5)
    heading("reranking", "textkin", "peer", "ratio", "correlation with fp32")
    row(
        "50 passages",
        *(f"{1000 * np.median(each):.1f} ms" for each in seconds.values()),
        f"{ratio(seconds['peer'], seconds['ours']):.2f}",
        f"{np.corrcoef(ours(query, texts), exact(query, texts))[0, 1]:.5f}",
    )


def faults(options):
    heading("granite", "centred cosine", "target")
    load = partial(textkin.load_encoder, spec(options, "granite"))
    encoder, whole = load(device="cuda"), load(device="cuda", precision="fp32")
    texts = passages(options.data, encoder, 400) + sentences(options.data, 2000)
    expected = whole.encode(texts)
    row(
        "fp32 on the GPU", *fidelity(expected[::40], load(device="cpu", precision="fp32").encode(texts[::40]))
    )
    del whole
    ends = np.unique(np.r_[0, np.random.default_rng(0).integers(len(texts), size=600), len(texts)])
    with ThreadPoolExecutor(32) as pool:
        parts = pool.map(lambda start, end: encoder.encode(texts[start:end]), ends, ends[1:])
        row("32 threads", *fidelity(np.concatenate([*parts]), expected))

    cramped = load(device="cuda:0")  # An engine of its own, which has no memory set aside yet.
    torch.cuda.empty_cache()
    failures = torch.cuda.memory_stats()["num_ooms"]
    ballast = torch.empty(torch.cuda.mem_get_info()[0] - (200 << 20), dtype=torch.uint8, device="cuda")
    vectors = cramped.encode(texts)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    row("with 200 MB free", *fidelity(vectors, expected))
    del ballast
    torch.cuda.empty_cache()

    loud = shutil.copytree(folder(options, "granite"), options.scratch / "loud")
    weights = load_file(loud / "model.safetensors")
    weights["layers.3.mlp.Wi.weight"] *= 1000
    save_file(weights, loud / "model.safetensors")
    half, exact = (
        textkin.load_encoder(f"sbert:{loud},{how}") for how in ("device=cuda", "device=cpu,precision=fp32")
    )
    row("overflowing fp16", *fidelity(half.encode(texts)[::40], exact.encode(texts[::40])))
    assert half.engine.precision == "fp32"


def service(options):
    named, texts = spec(options, "granite"), sentences(options.data, 2000)
    command = [*COMMAND, "serve", "--store", options.scratch / "served", "--encoder", named, "--port"]

    def embed(text):
        body = {"model": named, "input": text, "encoding_format": "base64"}
        reply = json.loads(call(port, "POST", "/v1/embeddings", body)[1])
        return np.frombuffer(base64.b64decode(reply["data"][0]["embedding"]), "<f4")

    expected, free = textkin.load_encoder(named, device="cuda").encode(texts), torch.cuda.mem_get_info()[0]
    with served(command) as (_, port), ThreadPoolExecutor(32) as pool:
        vectors, used = np.array([*pool.map(embed, texts)]), free - torch.cuda.mem_get_info()[0]
    heading("service", "GPU memory", "centred cosine", "target")
    row("32 clients", f"{used >> 20:,} MB", *fidelity(vectors, expected))


def command(*words):
    subprocess.run([*COMMAND, *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def start(options):
    named = spec(options, "granite")
    embed = partial(command, "embed", "how do I get a refund", "--encoder")
    seconds = interleave({how: partial(embed, f"{named},device={how}") for how in ("auto", "cpu", "cuda")}, 1)
    heading("a fresh process", *seconds)
    row("one text", *(f"{np.median(each):.2f} s" for each in seconds.values()))


def indexing(options):
    """The corpora are too small, so each sentence recurs, with a number after it."""
    named, some = spec(options, "granite"), sentences(options.data, 40_000)
    texts = [f"{some[number % len(some)]} {number // len(some)}" for number in range(options.records)]
    (file := options.scratch / "sentences.txt").write_text("\n".join(texts), encoding="utf-8")
    encoder = textkin.load_encoder(named, device="cuda")
    encoder.encode(some)
    alone = timed(partial(encoder.encode, texts))
    whole = timed(
        partial(command, "index", "big", file, "--encoder", named, "--store", options.scratch / "big")
    )
    heading(f"{len(texts):,} sentences", "encoding alone", "textkin index", "share of the rate", "target")
    row(
        "granite",
        f"{alone:.1f} s",
        f"{whole:.1f} s",
        f"{alone / whole:.2f}",
        verdict(alone / whole, 0.5, 0.8),
    )


def main():
    sizes = {"sentences": 20_000, "passages": 2000, "records": 1_000_000, "rounds": 3}
    options = arguments(__doc__, only=PARTS, export="", settings="", **sizes)
    if options.export:
        for name, model in MODELS.items():
            weights = shutil.ignore_patterns("*.safetensors", "*.bin", "*.md")
            shutil.copytree(locate(model).folder, Path(options.export, name), ignore=weights)
        return
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    parts = {"rerank": reranking, "faults": faults, "service": service, "start": start, "index": indexing}
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for name in options.only.split(","):
            parts.get(name, partial(encoding, name=name))(options)


if __name__ == "__main__":
    main()
