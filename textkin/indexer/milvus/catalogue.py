"""Which Milvus collection holds which of textkin's.

Each is built under a name of its own that is never used again, and published by giving it an alias.
Milvus gives an alias to one collection only, which settles a race to create or to fit.
"""

import base64
import json
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from textkin.errors import InputError, NotFoundError, StorageError
from textkin.indexer.backend import Identity, Meta, missing, taken
from textkin.indexer.milvus.client import Client, in_blocks
from textkin.indexer.milvus.keywords import CollectionStats
from textkin.indexer.milvus.records import Records
from textkin.indexer.milvus.schema import MAX_DIM, MAX_STRING_BYTES, METRICS, record_fields
from textkin.runtime.cache import digest

FORMAT = 1

_PROPERTY = "textkin"
_OURS = re.compile("textkin_[0-9a-f]{16}")
_STATE_FIELDS: dict[str, tuple[str, dict[str, Any]]] = {
    "key": ("INT64", {"is_primary": True}),
    "body": ("VARCHAR", {"max_length": MAX_STRING_BYTES}),
    "vector": ("FLOAT_VECTOR", {"dim": 2}),  # Milvus has no collection without one.
}
_PIECES_A_CALL = 256


class Entry:
    """One Milvus collection, and what this process knows of it."""

    def __init__(self, client: Client, collection: str, name: str, identity: Identity) -> None:
        self.records = Records(client, collection, identity.dim)
        self._client, self._collection = client, collection
        self._name, self._identity = name, identity
        self._state_alias = f"{collection}_state"
        self._has_state: bool | None = None if identity.spec else False
        """None until the encoder is fitted, and then never changed."""
        self._stats: CollectionStats | None = None

    def meta(self) -> Meta:
        if self._has_state is None:
            # In this order: a state is published before the first record is written.
            is_empty = self.records.is_empty()
            if self._client.ask("has_collection", self._state_alias):
                self._has_state = True
            elif not is_empty:
                self._has_state = False
        has_state, number = self._has_state, int(self._collection.removeprefix("textkin_"), 16)
        return Meta(
            number, self._name, f"{number}{'+' * bool(has_state)}", *self._identity, has_state is not None
        )

    def stats(self) -> CollectionStats:
        if self._stats is None or self._stats.expires < time.monotonic():
            self._stats = CollectionStats.of(self.records, self._stats)
        return self._stats

    def state(self) -> bytes | None:
        if not self._has_state:
            return None
        pages = self._client.scan(self._state_alias, "key >= 0", ["key", "body"], _PIECES_A_CALL)
        return base64.b64decode("".join(piece["body"] for page in pages for piece in page))

    def freeze(self, state: bytes) -> bool:
        collection, text = f"{self._collection}_{secrets.token_hex(8)}", base64.b64encode(state).decode()
        pieces = [
            {"key": start, "body": text[start : start + MAX_STRING_BYTES], "vector": [0.0, 0.0]}
            for start in range(0, len(text), MAX_STRING_BYTES)
        ]
        with _building(self._client, collection, _STATE_FIELDS, {}):
            for block in in_blocks(pieces, _PIECES_A_CALL):
                self._client.call("upsert", collection, block)
        won = _publish(self._client, collection, self._state_alias)
        self._has_state = True
        return won


class Catalogue:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._entries: dict[str, Entry] = {}

    def find(self, name: str) -> Entry:
        try:
            described = self._described(_alias(name))
        except NotFoundError:
            self._entries.pop(name, None)
            raise missing(name, self.names()) from None
        entry = self._entries.get(name)
        if entry is None or entry.records.collection != described["collection"]:
            identity = Identity(*described["identity"])
            entry = self._entries[name] = Entry(self._client, described["collection"], name, identity)
        return entry

    def names(self) -> list[str]:
        names = []
        for collection in filter(_OURS.fullmatch, self._client.ask("list_collections")):
            with suppress(NotFoundError):
                name = self._described(collection)["name"]
                if self._described(_alias(name))["collection"] == collection:
                    names.append(name)
        return sorted(names)

    @contextmanager
    def building(self, name: str, identity: Identity) -> Iterator[Entry]:
        if not 0 < identity.dim <= MAX_DIM:
            raise InputError(
                t"Milvus holds dense vectors of up to {MAX_DIM:,} numbers, so not those of "
                t"{identity.spec or t'this size'}. "
                t"Use a dense encoder, and rank by bm25 for keywords, or a store in a folder.",
                param="encoder" if identity.spec else "dim",
            )
        if self._client.ask("has_collection", _alias(name)):
            raise taken(name)
        collection = f"textkin_{secrets.token_hex(8)}"
        described = {"format": FORMAT, "name": name, "collection": collection, "identity": identity}
        with _building(
            self._client, collection, record_fields(identity.dim), {_PROPERTY: json.dumps(described)}
        ):
            yield Entry(self._client, collection, name, identity)
        if not _publish(self._client, collection, _alias(name)):
            raise taken(name)

    def drop(self, name: str) -> None:
        _discard(self._client, self.find(name).records.collection)
        self._entries.pop(name, None)

    def _described(self, collection: str) -> Any:
        properties = self._client.ask("describe_collection", collection)["properties"]
        described = json.loads(properties.get(_PROPERTY, "{}"))
        if described.get("format") != FORMAT:
            raise StorageError(
                t"{collection} in {self._client.location} has format {described.get('format')}, "
                t"and this textkin reads format {FORMAT}. Upgrade textkin."
            )
        return described


def _alias(name: str) -> str:
    """Milvus's names have only ASCII letters, digits and underscores."""
    return f"textkin_{re.sub('[^A-Za-z0-9]+', '_', name)}_{digest(name)}"


@contextmanager
def _building(
    client: Client,
    collection: str,
    fields: dict[str, tuple[str, dict[str, Any]]],
    properties: dict[str, str],
) -> Iterator[None]:
    library = client.library
    schema, indexes = library.MilvusClient.create_schema(), library.MilvusClient.prepare_index_params()
    for name, (kind, options) in fields.items():
        element = {"element_type": library.DataType[options["element_type"]]} if kind == "ARRAY" else {}
        schema.add_field(name, library.DataType[kind], **options | element)
        if name in METRICS:
            index = "AUTOINDEX" if kind == "FLOAT_VECTOR" else "SPARSE_INVERTED_INDEX"
            indexes.add_index(name, index, metric_type=METRICS[name])
    try:
        client.call(
            "create_collection", collection, schema=schema, properties=properties, consistency_level="Strong"
        )
        client.call("create_index", collection, indexes, sync=False)  # There is nothing yet to wait for.
        client.call("load_collection", collection)
        yield
    except BaseException:
        with suppress(StorageError):
            _discard(client, collection)
        raise


def _publish(client: Client, collection: str, alias: str) -> bool:
    """False, and the collection is dropped, if another has the alias."""
    try:
        client.call("create_alias", collection, alias)
    except StorageError:
        if not client.ask("has_collection", alias):
            raise
        if client.ask("describe_alias", alias)["collection_name"] != collection:
            _discard(client, collection)
            return False
    return True


def _discard(client: Client, collection: str) -> None:
    """With its state. The name goes first, and Milvus drops no collection that has an alias."""
    for each in sorted(client.ask("list_collections")):
        if each.startswith(collection):
            with suppress(NotFoundError):
                for alias in client.ask("list_aliases", each)["aliases"]:
                    client.call("drop_alias", alias)
                client.call("drop_collection", each)
