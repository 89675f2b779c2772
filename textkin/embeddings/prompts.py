"""Which prompt a model wants before a query, before a document, and on either side of a pair."""

import re

from textkin.embeddings.encoder import Encoder, Role
from textkin.runtime.pipeline import Pipeline

_E5 = {"query": "query: ", "document": "passage: "}
# These families were trained with prompts that their model cards give and their files do not.
_CARD_PROMPTS = {
    r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?": _E5,
    r"bge-(small|base|large)-en(-v1\.5)?": {
        "query": "Represent this sentence for searching relevant passages: "
    },
    r"bge-(small|base|large)-zh(-v1\.5)?": {"query": "为这个句子生成表示以用于检索相关文章："},
}


def read_prompts(pipeline: Pipeline, query: str | None, document: str | None) -> dict[Role, str]:
    """The prompts given, and the model's own where none is."""
    files = pipeline.files
    named = {name: prompt for name, prompt in (pipeline.saved.get("prompts") or {}).items() if prompt}
    if not named:
        # A folder may have been renamed, but its config remembers where it came from.
        names = f"{files.name}/{files.settings('config.json').get('_name_or_path', '')}"
        parts = re.split(r"[/\\_]|--", names.lower())
        named = next(
            (card for family, card in _CARD_PROMPTS.items() if any(re.fullmatch(family, p) for p in parts)),
            {},
        )
    default = pipeline.default_prompt
    own = named.get("document") or named.get("passage") or named.get("corpus") or default
    return {
        "query": named.get("query", default) if query is None else query,
        "document": own if document is None else document,
    }


def pair_roles(encoder: Encoder) -> tuple[Role, Role]:
    """The roles for comparing two texts of one kind: documents, except that e5 was trained on two queries."""
    return ("query", "query") if encoder.fingerprint.get("prompts") == _E5 else ("document", "document")
