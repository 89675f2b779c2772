"""Cutting Chinese into words."""

from collections.abc import Callable, Sequence

from textkin.text.wordlists import Entry

Cut = Callable[[str], list[str]]
"""The pieces join back to the text."""


def jieba(entries: Sequence[Entry] = ()) -> Cut:
    import rjieba

    if not entries:
        return rjieba.cut
    # An instance of its own, complete before it is shared: adding a word during a cut raises.
    segmenter = rjieba.Jieba()
    for entry in entries:
        segmenter.add_word(entry.word, entry.count, None)
    return segmenter.cut
