"""Where `word2vec` gets a word's vector: a file, or the default model."""

import json
import logging
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from textkin.chinese import is_chinese
from textkin.embeddings.registry import load_encoder
from textkin.errors import ModelError
from textkin.files.source import Source
from textkin.files.word_vectors import read_word_vectors
from textkin.messages import Text
from textkin.runtime.cache import cached, content_digest, is_cached
from textkin.runtime.network import Floats
from textkin.text.analyser import VERSION, word_ids
from textkin.text.counts import find
from textkin.text.folding import Flags, fold_words

log = logging.getLogger(__name__)


class WordSource(Protocol):
    dim: int
    revision: str | None
    fingerprint: dict[str, Any]

    def vectors(self, words: list[str]) -> Floats:
        """A row for each folded word: zeros for one that is not known."""
        ...


class ModelWords:
    """Each word is a text of its own to the default sentence model."""

    def __init__(self, **options: object) -> None:
        self._encoder = load_encoder("sbert", **options)
        self.dim, self.revision = self._encoder.dim, self._encoder.spec.options.get("revision")
        self.fingerprint = {"weights": self._encoder.fingerprint["weights"]}

    def vectors(self, words: list[str]) -> Floats:
        return np.asarray(self._encoder.embed(words).comparable())


class FileWords:
    """A file of vectors, converted once and then memory-mapped."""

    def __init__(self, path: Path, revision: str | None) -> None:
        # The converted copy outlives a change to the file, so a collection keeps its own vectors.
        if not (revision and is_cached("words", [VERSION, revision])):
            if not path.is_file():
                raise ModelError(t"There is no file {path}. Give word2vec:FILE a file of word vectors.")
            revision = content_digest([path])
        folder = cached("words", [VERSION, revision], lambda draft: _convert(path, draft))
        notes = json.loads((folder / "notes.json").read_bytes())
        self._ids, self._rows = (
            np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in ("ids", "rows")
        )
        self.dim: int = notes["dim"]
        self._vectors = np.asarray(np.memmap(folder / "vectors.f32", "<f4", "r")).reshape(-1, self.dim)
        self.revision: str | None = revision
        self.fingerprint: dict[str, Any] = {"vectors": revision}

    def vectors(self, words: list[str]) -> Floats:
        vectors, present = self._exactly(words)
        for place in np.flatnonzero(~present).tolist():
            if len(words[place]) > 1 and is_chinese(words[place]):
                characters, known = self._exactly(list(words[place]))
                vectors[place] = characters.sum(axis=0) / max(int(known.sum()), 1)
        return vectors

    def _exactly(self, words: list[str]) -> tuple[Floats, Flags]:
        places, present = find(self._ids, word_ids([word.replace(" ", "_") for word in words]))
        vectors = np.zeros((len(words), self.dim), np.float32)
        vectors[present] = self._vectors[self._rows[places[present]]]
        return vectors, present


def _convert(path: Path, folder: Path) -> None:
    log.info(Text(t"Converting {path}, once."))
    variants: list[bool] = []
    ids, skipped = [], 0
    with (folder / "vectors.f32").open("wb") as sink:
        for raw, vectors in read_word_vectors(Source(path, str(path))):
            decoded = [word.decode(errors="replace") for word in raw]
            whole = ["\ufffd" not in word and "\n" not in word for word in decoded]
            words = [word.replace(" ", "_") for word, keep in zip(decoded, whole, strict=True) if keep]
            folded, skipped = fold_words(words), skipped + len(raw) - len(words)
            ids.append(word_ids(folded))
            variants += map(str.__ne__, words, folded, strict=False)
            sink.write(vectors[whole].astype("<f4").tobytes())
    if skipped > len(variants):
        raise ModelError(t"Most words in {path} are not UTF-8. Convert the file to UTF-8.")
    if skipped:
        log.warning(Text(t"{path}: skipped {skipped} words that are not valid UTF-8."))
    # Of "Apple" and "apple", the spelling that needs no folding wins; otherwise the earlier one.
    every = np.concatenate(ids)
    rows = np.lexsort((np.array(variants), every))
    np.save(folder / "ids.npy", every[rows])
    np.save(folder / "rows.npy", rows)
    (folder / "notes.json").write_text(json.dumps({"dim": vectors.shape[1]}))
