"""Keywords beside jieba's extract_tags and YAKE: mean F1 per document, and speed.

python benchmarks/keywords.py DATA [--split dev]
"""

import logging
import re
import statistics
from functools import partial

import jieba.analyse
import Stemmer
import yake
from harness import arguments, heading, interleave, json_lines, ratio, row, verdict

from textkin.text import stemming
from textkin.text.keywords import _built, keywords, keywords_many

PORTER = Stemmer.Stemmer("porter")


def exact(term):
    return term.strip().lower()


def stemmed(term):
    return " ".join(PORTER.stemWords(re.findall(r"\w+", term.lower())))


def mean_f1(found, rows, same):
    """Every author's keyword counts, even those that are not in the text."""
    scores = []
    for keys, each in zip(found, rows, strict=True):
        gold = set(map(same, each["keywords"]))
        scores.append(2 * len(gold & {same(term) for term, _ in keys}) / (len(keys) + len(gold)))
    return 100 * statistics.mean(scores)


def each(extract, texts):
    return [extract(text) for text in texts]


def afresh(job):
    """Without the words that textkin remembers from earlier rounds."""
    _built.cache_clear()
    stemming._known.clear()
    return job()


def main():
    options = arguments(__doc__, split="test", rounds=5)
    jieba.setLogLevel(logging.ERROR)
    sets = [
        ("csl", 5, exact, 26, 31, "jieba", partial(jieba.analyse.extract_tags, topK=5, withWeight=True)),
        ("inspec", 10, stemmed, 34, 39, "YAKE", yake.KeywordExtractor(lan="en", top=10).extract_keywords),
    ]
    for name, k, same, must, aim, peer, extract in sets:
        rows = [
            r for r in json_lines(options.data / "keywords" / f"{name}.jsonl") if r["split"] == options.split
        ]
        texts = [f"{r['title']}\n{r['text']}" for r in rows]
        alone, batch = partial(each, partial(keywords, k=k), texts), partial(keywords_many, texts, k)
        jobs = {
            peer: partial(each, extract, texts),
            "one at a time, every word new at first": partial(afresh, alone),
            "one at a time": alone,
            "one batch, every word new at first": partial(afresh, batch),
            "one batch": batch,
            "one batch, against the split as corpus": partial(batch, corpus=texts),
        }
        seconds = interleave(jobs, options.rounds)
        heading(f"{name} {options.split}", f"F1 at {k}", "Target", "Texts a second", f"Against {peer}")
        for label, job in jobs.items():
            f1, speed = mean_f1(job(), rows, same), len(texts) / statistics.median(seconds[label])
            times = ratio(seconds[peer], seconds[label])
            judged = (
                ("", "") if label == peer else (verdict(f1, must, aim), f"{times:.1f}x; {verdict(times, 2)}")
            )
            row(label, f"{f1:.1f}", judged[0], f"{speed:,.0f}", judged[1])
        bodies = [r["text"] for r in rows]
        for label, found in (
            ("without titles", keywords_many(bodies, k)),
            (f"{peer} without titles", each(extract, bodies)),
        ):
            row(label, f"{mean_f1(found, rows, same):.1f}", "", "", "")


if __name__ == "__main__":
    main()
