"""Cutting Chinese into words, by any of five methods behind one interface."""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Literal, get_args

from textkin.errors import InputError, Option
from textkin.files.source import stamp
from textkin.text.checks import check_choice
from textkin.text.segmenters.base import Segmenter
from textkin.text.segmenters.jieba_modes import Jieba, JiebaFull
from textkin.text.segmenters.matching import MaximumMatcher
from textkin.text.segmenters.model_file import HOW_TO_TRAIN, model_file, read_model
from textkin.text.wordlists import Entry, check_entries, read_dictionary

__all__ = ["METHODS", "Method", "Mode", "Segmenter", "available_methods", "load_segmenter", "segment"]

Method = Literal["jieba", "fmm", "bmm", "bimm", "neural"]
Mode = Literal["precise", "full", "search"]
Dictionary = str | os.PathLike[str] | Iterable[str | Entry]
_Stamped = tuple[str, tuple[int, ...]]
"""A file's name with what tells that it changed."""

METHODS: tuple[str, ...] = get_args(Method)
MODES: tuple[str, ...] = get_args(Mode)
MATCHERS = ("fmm", "bmm", "bimm")


def segment(
    text: str,
    method: str = "jieba",
    *,
    mode: str = "precise",
    hmm: bool = True,
    dictionary: Dictionary | None = None,
    extend: bool = False,
    keep_latin: bool = False,
    model: str | os.PathLike[str] | None = None,
) -> list[str]:
    """The words of a text. Except in jieba's full and search modes, they join back to it.

    The options are those of `load_segmenter`.
    """
    return load_segmenter(
        method, mode=mode, hmm=hmm, dictionary=dictionary, extend=extend, keep_latin=keep_latin, model=model
    ).cut(text)


def load_segmenter(
    method: str = "jieba",
    *,
    mode: str = "precise",
    hmm: bool = True,
    dictionary: Dictionary | None = None,
    extend: bool = False,
    keep_latin: bool = False,
    model: str | os.PathLike[str] | None = None,
) -> Segmenter:
    """A segmenter with `cut(text)` and `cut_many(texts)`: jieba, fmm, bmm, bimm or neural.

    `mode` and `hmm` are jieba's. The mode is `precise`; or `search`, which adds the words inside long words;
    or `full`, which gives every dictionary word. `hmm` guesses words that the dictionary lacks, except in the
    full mode.

    `dictionary` is a file in jieba's format, or a list of words. It adds to what jieba and neural know; fmm,
    bmm and bimm use it alone, unless it is to `extend` jieba's. Those three cut unknown letters and digits
    apart, unless they `keep_latin`. neural needs a trained `model`: a file, or a folder that holds
    segmenter.safetensors.
    """
    check_method(method, model)
    check_choice(mode, "mode", MODES)
    for name, given, takers in (
        ("mode", mode != "precise", ("jieba",)),
        ("hmm", not hmm, ("jieba",)),
        ("keep_latin", keep_latin, MATCHERS),
    ):
        if given and method not in takers:
            raise InputError(
                t"{Option(name)} is an option of {', '.join(takers)}, not of {method}. Leave it out.",
                param=name,
            )
    file, words = None, tuple[Entry, ...]()
    if isinstance(dictionary, str | os.PathLike):
        file = _stamped(os.fspath(dictionary))
    elif dictionary is not None:
        words = check_entries(dictionary)
    weights = _stamped(str(model_file(os.fspath(model)))) if model else None
    builtin = dictionary is None or bool(extend)
    return _load(method, mode, bool(hmm), file, words, builtin, bool(keep_latin), weights)


def available_methods(model: str | None) -> list[str]:
    return [method for method in METHODS if model or method != "neural"]


def check_method(method: str, model: object) -> None:
    if method not in METHODS:
        raise InputError(
            t"There is no segmenter {method!r}. Choose from {', '.join(METHODS)}.", param="method"
        )
    if method == "neural" and not model:
        raise InputError(
            t"neural needs a model, and none comes with textkin. {HOW_TO_TRAIN} "
            t"Then give it as {Option('model', 'MODEL')}, or to an encoder as segmenter=neural:MODEL.",
            param="model",
        )
    if method != "neural" and model:
        raise InputError(
            t"{method} takes no model. Choose the method neural, or leave it out.", param="model"
        )


def _stamped(path: str) -> _Stamped:
    return path, stamp(path)


@lru_cache(maxsize=8)
def _load(
    method: str,
    mode: str,
    hmm: bool,
    file: _Stamped | None,
    words: tuple[Entry, ...],
    builtin: bool,
    keep_latin: bool,
    model: _Stamped | None,
) -> Segmenter:
    entries = read_dictionary(file[0]) if file else words
    if model:
        from textkin.text.segmenters.neural import NeuralSegmenter

        if entries:
            plain = _load(method, mode, hmm, None, (), True, keep_latin, model)
            assert isinstance(plain, NeuralSegmenter)
            return plain.having([entry.word for entry in entries if entry.count != 0])
        return NeuralSegmenter(read_model(Path(model[0]), model[0]))
    if method in MATCHERS:
        return MaximumMatcher(method, entries, builtin=builtin, keep_latin=keep_latin)
    return JiebaFull(entries) if mode == "full" else Jieba(entries, search=mode == "search", hmm=hmm)
