"""match, classify, cluster and dedupe beside their peers, on the same vectors.

python benchmarks/lists.py DATA --part classify|setfit|cluster|match|partners|dedupe|static|large

Each set is encoded once and kept in --vectors, so times are of the work after encoding, but for `setfit` and
`static`. They are processor seconds: set OMP_NUM_THREADS=1 and TEXTKIN_THREADS=1, or idle threads count too.
The peers are bertopic, semhash and setfit, from PyPI. BERTopic's numba needs NumPy 2.5.
"""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import arguments, corpus, heading, json_lines, pairs, row, verdict

import textkin
from textkin.indexer import neighbours
from textkin.indexer.search.entries import units

FAQS = ("banking77", "clinc150", "cic")
STATIC = "minishlab/potion-multilingual-128M"
SETFIT = "sentence-transformers/all-MiniLM-L6-v2"


class Kept(textkin.Encoder):
    """An encoder that answers from vectors made earlier."""

    def __init__(self, spec, texts, vectors):
        self.spec, self.dim = textkin.Spec.parse(spec), vectors.shape[1]
        self.places, self.vectors = {text: place for place, text in enumerate(texts)}, vectors

    def embed_batch(self, texts, role):
        return textkin.Embedding.of(self.vectors[[self.places[text] for text in texts]])

    def encode(self, texts, role="document", **_):
        return self.embed_batch(texts, role).vectors


def kept(options, name, texts):
    path = options.vectors / f"{Path(options.encoder).name}-{name}.npz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        distinct = list(dict.fromkeys(texts))
        np.savez(path, texts=distinct, vectors=textkin.load_encoder(options.encoder).encode(distinct))
    with np.load(path) as saved:
        return Kept(options.encoder, saved["texts"].tolist(), saved["vectors"])


def timed(job, *given, **named):
    start = time.process_time()
    return job(*given, **named), time.process_time() - start


def peak():
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f}"


def intents(options, name):
    """Examples and queries as (text, label), with None for a query that has no label; and their vectors."""
    folder = options.data / "faq" / name
    examples = [
        (text, each["id"]) for each in json_lines(folder / "entries.jsonl") for text in each["questions"]
    ]
    queries = json_lines(folder / "queries.jsonl")
    encoder = kept(options, name, [text for text, _ in examples] + [each["text"] for each in queries])
    return (
        examples,
        [(each["text"], each["answer"]) for each in queries if each["split"] == options.split],
        encoder,
    )


def labelled(queries):
    return zip(*[each for each in queries if each[1] is not None], strict=True)


def percent(flags):
    return f"{100 * np.mean(flags):.1f}"


def classify(options):
    from sklearn.linear_model import LogisticRegression

    heading(
        "Set",
        "Accuracy",
        "Its own estimate",
        "Seconds",
        "Regression",
        "Regression, C = 10",
        "Right, of those at 0.5 or more",
        "Their mean confidence",
    )
    for name in FAQS:
        examples, queries, encoder = intents(options, name)
        texts, labels = labelled(queries)
        found, seconds = timed(textkin.classify, texts, examples, encoder=encoder)
        taught, names = zip(*examples, strict=True)
        peers = [
            LogisticRegression(alpha=alpha, max_iter=1000)
            .fit(encoder.encode(taught), names)
            .predict(encoder.encode(texts))
            for alpha in (1 / len(names), 0.1 / len(names))
        ]
        # With the queries that have no label mixed in.
        every = textkin.classify([text for text, _ in queries], examples, min_confidence=0.5, encoder=encoder)
        sure = [
            (each.label == label, each.confidence)
            for each, (_, label) in zip(every, queries, strict=True)
            if each.label
        ]
        ours = percent([each.label == label for each, label in zip(found, labels, strict=True)])
        row(
            name,
            ours,
            percent(found.accuracy),
            f"{seconds:.1f}",
            *(percent(each == labels) for each in peers),
            *map(percent, zip(*sure, strict=True)),
        )


def setfit(options):
    """With loading and encoding. SetFit gets 5 rounds of pairs, far fewer than its default."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    examples, queries, _ = intents(options, "banking77")
    (texts, labels), (taught, names) = labelled(queries), zip(*examples, strict=True)
    heading("banking77", "Accuracy", "Seconds")
    found, seconds = timed(textkin.classify, texts, examples, encoder=SETFIT)
    row(
        "textkin",
        percent([each.label == label for each, label in zip(found, labels, strict=True)]),
        f"{seconds:.1f}",
    )

    def train():
        model, (known, numbers) = SetFitModel.from_pretrained(SETFIT), np.unique(names, return_inverse=True)
        with tempfile.TemporaryDirectory() as folder:
            settings = TrainingArguments(folder, num_iterations=5, save_strategy="no", report_to="none")
            data = Dataset.from_dict({"text": taught, "label": numbers})
            Trainer(model=model, args=settings, train_dataset=data).train()
        return known[np.asarray(model.predict(list(texts)))]

    guesses, seconds = timed(train)
    row("SetFit", percent(guesses == labels), f"{seconds:.0f}")


def cluster(options):
    """BERTopic's first run compiles UMAP, and is shown apart. Its outliers are one group, or assigned."""
    from bertopic import BERTopic
    from sklearn.metrics import normalized_mutual_info_score as nmi
    from umap import UMAP

    def topics(texts, vectors):
        reducer = UMAP(n_neighbors=15, n_components=5, min_dist=0.0, metric="cosine", random_state=0)
        model = BERTopic(language="multilingual", umap_model=reducer)
        return model, model.fit_transform(texts, vectors)[0]

    heading(
        "Set",
        "Texts",
        "Intents",
        "Groups",
        "NMI",
        "Seconds",
        "BERTopic: groups",
        "NMI",
        "Outliers assigned",
        "Seconds",
        "First run",
    )
    for name in FAQS:
        examples, queries, encoder = intents(options, name)
        texts, labels = map(list, labelled(examples + queries))
        vectors = encoder.encode(texts)
        textkin.cluster(texts[:50], encoder=encoder)
        found, seconds = timed(textkin.cluster, texts, encoder=encoder)
        first = f"{timed(topics, texts, vectors)[1]:.1f}" if name == FAQS[0] else ""
        (model, theirs), their_seconds = timed(topics, texts, vectors)
        assigned = model.reduce_outliers(texts, theirs, strategy="embeddings", embeddings=vectors)
        row(
            name,
            len(texts),
            len(set(labels)),
            len(found.clusters),
            f"{nmi(labels, [each.cluster or 0 for each in found]):.3f}",
            f"{seconds:.2f}",
            max(theirs) + 1,
            f"{nmi(labels, theirs):.3f}",
            f"{nmi(labels, assigned):.3f}",
            f"{their_seconds:.2f}",
            first,
        )


def lcqmc(options, split):
    left, right, labels = pairs(options.data, f"lcqmc.{split}")
    return left, right, labels, kept(options, f"lcqmc.{split}", left + right)


def perturbed(options, sides, size=100_000):
    """For each side of lcqmc, copies of its texts with a character added and the vector moved to 0.9."""
    random, sets = np.random.default_rng(0), [lcqmc(options, split) for split in ("dev", "test")]
    lists, vectors = [], np.empty((len(sides) * size, sets[0][3].dim), np.float32)
    for number, side in enumerate(sides):
        texts = [text for each in sets for text in each[side]]
        originals = units(np.concatenate([each[3].encode(each[side]) for each in sets]))
        for start in range(0, size, 10_000):
            noise = units(random.standard_normal((10_000, vectors.shape[1]), np.float32))
            moved = originals[np.arange(start, start + 10_000) % len(texts)] + 0.48 * noise
            vectors[number * size + start :][:10_000] = units(moved)
        added = random.integers(0x5000, 0x9000, size).tolist()
        lists.append([texts[place % len(texts)] + chr(each) for place, each in enumerate(added)])
    return lists, Kept(options.encoder, [text for each in lists for text in each], vectors)


def match(options):
    """`semantic_search` compares every pair, so its time for 4,000 rows is multiplied by 25."""
    (rows, partners), encoder = perturbed(options, (0, 1))
    found, seconds = timed(textkin.match, rows, partners, encoder=encoder)
    memory = peak()
    exact = textkin.match(rows[:2000], partners, exact=True, encoder=encoder)
    import torch
    from sentence_transformers.util import semantic_search

    asked, held = (torch.from_numpy(encoder.encode(each)) for each in (rows[:4000], partners))
    theirs = 25 * timed(semantic_search, asked, held, top_k=1)[1]
    heading("100,000 by 100,000", "Seconds", "Peak MB", "semantic_search", "Times as fast", "Same as exact")
    same = percent([one.match_text == other.match_text for one, other in zip(found, exact, strict=False)])
    row(
        "textkin",
        f"{seconds:.1f}",
        memory,
        f"{theirs:.0f}",
        f"{theirs / seconds:.1f}, {verdict(theirs / seconds, 4, 8)}",
        same,
    )


def partners(options):
    """How often the first partner is the labelled one, and how often clusters find the nearest vector."""
    heading("Set", "match", "By cosine alone")
    left, right, labels, encoder = lcqmc(options, options.split)
    tasks = {
        "lcqmc": (
            [(a, b) for a, b, label in zip(left, right, labels, strict=True) if label],
            [(b, b) for b in right],
            encoder,
        )
    }
    for name in FAQS:
        examples, queries, own = intents(options, name)
        tasks[name] = [each for each in queries if each[1]], examples, own
    for name, (asked, held, own) in tasks.items():
        (texts, wanted), (offered, names) = zip(*asked, strict=True), zip(*held, strict=True)
        ours = [names[int(each.match_id or 0)] for each in textkin.match(texts, offered, encoder=own)]
        plain = neighbours.nearest(units(own.encode(texts)), units(own.encode(offered)), 1)[:, 0]
        row(name, percent(np.array(ours) == wanted), percent(np.array(names)[plain] == wanted))
    vectors = units(np.concatenate([lcqmc(options, split)[3].vectors for split in ("dev", "test")]))
    vectors = np.random.default_rng(0).permutation(vectors)
    asked, held = np.tile(vectors[:3000], (5, 1)), vectors[3000:]
    exact, clustered = (
        neighbours.nearest(asked[:3000], held, 1)[:, 0],
        neighbours.nearest(asked, held, 1)[:3000, 0],
    )
    close = np.vecdot(asked[:3000], held[exact]) >= 0.8
    print(
        f"\nThe nearest of {len(held):,} is found for {percent(exact == clustered)}%, and for "
        f"{percent((exact == clustered)[close])}% where its cosine is 0.8 or more."
    )


def f1(groups, left, right, labels):
    """A pair counts as found if its texts are in one group."""
    numbers = {text: number for number, group in enumerate(groups) for text in group}
    found = np.array([numbers.get(a, a) == numbers.get(b, b) for a, b in zip(left, right, strict=True)])
    return 200 * (found & (labels > 0)).sum() / (found.sum() + labels.sum())


def our_groups(texts, encoder, *settings):
    return [
        [each.text for each in group] for group in textkin.dedupe(texts, *settings, encoder=encoder).groups
    ]


def their_groups(texts, model, *settings):
    from semhash import SemHash

    found = SemHash.from_records(texts, model=model).self_deduplicate(*settings)
    groups = {}
    for each in found.filtered:
        groups.setdefault(each.duplicate_of, []).append(each.record)
    return [[first, *others] for first, others in groups.items()]


def dedupe(options):
    """Each at its defaults, and at the settings that are best on dev."""
    sets = {split: lcqmc(options, split) for split in ("dev", "test")}

    def score(groups, split, *settings):
        left, right, labels, encoder = sets[split]
        return f1(groups(list(dict.fromkeys(left + right)), encoder, *settings), left, right, labels)

    heading("lcqmc", "Test F1 at the defaults", "Best on dev", "Dev F1", "Test F1")
    thresholds = (0.8, 0.83, 0.85, 0.87, 0.9)
    for name, groups, settings in (
        ("textkin", our_groups, [(each, overlap) for each in thresholds for overlap in (0, 0.6)]),
        ("semhash", their_groups, [(each,) for each in thresholds]),
    ):
        best, chosen = max((score(groups, "dev", *each), each) for each in settings)
        row(
            name,
            f"{score(groups, 'test'):.1f}",
            chosen,
            f"{best:.1f}",
            f"{score(groups, 'test', *chosen):.1f}",
        )


def static(options):
    """100,000 real questions on semhash's kind of model, with encoding, both at a threshold of 0.9."""
    from model2vec import StaticModel

    texts, encoder = corpus(options.data, "zh_questions", 100_000), textkin.load_encoder(STATIC)
    encoder.encode(texts[:2000])
    heading("100,000 questions", "Seconds", "Repeats", "Peak MB so far")
    for name, groups, load in (
        ("textkin", our_groups, lambda: encoder),
        ("semhash", their_groups, lambda: StaticModel.from_pretrained(STATIC)),
    ):
        found, seconds = timed(groups, texts, load(), 0.9)
        row(name, f"{seconds:.1f}", f"{sum(len(each) - 1 for each in found):,}", peak())


def large(options):
    [texts], encoder = perturbed(options, (0,))
    examples = [(text, number // 5) for number, text in enumerate(texts[:500])]
    heading("100,000 rows", "Seconds", "Peak MB so far")
    for job, given in ((textkin.dedupe, ()), (textkin.cluster, ()), (textkin.classify, (examples,))):
        row(job.__name__, f"{timed(job, texts, *given, encoder=encoder)[1]:.1f}", peak())


if __name__ == "__main__":
    kept_in = Path(tempfile.gettempdir(), "textkin-vectors")
    chosen = arguments(__doc__, part="classify", split="test", encoder="granite", vectors=kept_in)
    parts = (classify, setfit, cluster, match, partners, dedupe, static, large)
    {part.__name__: part for part in parts}[chosen.part](chosen)
