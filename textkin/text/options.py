"""The analyser's options, and the copies that let a collection outlive changes to their files."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from textkin.runtime.cache import cached, content_digest, is_cached
from textkin.text.segmenters import check_method
from textkin.text.segmenters.model_file import model_file, read_model
from textkin.text.wordlists import Entry, fold_entries, pin_stopwords, read_dictionary


@dataclass(frozen=True)
class TextOptions:
    stopwords: str = "none"
    dictionary: str | None = None
    segmenter: str = "jieba"
    """jieba, fmm, bmm, bimm or neural:MODEL."""
    extend: bool = False
    """Whether fmm, bmm and bimm use jieba's words as well as the dictionary's."""
    dictionary_revision: str | None = None
    segmenter_revision: str | None = None

    def pinned(self) -> dict[str, str | None]:
        """The options that name files, with absolute paths and the revisions that are in use."""
        pins = {"stopwords": None if self.stopwords == "none" else pin_stopwords(self.stopwords)}
        if self.dictionary:
            path = Path(self.dictionary).expanduser().resolve()
            pins |= {
                "dictionary": str(path),
                "dictionary_revision": _revision(path, self.dictionary_revision),
            }
        if model := self.segmenter.partition(":")[2]:
            path = model_file(model)
            pins |= {
                "segmenter": f"neural:{path}",
                "segmenter_revision": _revision(path, self.segmenter_revision),
            }
        return pins

    def entries(self) -> tuple[Entry, ...]:
        """The dictionary, folded."""
        if not self.dictionary:
            return ()
        copy = _copy(Path(self.dictionary).expanduser().resolve(), self.dictionary_revision)
        return fold_entries(read_dictionary(str(copy or self.dictionary), self.dictionary))

    def method_and_model(self) -> tuple[str, Path | None]:
        method, _, model = self.segmenter.partition(":")
        check_method(method, model)
        if not model:
            return method, None
        path = model_file(model)
        if not _is_kept(path, self.segmenter_revision):
            read_model(path, model)  # What is not a model is not copied, and is refused by its own name.
        return method, _copy(path, self.segmenter_revision)


def _is_kept(path: Path, revision: str | None) -> bool:
    return bool(revision) and is_cached("originals", [revision, path.suffix])


def _revision(path: Path, wanted: str | None) -> str | None:
    """The one that is wanted if a copy of it is left; otherwise the file's own."""
    if _is_kept(path, wanted):
        return wanted
    return content_digest([path]) if path.is_file() and os.access(path, os.R_OK) else None


def _copy(path: Path, wanted: str | None) -> Path | None:
    if not (revision := _revision(path, wanted)):
        return None
    name = f"file{path.suffix}"  # The suffix says whether it is compressed.
    return (
        cached("originals", [revision, path.suffix], lambda draft: shutil.copyfile(path, draft / name)) / name
    )
