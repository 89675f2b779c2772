"""Records and hits, and what makes a record valid."""

import math
import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import orjson
from numpy.typing import ArrayLike, NDArray

from textkin.errors import InputError
from textkin.files.entries import is_answer
from textkin.files.outline import Outline
from textkin.messages import Text
from textkin.runtime.network import Floats
from textkin.text.checks import has_content, text_fault
from textkin.text.passages import NO_OUTLINE, Span, context

MAX_ID_CHARACTERS = 1024
MAX_METADATA_BYTES = 1_000_000
MAX_METADATA_DEPTH = 16
MAX_VARIANTS = 1000
MAX_VARIANT_CHARACTERS = 2000
MAX_DIM = 65_536
MAX_MAGNITUDE = 1e15

_FIELDS = frozenset(("id", "text", "metadata", "variants"))
_ID = re.compile(rf"[^\x00\ud800-\udfff]{{1,{MAX_ID_CHARACTERS}}}")


@dataclass(frozen=True)
class Record:
    """What a collection holds: a text under an id, with any JSON metadata."""

    id: str
    text: str
    metadata: dict[str, Any] = field(default_factory=dict)
    variants: list[str] = field(default_factory=list)
    """Other wordings of the text."""


@dataclass(frozen=True)
class Hit:
    """A passage that a search found, with its record."""

    id: str
    text: str
    """The whole record's; empty under `omit_text`."""
    metadata: dict[str, Any]
    score: float
    """What ranked the hit; higher is better."""
    cosine: float | None
    """None only for a keyword search, with no vector, among your own vectors."""
    euclidean: float | None
    """Not squared. Like `cosine`, it is the raw vectors' true figure, whatever ranked the hit."""
    known: bool
    """False if the encoder knew nothing in the query or in the record; the cosine is then 0."""
    passage: tuple[int, int]
    """Where in `text` the passage that was found starts and ends."""
    bm25: float | None
    """None where keywords played no part."""
    parts: dict[str, float] | None
    """Under `hybrid`, the standardised `cosine` and `bm25` that add up to the score."""
    matches: list[tuple[int, int]]
    """Where in `text` the query's terms stand, within the passage's first 20,000 characters."""
    variant: str | None
    """The wording that `cosine` and `euclidean` describe, if that is a variant and not the text."""
    confidence: float | None
    """From 0 to 1, the chance that this is what a text query wanted. None for other queries."""
    excerpt: str
    """The passage's text."""
    headings: list[str]
    """Those above the passage, outermost first, and then its table's header row."""
    page: int | None
    """The page or slide on which the passage starts, from 1, where the format has them."""
    line: int | None
    """Likewise the line of the file."""


@dataclass(frozen=True)
class Written:
    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    unknown: int = 0
    """Of all those, the records in which the encoder knew nothing. Only keywords find them."""

    def __add__(self, other: Written) -> Written:
        return Written(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class Row(NamedTuple):
    """A valid record as it is stored, with its metadata as JSON."""

    id: str
    text: str
    metadata: str
    variants: str = "[]"
    """JSON. One that an operator added, and that a file does not give, stands in a list of its own."""
    outline: str = ""
    """JSON: the headings, blocks, pages and lines of a document, or of any text that had to be cut."""
    spans: bytes | None = None
    """Each passage's start and end as little-endian int32; None for one passage of the whole text.

    The variants follow the first passage, to which they belong, each as -1 and its number.
    """
    vectors: bytes = b""
    """A vector for each span as little-endian float32; empty until they are made or read."""
    entry: bytes = b""
    """For a short record with variants or an answer, one vector for all of it, as little-endian float16."""

    def all_spans(self) -> list[Span]:
        """What each vector stands for: a passage or a variant."""
        return [(0, len(self.text))] if self.spans is None else [*struct.iter_unpack("<ii", self.spans)]

    def passages(self) -> list[Span]:
        return [span for span in self.all_spans() if span[0] >= 0]

    def passage(self, number: int) -> Span:
        if self.spans is None:
            return 0, len(self.text)
        spans = np.frombuffer(self.spans, "<i4").reshape(-1, 2)
        start, end = spans[spans[:, 0] >= 0][number].tolist()
        return start, end

    def read_outline(self) -> Outline:
        return _unpacked_outline(self.outline) if self.outline else NO_OUTLINE

    def passage_texts(self) -> list[tuple[str, str]]:
        """Each passage's title and headings, and its own text. Together they are encoded and indexed."""
        if self.spans is None and not self.outline:
            return [("", self.text)]
        outline = self.read_outline()
        return [(context(self.text, span, outline), self.text[slice(*span)]) for span in self.passages()]

    def inputs(self) -> list[str]:
        """The text that is encoded for each span."""
        texts = [above + own for above, own in self.passage_texts()]
        texts[1:1] = self.variant_texts()
        return texts

    def wordings(self) -> list[str]:
        """Each passage's text as tfidf counts it: the first has the variants too."""
        inputs, end = self.inputs(), 1 + len(self.variant_texts())
        return ["\n".join(inputs[:end]), *inputs[end:]]

    def matrix(self, dim: int) -> Floats:
        return np.frombuffer(self.vectors, "<f4").reshape(-1 if dim else 1, dim)

    def with_spans(self, spans: Sequence[Sequence[int]]) -> Row:
        is_whole = len(spans) == 1 and tuple(spans[0]) == (0, len(self.text))
        return Row(*self[:5], None if is_whole else np.array(spans, "<i4").tobytes())

    def with_vectors(self, vectors: Floats, entry: ArrayLike = ()) -> Row:
        return Row(*self[:6], vectors.astype("<f4", copy=False).tobytes(), np.asarray(entry, "<f2").tobytes())

    def variant_texts(self) -> list[str]:
        listed = () if self.variants == "[]" else orjson.loads(self.variants)
        return [each if isinstance(each, str) else each[0] for each in listed]

    def answer(self) -> str:
        """The first field of the metadata that is named as answers usually are."""
        fields = () if self.metadata == "{}" else orjson.loads(self.metadata).items()
        return next(
            (value for name, value in fields if isinstance(value, str) and is_answer(name)), ""
        ).strip()

    def content(self) -> tuple[str, str, str]:
        """All that its vectors derive from, but for the outline."""
        return self.text, self.variants, self.answer()

    def adding(self, texts: Iterable[str]) -> Row:
        """With variants that indexing its file again will not remove."""
        known = {self.text, *self.variant_texts()}
        listed = orjson.loads(self.variants) + [[text] for text in dict.fromkeys(texts) if text not in known]
        return Row(*self[:3], orjson.dumps(listed).decode(), self.outline)

    def removing(self, text: str) -> Row:
        """Without this added variant."""
        listed = [each for each in orjson.loads(self.variants) if each != [text]]
        return Row(*self[:3], orjson.dumps(listed).decode(), self.outline)

    def added_variants(self) -> list[str]:
        return [each[0] for each in orjson.loads(self.variants) if isinstance(each, list)]

    def record(self) -> Record:
        return Record(self.id, self.text, orjson.loads(self.metadata), self.variant_texts())


RecordLike = Record | Mapping[str, Any]


def check_records(records: Iterable[RecordLike], *, needs_text: bool) -> list[Row]:
    if isinstance(records, str | bytes | Mapping) or not isinstance(records, Iterable):
        raise InputError("Expected a list of records. Write [record] for one.", param="records")
    checked: dict[str, Row] = {}
    for position, record in enumerate(records):
        fields = vars(record) if isinstance(record, Record) else record
        try:
            valid = check_record(fields, needs_text)
            if checked.setdefault(valid.id, valid) is not valid:
                raise InputError("its id is used twice in this write. Keep one, or change the id.")
        except InputError as error:
            named = isinstance(fields, Mapping) and _is_id(fields.get("id"))
            name = t" (id {fields['id']!r})" if named else ""
            raise InputError(
                t"Record {position}{name}: {error} Nothing was written.", param="records"
            ) from None
    return list(checked.values())


def check_ids(ids: Iterable[str]) -> list[str]:
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise InputError("Expected a list of ids. Write [id] for one.", param="ids")
    listed = list(ids)
    for position, id_ in enumerate(listed):
        if not _is_id(id_):
            raise InputError(t"Id {position}: {_id_fault(id_)}", param="ids")
    return listed


def check_vectors(vectors: ArrayLike, shape: tuple[int, ...], param: str) -> Floats:
    try:
        array = np.asarray(vectors)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "fiu":
        raise InputError(t"{param} is not an array of numbers. Give one of shape {shape}.", param=param)
    if array.shape != shape and (array.size or math.prod(shape)):
        raise InputError(
            t"{param} has shape {array.shape}. Give shape {shape}: "
            t"this collection has {shape[-1]} dimensions.",
            param=param,
        )
    if array.size and not -MAX_MAGNITUDE <= float(array.min()) <= float(array.max()) <= MAX_MAGNITUDE:
        row = np.argmin((np.abs(array.astype(np.float64)) <= MAX_MAGNITUDE).all(axis=-1))
        raise InputError(
            t"Vector {row} holds NaN, infinity or a number beyond {MAX_MAGNITUDE:g}. Fix or drop it.",
            param=param,
        )
    return np.ascontiguousarray(array, np.float32).reshape(shape)


def packed_outline(outline: Outline) -> str:
    return orjson.dumps(outline.to_json()).decode()


@lru_cache(maxsize=32)
def _unpacked_outline(packed: str) -> Outline:
    """Remembered, since a book's takes longer to read than a search of it."""
    return Outline.from_json(orjson.loads(packed))


def stacked(rows: Sequence[Row], dim: int) -> tuple[Floats, NDArray[np.int64]]:
    """The vectors of all these rows, and where each row's first stands among them."""
    sizes = np.array([len(row.vectors) // (4 * dim) for row in rows], np.int64)
    return np.frombuffer(b"".join(row.vectors for row in rows), "<f4").reshape(
        -1, dim
    ), sizes.cumsum() - sizes


def _is_id(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and _ID.fullmatch(value) is not None


def _id_fault(value: object) -> str:
    if isinstance(value, str):
        return Text(
            t"an id has 1 to {MAX_ID_CHARACTERS} characters, with no NUL or half surrogate pair. Change it."
        )
    return (
        Text("the id is missing. Give a string.")
        if value is None
        else Text(t"the id is {type(value).__name__}. Give it as a string.")
    )


def check_record(fields: Any, needs_text: bool) -> Row:
    if type(fields) is not dict and not isinstance(fields, Mapping):
        raise InputError(
            t'it is {type(fields).__name__}. Give {{"id": ..., "text": ..., "metadata": {{...}}}}.'
        )
    if not _FIELDS.issuperset(fields):
        extra = next(name for name in fields if name not in _FIELDS)
        raise InputError(t"{extra!r} is not id, text, metadata or variants. Move it into metadata.")
    id_, text, metadata = fields.get("id"), fields.get("text"), fields.get("metadata")
    if not _is_id(id_):
        raise InputError(_id_fault(id_))
    if (needs_text or text not in (None, "")) and (fault := text_fault("" if text is None else text)):
        raise InputError(t"its text {fault}")
    variants = "[]" if (given := fields.get("variants")) in (None, [], ()) else _checked_variants(given, text)
    if metadata is None:
        return Row(id_, text or "", "{}", variants)
    if not isinstance(metadata, dict):
        raise InputError(t"its metadata is {type(metadata).__name__}. Give a dictionary.")
    _check_values(metadata.values(), MAX_METADATA_DEPTH)
    try:
        encoded = orjson.dumps(metadata, option=orjson.OPT_SERIALIZE_NUMPY)
    except TypeError as error:
        raise InputError(t"its metadata is not JSON ({error}). Give that key or value as a string.") from None
    if len(encoded) > MAX_METADATA_BYTES:
        raise InputError(t"its metadata is over {MAX_METADATA_BYTES:,} bytes. Keep bulky data elsewhere.")
    return Row(id_, text or "", encoded.decode(), variants)


def _checked_variants(given: object, text: str | None) -> str:
    if not isinstance(given, list | tuple) or len(given) > MAX_VARIANTS:
        raise InputError(t"its variants are not a list of at most {MAX_VARIANTS:,} texts. Give such a list.")
    for each in given:
        if fault := text_fault(each):
            raise InputError(t"a variant {fault}")
        if len(each) > MAX_VARIANT_CHARACTERS:
            raise InputError(t"a variant has over {MAX_VARIANT_CHARACTERS:,} characters. Make it a record.")
    return orjson.dumps(
        [each for each in dict.fromkeys(given) if each != text and has_content(each)]
    ).decode()


def _check_values(values: Iterable[object], depth: int) -> None:
    """Refuses what JSON would quietly change: NaN into null, a date into a string."""
    for value in values:
        if value is None or isinstance(value, (str, int)):
            continue
        if isinstance(value, (float, np.number, np.bool_)):
            if not math.isfinite(value):
                raise InputError(t"its metadata holds {value}. Use None, or leave that field out.")
        elif not isinstance(value, (dict, list, tuple)):
            raise InputError(
                t"its metadata holds a {type(value).__name__}. Give it as a string, number or list."
            )
        elif depth == 1:
            raise InputError(t"its metadata is nested over {MAX_METADATA_DEPTH} deep. Flatten it.")
        else:
            _check_values(value.values() if isinstance(value, dict) else value, depth - 1)
