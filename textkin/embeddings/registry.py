"""Encoders by name. Other packages add theirs through the `textkin.encoders` entry point."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any, cast

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.spec import Spec
from textkin.embeddings.whitening import whitened
from textkin.errors import InputError, ModelError

Factory = Callable[[Spec], Encoder]

DEFAULT = "sbert"
"""For vectors and similarities. It never changes, since callers keep its vectors."""
SEARCH_DEFAULT = "granite"
"""For new collections, which remember their encoder."""
BUILT_IN = {
    "granite": "textkin.embeddings.granite:load",
    "granite-fast": "textkin.embeddings.granite:load",
    "sbert": "textkin.embeddings.sbert:load",
    "bert": "textkin.embeddings.bert:load",
    "word2vec": "textkin.embeddings.word2vec:Word2vecEncoder",
    "tfidf": "textkin.embeddings.tfidf:TfidfEncoder",
    "blend": "textkin.embeddings.blend:load",
}


def load_encoder(spec: str | Spec | Encoder = DEFAULT, **options: object) -> Encoder:
    """The encoder that a spec names, such as `sbert:intfloat/e5-small-v2,precision=fp32`.

    Keyword arguments are further options. An encoder passes through unchanged.
    """
    if not isinstance(spec, str | Spec) and hasattr(spec, "embed_batch"):
        if options:
            raise InputError("An encoder never changes. Give options with a spec instead.", param="encoder")
        return spec
    parsed = (spec if isinstance(spec, Spec) else Spec.parse(str(spec))).having(**options)
    encoder = _factory(parsed.name)(parsed.having(whiten=None))
    return whitened(encoder, parsed.options["whiten"]) if "whiten" in parsed.options else encoder


def load_stored(
    spec: str, fingerprint: Mapping[str, Any], load: Callable[[str], Encoder] = load_encoder
) -> Encoder:
    """A collection's encoder, with the settings that it was built with where the defaults have since changed.

    `load` loads a spec. The caller still has to compare the fingerprints.
    """
    encoder = load(spec)
    now, kept = encoder.fingerprint, {}
    if fingerprint.get("limit", 0) > now.get("limit", 0) > 0 and "max_tokens" not in encoder.spec.options:
        kept["max_tokens"] = fingerprint["limit"]
    for setting, off in (("truncate_dim", "none"), ("chat_template", False)):
        if setting in now and setting not in fingerprint:
            kept[setting] = off
    return load(str(Spec.parse(spec).having(**kept))) if kept else encoder


def _factory(name: str) -> Factory:
    if name in BUILT_IN:
        return cast(Factory, resolve_name(BUILT_IN[name]))
    from importlib.metadata import entry_points

    plugins = entry_points(group="textkin.encoders")
    if name not in plugins.names:
        choices = ", ".join([*BUILT_IN, *sorted(plugins.names)])
        raise InputError(
            t"There is no encoder {name!r}. Choose from {choices}; "
            t"a model goes after a colon, as in sbert:MODEL.",
            param="encoder",
        )
    try:
        return cast(Factory, plugins[name].load())
    except (ImportError, AttributeError) as error:
        raise ModelError(
            t"The package that provides {name} does not load ({error}). Reinstall it."
        ) from error
