"""Semantic search and sentence comparison for Chinese and English."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from textkin.cluster.encoding import on_ray as on_ray
    from textkin.embeddings.encoder import Embedding as Embedding
    from textkin.embeddings.encoder import Encoder as Encoder
    from textkin.embeddings.registry import load_encoder as load_encoder
    from textkin.embeddings.similarity import Similarity as Similarity
    from textkin.embeddings.similarity import similarity as similarity
    from textkin.embeddings.spec import Spec as Spec
    from textkin.errors import TextkinError as TextkinError
    from textkin.evaluation.comparison import compare as compare
    from textkin.evaluation.findings import Comparison as Comparison
    from textkin.evaluation.report import html_report as html_report
    from textkin.evaluation.retrieval import evaluate as evaluate
    from textkin.indexer.collection import Collection as Collection
    from textkin.indexer.records import Hit as Hit
    from textkin.indexer.records import Record as Record
    from textkin.indexer.store import Store as Store
    from textkin.server.app import create_app as create_app
    from textkin.text.discovery import new_words as new_words
    from textkin.text.keywords import keywords as keywords
    from textkin.text.keywords import keywords_by_category as keywords_by_category
    from textkin.text.keywords import keywords_many as keywords_many
    from textkin.text.segmenters import Segmenter as Segmenter
    from textkin.text.segmenters import load_segmenter as load_segmenter
    from textkin.text.segmenters import segment as segment
    from textkin.text.summaries import summarize as summarize
    from textkin.training.encoder import train_encoder as train_encoder
    from textkin.training.segmenter import train_segmenter as train_segmenter
    from textkin.training.word_vectors import train_word2vec as train_word2vec

# Imported on first use, so that `textkin --help` does not wait for NumPy.
_HOMES = {
    "Collection": "indexer.collection",
    "Comparison": "evaluation.findings",
    "Embedding": "embeddings.encoder",
    "Encoder": "embeddings.encoder",
    "Hit": "indexer.records",
    "Record": "indexer.records",
    "Segmenter": "text.segmenters",
    "Similarity": "embeddings.similarity",
    "Spec": "embeddings.spec",
    "Store": "indexer.store",
    "TextkinError": "errors",
    "compare": "evaluation.comparison",
    "create_app": "server.app",
    "evaluate": "evaluation.retrieval",
    "html_report": "evaluation.report",
    "keywords": "text.keywords",
    "keywords_by_category": "text.keywords",
    "keywords_many": "text.keywords",
    "load_encoder": "embeddings.registry",
    "load_segmenter": "text.segmenters",
    "new_words": "text.discovery",
    "on_ray": "cluster.encoding",
    "segment": "text.segmenters",
    "similarity": "embeddings.similarity",
    "summarize": "text.summaries",
    "train_encoder": "training.encoder",
    "train_segmenter": "training.segmenter",
    "train_word2vec": "training.word_vectors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'textkin' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"textkin.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
