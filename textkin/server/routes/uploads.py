"""Files, sent as the body of a PUT and worked through as jobs. No page can PUT to another site unasked."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from flask import request
from pydantic import Field
from werkzeug.exceptions import UnsupportedMediaType

from textkin.embeddings.encoder import Encoder
from textkin.evaluation.comparison import compare
from textkin.evaluation.pairs import load_pairs
from textkin.evaluation.report import html_report
from textkin.files.columns import Columns, Purpose, read_columns
from textkin.files.pairs import PairFields
from textkin.indexer.ingest.load import Indexed, only_from
from textkin.indexer.ingest.read import Skipped, Survey
from textkin.indexer.ingest.uploaded import Readable, Tree, Upload
from textkin.indexer.store import check_name
from textkin.messages import Text
from textkin.progress import Progress
from textkin.server import guards
from textkin.server.api import Routes
from textkin.server.jobs import Job, Jobs
from textkin.server.multipart import MAX_PATHS, unpack
from textkin.server.protocol import body_blocks
from textkin.server.routes.texts import Compared
from textkin.server.schemas import MAX_UPLOADED_PAIRS, QueryString, Request, example
from textkin.server.service import Service, service

route = Routes("uploads")


class Reading(QueryString):
    text_field: list[str] = []
    encoding: str | None = None
    format: str | None = None
    sheet: str | None = None

    def source(self, upload: Path, filename: str, here: Service) -> Upload:
        return Upload(
            upload,
            filename,
            self.encoding,
            is_copy=True,
            stated_format=self.format,
            sheet=self.sheet,
            max_bytes=here.settings.max_upload_mb << 20,
        )


class Viewing(Reading):
    purpose: Purpose = "records"
    header: bool | None = None
    """Whether a table has one; by default, that is told from its rows."""


class Writing(QueryString):
    encoder: str | None = None
    """For a collection that does not exist yet."""
    sync: bool = False
    """Remove what an earlier upload of this name gave and this one lacks, even if that is over half."""
    keep: bool = False
    """Remove nothing."""
    overwrite: bool = False
    """Replace the records with these ids, whoever wrote them."""
    dry_run: bool = False
    """Only count what would change."""
    replaces: list[str] = []
    """Earlier files whose records this one takes over, such as `upload:old.csv`."""


class Indexing(Writing, Reading):
    id_field: str | None = None
    variant_field: list[str] = []
    """Columns of other wordings."""
    answer_field: str | None = None
    named_only: bool | None = None
    """A usual heading no longer makes a column the id, the answer or wordings."""


class Paths(Request):
    model_config = example(paths=["notes/plan.md", "notes/.git/HEAD", "notes/logo.png", "faq.xlsx"])

    paths: Annotated[list[Annotated[str, Field(max_length=1024)]], Field(max_length=MAX_PATHS)]


class OneSource(QueryString):
    source: str


@dataclass
class _Labelled(Skipped):
    label: str = ""


@dataclass(frozen=True)
class SourceSize:
    records: int


class Comparing(Reading):
    label_field: str | None = None
    fit: bool = True
    match_grade: float | None = None
    encoder: list[str] = []


@dataclass(frozen=True)
class UploadJob(Job):
    result: Indexed | Compared | dict[str, Any] | None = None
    """A job on lists gives `rows`, and the other fields of its result in Python."""


@route("PUT", "/columns/<filename>", heavy=True)
def show_columns(filename: str, query: Viewing) -> Columns:
    """Show a file's sheets, columns and first rows. Nothing is stored."""
    with tempfile.NamedTemporaryFile(delete_on_close=False) as file:
        file.writelines(_file_blocks())
        file.close()
        return read_columns(query.source(Path(file.name), filename, service()), query.purpose, query.header)


@route("PUT", "/collections/<name>/files/<filename>", access="write", status=202, heavy=True)
def index_file(name: str, filename: str, query: Indexing) -> UploadJob:
    """Index a file, creating the collection if need be.

    The file's name tells its format. Follow the job at /v1/jobs/{id}.
    """
    _check_target(name, query)
    return started(service().jobs["index"], name=name, filename=filename, query=query.model_dump())


@route("PUT", "/collections/<name>/files", access="write", status=202, heavy=True)
def index_documents(name: str, query: Writing) -> UploadJob:
    """Index several documents and folders as one job.

    The body is multipart/form-data, and each file's name is its path, such as notes/2024/plan.md.
    """
    _check_target(name, query)
    return started_on_form(service().jobs["index"], name=name, query=query.model_dump())


@route("POST", "/readable", access="write", heavy=True)
def find_readable(body: Paths) -> Readable:
    """Tell by their paths which files would be read, so that the others need not be uploaded."""
    with tempfile.TemporaryDirectory() as place:
        return _with_labels(Tree(Path(place)).readable(body.paths))


@route("GET", "/collections/<name>/sources/size", heavy=True)
def measure_source(name: str, query: OneSource) -> SourceSize:
    """Count the records that only this source gave, and that removing it would delete."""
    return SourceSize(only_from(service().store.open(name), query.source))


def _check_target(name: str, query: Writing) -> None:
    check_name(name)
    _encoder(service(), name, query)


def _encoder(here: Service, name: str, query: Writing) -> Encoder | None:
    return here.encoder(query.encoder) if query.encoder or name not in here.store else None


def _index(here: Service, asked: Mapping[str, Any], upload: Path, progress: Progress) -> Indexed:
    name, query = asked["name"], Indexing(**asked["query"])
    index = partial(
        here.store.index_files,
        name,
        encoder=_encoder(here, name, query),
        progress=progress,
        **query.model_dump(include={"sync", "keep", "overwrite", "dry_run", "replaces"}),
    )
    if "filename" in asked:
        roles = query.model_dump(include={"answer_field", "named_only"})
        roles["variant_fields"] = query.variant_field or None
        source = replace(query.source(upload, asked["filename"], here), roles=roles)
        return _with_labels(index(paths=source, text_fields=query.text_field, id_field=query.id_field))
    # Beside the upload, where whatever a killed worker leaves is cleared away.
    with tempfile.TemporaryDirectory(dir=upload.parent) as place:
        tree, passed_over = Tree(Path(place), here.settings.max_upload_mb << 20), Survey()
        unpack(upload, asked["boundary"], tree.create)
        result = index(paths=tree.sources(passed_over))
    passed_over.include(result.skipped)
    return _with_labels(replace(result, skipped=passed_over.skipped))


def _with_labels[Result: (Indexed, Readable)](result: Result) -> Result:
    """The keys stay in English, for programs."""
    skipped = result.skipped.items()
    return replace(
        result, skipped={kind: _Labelled(**vars(each), label=Text(kind)) for kind, each in skipped}
    )


@route("PUT", "/compare/<filename>", status=202, heavy=True)
def compare_file(filename: str, query: Comparing) -> UploadJob:
    """Compare encoders on a file of pairs.

    The job's result holds the figures and the HTML report.
    """
    service().encoders(query.encoder)
    return started(service().jobs["compare"], filename=filename, query=query.model_dump())


def _compare(here: Service, asked: Mapping[str, Any], upload: Path, progress: Progress) -> Compared:
    filename, query = asked["filename"], Comparing(**asked["query"])
    fields = PairFields(query.text_field, query.label_field)
    pairs = load_pairs(query.source(upload, filename, here), fields, MAX_UPLOADED_PAIRS)
    found = compare(
        pairs, here.encoders(query.encoder), fit=query.fit, match_grade=query.match_grade, progress=progress
    )
    return Compared.of(found, html_report(found, filename))


WORK = {"index": _index, "compare": _compare}


@route("GET", "/jobs/<id>")
def read_job(id: str) -> UploadJob:
    """Follow a job."""
    return UploadJob(**vars(service().jobs["index"].get(id)))


@route("DELETE", "/jobs/<id>")
def cancel_job(id: str) -> UploadJob:
    """Cancel a job. One that is running stops between two batches, and then fails with the code `cancelled`.

    Cancelling an indexing job takes a key that may write. A job that has ended stays as it is.
    """
    for jobs in service().jobs.values():
        if id in jobs:
            guards.check_request(service().settings, "write" if jobs.name == "index" else "read")
            jobs.cancel(id)
    return read_job(id)


def started(jobs: Jobs, **asked: object) -> UploadJob:
    return UploadJob(jobs.start(_file_blocks(), asked, guards.client(service().settings)).id)


def started_on_form(jobs: Jobs, **asked: object) -> UploadJob:
    if request.mimetype != "multipart/form-data" or not (boundary := request.mimetype_params.get("boundary")):
        raise UnsupportedMediaType("Send the files as a form. With curl, that is -F file=@FILE for each.")
    return UploadJob(
        jobs.start(_blocks(), asked | {"boundary": boundary}, guards.client(service().settings)).id
    )


def _file_blocks() -> Iterator[bytes]:
    if request.mimetype.startswith("multipart/"):
        raise UnsupportedMediaType(
            "Send the file itself as the body, not a form. With curl, that is -T FILE."
        )
    return _blocks()


def _blocks() -> Iterator[bytes]:
    return body_blocks(service().settings.max_upload_mb << 20, "Split the file, or raise --max-upload-mb.")
