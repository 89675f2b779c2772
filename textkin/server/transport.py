"""Between granian and the WSGI app: a body is received whole before its request gets a thread.

granian's own WSGI interface waits for a stalled body for ever, and passes a cut one on as complete.
"""

import asyncio
import io
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from wsgiref.types import WSGIApplication, WSGIEnvironment

from granian.rsgi import RSGIProtocolClosed, RSGIProtocolError, RSGIReadError, Scope
from werkzeug.exceptions import BadRequest, HTTPException, RequestTimeout, TooManyRequests

from textkin.errors import StorageError
from textkin.messages import Text
from textkin.server.board import Board
from textkin.server.guards import Access
from textkin.server.schemas import LIGHT_BYTES

type Allowance = tuple[Access, int]
"""The access that a request needs, and how large a body it may send."""

_LEAST_BYTES_A_SECOND = 1024
_LARGEST_BODIES_AT_ONCE = 8
_CHECK_SECONDS = 0.1


class _FailedBody(io.RawIOBase):
    """Raises when it is read, so that the app reports the failure like any other."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    def readinto(self, buffer: Any) -> int:
        raise self._error


class Transport:
    """An RSGI application."""

    def __init__(
        self,
        app: WSGIApplication,
        allow: Callable[[WSGIEnvironment], Allowance],
        threads: int,
        timeout: float,
        board: Board,
    ) -> None:
        self._app, self._allow, self._timeout, self._board = app, allow, timeout, board
        self._threads = ThreadPoolExecutor(threads, "textkin-request")

    async def __rsgi__(self, scope: Scope, protocol: Any) -> None:
        environ = _environ(scope)
        stated = int(environ.get("CONTENT_LENGTH", 0))
        is_large = stated > LIGHT_BYTES or "HTTP_TRANSFER_ENCODING" in environ
        allowance: Allowance = self._allow(environ) if is_large else ("public", stated)
        with SpooledTemporaryFile(LIGHT_BYTES) if is_large else io.BytesIO() as body:
            try:
                # A body that the app will refuse by its headers alone is left unread.
                if stated <= allowance[1] > 0:
                    environ["wsgi.input"] = await self._receive(protocol.reader(), body, allowance, stated)
                # The thread sends the reply, so nothing is in a hurry here. Checking on all requests at
                # the same moments costs far less than waking this thread for each.
                answer = self._threads.submit(self._answer, environ, protocol)
                while not answer.done():
                    await asyncio.sleep(_CHECK_SECONDS - time.monotonic() % _CHECK_SECONDS)
                answer.result()
            finally:
                if is_large:
                    self._board.add("spooled", -body.seek(0, io.SEEK_END), allowance)

    async def _receive(self, reader: Any, body: IO[bytes], allowance: Allowance, stated: int) -> Any:
        """The body as a file, up to the first block past its limit."""
        clock, limit, ended = asyncio.get_running_loop().time, allowance[1], False
        try:
            async with asyncio.timeout(self._timeout) as timer:
                while not ended and body.tell() <= limit:
                    block, ended = await reader.read()
                    body.write(block)
                    if limit > LIGHT_BYTES:
                        self._count_spooled(len(block), allowance)
                    if not (ended := ended or 0 < stated == body.tell()):
                        earned = (timer.when() or 0) + len(block) / _LEAST_BYTES_A_SECOND
                        timer.reschedule(min(earned, clock() + self._timeout))
            body.seek(0)
            return body
        except TimeoutError:
            error: Exception = RequestTimeout(
                Text(
                    t"The body stalled for {self._timeout:g} seconds, so nothing was changed. Send it again."
                )
            )
        except RSGIReadError, RSGIProtocolClosed, RSGIProtocolError:
            error = BadRequest("The body was cut short, so nothing was changed. Send it again.")
        except HTTPException as refusal:
            error = refusal
        except OSError as failure:
            error = StorageError(t"The body cannot be saved ({failure.strerror}). Free some space in TMPDIR.")
        return _FailedBody(error)

    def _count_spooled(self, size: int, allowance: Allowance) -> None:
        """By allowance, so that a client that may only read cannot take the writers' room."""
        self._board.add("spooled", size, allowance)
        if self._board.total("spooled", allowance) > _LARGEST_BODIES_AT_ONCE * allowance[1]:
            raise TooManyRequests("Too much is being sent at once. Try again shortly.", retry_after=1)

    def _answer(self, environ: WSGIEnvironment, protocol: Any) -> None:
        head: list[Any] = []

        def start_response(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            head[:] = int(status[:3]), headers

        blocks = self._app(environ, start_response)
        try:
            content = b"".join(blocks)
        finally:
            if hasattr(blocks, "close"):
                blocks.close()
        protocol.write_bytes(*head, content)


def _environ(scope: Scope) -> WSGIEnvironment:
    (host, _, port), (client, _, client_port) = scope.server.rpartition(":"), scope.client.rpartition(":")
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": scope.method,
        "SCRIPT_NAME": "",
        "PATH_INFO": scope.path.encode().decode("latin-1"),
        "QUERY_STRING": scope.query_string.encode().decode("latin-1"),
        "SERVER_NAME": host.strip("[]"),
        "SERVER_PORT": port,
        "SERVER_PROTOCOL": "HTTP/1.0" if scope.http_version == "1" else f"HTTP/{scope.http_version}",
        "REMOTE_ADDR": client.strip("[]"),
        "REMOTE_PORT": client_port,
        "wsgi.url_scheme": scope.scheme,
        "wsgi.input": io.BytesIO(),
        "wsgi.input_terminated": True,
        "wsgi.errors": sys.stderr,
    }
    for name, value in scope.headers.items():
        key = name.upper().replace("-", "_")
        if "_" not in name:  # Otherwise Content_Length could pass for Content-Length.
            environ[key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"] = value
    return environ
