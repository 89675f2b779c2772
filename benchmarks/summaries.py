"""Summaries of news against their titles: ROUGE F1 on characters, beside the first sentences.

python benchmarks/summaries.py DATA [--half tuning]
"""

import json
import lzma
import re
import time
from collections import Counter
from itertools import pairwise

import numpy as np
from harness import arguments, heading, row

from textkin.text.sentences import sentence_ends
from textkin.text.summaries import summarize


def units(text):
    return re.findall(r"[a-z0-9]+|[\u4e00-\u9fff]", text.lower())


def common_subsequence(left, right):
    lengths = [0] * (len(right) + 1)
    for unit in left:
        above = lengths.copy()
        for place, other in enumerate(right):
            lengths[place + 1] = above[place] + 1 if unit == other else max(lengths[place], above[place + 1])
    return lengths[-1]


def rouge(summary, title):
    """F1 of ROUGE-1, -2 and -L, then ROUGE-1's recall."""
    ours, theirs = units(summary), units(title)
    singles = (Counter(ours) & Counter(theirs)).total()
    pairs = (Counter(pairwise(ours)) & Counter(pairwise(theirs))).total()
    size = len(ours) + len(theirs)
    longest = common_subsequence(ours, theirs)
    return (
        200 * singles / size,
        200 * pairs / max(size - 2, 1),
        200 * longest / size,
        100 * singles / len(theirs),
    )


def without_headline(text, title):
    """Over a third of the articles open with their own title, which flatters the first sentence."""
    first, _, rest = text.partition("\n")
    wanted = Counter(pairwise(units(title)))
    repeated = (Counter(pairwise(units(first))) & wanted).total() > wanted.total() / 2
    return rest if repeated and "。" not in first and rest.strip() else text


def first_sentences(text, count):
    return text[: sentence_ends(text)[:count][-1]]


def main():
    options = arguments(__doc__, half="held-out")
    with lzma.open(options.data / "corpora" / "zh_news_chinanews.jsonl.xz", "rt", encoding="utf-8") as file:
        articles = [json.loads(line) for line in file][options.half != "tuning" :: 2]
    titles, whole = [each["title"] for each in articles], [each["text"] for each in articles]
    methods = {
        "first sentences": first_sentences,
        "mean": lambda text, count: summarize(text, count, method="mean"),
        "central (the default)": summarize,
    }
    summarize(whole[0], 1)
    for name, texts in (
        ("as published", whole),
        ("headlines removed", [*map(without_headline, whole, titles, strict=False)]),
    ):
        columns = ("ROUGE-1", "ROUGE-2", "ROUGE-L", "ROUGE-1 recall", "Characters", "Articles a second")
        heading(f"{len(texts):,} articles, {name}", "Sentences", *columns)
        for count in (1, 3):
            for label, method in methods.items():
                start = time.perf_counter()
                found = [method(text, count) for text in texts]
                speed = len(texts) / (time.perf_counter() - start)
                scores = np.mean([*map(rouge, found, titles, strict=False)], axis=0)
                length = np.mean([*map(len, found)])
                row(label, count, *(f"{score:.1f}" for score in scores), f"{length:.0f}", f"{speed:,.0f}")


if __name__ == "__main__":
    main()
