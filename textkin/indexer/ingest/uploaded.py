"""Uploaded files as sources: one with its columns' roles, or several documents and folders."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from textkin.errors import InputError
from textkin.files.documents import DOCUMENT_FORMATS
from textkin.files.folders import walk
from textkin.files.records import Fields, read_records
from textkin.files.source import Source
from textkin.indexer.ingest.read import Skipped, Survey
from textkin.messages import Text

_HIDDEN = (".", "~$")


@dataclass(frozen=True)
class Upload(Source):
    roles: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The fields of `Roles` that are stated. They are remembered as the other options are."""
    root: Path | None = None
    """The temporary folder that stands for the client's. Messages and ids give paths from there."""

    def __post_init__(self) -> None:
        if self.root:
            object.__setattr__(self, "label", self.path.relative_to(self.root).as_posix())


@dataclass(frozen=True)
class Readable:
    documents: list[str]
    tables: list[str]
    """Those outside any folder. Each is uploaded alone, since it has columns of its own."""
    skipped: dict[str, Skipped]


class Tree:
    """A client's files, laid out in an empty folder so that they are walked as a local one is."""

    def __init__(self, place: Path, max_bytes: int | None = None) -> None:
        self._files, self._folders = (
            Upload(root, "", is_copy=True, max_bytes=max_bytes, root=root)
            for root in (place.resolve() / "files", place.resolve() / "folders")
        )
        self._files.path.mkdir()
        self._folders.path.mkdir()

    def create(self, path: str) -> IO[bytes]:
        parts = path.split("/")
        root = (self._folders if len(parts) > 1 else self._files).path
        if (
            not {"", ".", ".."}.isdisjoint(parts)
            or "\0" in path
            or (root / path).parts[-len(parts) :] != (*parts,)
        ):
            raise InputError(
                t"{path[:200]!r} is not a file's path within a folder. Write it as notes/plan.md."
            )
        try:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            return (root / path).open("xb")
        except OSError, ValueError, RecursionError:
            raise InputError(
                t"The path {path[:200]!r} is too long, or is used twice. Rename the file."
            ) from None

    def readable(self, paths: Iterable[str]) -> Readable:
        """By their names alone, so that what would be skipped need not be sent."""
        for path in dict.fromkeys(map(_up_to_hidden, paths)):
            self.create(path).close()
        documents, tables, survey = list[str](), list[str](), Survey()
        for root in (self._files, self._folders):
            for source, objection in walk(root):
                is_named = root is self._files and not source.label.startswith(_HIDDEN)
                if not objection:
                    documents.append(source.label)
                elif is_named and source.format and source.format not in DOCUMENT_FORMATS:
                    tables.append(source.label)
                else:
                    survey.skip(objection, source.label)
        return Readable(documents, tables, survey.skipped)

    def sources(self, survey: Survey) -> Sequence[Source]:
        """Each folder, and each other file that would be read in one. The rest are counted in `survey`."""
        found: list[Source] = []
        for record in read_records(self._files, Fields()):
            if record.text:
                found.append(_as_document(record.source))
            else:
                survey.skip(record.skipped, record.detail or record.source.label)
        for path in sorted(self._folders.path.iterdir()):
            if path.name.startswith(_HIDDEN):
                survey.skip(Text("hidden files and folders"), path.name)
            else:
                found.append(replace(self._folders, path=path))
        if not found:
            raise survey.refusal("There is no document among these files. Choose others.")
        return found


def _as_document(source: Source) -> Source:
    return source if source.format else replace(source, stated_format="text")


def _up_to_hidden(path: str) -> str:
    """Nothing in a hidden folder is looked at, and one such as .git holds many files."""
    parts = path.split("/")
    hidden = (place for place, part in enumerate(parts, 1) if part.startswith(_HIDDEN) and part not in "..")
    return "/".join(parts[: next(hidden, None)])
