"""The tie between a collection and its encoder: what is stored of it, and how it is loaded again."""

import json
import threading
from collections import defaultdict

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.registry import load_encoder
from textkin.embeddings.spec import Spec
from textkin.embeddings.tfidf import TfidfEncoder
from textkin.errors import ConflictError, InputError, ModelError
from textkin.indexer import snapshots
from textkin.indexer.backend import Head, Identity, Table


class Encoders:
    """Keeps one of each encoder, however many collections and threads ask for it."""

    def __init__(self) -> None:
        self._loaded: dict[str, Encoder] = {}
        self._loading: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._bound: dict[int, tuple[str, Encoder]] = {}

    def get(self, spec: str | Encoder, *, fresh: bool = False) -> Encoder:
        """With `fresh`, the files that the spec names are looked at again, in case they changed."""
        if not isinstance(spec, str):
            return load_encoder(spec)
        with self._loading[spec]:
            if fresh or spec not in self._loaded:
                encoder = load_encoder(spec)
                known = self._loaded.get(str(encoder.spec), encoder)
                self._loaded[spec] = self._loaded[str(encoder.spec)] = (
                    known if known.fingerprint == encoder.fingerprint else encoder
                )
            return self._loaded[spec]

    def forget(self, head: Head) -> None:
        self._bound.pop(head.number, None)

    def of(self, table: Table) -> Encoder:
        """A collection's encoder, as fitted."""
        head = table.head
        token, encoder = self._bound.get(head.number, (None, None))
        if encoder is not None and token == head.token:
            return encoder
        try:
            return self.choose(table, encoder or self.get(_spec(head), fresh=True))
        except ModelError as error:
            raise ModelError(
                f"The collection {head.name!r} was built with {head.spec}, which does not load: "
                f"{error} {_remedy(head)}"
            ) from error

    def choose(self, table: Table, encoder: Encoder) -> Encoder:
        """Makes `encoder` serve the collection, if it is the one that built it."""
        head, spec = table.head, _spec(table.head)
        stored, offered = json.loads(head.fingerprint or "{}"), json.loads(fingerprint(encoder))
        if stored != offered:
            if stored.get("encoder") != offered.get("encoder"):
                raise ConflictError(
                    f"The collection {head.name!r} was built with {spec}, not {encoder.spec}. "
                    f"Leave out the encoder, or use another collection. {_remedy(head)}",
                    param="encoder",
                )
            changes = "; ".join(
                f"{name} was {stored.get(name)!r}, is {offered.get(name)!r}"
                for name in sorted({*stored, *offered})
                if stored.get(name) != offered.get(name)
            )
            raise ConflictError(
                f"The collection {head.name!r} was built with {spec}, "
                f"and {encoder.spec} now gives other vectors ({changes}). "
                f"Use or restore the original. {_remedy(head)}",
                param="encoder",
            )
        state = table.state()
        fitted = encoder.restore(snapshots.unpack(state) if state else {})
        self._bound[head.number] = head.token, fitted
        return fitted


def _spec(head: Head) -> str:
    if head.spec is None:
        raise InputError(
            f"The collection {head.name!r} holds your own vectors and has no encoder. Give it vectors.",
            param="vectors",
        )
    return head.spec


def _remedy(head: Head) -> str:
    return f"To change encoder, run `textkin collections reencode {head.name} --encoder SPEC`."


def fingerprint(encoder: Encoder) -> str:
    return json.dumps(encoder.fingerprint, sort_keys=True, ensure_ascii=False)


def stored_width(encoder: Encoder) -> int:
    """The numbers stored for a passage: none for tfidf, whose counts are derived from the text."""
    if encoder.sparse and not isinstance(encoder, TfidfEncoder):
        raise InputError(
            f"{encoder.spec.name} compares pairs and cannot hold a collection. "
            "Use sbert, whose hybrid search joins meaning and keywords, or tfidf.",
            param="encoder",
        )
    return 0 if encoder.sparse else encoder.dim


def portable(spec: Spec) -> str:
    """The spec without the choices that another machine might not be able to honour."""
    precision = spec.options.get("precision")
    return str(spec.having(device=None, runtime=None, precision=precision if precision == "fp32" else None))


def identity_of(encoder: Encoder) -> Identity:
    return Identity(portable(encoder.spec), fingerprint(encoder), stored_width(encoder))


def packed_state(encoder: Encoder) -> bytes | None:
    """What a collection freezes. Nothing for tfidf, whose weights follow the records."""
    state = {} if encoder.sparse else encoder.state()
    return snapshots.pack(state) if state else None
