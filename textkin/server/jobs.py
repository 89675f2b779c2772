"""Uploads, worked through in the background.

Jobs and their queue are files, so any worker can report a job, cancel it, or take it over from one that
was killed. A service holds a lock beside its queue; a job that is unfinished when that is free was cut short.
"""

import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import orjson
from filelock import FileLock, Timeout

from textkin.atomic import drafting
from textkin.errors import NotFoundError, StorageError
from textkin.messages import LANGUAGE, Message, Text
from textkin.progress import Advance, Progress
from textkin.server.admission import check_room
from textkin.server.protocol import Fault, fault_of, to_json

MAX_JOBS = 32
"""Of one client, in one queue."""

Work = Callable[[Mapping[str, Any], Path, Progress], object]
"""What was asked, and the upload, to the job's result."""

_KEPT_SECONDS = 24 * 3600
_TRIES = 2
"""The job itself may be what kills its workers."""
_CUT_SHORT = Fault(
    message=Text("The server stopped during this job. Upload the file again: nothing is encoded twice."),
    type="server_error",
    param=None,
    code="interrupted",
)
_CANCELLED = Fault(
    message=Text("The job was cancelled. What it had written stays; upload the file again to finish."),
    type="invalid_request_error",
    param=None,
    code="cancelled",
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


class _CancelledError(Exception):
    pass


def hold(scratch: Path, token: str) -> FileLock:
    """Marks the service with this token as alive, for as long as the lock is kept."""
    (scratch / "jobs").mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder := scratch / "jobs" / token).mkdir(exist_ok=True)
    # Not at the first try, if another process is just then asking whether it is held.
    (lock := _liveness(folder)).acquire(timeout=10)
    return lock


class Jobs:
    """One queue of jobs, run in the order they came, so that a later upload always has the last word."""

    def __init__(self, scratch: Path, token: str, name: str, work: Work, hold: Callable[[], object]) -> None:
        """`hold` is called before a job is accepted, and sees to it that the service is marked as alive."""
        self.name, self._work, self._hold = name, work, hold
        self._states, self._queue = scratch / "jobs", scratch / "jobs" / token
        self._pool = ThreadPoolExecutor(1, f"textkin-{name}")

    def __len__(self) -> int:
        return len(self._live_tickets())

    def resume(self) -> None:
        """Takes over whatever a killed worker has left in the queue."""
        if self._tickets():
            self._pool.submit(self._drain)

    def finish(self) -> None:
        """Waits for the accepted jobs, as Python also does on exit."""
        self._pool.shutdown()

    def start(self, blocks: Iterable[bytes], asked: Mapping[str, Any], client: str) -> Job:
        """Saves the upload, and queues it."""
        job, tickets = Job(secrets.token_hex(16)), self._live_tickets()
        suffix = f".{hash(client):x}.{self.name}"
        check_room(
            self.name, sum(each.name.endswith(suffix) for each in tickets), len(tickets), 1, MAX_JOBS - 1
        )
        task = {"asked": asked, "tries": 0, "language": LANGUAGE.get()}
        try:
            self._hold()
            self._sweep()
            with drafting(self._queue / f"{job.id}.upload", sync=False) as draft, draft.open("wb") as file:
                file.writelines(blocks)
            self._save(job)
            _write(self._queue / f"{time.monotonic_ns():020}.{job.id}{suffix}", task)
        except OSError as error:
            raise StorageError(t"The upload cannot be saved ({error.strerror}). Free some space.") from error
        self._pool.submit(self._drain)
        return job

    def get(self, id_: str) -> Job:
        if not re.fullmatch("[0-9a-f]{32}", id_) or not (self._states / f"{id_}.json").is_file():
            raise NotFoundError("There is no such job. Check the id; a job is kept for a day.", param="id")
        # First: a job that ends in between is then read as ended.
        is_alive = any(_is_alive(upload.parent) for upload in self._states.glob(f"*/{id_}.upload"))
        job = self._saved(id_)
        if job.status in ("done", "failed"):
            return job
        if (job.status == "queued" or not is_alive) and self._is_cancelled(id_):
            return replace(job, status="failed", error=_CANCELLED)
        return job if is_alive else replace(job, status="failed", error=_CUT_SHORT)

    def __contains__(self, id_: str) -> bool:
        """Whether it is waiting or running in a queue of this name, in any service on the store."""
        return any(self._states.glob(f"*/*.{self.get(id_).id}.*.{self.name}"))

    def cancel(self, id_: str) -> None:
        """A running job stops when it next reports progress, which is between two writes."""
        (self._states / f"{id_}.cancelled").touch()
        if (
            self._saved(id_).status == "queued"
        ):  # It no longer counts towards the limit, so it may not take room.
            for upload in self._states.glob(f"*/{id_}.upload"):
                upload.unlink(missing_ok=True)

    def _is_cancelled(self, id_: str) -> bool:
        return (self._states / f"{id_}.cancelled").exists()

    def _tickets(self) -> list[Path]:
        return sorted(self._queue.glob(f"*.{self.name}"))

    def _live_tickets(self) -> list[Path]:
        return [each for each in self._tickets() if not self._is_cancelled(each.name.split(".")[1])]

    def _saved(self, id_: str) -> Job:
        return Job(**orjson.loads((self._states / f"{id_}.json").read_bytes()))

    def _drain(self) -> None:
        with FileLock(self._queue / f"{self.name}.lock"):
            while tickets := self._tickets():
                id_ = tickets[0].name.split(".")[1]
                try:
                    # The job's error, notes and report are in the language of whoever started it.
                    with LANGUAGE.set(orjson.loads(tickets[0].read_bytes())["language"]):
                        self._run(self._saved(id_), tickets[0])
                finally:
                    tickets[0].unlink()
                    (self._queue / f"{id_}.upload").unlink(missing_ok=True)

    def _run(self, job: Job, ticket: Path) -> None:
        saved, task = 0.0, orjson.loads(ticket.read_bytes())

        def advance(count: int) -> None:
            nonlocal job, saved
            job = replace(job, done=job.done + count)
            if not count or time.monotonic() > saved + 0.1:
                saved = time.monotonic()
                self._save(job)
            if not 0 < job.total <= job.done and self._is_cancelled(job.id):
                raise _CancelledError

        def progress(description: Message, total: int) -> AbstractContextManager[Advance]:
            nonlocal job
            job = replace(job, status="running", done=0, total=total)
            advance(0)
            return nullcontext(advance)

        if job.status in ("done", "failed"):  # Its worker was killed just after that.
            return None
        if task["tries"] >= _TRIES:
            return self._save(replace(job, status="failed", error=_CUT_SHORT))
        try:
            _write(ticket, task | {"tries": task["tries"] + 1})
            progress("Reading", 0)
            result = self._work(task["asked"], self._queue / f"{job.id}.upload", progress)
            self._save(replace(job, status="done", done=job.total, result=result))
        except _CancelledError:
            self._save(replace(job, status="failed", error=_CANCELLED))
        except Exception as error:
            self._save(replace(job, status="failed", error=fault_of(error, f"job {job.id}")[1]))
        return None

    def _save(self, job: Job) -> None:
        _write(self._states / f"{job.id}.json", job)

    def _sweep(self) -> None:
        for path in self._states.iterdir():
            with suppress(FileNotFoundError):
                age = time.time() - path.stat().st_mtime
                if path.is_dir() and age > 60 and not _is_alive(path):
                    shutil.rmtree(path, ignore_errors=True)
                elif path.is_file() and age > _KEPT_SECONDS:
                    path.unlink()


def _write(path: Path, content: object) -> None:
    with drafting(path, sync=False) as draft:
        draft.write_bytes(to_json(content))


def _liveness(queue: Path) -> FileLock:
    return FileLock(queue / "service.lock", timeout=0, thread_local=False)


def _is_alive(queue: Path) -> bool:
    try:
        with _liveness(queue):
            return False
    except Timeout:
        return True
