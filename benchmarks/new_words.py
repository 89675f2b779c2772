"""What `new_words` finds in questions and in raw PKU text, and its cost on 10 million characters."""

import json
import lzma
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import arguments, corpus, documents, heading, pairs, row

import textkin

if __name__ == "__main__":
    data = arguments(__doc__).data
    heading("what", "measured", "target")
    top = [each.word for each in textkin.new_words(corpus(data, "zh_questions"), 20)]
    row("top 20 of zh_questions", " ".join(top), "met" if {"花呗", "借呗"} <= set(top) else "MISSED")

    gold = [
        line.split() for line in (data / "segmentation/pku_test_gold.txt").read_text("utf-8").splitlines()
    ]
    words = {word for line in gold for word in line}
    found = textkin.new_words(["".join(line) for line in gold if line], 500)
    row(
        "gold words among the top 500 of PKU's test text",
        f"{sum(each.word in words for each in found) / 500:.1%}",
        "",
    )

    texts = [
        text for path in sorted(data.glob("corpora/zh_*.txt.xz")) for text in corpus(data, path.name[:-7])
    ]
    with lzma.open(data / "corpora/zh_news_chinanews.jsonl.xz", "rt", encoding="utf-8") as file:
        texts += [json.loads(line)["text"] for line in file]
    texts += documents(data, "cmrc2018").values()
    for name in ("atec.dev", "lcqmc.dev", "lcqmc.test", "pawsx-zh.dev", "stsb-zh.train"):
        left, right, _ = pairs(data, name)
        texts += left + right
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "corpus.txt").write_text("\n".join(texts), encoding="utf-8")
        start = time.perf_counter()
        command = [sys.executable, "-m", "textkin", "new-words", f"{folder}/corpus.txt"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    seconds, megabytes, size = time.perf_counter() - start, usage.ru_maxrss / 1024, sum(map(len, texts))
    met = not status and size >= 10**7 and seconds < 60 and megabytes < 2000
    row(
        f"the command on {size:,} characters",
        f"{seconds:.1f} s, {megabytes:,.0f} MB",
        f"60 s, 2 GB: {'met' if met else 'MISSED'}",
    )
