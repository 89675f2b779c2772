"""Training word vectors with gensim, on the words that the `word2vec` encoder will look up."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from textkin.embeddings.spec import Spec
from textkin.errors import InputError, MissingExtraError
from textkin.evaluation.progress import Progress, unwatched
from textkin.files.output import replacing
from textkin.indexer.ingest import batched
from textkin.runtime.devices import cores
from textkin.text.analyser import Analyser, TextOptions
from textkin.text.checks import check_count, check_texts

_MAX_DIM = 4096


@dataclass(frozen=True)
class Word2vecTraining:
    encoder: str
    """The spec that uses the vectors."""
    words: int


def train_word2vec(
    texts: Iterable[str],
    output: str | os.PathLike[str] = "models/word2vec.bin",
    *,
    dim: int = 200,
    epochs: int = 10,
    window: int = 5,
    min_count: int = 2,
    dictionary: str | None = None,
    segmenter: str = "jieba",
    progress: Progress = unwatched,
) -> Word2vecTraining:
    """Writes skip-gram vectors in word2vec's binary format. The texts are read once, and not kept."""
    for name, count in (("epochs", epochs), ("window", window), ("min_count", min_count)):
        check_count(count, name)
    check_count(dim, "dim", 2, _MAX_DIM)
    if isinstance(texts, str):
        raise InputError("Expected a list of texts, not one str. Write [text].", param="texts")
    if (path := Path(output).expanduser()).suffix in (".gz", ".xz"):
        raise InputError(f"{path} would not be compressed. Use a name such as words.bin.", param="output")
    try:
        from gensim.models import Word2Vec
        from gensim.models.callbacks import CallbackAny2Vec
    except ImportError as error:
        raise MissingExtraError(
            "Training word vectors needs gensim. Run pip install gensim, on Python 3.13 or older."
        ) from error

    analyser = Analyser(TextOptions(dictionary=dictionary, segmenter=segmenter))
    with replacing(path) as sink, tempfile.TemporaryDirectory() as folder:
        # Segmented once, to a file that gensim's workers stream without holding Python's lock.
        corpus = Path(folder, "corpus.txt")
        with corpus.open("w", encoding="utf-8") as file:
            for batch in batched(texts, lambda text: len(str(text))):
                for words in analyser.sentences(check_texts(batch)):
                    for start in range(0, len(words), 5000):  # gensim ignores what follows word 10,000.
                        print(*(word.replace(" ", "_") for word in words[start : start + 5000]), file=file)
        model = Word2Vec(vector_size=dim, window=window, min_count=min_count, sg=1, workers=cores())
        model.build_vocab(corpus_file=str(corpus))
        if len(model.wv) < 2:
            raise InputError(
                f"Hardly any word occurs {min_count} times. Give more text, or lower min_count.",
                param="min_count",
            )
        with progress("Training", epochs) as advance:
            counter = CallbackAny2Vec()
            counter.on_epoch_end = lambda _model: advance(1)
            model.train(
                corpus_file=str(corpus),
                total_words=model.corpus_total_words,
                epochs=epochs,
                callbacks=[counter],
            )
        model.wv.save_word2vec_format(str(Path(folder, "vectors.bin")), binary=True)
        with Path(folder, "vectors.bin").open("rb") as trained:
            shutil.copyfileobj(trained, sink)
    cutting = {"dictionary": dictionary, "segmenter": None if segmenter == "jieba" else segmenter}
    return Word2vecTraining(str(Spec("word2vec", str(path)).having(**cutting)), len(model.wv))
