"""Matching, classifying, clustering and deduplicating, as jobs. A list is JSON, a file or a collection."""

import tempfile
from collections.abc import Callable, Mapping
from itertools import accumulate
from pathlib import Path
from typing import IO, Annotated, Any

import orjson
from pydantic import BaseModel, Field

from textkin.errors import InputError
from textkin.files.source import Source
from textkin.lists.classifying import classify
from textkin.lists.clustering import MAX_CLUSTERS, cluster
from textkin.lists.deduplicating import dedupe
from textkin.lists.items import Items, Reading, read_items, read_second
from textkin.lists.matching import MAX_PARTNERS, match
from textkin.lists.results import Rows, as_json
from textkin.progress import Progress
from textkin.server import guards
from textkin.server.api import Routes
from textkin.server.list_preview import preview
from textkin.server.multipart import unpack
from textkin.server.routes import uploads
from textkin.server.routes.uploads import UploadJob
from textkin.server.schemas import MAX_REPLY_BYTES, Request, example
from textkin.server.service import Service, service

MAX_ROWS = 200_000
"""Of a list, and of a result."""

route = Routes("lists")

Listed = str | Annotated[list[str | dict[str, Any]], Field(max_length=MAX_ROWS)]
"""A collection's name; or texts, or objects with `id`, `text` and any other fields."""
Share = Annotated[float, Field(ge=0, le=1)]


class _Options(BaseModel):
    encoder: str | None = None
    csv: bool = False
    """Whether to add the rows as CSV."""
    preview: Annotated[int, Field(ge=1, le=MAX_ROWS)] | None = None
    """Give only this many `rows` and `groups`, and `counts` of them all. A CSV stays whole."""


class _Matching(_Options):
    k: Annotated[int, Field(ge=1, le=MAX_PARTNERS)] = 1
    min_confidence: Share | None = None
    min_cosine: Annotated[float, Field(ge=-1, le=1)] | None = None
    one_to_one: bool = False
    exact: bool = False


class _Classifying(_Options):
    min_confidence: Share | None = None
    label_field: str | None = None


class _Clustering(_Options):
    clusters: Annotated[int, Field(ge=1, le=MAX_CLUSTERS)] | None = None
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    report: bool = False
    """Whether to add the HTML report."""


class _Deduplicating(_Options):
    min_cosine: Share = 0.95
    min_overlap: Share = 0.6
    ignore_numbers: bool = False
    kept_csv: bool = False
    """Whether to add the list without its repeats, as CSV."""


class _File(uploads.Reading):
    id_field: str | None = None

    @staticmethod
    def taken_from(options: dict[str, Any], prefix: str = "") -> _File:
        return _File(**{name: options.pop(prefix + name) for name in _File.model_fields})

    def columns(self) -> Reading:
        return Reading(text_fields=self.text_field, id_field=self.id_field)


class _TwoFiles(_File):
    second_text_field: list[str] = []
    second_id_field: str | None = None
    second_encoding: str | None = None
    second_format: str | None = None
    second_sheet: str | None = None


class MatchLists(_Matching, Request):
    model_config = example(
        rows=["退款多久到账"], partners=["How long does a refund take?", "Track my parcel"]
    )

    rows: Listed
    partners: Listed


class ClassifyList(_Classifying, Request):
    model_config = example(
        rows=["退款多久到账"],
        examples=[
            {"text": "I want a refund", "label": "refund"},
            {"text": "包裹到哪了", "label": "delivery"},
        ],
    )

    rows: Listed
    examples: Listed


class ClusterList(_Clustering, Request):
    model_config = example(rows=["退款多久到账", "I want a refund", "包裹到哪了", "Track my parcel"])

    rows: Listed


class DedupeList(_Deduplicating, Request):
    model_config = example(rows=["退款多久到账", "退款多久到账？"])

    rows: Listed


class MatchFile(_Matching, _File):
    partners: str
    """A collection's name."""


class ClassifyFile(_Classifying, _File):
    examples: str
    """A collection's name."""


class MatchFiles(_Matching, _TwoFiles):
    pass


class ClassifyFiles(_Classifying, _TwoFiles):
    pass


class ClusterFile(_Clustering, _File):
    pass


class DedupeFile(_Deduplicating, _File):
    pass


@route("POST", "/match", status=202, heavy=True)
def match_lists(body: MatchLists) -> UploadJob:
    """Find each row's best partners in another list. Follow the job at /v1/jobs/{id}."""
    return _started("match", body)


@route("PUT", "/match/<filename>", status=202, heavy=True)
def match_file(filename: str, query: MatchFile) -> UploadJob:
    """Find the best partners in a collection for each row of a file."""
    return _started("match", query, filename)


@route("PUT", "/match", status=202, heavy=True)
def match_files(query: MatchFiles) -> UploadJob:
    """Find the best partners in one file for each row of another.

    The body is multipart/form-data, with the rows first and the partners second.
    """
    return _started("match", query, second="partners")


@route("POST", "/classify", status=202, heavy=True)
def classify_list(body: ClassifyList) -> UploadJob:
    """Label each row from a few examples."""
    return _started("classify", body)


@route("PUT", "/classify/<filename>", status=202, heavy=True)
def classify_file(filename: str, query: ClassifyFile) -> UploadJob:
    """Label each row of a file from the examples in a collection."""
    return _started("classify", query, filename)


@route("PUT", "/classify", status=202, heavy=True)
def classify_files(query: ClassifyFiles) -> UploadJob:
    """Label each row of a file from the examples in another.

    The body is multipart/form-data, with the rows first and the examples second.
    """
    return _started("classify", query, second="examples")


@route("POST", "/cluster", status=202, heavy=True)
def cluster_list(body: ClusterList) -> UploadJob:
    """Group texts by subject, and name each group."""
    return _started("cluster", body)


@route("PUT", "/cluster/<filename>", status=202, heavy=True)
def cluster_file(filename: str, query: ClusterFile) -> UploadJob:
    """Group the rows of a file by subject."""
    return _started("cluster", query, filename)


@route("POST", "/dedupe", status=202, heavy=True)
def dedupe_list(body: DedupeList) -> UploadJob:
    """Find the near-duplicates in a list."""
    return _started("dedupe", body)


@route("PUT", "/dedupe/<filename>", status=202, heavy=True)
def dedupe_file(filename: str, query: DedupeFile) -> UploadJob:
    """Find the near-duplicates in a file."""
    return _started("dedupe", query, filename)


_JOBS: dict[str, Callable[..., Rows[Any]]] = {
    "match": match,
    "classify": classify,
    "cluster": cluster,
    "dedupe": dedupe,
}
_LISTS = ("rows", "partners", "examples")


def _started(job: str, given: _Options, filename: str | None = None, second: str | None = None) -> UploadJob:
    """`second` is the list that a form's second file holds."""
    here, options = service(), given.model_dump()
    if given.encoder:
        here.encoder(given.encoder)
    for name in _LISTS:
        if isinstance(options.get(name), str):
            here.store.open(options[name])
    if second:
        return uploads.started_on_form(here.jobs["lists"], job=job, second=second, options=options)
    if filename is not None:
        return uploads.started(here.jobs["lists"], job=job, filename=filename, options=options)
    try:
        saved = orjson.dumps(options)
    except orjson.JSONEncodeError as error:
        raise InputError(
            t"The lists cannot be kept as JSON ({error}). Send such values as strings."
        ) from None
    return UploadJob(here.jobs["lists"].start([saved], {"job": job}, guards.client(here.settings)).id)


def work(here: Service, asked: Mapping[str, Any], upload: Path, progress: Progress) -> dict[str, Any]:
    options = dict(asked.get("options") or orjson.loads(upload.read_bytes()))
    wants = {name: options.pop(name, None) for name in ("csv", "kept_csv", "report", "preview")}
    spec = options.pop("encoder")
    lists = _from_form(here, asked, upload, options) if "second" in asked else {}
    if "filename" in asked:
        file = _File.taken_from(options)
        lists["rows"] = read_items(file.source(upload, asked["filename"], here), file.columns(), MAX_ROWS)
    # A client's string is only ever a collection's name, never a path.
    lists |= {
        name: read_items(here.store[given] if isinstance(given, str) else given, {}, MAX_ROWS)
        for name in _LISTS
        if (given := options.pop(name, None)) is not None
    }
    if len(lists["rows"]) * options.get("k", 1) > MAX_ROWS:
        raise InputError(
            t"The result could have over {MAX_ROWS:,} rows. Lower k, or split the list.", param="k"
        )
    has_own = any(items.encoder for items in lists.values()) or (
        len(lists) == 1 and lists["rows"].vectors is not None
    )
    encoder = None if has_own and not spec else here.encoder(spec)
    found: Any = _JOBS[asked["job"]](**lists, **options, encoder=encoder, progress=progress)
    _check_size(found)
    result: dict[str, Any] = orjson.loads(found.to_json())
    if wants["preview"]:
        result |= orjson.loads(as_json(preview(found, wants["preview"])))
    if wants["csv"]:
        result["csv"] = _as_csv(found.write_csv)
    if wants["kept_csv"]:
        result["kept_csv"] = _as_csv(found.write_kept)
    if wants["report"]:
        result["report"] = found.html_report(asked.get("filename", ""))
    return result


def _from_form(
    here: Service, asked: Mapping[str, Any], upload: Path, options: dict[str, Any]
) -> dict[str, Items]:
    readings, sources = [_File.taken_from(options), _File.taken_from(options, "second_")], list[Source]()
    miscount = InputError("Send two files in the form: the rows first, and then the other list.")
    with tempfile.TemporaryDirectory(dir=upload.parent) as folder:

        def create(filename: str) -> IO[bytes]:
            if (place := len(sources)) == len(readings):
                raise miscount
            sources.append(readings[place].source(path := Path(folder, str(place)), filename, here))
            return path.open("wb")

        unpack(upload, asked["boundary"], create)
        if len(sources) < len(readings):
            raise miscount
        return {
            "rows": read_items(sources[0], readings[0].columns(), MAX_ROWS),
            asked["second"]: read_second(sources[1], {}, "second", readings[1].columns(), MAX_ROWS),
        }


def _as_csv(write: Callable[[Path], None]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "rows.csv"))
        return path.read_bytes().decode()


def _check_size(found: Rows[Any]) -> None:
    """Row by row, since one long partner may stand in every row."""
    if any(size > MAX_REPLY_BYTES for size in accumulate(len(as_json(row)) for row in found)):
        raise InputError(
            t"The result is over {MAX_REPLY_BYTES >> 20} MiB. Split the list, or use the command."
        )
