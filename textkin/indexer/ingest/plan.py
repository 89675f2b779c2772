"""Which known source each given file is, and so how it is read and whose records it takes over."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textkin.errors import ConflictError, InputError, Message, Option
from textkin.files.documents import DOCUMENT_FORMATS
from textkin.files.records import Fields, printable
from textkin.files.roles import Roles
from textkin.files.source import Source
from textkin.files.workbooks import sheet_names
from textkin.indexer.ingest.read import UPLOAD, RecordReader, Survey
from textkin.indexer.ingest.sources import Kind, KnownSource
from textkin.indexer.ingest.uploaded import Upload
from textkin.messages import Text

log = logging.getLogger(__name__)

ABSENT = Text("sources that are not there")

_SAMPLE = 128
_LEAST_SHARED = 3
"""Fewer texts in common, such as a licence, say nothing of sources that differ otherwise."""
_OF_THE_FILE = ("encoding", "format", "sheet")
"""The options that tell nothing about a file of another format."""


@dataclass
class Step:
    """One source, or one named sheet, with its options."""

    reader: RecordReader
    own: KnownSource
    is_kept: bool
    """False for a pipe, and for a part of a known folder, which are no sources of their own."""
    earlier: list[KnownSource] = field(default_factory=list)
    """Those whose records it takes over."""
    lost_sheets: Sequence[str] = ()
    """Those that were named before, and that the workbook no longer has."""
    given: int = 0
    """How many records it has, once it is read."""


class Planner:
    def __init__(self, known: Iterable[KnownSource], home: Path, fields: Fields) -> None:
        self.known, self._home, self._fields = {each.key: each for each in known}, home.resolve(), fields
        self.moved: list[KnownSource] = []
        """Those found to have moved along with the store."""

    def steps(self, sources: Sequence[Source], replaces: Sequence[str], *, keep: bool) -> list[Step]:
        """`replaces` names earlier sources, and others are told by their content. `keep` admits copies."""
        is_upload = any(each.is_copy and not each.is_pipe for each in sources)
        named = [each for name in replaces for each in self._named(name, is_upload)]
        steps = []
        for source in sources:
            self._follow_move(source, named)
        named = [self.known.get(each.key, each) for each in named]
        matches = [*map(self._same, sources)]
        taken = {each.key for same in matches for each in same}
        others = [each for key, each in self.known.items() if key not in taken and each not in named]
        # A name that is not known is a slip, which has an error of its own, or was indexed by 0.1.0.
        keep = keep or not all(each.last_run for each in named)
        for source, same in zip(sources, matches, strict=True):
            earlier = [self.known[key] for each in same for key in each.replacing if key in self.known]
            if not (source.is_copy or same):
                earlier = [each for each in others if each.given == _absolute(source.path)]
            if not (source.is_pipe or same or earlier or self._outer(source)):
                earlier = self._recognised(source, others, keep=keep)
            others = [each for each in others if each not in earlier]
            models = same or [each for each in earlier or named if each.kind == _kind(source)]
            steps += self._by_sheet(source, models, earlier + named, is_known=bool(same))
        unique = {step.own.key if step.is_kept else id(step): step for step in steps}
        # A folder comes before what lies in it, and a named sheet before its workbook.
        return sorted(
            unique.values(),
            key=lambda step: (
                step.own.kind != "folder",
                "sheet" not in step.own.options,
                len(step.own.path or ""),
            ),
        )

    def _by_sheet(
        self, source: Source, models: list[KnownSource], earlier: list[KnownSource], *, is_known: bool
    ) -> list[Step]:
        """A step for the sheet that is named, or else for each that was. A successor reads them all."""
        by_sheet = {each.options.get("sheet"): each for each in models}
        if source.sheet is None or source.format != "workbook" or not models:
            return [
                self._step(source, model, earlier) for model in by_sheet.values() or [self._outer(source)]
            ]
        there = sheet_names(source)
        lost = {sheet: each for sheet, each in by_sheet.items() if sheet and sheet not in there}
        model = by_sheet.get(source.sheet or None) or next(iter(lost.values()), models[0])
        earlier = [*earlier, *lost.values()]
        inherited = [each for sheet, each in by_sheet.items() if not is_known and sheet not in lost]
        as_before = Planner(self.known.values(), self._home, Fields())
        steps = [as_before._step(replace(source, sheet=None), each, earlier) for each in inherited]
        return [*steps, replace(self._step(source, model, earlier), lost_sheets=[*filter(None, lost)])]

    def check_distinct(self, read: Sequence[KnownSource]) -> None:
        """A file and its copy are easily named together, as by `*.csv`."""
        first_with: dict[tuple[str, int], KnownSource] = {}
        for each in sorted(read, key=lambda each: each.key not in self.known):
            shared = Counter(
                other.name
                for content in each.sample * (each.kind != "document")
                if (other := first_with.setdefault((each.kind, content), each)).name != each.name
            )
            for name, count in shared.most_common(each.key not in self.known):
                if count >= max(_LEAST_SHARED, len(each.sample) / 2):
                    raise ConflictError(
                        t"{each.name} has much of the content of {name}. Nothing was written. "
                        t"Name only the newer one, or give {Option('keep')} to hold both.",
                        param="paths",
                    )

    def is_absent(self, given: object) -> bool:
        """Whether this is the path of a known source that is not there, as on a drive that is not mounted."""
        if not isinstance(given, str | os.PathLike) or os.path.exists(given):  # noqa: PTH110 (Path may raise.)
            return False
        return any(_absolute(Path(given)) in (each.given, each.path) for each in self.known.values())

    def remembered(self, survey: Survey) -> list[Path]:
        """Where the known sources are now. The others are counted in `survey`."""
        found, replaced = [], {key for each in self.known.values() for key in each.replacing}
        for each in (each for key, each in self.known.items() if key not in replaced):
            # In a copy of the whole project, its own files come first.
            beside = self._home / each.name if Path(each.home) != self._home else None
            places = [beside, each.given, each.path] if each.path else []
            if path := next((Path(place) for place in places if place and Path(place).exists()), None):
                found.append(path)
            else:
                survey.skip(ABSENT if each.path else "uploads", each.path or each.name)
        return found

    def absorbed(self, step: Step) -> list[KnownSource]:
        """The folders and documents that lie within a step's folder."""
        inner = (each for each in self.known.values() if each.kind != "table" and each.path != step.own.path)
        return [each for each in inner if step.own.kind == "folder" and _within(each.path, step.own.path)]

    def _step(self, source: Source, model: KnownSource | None, earlier: list[KnownSource]) -> Step:
        options = dict(model.options if model else {})
        if model and model.kind == "table" and Path(model.name).suffix != Path(source.label).suffix:
            options = {name: value for name, value in options.items() if name not in _OF_THE_FILE}
        stated: dict[str, Any] = dict(
            zip(_OF_THE_FILE, (source.stated_encoding, source.stated_format, source.sheet), strict=True)
        )
        stated |= {"text_fields": [*self._fields.text] or None, "id_field": self._fields.id}
        stated |= source.roles if isinstance(source, Upload) else {}
        options |= {name: value for name, value in stated.items() if value is not None}
        options = {name: value for name, value in options.items() if value not in ("", [""], False)}
        source = replace(source, stated_encoding=options.get("encoding"), stated_format=options.get("format"))
        if source.format != "workbook":
            options.pop("sheet", None)
        source, place = replace(source, sheet=options.get("sheet")), _place(source)
        if stated["encoding"] is None and _is_saved_again_in_utf8(source):
            source = replace(source, stated_encoding=None)
        # Records keep their ids wherever the store is opened.
        near = (each for each in self.known.values() if _overlap(each.path, place))
        home = next((Path(each.home) for each in near), self._home)
        outer = self._outer(source)
        fields = Fields(options.get("text_fields", ()), options.get("id_field"))
        roles = Roles(**{name: options[name] for name in vars(Roles()) if name in options})
        reader = RecordReader(
            [source], fields, home, Path(outer.path) if outer and outer.path else None, roles
        )
        name = reader.name(replace(source, path=source.path.resolve()) if source.path.is_dir() else source)
        given = place and _absolute(source.path)
        own = KnownSource(name, _kind(source), options, 0, "", printable(str(home)), place, given)
        return Step(reader, own, not (source.is_pipe or outer), earlier)

    def _same(self, source: Source) -> list[KnownSource]:
        """The known sources that have its path or, for an upload, its name."""
        if source.is_copy:
            name = printable(UPLOAD + source.label)
            return [each for each in self.known.values() if each.name == name and not source.is_pipe]
        place = _place(source)
        return [each for each in self.known.values() if each.path == place]

    def _outer(self, source: Source) -> KnownSource | None:
        """The known folder of which this document or folder is a part."""
        place = _place(source)
        folders = (each for each in self.known.values() if each.kind == "folder" and each.path != place)
        outer = [each for each in folders if _within(place, each.path) and _kind(source) != "table"]
        # A walk passes over hidden folders, so they are sources of their own.
        return next((each for each in outer if "/." not in (place or "")[len(each.path or "") :]), None)

    def _named(self, given: str, is_upload: bool) -> list[KnownSource]:
        """What `replaces` means. A client's words never reach the file system."""
        name, path = printable(given), None
        if not (is_upload or given.startswith(UPLOAD)):
            step = self._step(Source(Path(given), given), None, [])
            name, path = step.own.name, step.own.path
        found = [each for each in self.known.values() if path and path in (each.path, each.given)]
        for spelling in name, UPLOAD + name:
            found = found or [each for each in self.known.values() if each.name == spelling]
        # Version 0.1.0 kept no list of sources, only each record's own.
        return found or [KnownSource(name, "document", {}, 0, "", str(self._home), path, given)]

    def _follow_move(self, source: Source, named: Sequence[KnownSource]) -> None:
        """Files beside a moved store that have its sources' names may be those sources, or not."""
        place, home = _place(source), printable(str(self._home))
        for each in [*self.known.values()]:
            now = printable(str(self._home / each.name))
            if not each.path or now == each.path or not _overlap(now, place) or _overlap(each.path, place):
                continue
            if each not in named and Path(now).exists():
                likeness = max(self._likeness(Source(Path(now), now), each, {}))
                is_gone = not Path(each.path).exists()
                if likeness < 0.5 and not (is_gone and (likeness or each.records <= 2)):
                    raise _unsure(
                        t"{now} has the name of {each.path}, which this collection holds, but other content",
                        each.path,
                        keep=False,
                    )
            self.known[each.key] = replace(each, home=home, path=now, given=now)
            self.moved.append(self.known[each.key])

    def _recognised(self, source: Source, others: Sequence[KnownSource], *, keep: bool) -> list[KnownSource]:
        """The sources that this one is under a new name. It is refused if it may be a second copy."""
        read: dict[str, Survey] = {}
        alike = [
            (each, likeness)
            for each in others
            if each.kind == _kind(source) and not _overlap(each.path, _place(source))
            if max(likeness := self._likeness(source, each, read)) >= 0.5
            if min(likeness) >= 0.5 or likeness[0] * each.records >= _LEAST_SHARED or each.records > _SAMPLE
        ]
        sure = [
            each
            for each, shares in alike
            if min(shares) >= 0.5 and each.path and not Path(each.path).exists()
        ]
        if len({each.name for each in sure}) == 1:
            log.info(
                Text(
                    t"{source.label} has the content of {sure[0].path}, which is gone, so it takes its place."
                )
            )
            return [each for each in others if each.name == sure[0].name]
        if alike and not keep:
            earlier = max(alike, key=lambda pair: sum(pair[1]))[0]
            if self._has_given_away(earlier, source):
                return []
            raise _unsure(
                t"{source.label} has much of the content of {earlier.name or '.'}, which is indexed already",
                earlier.name if source.is_copy else earlier.path or earlier.name,
                keep=True,
            )
        return []

    def _has_given_away(self, known: KnownSource, source: Source) -> bool:
        """Whether the documents that a folder has in common with a known one were moved there, not copied."""
        if not (known.kind == "folder" and known.path and Path(known.path).is_dir()):
            return False
        old, new = (
            set(self._contents(each, known, {}).tolist())
            for each in (Source(Path(known.path), known.path), source)
        )
        return bool(old) and 2 * len(old & new) < min(len(old), len(new))

    def _contents(self, source: Source, known: KnownSource, read: dict[str, Survey]) -> NDArray[np.uint64]:
        """As read with the known source's options. Each way of reading it is kept in `read`."""
        step = self._step(replace(source, tell=None), known, [])
        if (way := repr(step.own.options)) not in read:
            with suppress(InputError):
                step.reader.survey(is_held=lambda _: True, into=read.setdefault(way, Survey()))
        return np.unique(np.asarray(read[way].contents, np.uint64))

    def _likeness(self, source: Source, known: KnownSource, read: dict[str, Survey]) -> tuple[float, float]:
        """The share of the known source that this one holds, and the other way round, by their sample."""
        contents = self._contents(source, known, read)
        if known.records > _SAMPLE:
            contents = contents[contents <= known.sample[-1]]
        shared = len(np.intersect1d(contents, np.array(known.sample, np.uint64)))
        return shared / max(len(known.sample), 1), shared / max(len(contents), 1)


def surveyed(step: Step, contents: Sequence[int], when: str) -> KnownSource:
    """A step's source, once it is read."""
    sample = np.unique(np.asarray(contents))[:_SAMPLE].tolist()
    keys = [each.key for each in step.earlier]
    return replace(step.own, records=len(contents), last_run=when, sample=sample, replacing=keys)


def _unsure(doubt: Message, earlier: str, *, keep: bool) -> ConflictError:
    """`keep` says whether the collection could hold both."""
    otherwise = t"give {Option('keep')} to hold both" if keep else t"use another collection"
    return ConflictError(
        t"{Text(doubt)}. Nothing was written. "
        t"If it is the newer version, give {Option('replaces', earlier)}, "
        t"which removes what only that one gave. If not, {otherwise}.",
        param="replaces",
        earlier=earlier,
        keep=keep,
    )


def _is_saved_again_in_utf8(source: Source) -> bool:
    """Then an older encoding that was remembered for it would garble it."""
    is_older = source.stated_encoding and not source.stated_encoding.lower().startswith("utf")
    with suppress(InputError):
        is_file = is_older and not source.path.is_dir()
        return bool(is_file and replace(source, stated_encoding=None).encoding.startswith("utf"))
    return False


def _kind(source: Source) -> Kind:
    return "folder" if source.path.is_dir() else "document" if source.format in DOCUMENT_FORMATS else "table"


def _place(source: Source) -> str | None:
    """A link to a file keeps its own name."""
    if source.is_copy:
        return None
    path = source.path
    return printable(str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name))


def _absolute(path: Path) -> str:
    return printable(os.path.abspath(path))  # noqa: PTH100 (`resolve` would follow links.)


def _within(inner: str | None, outer: str | None) -> bool:
    return bool(inner and outer and f"{inner}{os.sep}".startswith(outer.rstrip(os.sep) + os.sep))


def _overlap(one: str | None, other: str | None) -> bool:
    return _within(one, other) or _within(other, one)
