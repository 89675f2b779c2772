"""Files, sent as the body of a PUT and worked through as jobs. No page can PUT to another site unasked."""

from dataclasses import dataclass
from pathlib import Path

from flask import request
from werkzeug.exceptions import UnsupportedMediaType

from textkin.evaluation.comparison import compare
from textkin.evaluation.pairs import load_pairs
from textkin.evaluation.report import html_report
from textkin.files.pairs import PairFields
from textkin.files.source import Source
from textkin.indexer.ingest.load import Indexed
from textkin.indexer.store import check_name
from textkin.progress import Progress
from textkin.server.api import Routes
from textkin.server.jobs import Job, Jobs, Work
from textkin.server.protocol import body_blocks
from textkin.server.routes.texts import Compared
from textkin.server.schemas import MAX_UPLOADED_PAIRS, QueryString
from textkin.server.service import service

route = Routes("uploads")


class Reading(QueryString):
    text_field: list[str] = []
    encoding: str | None = None
    format: str | None = None
    sheet: str | None = None

    def source(self, upload: Path, filename: str, most: int) -> Source:
        return Source(
            upload,
            filename,
            self.encoding,
            is_copy=True,
            stated_format=self.format,
            sheet=self.sheet,
            max_bytes=most,
        )


class Indexing(Reading):
    id_field: str | None = None
    encoder: str | None = None
    """For a collection that does not exist yet."""
    sync: bool = False
    """Also remove the records that an earlier upload of this name gave and this one lacks."""
    replaces: list[str] = []
    """Earlier files whose records this one takes over, such as `upload:old.csv`."""


class Comparing(Reading):
    label_field: str | None = None
    fit: bool = True
    encoder: list[str] = []


@dataclass(frozen=True)
class UploadJob(Job):
    result: Indexed | Compared | None = None


@route("PUT", "/collections/<name>/files/<filename>", access="write", status=202, heavy=True)
def index_file(name: str, filename: str, query: Indexing) -> UploadJob:
    """Index a file, creating the collection if need be.

    The file's name tells its format. Follow the job at /v1/jobs/{id}.
    """
    check_name(name)
    store, most = service().store, service().settings.max_upload_mb << 20
    encoder = service().encoder(query.encoder) if query.encoder or name not in store else None

    def work(upload: Path, progress: Progress) -> Indexed:
        return store.index_files(
            name,
            query.source(upload, filename, most),
            encoder,
            text_fields=query.text_field,
            id_field=query.id_field,
            sync=query.sync,
            replaces=query.replaces,
            progress=progress,
        )

    return _started(service().indexing, work)


@route("PUT", "/compare/<filename>", status=202, heavy=True)
def compare_file(filename: str, query: Comparing) -> UploadJob:
    """Compare encoders on a file of pairs.

    The job's result holds the figures and the HTML report.
    """
    encoders, most = service().encoders(query.encoder), service().settings.max_upload_mb << 20

    def work(upload: Path, progress: Progress) -> Compared:
        pairs = load_pairs(
            query.source(upload, filename, most),
            PairFields(query.text_field, query.label_field),
            MAX_UPLOADED_PAIRS,
        )
        found = compare(pairs, encoders, fit=query.fit, progress=progress)
        return Compared.of(found, html_report(found, filename))

    return _started(service().comparing, work)


@route("GET", "/jobs/<id>")
def read_job(id: str) -> UploadJob:
    """Follow a job."""
    return UploadJob(**vars(service().indexing.get(id)))


def _started(jobs: Jobs, work: Work) -> UploadJob:
    if request.mimetype.startswith("multipart/"):
        raise UnsupportedMediaType(
            "Send the file itself as the body, not a form. With curl, that is -T FILE."
        )
    blocks = body_blocks(service().settings.max_upload_mb << 20, "Split the file, or raise --max-upload-mb.")
    return UploadJob(jobs.start(blocks, work).id)
