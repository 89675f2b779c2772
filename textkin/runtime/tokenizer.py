"""Text to token ids, exactly as transformers would give them."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

import tokenizers
from tokenizers import normalizers, pre_tokenizers

from textkin.errors import ModelError, TextkinError
from textkin.runtime.cache import cached, in_use, shared
from textkin.runtime.excerpts import Excerpts, write_excerpts
from textkin.runtime.hub import ModelFiles
from textkin.runtime.samples import sample_texts
from textkin.runtime.torch import transformers_tokenizer

_VERSION = 2
_PROBES = ("refund", "如何重置密码？", "Where is order 42?", "7 days, or more.")
_LEAST_CHINESE = 0.8
"""The share of everyday Chinese characters that a vocabulary has if its model has learnt the language."""


class Frame(NamedTuple):
    """The tokens before a text, a prompt that is tokenised with it, and the tokens after it."""

    opening: list[int]
    prompt: str
    closing: list[int]


class Tokenizer:
    """Never truncates or pads, and never changes once loaded, so threads can share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._whole: tokenizers.Tokenizer | None = None
        self._loading = threading.Lock()
        self._excerpts = Excerpts.read(folder)
        marks = json.loads((folder / "marks.json").read_bytes())
        self.opening: list[int] = marks["single"][0]
        self.closing: list[int] = marks["single"][1]
        self._pair: list[list[int]] = marks["pair"]
        self.type_separator: int | None = marks["type_separator"]
        """The special token after which a pair has the second token type, if the model is given types."""
        self.size: int = marks["size"]
        self.meaningless = frozenset(marks["meaningless"])
        """The unknown token and the bare word boundary."""
        self.spells_capitals: bool = marks["spells_capitals"]
        self.reads_chinese: bool = marks["reads_chinese"]

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        """Each text's tokens, without `opening` and `closing`."""
        tokenizer, renumbered = self._suited(texts)
        rows = (
            [tokenizer.encode(texts[0], add_special_tokens=False)]
            if len(texts) == 1
            else tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
        )
        return [[renumbered[id_] for id_ in row.ids] if renumbered else row.ids for row in rows]

    def pair(self, first: list[int], second: list[int]) -> list[int]:
        """Two texts' tokens as one row, for a cross-encoder."""
        opening, middle, closing = self._pair
        # Spelt out in the first text, the separator would switch the token type too soon.
        return [
            *opening,
            *(token for token in first if token != self.type_separator),
            *middle,
            *second,
            *closing,
        ]

    def starts(self, texts: Sequence[str]) -> list[list[int]]:
        """The character at which each token of each text starts."""
        rows = self._suited(texts)[0].encode_batch(list(texts), add_special_tokens=False) if texts else []
        return [[start for start, _ in row.offsets] for row in rows]

    def load(self) -> Self:
        """Reads the whole vocabulary now."""
        self._loaded()
        return self

    def _suited(self, texts: Sequence[str]) -> tuple[tokenizers.Tokenizer, list[int] | None]:
        """A tokenizer for these texts and, if it is an excerpt, the true id of each of its pieces."""
        if self._whole is None and self._excerpts and self._excerpts.suits(texts):
            return self._excerpts.excerpt(texts)
        return self._loaded(), None

    def _loaded(self) -> tokenizers.Tokenizer:
        with self._loading:
            if self._whole is None:
                self._whole = _read(self.folder / "tokenizer.json")
            return self._whole


def has_plain_tokenizer(files: ModelFiles) -> bool:
    """Whether the tokenizer can be built without transformers."""
    kind = _kind(files)
    if (files.folder / "tokenizer.json").is_file():
        return kind in ("Bert", "Roberta", "XLMRoberta", "PreTrained", "TokenizersBackend")
    return (files.folder / "vocab.txt").is_file() and kind == "Bert"


def load_tokenizer(files: ModelFiles, *, lower: bool = False, as_saved: bool = False) -> Tokenizer:
    """The model's tokenizer. `lower` lower-cases text first; `as_saved` reads tokenizer.json alone."""
    settings = files.settings("tokenizer_config.json")

    def build(folder: Path) -> None:
        try:
            tokenizer = _read(files.folder / "tokenizer.json") if as_saved else _as_transformers_builds(files)
        except TextkinError:
            raise
        except Exception as error:  # tokenizers raises the bare base class.
            raise ModelError(
                t"Cannot read the tokenizer of {files.name}: {error}. Fetch it again."
            ) from error
        inputs = settings.get("model_input_names") or ["token_type_ids"] * (_kind(files) == "Bert")
        _write(tokenizer, folder, lower=lower, gives_types="token_type_ids" in inputs)

    return open_tokenizer(cached("tokenizers", [_VERSION, files.digest, settings, lower, as_saved], build))


def open_tokenizer(folder: Path) -> Tokenizer:
    return shared(folder, lambda: Tokenizer(folder))


def tokenizers_in_use() -> list[Path]:
    return [each.folder for each in in_use() if isinstance(each, Tokenizer)]


def chat_frame(files: ModelFiles, tokenizer: Tokenizer, templated: Callable[[str], list[int]]) -> Frame:
    """What a chat template puts around any text, worked out from the tokens that it gives for a few."""
    rows = list(map(templated, _PROBES))
    opening = _shared_start(rows)
    closing = _shared_start([row[len(opening) :][::-1] for row in rows])[::-1]
    for gap in ("", " "):  # A space before the text can be part of its first token.
        if rows == [[*opening, *ids, *closing] for ids in tokenizer.ids([gap + text for text in _PROBES])]:
            return Frame(opening, gap, closing)
    raise ModelError(
        t"The chat template of {files.name} does more than put fixed tokens around a text, "
        t"so textkin cannot apply it. Choose another model, or add chat_template=false to go without it."
    )


def _shared_start(rows: list[list[int]]) -> list[int]:
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))]


def _read(path: Path) -> tokenizers.Tokenizer:
    return tokenizers.Tokenizer.from_buffer(path.read_bytes())


def _kind(files: ModelFiles) -> str:
    named: str = files.settings("tokenizer_config.json").get("tokenizer_class") or ""
    usual = {"bert": "Bert", "roberta": "Roberta", "xlm-roberta": "XLMRoberta", "modernbert": "PreTrained"}
    kind = named.removesuffix("Fast").removesuffix("Tokenizer")
    return kind or usual.get(files.settings("config.json").get("model_type"), "")


def _as_transformers_builds(files: ModelFiles) -> tokenizers.Tokenizer:
    """transformers lets tokenizer_config.json and the tokenizer's class overrule tokenizer.json."""
    kind, settings = _kind(files), files.settings("tokenizer_config.json")
    if not has_plain_tokenizer(files):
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


def _write(tokenizer: tokenizers.Tokenizer, folder: Path, *, lower: bool, gives_types: bool) -> None:
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if lower:
        steps = [normalizers.Lowercase(), *filter(None, [tokenizer.normalizer])]
        tokenizer.normalizer = normalizers.Sequence(steps)
    serialised = tokenizer.to_str()
    (folder / "tokenizer.json").write_text(serialised, encoding="utf-8")
    description = json.loads(serialised)
    write_excerpts(description, folder)

    model = description["model"]
    unknown = model.get("unk_id", tokenizer.token_to_id(model.get("unk_token") or ""))
    single, pair = tokenizer.encode("a"), tokenizer.encode("a", "b")
    last_of_first_type = pair.ids[pair.type_ids.index(1) - 1] if 1 in pair.type_ids else None
    marks = {
        "size": tokenizer.get_vocab_size(),
        "single": _special_tokens(single),
        "pair": _special_tokens(pair),
        "type_separator": last_of_first_type if gives_types else None,
        "meaningless": [token for token in (unknown, tokenizer.token_to_id("▁")) if token is not None],
        "spells_capitals": unknown not in tokenizer.encode("ABCDEFGHIJKLM NOPQRSTUVWXYZ").ids,
        "reads_chinese": _share_spelt(tokenizer, "".join(sample_texts()["zh"]), unknown) >= _LEAST_CHINESE,
    }
    (folder / "marks.json").write_text(json.dumps(marks))


def _special_tokens(encoding: tokenizers.Encoding) -> list[list[int]]:
    """Those before the first text, and those after each text."""
    runs: list[list[int]] = [[] for _ in range(encoding.n_sequences + 1)]
    texts = 0
    for token, special, previous in zip(
        encoding.ids, encoding.special_tokens_mask, [1, *encoding.special_tokens_mask], strict=False
    ):
        if special:
            runs[texts].append(token)
        else:
            texts += previous
    return runs


def _share_spelt(tokenizer: tokenizers.Tokenizer, text: str, unknown: int | None) -> float:
    """Of the text's characters, those that are neither unknown nor split into bytes."""
    encoding = tokenizer.encode(text, add_special_tokens=False)
    spans = [span for token, span in zip(encoding.ids, encoding.offsets, strict=True) if token != unknown]
    covered = Counter(place for span in spans for place in range(*span))
    return sum(count == 1 for count in covered.values()) / len(text)
