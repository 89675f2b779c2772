"""Each segmenter's accuracy on the PKU test file, and its speed beside the jieba package or a plain loop.

python benchmarks/segmenters.py DATA [--model FILE]

Without a model, one is first trained on pku_train, less the lines that are also in the test file.
"""

import logging
import lzma
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

from harness import arguments, heading, interleave, ratio, row, verdict

from textkin.text.segmenters import load_segmenter
from textkin.text.segmenters.lexicon import jieba_entries
from textkin.text.segmenters.scoring import score, segmented_lines
from textkin.training.segmenter import train_segmenter


def shrinking_window(words):
    """Forward matching as textbooks write it."""
    longest = max(map(len, words))

    def cut(text):
        pieces, start = [], 0
        while start < len(text):
            size = min(longest, len(text) - start)
            while size > 1 and text[start : start + size] not in words:
                size -= 1
            pieces.append(text[start : start + size])
            start += size
        return pieces

    return cut


def each(cut, texts):
    return [cut(text) for text in texts]


def train(folder, gold, output):
    wall, cpu = time.perf_counter(), time.process_time()
    with lzma.open(folder / "pku_train.txt.xz", "rt", encoding="utf-8") as lines:
        result = train_segmenter(lines, output, test=gold)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(
        f"Trained on {result.trained_words:,} words, less {result.repeats_left_out} test lines, in "
        f"{wall:.0f} s ({cpu:.0f} s of CPU). Under 900 s: {'met' if wall < 900 else 'MISSED'}"
    )
    return result.model


def accuracy(gold, known, model):
    heading("Segmenter", "Precision", "Recall", "F1", "Recall on unknown words", "Target")
    for name, segmenter, target in (
        ("jieba", load_segmenter(), ()),
        ("jieba, no HMM", load_segmenter(hmm=False), ()),
        ("bimm, jieba's words", load_segmenter("bimm"), ()),
        ("fmm, PKU's words", load_segmenter("fmm", dictionary=known), (87.4,)),
        ("bmm, PKU's words", load_segmenter("bmm", dictionary=known), ()),
        ("bimm, PKU's words", load_segmenter("bimm", dictionary=known), ()),
        ("bimm, PKU's words, keep_latin", load_segmenter("bimm", dictionary=known, keep_latin=True), ()),
        ("neural", load_segmenter("neural", model=model), (94.5, 96)),
    ):
        found = score(segmenter, gold, known)
        shares = [round(100 * share, 1) for share in (found.precision, found.recall, found.f1)]
        row(name, *shares, f"{100 * found.unknown_recall:.1f}", verdict(shares[2], *target) if target else "")


def speed(texts, known, model, jieba):
    loop, large_loop = (shrinking_window(set(words)) for words in (known, [e[0] for e in jieba_entries()]))
    heading("Segmenter", "Peer", "Same output", "M characters/s", "cut_many", "cut, line by line", "Target")
    for name, segmenter, peer_name, peer, target in (
        ("jieba", load_segmenter(), "jieba", jieba.lcut, 8),
        ("jieba, no HMM", load_segmenter(hmm=False), "jieba", partial(jieba.lcut, HMM=False), 8),
        ("jieba, search", load_segmenter(mode="search"), "jieba", jieba.lcut_for_search, 8),
        ("jieba, full", load_segmenter(mode="full"), "jieba", partial(jieba.lcut, cut_all=True), 8),
        ("fmm, PKU's words", load_segmenter("fmm", dictionary=known), "forward loop", loop, 3),
        ("fmm", load_segmenter("fmm"), "forward loop", large_loop, 3),
        ("bmm", load_segmenter("bmm"), "forward loop", large_loop, 3),
        ("bimm", load_segmenter("bimm"), "forward loop", large_loop, 3),
        ("neural", load_segmenter("neural", model=model), "jieba", jieba.lcut, 1),
    ):
        jobs = {
            "peer": partial(each, peer, texts),
            "many": partial(segmenter.cut_many, texts),
            "one": partial(each, segmenter.cut, texts),
        }
        seconds = interleave(jobs, 3)
        same = sum(ours == theirs for ours, theirs in zip(jobs["many"](), jobs["peer"](), strict=True))
        many, one = (ratio(seconds["peer"], seconds[job]) for job in ("many", "one"))
        rate = sum(map(len, texts)) / min(seconds["many"]) / 1e6
        figures = f"{same / len(texts):.1%}", f"{rate:.1f}", f"{many:.1f}x", f"{one:.1f}x"
        row(name, peer_name, *figures, verdict(many, target))


def main():
    given = arguments(__doc__, model="")
    folder = given.data / "segmentation"
    lines = (folder / "pku_test_gold.txt").read_text(encoding="utf-8").splitlines()
    known = (folder / "pku_training_words.txt").read_text(encoding="utf-8").split()
    gold = segmented_lines(lines)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        import jieba

        jieba.setLogLevel(logging.ERROR)
        jieba.dt.tmp_dir = scratch
        model = given.model or train(folder, lines, Path(scratch))
        accuracy(gold, known, model)
        speed(["".join(words) for words in gold], known, model, jieba)


if __name__ == "__main__":
    main()
