"""Training word vectors with gensim, on the words that the `word2vec` encoder will look up."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from textkin.errors import InputError, MissingExtraError
from textkin.files.output import replacing
from textkin.runtime.devices import cores
from textkin.text.analyser import Analyser, TextOptions


@dataclass(frozen=True)
class Settings:
    dim: int = 200
    epochs: int = 10
    window: int = 5
    min_count: int = 2


def train_word_vectors(
    batches: Iterable[list[str]],
    output: Path,
    settings: Settings,
    options: TextOptions,
    on_epoch: Callable[[], None] = lambda: None,
) -> int:
    """Writes skip-gram vectors in word2vec's binary format, and returns how many words have one."""
    try:
        from gensim.models import Word2Vec
        from gensim.models.callbacks import CallbackAny2Vec
    except ImportError as error:
        raise MissingExtraError(
            "Training word vectors needs gensim. Run pip install gensim, on Python 3.13 or older."
        ) from error

    analyser, progress = Analyser(options), CallbackAny2Vec()
    progress.on_epoch_end = lambda _model: on_epoch()
    with replacing(output) as sink, tempfile.TemporaryDirectory() as folder:
        # Segmented once, to a file that gensim's workers stream without holding Python's lock.
        corpus = Path(folder, "corpus.txt")
        with corpus.open("w", encoding="utf-8") as file:
            for batch in batches:
                for words in analyser.sentences(batch):
                    for start in range(0, len(words), 5000):  # gensim ignores what follows word 10,000.
                        print(*(word.replace(" ", "_") for word in words[start : start + 5000]), file=file)
        model = Word2Vec(
            vector_size=settings.dim,
            window=settings.window,
            min_count=settings.min_count,
            sg=1,
            workers=cores(),
        )
        model.build_vocab(corpus_file=str(corpus))
        if len(model.wv) < 2:
            raise InputError(
                f"Hardly any word occurs {settings.min_count} times. Give more text, or lower --min-count."
            )
        model.train(
            corpus_file=str(corpus),
            total_words=model.corpus_total_words,
            epochs=settings.epochs,
            callbacks=[progress],
        )
        model.wv.save_word2vec_format(str(Path(folder, "vectors.bin")), binary=True)
        with Path(folder, "vectors.bin").open("rb") as trained:
            shutil.copyfileobj(trained, sink)
    return len(model.wv)
