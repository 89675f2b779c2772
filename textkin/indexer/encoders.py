"""What a collection stores of its encoder, and how that is loaded again."""

import json
import threading
from collections import defaultdict

import numpy as np
import safetensors.numpy

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.registry import load_encoder, load_stored
from textkin.embeddings.spec import Spec
from textkin.embeddings.tfidf import TfidfEncoder
from textkin.errors import ConflictError, InputError, ModelError
from textkin.indexer.backend import Identity, Meta
from textkin.messages import Text, joined


class Encoders:
    """Keeps one of each encoder, however many collections and threads ask for it."""

    def __init__(self) -> None:
        self._loaded: dict[str, Encoder] = {}
        self._loading: dict[str, threading.Lock] = defaultdict(threading.Lock)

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

    def restore(self, meta: Meta, state: bytes | None, offered: Encoder | None) -> Encoder:
        """A collection's encoder, as fitted. One that is `offered` serves, if it is the one that built it."""
        if meta.spec is None:
            raise InputError(
                t"The collection {meta.name!r} holds your own vectors and has no encoder. Give it vectors.",
                param="vectors",
            )
        built = t"The collection {meta.name!r} was built with {meta.spec}"
        remedy = t"To change encoder, run `textkin collections reencode {meta.name} --encoder SPEC`."
        old = json.loads(meta.fingerprint or "{}")
        try:
            encoder = offered
            # A spec's defaults may have changed since, and the collection keeps the settings that it had.
            if encoder is None or json.loads(fingerprint(encoder)) != old:
                spec = str(offered.spec) if offered else meta.spec
                encoder = load_stored(
                    spec,
                    old,
                    lambda each: offered if offered and each == spec else self.get(each, fresh=True),
                )
        except ModelError as error:
            raise ModelError(t"{built}, which does not load: {error} {remedy}") from error
        if old == (new := json.loads(fingerprint(encoder))):
            return encoder.restore(safetensors.numpy.load(state) if state else {})
        changed = [name for name in sorted({*old, *new}) if old.get(name) != new.get(name)]
        changes = joined(
            "; ", (Text(t"{name} was {old.get(name)!r}, is {new.get(name)!r}") for name in changed)
        )
        raise ConflictError(
            t"{built}, not {encoder.spec}. Leave out the encoder, or use another collection. {remedy}"
            if "encoder" in changed
            else t"{built}, and {encoder.spec} now gives other vectors ({changes}). "
            t"Use or restore the original. {remedy}",
            param="encoder",
        )


def fingerprint(encoder: Encoder) -> str:
    return json.dumps(encoder.fingerprint, sort_keys=True, ensure_ascii=False)


def stored_width(encoder: Encoder) -> int:
    """The numbers stored for a passage: none for tfidf, whose counts are derived from the text."""
    if encoder.sparse and not isinstance(encoder, TfidfEncoder):
        raise InputError(
            t"{encoder.spec.name} compares pairs and cannot hold a collection. "
            t"Use granite, whose hybrid search joins meaning and keywords, or tfidf.",
            param="encoder",
        )
    return 0 if encoder.sparse else encoder.dim


def portable(spec: Spec) -> str:
    """The spec without the choices that another machine might not be able to honour."""
    precision = spec.options.get("precision")
    return str(spec.having(device=None, runtime=None, precision=precision if precision == "fp32" else None))


def identity_of(encoder: Encoder, passage_tokens: int) -> Identity:
    return Identity(portable(encoder.spec), fingerprint(encoder), stored_width(encoder), passage_tokens)


def packed_state(encoder: Encoder) -> bytes | None:
    """What a collection freezes. Nothing for tfidf, whose weights follow the records."""
    state = (
        {} if encoder.sparse else {name: np.ascontiguousarray(each) for name, each in encoder.state().items()}
    )
    return safetensors.numpy.save(state) if state else None
