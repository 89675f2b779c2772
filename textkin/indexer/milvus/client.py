"""The connection to Milvus: its address, and calls that either answer in time or raise StorageError."""

import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from textkin.errors import InputError, NotFoundError, StorageError, require
from textkin.messages import Text

Entity = dict[str, Any]

MAX_RESULTS = 16_384
"""Milvus's limit for one search or query."""
BLOCK = 512
"""How many records are handled at a time."""

_SHORT_TIMEOUT = 3
"""For connecting and for the catalogue, with which every operation starts."""
_LONG_TIMEOUT = 60
_RETRY_SECONDS = 1
_UNAVAILABLE, _NOT_FOUND, _NOT_LOADED = 2, 100, 101
_LOST = ("UNAVAILABLE", "CANCELLED")
_FILES = {"ca": "ca_pem_path", "cert": "client_pem_path", "key": "client_key_path"}
_FORM = Text("Write milvus://HOST:PORT, or milvus+tls://HOST:PORT for TLS, with /DATABASE if you use one.")


class Client:
    def __init__(self, location: str, token: str | None) -> None:
        self._settings = _settings(location)
        self.location = location
        self._token = token or os.environ.get("TEXTKIN_MILVUS_TOKEN", "")
        self.library = require("pymilvus", extra="cluster", purpose="A store in Milvus")
        # It prints a traceback for every failed call, even for a name that is merely free.
        for name in ("pymilvus", "pymilvus.milvus_client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._client: Any = None
        self._connecting = threading.Lock()
        self._closed, self._retry_at = False, 0.0

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        return self._attempt(
            lambda client: getattr(client, method)(*arguments, timeout=_LONG_TIMEOUT, **options)
        )

    def ask(self, method: str, *arguments: Any) -> Any:
        """A call that a healthy server answers at once."""
        return self._attempt(lambda client: getattr(client, method)(*arguments, timeout=_SHORT_TIMEOUT))

    def read(self, method: str, collection: str, **options: Any) -> Any:
        """A search or query that sees every earlier write, which by default one does not."""
        try:
            return self.call(method, collection, consistency_level="Strong", **options)
        except _NotLoadedError:
            self.call("load_collection", collection)
            return self.call(method, collection, consistency_level="Strong", **options)

    def scan(self, collection: str, expression: str, fields: list[str], size: int) -> Iterator[list[Entity]]:
        """Pages of the rows that match, in order of key."""
        pages = self.read(
            "query_iterator", collection, filter=expression, output_fields=fields, batch_size=size
        )
        try:
            while page := self._attempt(lambda client: pages.next()):
                yield list(page)
        finally:
            pages.close()

    def close(self) -> None:
        self._closed = True
        self._disconnect(self._client)

    def _attempt(self, use: Callable[[Any], Any]) -> Any:
        import grpc

        client = self._connected()
        try:
            return use(client)
        except (self.library.MilvusException, grpc.RpcError) as error:
            code = error.code() if isinstance(error, grpc.RpcError) else error.code
            status = getattr(code, "name", None)
            # A server that is only slow keeps its connection: closing it would cancel other threads' writes.
            if is_lost := code == _UNAVAILABLE or status in _LOST:
                self._disconnect(client)
            if is_lost or status == "DEADLINE_EXCEEDED" or "on closed channel" in str(error):
                raise self._unreachable() from None
            if code == _NOT_FOUND:
                raise NotFoundError(
                    "The collection was dropped meanwhile. Create it again.", param="name"
                ) from None
            kind = _NotLoadedError if code == _NOT_LOADED else StorageError
            raise kind(self._refusal(error)) from None

    def _connected(self) -> Any:
        with self._connecting:
            if self._closed:
                raise StorageError(t"The store at {self.location} is closed. Open it again.")
            if self._client is None:
                if time.monotonic() < self._retry_at:  # Those who queued behind a failure share it.
                    raise self._unreachable()
                try:
                    self._client = self.library.MilvusClient(
                        token=self._token, timeout=_SHORT_TIMEOUT, dedicated=True, **self._settings
                    )
                except Exception:  # What it raises varies with the cause, and may quote the settings.
                    self._retry_at = time.monotonic() + _RETRY_SECONDS
                    raise self._unreachable() from None
            return self._client

    def _disconnect(self, client: Any) -> None:
        if client is not None and client is self._client:
            self._client, self._retry_at = None, time.monotonic() + _RETRY_SECONDS
            with suppress(self.library.MilvusException):
                client.close()

    def _unreachable(self) -> StorageError:
        return StorageError(
            t"Milvus at {self.location} does not answer, or does not let textkin in. "
            t"Check that it runs, and the address, TLS and TEXTKIN_MILVUS_TOKEN."
        )

    def _refusal(self, error: Any) -> str:
        reason = str(error.details() if callable(error.code) else error.message)
        for secret in filter(None, (self._token, self._token.partition(":")[2])):
            reason = reason.replace(secret, "…")
        return Text(
            t"Milvus at {self.location} refused a call: {reason[:300]}. "
            t"Check its log, and the token's rights."
        )


class _NotLoadedError(StorageError):
    pass


def in_blocks[Item](items: Iterable[Item], size: int = BLOCK) -> Iterator[list[Item]]:
    return map(list, batched(items, size, strict=False))


def listed(values: Iterable[str]) -> str:
    """A list for an expression. It takes only textkin's own keys, which need no escaping."""
    values = list(values)
    if not re.fullmatch("[a-z0-9]*", "".join(values)):
        raise StorageError("Milvus holds a key that textkin did not write. Delete that row.")
    return "[" + ",".join(f'"{value}"' for value in values) + "]"


def _settings(location: str) -> dict[str, Any]:
    """No message quotes the address, which may have a password in it."""
    try:
        parts = urlsplit(location)
        port = parts.port or 19530
    except ValueError:
        raise InputError(t"The store's address is not valid. {_FORM}", param="store") from None
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    if "@" in location.partition("?")[0] or options.keys() & {"token", "password"}:
        raise InputError(
            "A store's address is shown in messages, so it takes no password. "
            "Set TEXTKIN_MILVUS_TOKEN to USER:PASSWORD or an API key.",
            param="store",
        )
    secure = parts.scheme == "milvus+tls"
    if (
        not (secure or parts.scheme == "milvus")
        or not parts.hostname
        or parts.fragment
        or not re.fullmatch(r"/?\w*", parts.path)
    ):
        raise InputError(t"The store's address is not valid. {_FORM}", param="store")
    if options.keys() - {*_FILES, "server_name"} or (options and not secure):
        raise InputError("Only milvus+tls:// takes settings: ca, cert, key and server_name.", param="store")
    files = {_FILES[name]: path for name, path in options.items() if name in _FILES}
    if options.keys() & {"cert", "key"} and len(files) < len(_FILES):
        raise InputError("A client certificate needs ca, cert and key. Give all three.", param="store")
    for name in options.keys() & _FILES.keys():
        if not Path(options[name]).is_file():
            raise InputError(t"The store's {name} is not a file. Give the path of a PEM file.", param="store")
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    return {
        "uri": f"{'https' if secure else 'http'}://{host}:{port}",
        # Otherwise a new connection inherits the old one's back-off, which grows to two minutes.
        "grpc_options": {"grpc.use_local_subchannel_pool": 1},
        "db_name": parts.path.lstrip("/"),
        "server_name": options.get("server_name", ""),
        **({"server_pem_path": options["ca"]} if len(files) == 1 else files),
    }
