"""A store: named collections, in a folder or in Milvus."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.registry import SEARCH_DEFAULT
from textkin.errors import ConflictError, InputError, NotFoundError, Option
from textkin.files.records import Fields
from textkin.indexer import export, writing
from textkin.indexer.backend import Backend, Identity
from textkin.indexer.collection import Collection, Info
from textkin.indexer.embedded.backend import FolderBackend
from textkin.indexer.embedded.restore import restore
from textkin.indexer.encoders import Encoders, identity_of, packed_state
from textkin.indexer.ingest import load as loading
from textkin.indexer.ingest.sources import SourceInfo, Sources
from textkin.indexer.locations import Location, home_of, locate
from textkin.indexer.passages import PASSAGE_TOKENS, check_passage_tokens
from textkin.indexer.records import MAX_DIM, Row
from textkin.indexer.unanswered import UnansweredLog, check_limit
from textkin.messages import Text
from textkin.progress import Progress, unwatched

_NAME = re.compile(r"\w[\w.-]{0,127}")


class Store:
    """Named collections, in a folder or in Milvus.

    `store[name]` opens one, `name in store` tests for it, and iterating gives the names. A `with` block
    closes the store. Threads may share one. So may processes: a folder on one machine, and Milvus from any
    number.
    """

    def __init__(
        self,
        location: Location = None,
        *,
        create: bool = True,
        token: str | None = None,
        keep_unanswered: int = 0,
    ) -> None:
        """`location` is a folder or `milvus://HOST:PORT`; it defaults to TEXTKIN_STORE, then ./textkin-data.

        Without `create`, the folder must hold a store already. `token` is for Milvus, and defaults to
        TEXTKIN_MILVUS_TOKEN. Each collection keeps the latest `keep_unanswered` queries for which `search`
        had no sure hit.
        """
        check_limit(keep_unanswered)
        self.encoders = Encoders()
        self._collections: dict[str, Collection] = {}
        self._backend: Backend
        if isinstance(place := locate(location), Path):
            self._backend = FolderBackend(place, create=create)
        else:
            from textkin.indexer.milvus.backend import MilvusBackend

            self._backend = MilvusBackend(place, token)
        self._unanswered = UnansweredLog(self._backend, keep_unanswered)
        self.keep_unanswered = keep_unanswered
        """How many unanswered queries each collection keeps."""
        self.location = self._backend.location
        """What opens this store again. It never holds a token."""
        self.scratch = self._backend.scratch
        """A local folder for working files: the store's own or, for Milvus, one in the cache."""

    def create(
        self,
        name: str,
        encoder: str | Encoder | None = SEARCH_DEFAULT,
        dim: int | None = None,
        *,
        passage_tokens: int | None = None,
    ) -> Collection:
        """A new collection. With `encoder=None` it holds your own vectors, of `dim` numbers each.

        Long texts are cut into passages of at most `passage_tokens`, by default 256.
        """
        check_name(name)
        tokens = check_passage_tokens(passage_tokens) or PASSAGE_TOKENS
        if encoder is None and passage_tokens:
            raise InputError(
                "A record with a vector of your own is one passage. Leave out passage_tokens.",
                param="passage_tokens",
            )
        model = None if encoder is None else self.encoders.get(encoder, fresh=True)
        if model and dim not in (None, model.dim):
            raise InputError(
                t"{model.spec} gives {model.dim} dimensions, not {dim}. Leave out dim or, for your own "
                t"vectors, set encoder to None (null in JSON).",
                param="dim",
            )
        if not model and (type(dim) is not int or not 1 <= dim <= MAX_DIM):
            raise InputError(
                t"A collection without an encoder needs dim, a whole number from 1 to {MAX_DIM:,}.",
                param="dim",
            )
        identity = identity_of(model, tokens) if model else Identity(None, None, dim or 0)
        self._backend.create(name, identity, packed_state(model) if model else None)
        return self.open(name, model)

    def open(self, name: str, encoder: str | Encoder | None = None) -> Collection:
        """An existing collection. `encoder` says how to run its own encoder, and any other is refused.

        Device and precision, as in `granite,device=cpu`, do not make it another encoder.
        """
        check_name(name)
        # One for all threads, so that their searches can be answered together.
        collection = self._collections.get(name) or Collection(
            name, self._backend, self.encoders, self._unanswered
        )
        collection.bind(None if encoder is None else self.encoders.get(encoder, fresh=True), load=False)
        return self._collections.setdefault(name, collection)

    def handle(self, name: str) -> Collection:
        """Like `open`, but one that was opened before is not looked up again: its next call does that."""
        return self._collections.get(name) or self.open(name)

    def index_files(
        self,
        name: str,
        paths: loading.Input | Sequence[loading.Input] | None = None,
        encoder: str | Encoder | None = None,
        *,
        text_fields: Sequence[str] = (),
        id_field: str | None = None,
        encoding: str | None = None,
        format: str | None = None,
        sheet: str | None = None,
        sync: bool = False,
        keep: bool = False,
        overwrite: bool = False,
        dry_run: bool = False,
        replaces: Sequence[str | os.PathLike[str]] = (),
        progress: Progress = unwatched,
        home: str | os.PathLike[str] | None = None,
        encode: writing.Encode | None = None,
        passage_tokens: int | None = None,
    ) -> loading.Indexed:
        """Make a collection match these files and folders or, without any, those that it was indexed from.

        It is created if need be, with `encoder` and `passage_tokens`. `text_fields` names the columns that
        are joined as the text, and `id_field` that of the id. `encoding` and `format` override what is
        detected, and `sheet` picks one of a workbook. A source's are remembered until others, or "", are
        given.

        Records that a source no longer holds are removed, unless they are over half of its records: then it
        takes `sync`. `keep` removes none, and `dry_run` only counts.

        A source takes over the records of the earlier paths in `replaces`. Records that another source gave
        or a program wrote are overwritten only with `overwrite`.

        Ids name files by their paths from `home`, by default the store's parent, or for Milvus the root. An
        upload is a `Source(temporary_file, client_name, is_copy=True)`, with its own encoding and format.

        `encode`, such as `on_ray(address)`, may spread the encoding over other processes. It gets the fitted
        encoder and only the records that need it; an encoder that is not yet fitted takes the first batch
        here.
        """
        check_name(name)
        check_passage_tokens(passage_tokens)
        fields = Fields([text_fields] if isinstance(text_fields, str) else text_fields, id_field)

        def target() -> Collection:
            if name not in self:
                with suppress(ConflictError):  # Another writer created it meanwhile.
                    return self.create(name, encoder or SEARCH_DEFAULT, passage_tokens=passage_tokens)
            collection = self.open(name, encoder)
            if passage_tokens and (own := collection.info().passage_tokens) not in (None, passage_tokens):
                raise ConflictError(
                    t"The passages of {name!r} have up to {own} tokens. "
                    t"Leave out {Option('passage_tokens')}, or "
                    t"run `textkin collections reencode {name} --passage-tokens {passage_tokens}`.",
                    param="passage_tokens",
                )
            return collection

        policy = loading.Policy(loading.earlier_paths(replaces), sync, keep, overwrite, dry_run)
        if paths is None:
            self.open(name)
        load = loading.Load(self._backend, name, target, policy, progress, encode)
        return load.run(paths, fields, Path(home or home_of(self.location)), (encoding, format, sheet))

    def sources(self, name: str) -> list[SourceInfo]:
        """The files, folders and uploads that a collection was indexed from."""
        return [each.info() for each in Sources(self._backend, self.open(name).name).read()]

    def remove_source(self, name: str, source: str) -> int:
        """Forget a source, by its name, and delete the records that only it gave; returns how many."""
        return loading.remove_source(self.open(name), source)

    def drop(self, name: str) -> None:
        """Delete a collection and all of its records."""
        self._backend.drop(self.open(name).name)
        self._unanswered.forget(name)
        Sources(self._backend, name).drop()
        self._collections.pop(name, None)

    def backup(self, folder: str | os.PathLike[str]) -> None:
        """Copy the whole store, while it is in use, to a folder that then opens as a store."""
        self._backend.back_up(Path(folder))

    @staticmethod
    def restore(backup: str | os.PathLike[str], location: Location = None) -> Path | None:
        """Put a backup in place of a store, even a damaged one. Returns where the old one is kept."""
        if not isinstance(place := locate(location), Path):
            raise InputError("This restores only a store in a folder. Import each collection instead.")
        return restore(Path(backup).expanduser().absolute(), place)

    def export_collection(self, name: str, path: str | os.PathLike[str]) -> int:
        """Write a collection, vectors and all, as JSON Lines; returns how many records."""
        return export.export_collection(self._backend, self.open(name).name, Path(path))

    def import_collection(self, name: str, path: str | os.PathLike[str]) -> Collection:
        """A new collection from an export, without encoding anything."""
        check_name(name)
        export.import_collection(self._backend, name, Path(path))
        return self.open(name)

    def reencode(
        self,
        name: str,
        encoder: str | Encoder | None = None,
        progress: Progress = unwatched,
        *,
        passage_tokens: int | None = None,
    ) -> Collection:
        """Cut and encode every record again, with another encoder or size of passage if one is given.

        The old vectors serve, and writes go on, until the new are ready.
        """
        old = self.open(name).info()
        tokens = check_passage_tokens(passage_tokens) or old.passage_tokens or PASSAGE_TOKENS
        if not (encoder := encoder or old.encoder):
            raise InputError(t"{name} holds your own vectors. Give {Option('encoder')}.", param="encoder")
        model = self.encoders.get(encoder, fresh=True)
        fitted, unknown = model if model.state() else None, 0

        def encode(rows: Sequence[Row]) -> tuple[list[Row], bytes | None]:
            nonlocal fitted, unknown
            if blank := next((row for row in rows if not row.text), None):
                raise InputError(
                    t"The record {blank.id!r} has no text to encode. Give it some, or delete it."
                )
            encoded, fitted = writing.encoded_rows(rows, fitted or model, tokens, {}, fit=not fitted)
            unknown += writing.count_unknown(encoded)
            advance(len(rows))
            return encoded, packed_state(fitted)

        with progress(Text(t"Encoding {name}"), old.records) as advance:
            self._backend.reencode(name, identity_of(model, tokens), packed_state(model), encode)
        writing.warn_of_unknown(name, unknown, old.records)
        return self.open(name, model)

    def collections(self) -> list[Info]:
        """Each collection's name, encoder and size."""
        infos = []
        for name in self:
            with suppress(NotFoundError):  # It was dropped meanwhile.
                infos.append(Collection(name, self._backend, self.encoders, self._unanswered).info())
        return infos

    def close(self) -> None:
        """Waits for indexes that are being saved. Every write was durable already."""
        self._unanswered.save()
        self._backend.close()

    def __getitem__(self, name: str) -> Collection:
        return self.open(name)

    def __contains__(self, name: object) -> bool:
        return any(name == each for each in self)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._backend.names() if not name.startswith("."))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def check_name(name: str) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(
            t"{name!r} cannot name a collection. Use up to 128 letters, digits, Chinese characters, _ . "
            t"and -, not starting with . or -.",
            param="name",
        )
