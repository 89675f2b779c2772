"""Uploads, worked through in the background.

A job's state is a file, so any process that serves the store can report it. Its worker holds a lock
beside it; a job that is unfinished and unlocked was cut short.
"""

import re
import secrets
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import orjson
from filelock import FileLock, Timeout

from textkin.atomic import drafting
from textkin.errors import NotFoundError, StorageError
from textkin.progress import Advance, Progress
from textkin.server.admission import Gate
from textkin.server.protocol import Fault, fault_of

MAX_JOBS = 32

Work = Callable[[Path, Progress], object]

_KEPT_SECONDS = 24 * 3600
_CUT_SHORT = Fault(
    message="The server stopped during this job. Upload the file again: nothing is encoded twice.",
    type="server_error",
    param=None,
    code="interrupted",
)


@dataclass(frozen=True)
class Job:
    id: str
    status: Literal["queued", "running", "done", "failed"] = "queued"
    done: int = 0
    total: int = 0
    """0 until the file has been read through."""
    result: Any = None
    error: Fault | None = None


class Jobs:
    """One queue of jobs, run in the order they came, so that a later upload always has the last word."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self.gate = Gate(name, MAX_JOBS, 0)
        self._pool = ThreadPoolExecutor(1, f"textkin-{name}")

    def finish(self) -> None:
        """Waits for the accepted jobs, as Python also does on exit."""
        self._pool.shutdown()

    def start(self, blocks: Iterable[bytes], work: Work) -> Job:
        """Saves the upload, and queues `work` on it."""
        job = Job(secrets.token_hex(16))
        upload = self._folder / f"{job.id}.upload"
        with ExitStack() as held:
            held.enter_context(self.gate)
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._sweep()
                held.enter_context(self._lock(job.id))
                held.callback(upload.unlink, missing_ok=True)
                with upload.open("wb") as file:
                    file.writelines(blocks)
                self._save(job)
            except OSError as error:
                raise StorageError(
                    f"The upload cannot be saved ({error.strerror}). Free some space."
                ) from error
            self._pool.submit(self._run, job, upload, work, held.pop_all())
        return job

    def get(self, id_: str) -> Job:
        path = self._folder / f"{id_}.json"
        if not re.fullmatch("[0-9a-f]{32}", id_) or not path.is_file():
            raise NotFoundError("There is no such job. Check the id; a job is kept for a day.", param="id")
        alive = self._is_alive(id_)  # First: a job that ends in between is then read as ended.
        job = Job(**orjson.loads(path.read_bytes()))
        return (
            job
            if alive or job.status in ("done", "failed")
            else replace(job, status="failed", error=_CUT_SHORT)
        )

    def _run(self, job: Job, upload: Path, work: Work, held: ExitStack) -> None:
        saved = 0.0

        def advance(count: int) -> None:
            nonlocal job, saved
            job = replace(job, done=job.done + count)
            if not count or time.monotonic() > saved + 0.1:
                saved = time.monotonic()
                self._save(job)

        def progress(description: str, total: int) -> AbstractContextManager[Advance]:
            nonlocal job
            job = replace(job, status="running", done=0, total=total)
            advance(0)
            return nullcontext(advance)

        with held:
            try:
                progress("Reading", 0)
                result = work(upload, progress)
                self._save(replace(job, status="done", done=job.total, result=result))
            except Exception as error:
                self._save(replace(job, status="failed", error=fault_of(error, f"job {job.id}")[1]))

    def _save(self, job: Job) -> None:
        with drafting(self._folder / f"{job.id}.json", sync=False) as draft:
            draft.write_bytes(orjson.dumps(job, option=orjson.OPT_SERIALIZE_NUMPY))

    def _lock(self, id_: str) -> FileLock:
        return FileLock(self._folder / f"{id_}.lock", timeout=0, thread_local=False)

    def _is_alive(self, id_: str) -> bool:
        try:
            with self._lock(id_):
                return False
        except Timeout:
            return True

    def _sweep(self) -> None:
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                age = time.time() - path.stat().st_mtime
                if age > (60 if path.suffix == ".upload" else _KEPT_SECONDS) and not self._is_alive(
                    path.stem
                ):
                    path.unlink()
