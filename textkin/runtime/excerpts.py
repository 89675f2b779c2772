"""Tokenising a little text with only those pieces of the vocabulary that occur in it.

A multilingual vocabulary takes a second and hundreds of megabytes to load, which is most of a one-query
process. Neither Unigram nor BPE can use a piece that the text lacks, so the tokens are the same.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

EXCERPT_CHARACTERS = 20_000
_BUDGET, _COST_OF_A_CALL = 200_000, 100
"""In characters. By then, the excerpts have taken about as long as loading the whole vocabulary does."""
_NOTES = "excerpts.json"


class Excerpts:
    def __init__(self, folder: Path) -> None:
        self._steps = tokenizers.Tokenizer.from_buffer((folder / "steps.json").read_bytes())
        self._tables = {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in folder.glob("*.npy")}
        self._notes = json.loads((folder / _NOTES).read_bytes())
        self._spent = 0

    @staticmethod
    def read(folder: Path) -> Excerpts | None:
        return Excerpts(folder) if (folder / _NOTES).exists() else None

    def suits(self, texts: Sequence[str]) -> bool:
        size = sum(map(len, texts))
        self._spent += size + _COST_OF_A_CALL
        affordable = size <= EXCERPT_CHARACTERS and self._spent <= _BUDGET
        return affordable and not any(token in text for text in texts for token in self._notes["added"])

    def excerpt(self, texts: Sequence[str]) -> tuple[tokenizers.Tokenizer, list[int]]:
        """A tokenizer for these texts, and the true id of each of its pieces."""
        steps = self._steps
        normalised = map(steps.normalizer.normalize_str, texts) if steps.normalizer else texts
        words = {word for text in normalised for word, _ in steps.pre_tokenizer.pre_tokenize_str(text)}
        pieces = self._notes["fixed"] | self._pieces_in(words)
        model: tokenizers.models.Model
        if "scores" in self._tables:
            scores = self._tables["scores"][list(pieces.values())].tolist()
            model = tokenizers.models.Unigram(list(zip(pieces, scores, strict=True)), 0, False)
        else:
            # BPE drops a character that it lacks, after which its neighbours can merge.
            if lacking := dict.fromkeys(map(ord, set("".join(words)) - pieces.keys())):
                pieces |= self._pieces_in({word.translate(lacking) for word in words} - words)
            numbers = {piece: number for number, piece in enumerate(pieces)}
            model = tokenizers.models.BPE(
                numbers, self._merges(pieces), ignore_merges=self._notes["ignore_merges"]
            )
        tokenizer = tokenizers.Tokenizer(model)
        for step in ("normalizer", "pre_tokenizer", "post_processor"):
            setattr(tokenizer, step, getattr(steps, step))
        return tokenizer, list(pieces.values())

    def _pieces_in(self, words: Iterable[str]) -> dict[str, int]:
        """Lengthens each substring for as long as some piece starts with it."""
        hashes, pieces, length = self._tables["prefixes"], {}, 1
        places = [(word, start) for word in words for start in range(len(word))]
        while places:
            substrings = [word[start : start + length] for word, start in places]
            wanted = _hashes(substrings)
            rows = hashes.searchsorted(wanted).clip(max=len(hashes) - 1)
            found = np.flatnonzero(hashes[rows] == wanted)
            ids = self._tables["ids"][rows[found]].tolist()
            pieces.update({substrings[each]: id_ for each, id_ in zip(found, ids, strict=True) if id_ >= 0})
            places = [places[each] for each in found if places[each][1] + length < len(places[each][0])]
            length += 1
        return pieces

    def _merges(self, pieces: dict[str, int]) -> list[tuple[str, str]]:
        """Those that make these pieces, in the vocabulary's order."""
        starts, merges = self._tables["merge_starts"], self._tables["merges"]
        ranked = sorted(
            (rank, piece[:cut], piece[cut:])
            for piece, id_ in pieces.items()
            for rank, cut in merges[starts[id_] : starts[id_ + 1]].tolist()
        )
        return [(left, right) for _, left, right in ranked]


def write_excerpts(description: dict[str, Any], folder: Path) -> None:
    """The tables that `Excerpts` reads, from a tokenizer's JSON; nothing if it is of another kind."""
    model, added = description["model"], description["added_tokens"]
    if not description["pre_tokenizer"] or model.get("byte_fallback"):
        return
    notes: dict[str, Any] = {"added": [token["content"] for token in added], "fixed": {}}
    if model["type"] == "Unigram" and model["unk_id"] is not None:
        pieces = {piece: id_ for id_, (piece, _) in enumerate(model["vocab"])}
        tables = {"scores": np.array([score for _, score in model["vocab"]])}
        # An unknown character's penalty derives from the lowest score, so that piece always stays.
        notes["fixed"] = {
            model["vocab"][id_][0]: id_ for id_ in (model["unk_id"], int(tables["scores"].argmin()))
        }
    elif model["type"] == "BPE" and not any(
        model[setting]
        for setting in ("unk_token", "dropout", "continuing_subword_prefix", "end_of_word_suffix")
    ):
        pieces, notes["ignore_merges"] = model["vocab"], model["ignore_merges"]
        made = np.array([pieces[left + right] for left, right in model["merges"]], np.int64)
        ranks, cuts = made.argsort(), np.array([len(left) for left, _ in model["merges"]])
        tables = {
            "merges": np.column_stack([ranks, cuts[ranks]]).astype(np.int32),
            "merge_starts": made[ranks].searchsorted(np.arange(max(pieces.values()) + 2)),
        }
    else:
        return
    prefixes = {piece[:end]: -1 for piece in pieces for end in range(1, len(piece))} | pieces
    hashes = _hashes(prefixes)
    order = hashes.argsort()
    tables |= {"prefixes": hashes[order], "ids": np.fromiter(prefixes.values(), np.int32)[order]}
    for name, table in tables.items():
        np.save(folder / f"{name}.npy", table)
    steps = {**description, "added_tokens": [], "model": {"type": "BPE", "vocab": {}, "merges": []}}
    (folder / "steps.json").write_text(json.dumps(steps))
    (folder / _NOTES).write_text(json.dumps(notes))


def _hashes(strings: Iterable[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, strings)), np.uint64)
