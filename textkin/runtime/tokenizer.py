"""Text to token ids, exactly as transformers would give them."""

import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from tokenizers import normalizers, pre_tokenizers

from textkin.errors import ModelError, TextkinError
from textkin.runtime.cache import cached, shared
from textkin.runtime.hub import ModelFiles

_VERSION = 1
EXCERPT_CHARACTERS = 40_000
_EXCERPT_BUDGET, _COST_OF_A_CALL = 200_000, 100
"""In characters. By then, the excerpts have taken as long as loading the whole vocabulary does."""


class Tokenizer:
    """Never truncates or pads, and never changes once loaded, so threads can share it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._whole: tokenizers.Tokenizer | None = None
        self._loading = threading.Lock()
        self._excerpts = _UnigramExcerpts(folder) if (folder / "pieces.npy").exists() else None
        marks = json.loads((folder / "marks.json").read_bytes())
        self.opening: list[int] = marks["opening"]
        self.closing: list[int] = marks["closing"]
        self.meaningless = frozenset(marks["meaningless"])
        """The unknown token and the bare word boundary."""
        self.spells_capitals: bool = marks["spells_capitals"]

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's tokens, without `opening` and `closing`."""
        tokenizer, renumbered = self._suited(texts)
        rows = (
            [tokenizer.encode(texts[0], add_special_tokens=False)]
            if len(texts) == 1
            else tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
        )
        return [[renumbered[id_] for id_ in row.ids] if renumbered else row.ids for row in rows]

    def starts(self, texts: Sequence[str]) -> list[list[int]]:
        """The character at which each token of each text starts."""
        rows = self._suited(texts)[0].encode_batch(list(texts), add_special_tokens=False) if texts else []
        return [[start for start, _ in row.offsets] for row in rows]

    def _suited(self, texts: Sequence[str]) -> tuple[tokenizers.Tokenizer, list[int] | None]:
        """A tokenizer for these texts and, if it is an excerpt, the true id of each of its pieces."""
        if self._whole is None and self._excerpts and self._excerpts.suits(texts):
            return self._excerpts.excerpt(texts)
        return self._loaded(), None

    def _loaded(self) -> tokenizers.Tokenizer:
        with self._loading:
            if self._whole is None:
                self._whole = _read(self._folder / "tokenizer.json")
            return self._whole


class _UnigramExcerpts:
    """Tokenises a little text with only those pieces of the vocabulary that occur in it.

    A multilingual Unigram vocabulary takes a second and 280 MB to load, which is most of a
    one-query process. No other piece can lie on a text's best path, so the tokens are the same.
    """

    def __init__(self, folder: Path) -> None:
        self._steps = _read(folder / "steps.json")
        self._pieces, self._scores, self._ids = (
            np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in ("pieces", "scores", "ids")
        )
        notes = json.loads((folder / "unigram.json").read_bytes())
        self._added: list[str] = notes["added"]
        self._fixed: list[int] = notes["fixed"]
        self._spent = 0

    def suits(self, texts: Sequence[str]) -> bool:
        size = sum(map(len, texts))
        self._spent += size + _COST_OF_A_CALL
        affordable = size <= EXCERPT_CHARACTERS and self._spent <= _EXCERPT_BUDGET
        return affordable and not any(token in text for text in texts for token in self._added)

    def excerpt(self, texts: Sequence[str]) -> tuple[tokenizers.Tokenizer, list[int]]:
        normalise, split = self._steps.normalizer.normalize_str, self._steps.pre_tokenizer.pre_tokenize_str
        words = {word for text in texts for word, _ in split(normalise(text))}
        width = self._pieces.itemsize // 4
        substrings = {
            word[start:end]
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(start + width, len(word)) + 1)
        }
        wanted = np.array(list(substrings), dtype=self._pieces.dtype)
        places = self._pieces.searchsorted(wanted).clip(max=len(self._pieces) - 1)
        kept = list(dict.fromkeys(self._fixed + places[self._pieces[places] == wanted].tolist()))
        vocabulary = list(zip(self._pieces[kept].tolist(), self._scores[kept].tolist(), strict=True))
        tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(vocabulary, 0, False))
        tokenizer.normalizer, tokenizer.pre_tokenizer = self._steps.normalizer, self._steps.pre_tokenizer
        return tokenizer, self._ids[kept].tolist()

    @staticmethod
    def write(description: dict[str, Any], folder: Path) -> None:
        model, added = description["model"], description["added_tokens"]
        plain = model["type"] == "Unigram" and model["unk_id"] is not None and not model["byte_fallback"]
        if not (plain and description["normalizer"] and description["pre_tokenizer"]):
            return
        pieces, scores = (np.array(column) for column in zip(*model["vocab"], strict=True))
        order = pieces.argsort()
        for name, column in (("pieces", pieces[order]), ("scores", scores[order]), ("ids", order)):
            np.save(folder / f"{name}.npy", column)
        # An unknown character's penalty derives from the lowest score, so that piece always stays.
        fixed = order.argsort()[[model["unk_id"], scores.argmin()]].tolist()
        notes = {"added": [token["content"] for token in added], "fixed": fixed}
        (folder / "unigram.json").write_text(json.dumps(notes))
        steps = {
            **description,
            "added_tokens": [],
            "model": {**model, "unk_id": 0, "vocab": [["<unk>", 0.0]]},
        }
        (folder / "steps.json").write_text(json.dumps(steps))


def has_plain_tokenizer(files: ModelFiles) -> bool:
    """Whether the tokenizer can be built without transformers."""
    if (files.folder / "tokenizer.json").is_file():
        return True
    return (files.folder / "vocab.txt").is_file() and _kind(files) == "Bert"


def load_tokenizer(files: ModelFiles, *, lower: bool = False) -> Tokenizer:
    """The model's tokenizer; with `lower`, it lower-cases text first."""

    def build(folder: Path) -> None:
        try:
            tokenizer = _as_transformers_builds(files)
        except TextkinError:
            raise
        except Exception as error:  # tokenizers raises the bare base class.
            raise ModelError(
                f"Cannot read the tokenizer of {files.name}: {error}. Fetch it again."
            ) from error
        _write(tokenizer, folder, lower=lower)

    key = [_VERSION, files.digest, files.settings("tokenizer_config.json"), lower]
    folder = cached("tokenizers", key, build)
    return shared(folder, lambda: Tokenizer(folder))


def _read(path: Path) -> tokenizers.Tokenizer:
    return tokenizers.Tokenizer.from_buffer(path.read_bytes())


def _kind(files: ModelFiles) -> str:
    named: str = files.settings("tokenizer_config.json").get("tokenizer_class") or ""
    usual = {"bert": "Bert", "roberta": "Roberta", "xlm-roberta": "XLMRoberta"}
    kind = named.removesuffix("Fast").removesuffix("Tokenizer")
    return kind or usual.get(files.settings("config.json").get("model_type"), "")


def _as_transformers_builds(files: ModelFiles) -> tokenizers.Tokenizer:
    """transformers lets tokenizer_config.json and the tokenizer's class overrule tokenizer.json."""
    kind, settings = _kind(files), files.settings("tokenizer_config.json")
    if not has_plain_tokenizer(files) or kind not in (
        "Bert",
        "Roberta",
        "XLMRoberta",
        "PreTrained",
        "TokenizersBackend",
    ):
        from textkin.runtime.torch import transformers_tokenizer

        return transformers_tokenizer(files)
    if (files.folder / "tokenizer.json").is_file():
        tokenizer = _read(files.folder / "tokenizer.json")
    else:
        wordpiece = tokenizers.BertWordPieceTokenizer(str(files.folder / "vocab.txt"))
        tokenizer = tokenizers.Tokenizer.from_str(wordpiece.to_str())
    if kind == "Bert":
        tokenizer.normalizer = normalizers.BertNormalizer(
            handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
            strip_accents=settings.get("strip_accents"),
            lowercase=settings.get("do_lower_case", True),
        )
    elif kind == "Roberta":
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(
            add_prefix_space=settings.get("add_prefix_space", False)
        )
    elif kind == "XLMRoberta":
        scheme = "always" if settings.get("add_prefix_space", True) else "never"
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(prepend_scheme=scheme)]
        )
    return tokenizer


def _write(tokenizer: tokenizers.Tokenizer, folder: Path, *, lower: bool) -> None:
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if lower:
        steps = [normalizers.Lowercase(), *filter(None, [tokenizer.normalizer])]
        tokenizer.normalizer = normalizers.Sequence(steps)
    serialised = tokenizer.to_str()
    (folder / "tokenizer.json").write_text(serialised, encoding="utf-8")
    description = json.loads(serialised)
    _UnigramExcerpts.write(description, folder)

    model = description["model"]
    unknown = model.get("unk_id", tokenizer.token_to_id(model.get("unk_token") or ""))
    sample = tokenizer.encode("a")
    own = [place for place, special in enumerate(sample.special_tokens_mask) if not special]
    marks = {
        "opening": sample.ids[: own[0]],
        "closing": sample.ids[own[-1] + 1 :],
        "meaningless": [token for token in (unknown, tokenizer.token_to_id("▁")) if token is not None],
        "spells_capitals": unknown not in tokenizer.encode("ABCDEFGHIJKLM NOPQRSTUVWXYZ").ids,
    }
    (folder / "marks.json").write_text(json.dumps(marks))
