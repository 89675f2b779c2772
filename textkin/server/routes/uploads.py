"""Files, sent as the body of a PUT and worked through as jobs. No page can PUT to another site unasked."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flask import request
from werkzeug.exceptions import UnsupportedMediaType

from textkin.evaluation.comparison import compare
from textkin.evaluation.pairs import load_pairs
from textkin.evaluation.report import html_report
from textkin.files.pairs import PairFields
from textkin.files.source import Source
from textkin.indexer.ingest.columns import Columns, Purpose, read_columns
from textkin.indexer.ingest.load import Indexed
from textkin.indexer.store import check_name
from textkin.progress import Progress
from textkin.server import guards
from textkin.server.api import Routes
from textkin.server.jobs import Job, Jobs
from textkin.server.protocol import body_blocks
from textkin.server.routes.texts import Compared
from textkin.server.schemas import MAX_UPLOADED_PAIRS, QueryString
from textkin.server.service import Service, service

route = Routes("uploads")


class Reading(QueryString):
    text_field: list[str] = []
    encoding: str | None = None
    format: str | None = None
    sheet: str | None = None

    def source(self, upload: Path, filename: str, here: Service) -> Source:
        return Source(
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


class Indexing(Reading):
    id_field: str | None = None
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
    check_name(name)
    here = service()
    if query.encoder or name not in here.store:
        here.encoder(query.encoder)
    return started(here.jobs["index"], name=name, filename=filename, query=query.model_dump())


def _index(here: Service, asked: Mapping[str, Any], upload: Path, progress: Progress) -> Indexed:
    name, query = asked["name"], Indexing(**asked["query"])
    return here.store.index_files(
        name,
        query.source(upload, asked["filename"], here),
        here.encoder(query.encoder) if query.encoder or name not in here.store else None,
        text_fields=query.text_field,
        id_field=query.id_field,
        progress=progress,
        **query.model_dump(include={"sync", "keep", "overwrite", "dry_run", "replaces"}),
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


def _file_blocks() -> Iterator[bytes]:
    if request.mimetype.startswith("multipart/"):
        raise UnsupportedMediaType(
            "Send the file itself as the body, not a form. With curl, that is -T FILE."
        )
    return body_blocks(service().settings.max_upload_mb << 20, "Split the file, or raise --max-upload-mb.")
