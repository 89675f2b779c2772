"""Training word vectors with gensim, on the words that the `word2vec` encoder will look up."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE, Popen

import uv

from textkin.embeddings.spec import Spec
from textkin.errors import InputError, ModelError, Option
from textkin.files.output import replacing
from textkin.files.source import COMPRESSIONS
from textkin.progress import Progress, unwatched
from textkin.runtime.batching import in_batches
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
    """Writes skip-gram vectors in word2vec's binary format. The texts are read once, and not kept.

    A vector has `dim` numbers, and its context is `window` words on each side. Words that occur under
    `min_count` times get none. Give the encoder the same `dictionary` and `segmenter`.
    """
    for name, count in (("epochs", epochs), ("window", window), ("min_count", min_count)):
        check_count(count, name)
    check_count(dim, "dim", 2, _MAX_DIM)
    if isinstance(texts, str):
        raise InputError("Expected a list of texts, not one str. Write [text].", param="texts")
    if (path := Path(output).expanduser()).suffix in COMPRESSIONS:
        raise InputError(t"{path} would not be compressed. Use a name such as words.bin.", param="output")

    analyser = Analyser(TextOptions(dictionary=dictionary, segmenter=segmenter))
    with replacing(path) as sink, tempfile.TemporaryDirectory() as folder:
        # Segmented once, to a file that gensim's workers stream without holding Python's lock.
        corpus = Path(folder, "corpus.txt")
        with corpus.open("w", encoding="utf-8") as file:
            for batch in in_batches(texts, lambda text: len(str(text))):
                for words in analyser.sentences(check_texts(batch)):
                    for start in range(0, len(words), 5000):  # gensim ignores what follows word 10,000.
                        print(*(word.replace(" ", "_") for word in words[start : start + 5000]), file=file)
        settings = {"vector_size": dim, "window": window, "min_count": min_count, "epochs": epochs}
        vectors = Path(folder, "vectors.bin")
        script = Path(__file__).with_name("gensim_child.py")
        with gensim_process(
            script, corpus, vectors, json.dumps({**settings, "sg": 1, "workers": cores()})
        ) as lines:
            vocabulary = int(next(lines, 0))
            if vocabulary > 1:
                with progress("Training", epochs) as advance:
                    for _ in lines:
                        advance(1)
        if vocabulary < 2:
            raise InputError(
                t"Hardly any word occurs {min_count} times. Give more text, or lower {Option('min_count')}.",
                param="min_count",
            )
        with vectors.open("rb") as trained:
            shutil.copyfileobj(trained, sink)
    cutting = {"dictionary": dictionary, "segmenter": None if segmenter == "jieba" else segmenter}
    return Word2vecTraining(str(Spec("word2vec", str(path)).having(**cutting)), vocabulary)


@contextmanager
def gensim_process(*arguments: str | Path) -> Iterator[Iterator[str]]:
    """Runs Python with gensim on these arguments, and gives the lines that it prints.

    PyPI has no gensim for Python 3.14, so unless it is installed here, uv provides it on 3.13.
    """
    python, environment = [sys.executable, "-P"], dict(os.environ)
    if not find_spec("gensim"):
        python = [
            uv.find_uv_bin(),
            *["run", "--no-project", "--python", "3.13", "--with", "gensim", "python", "-I"],
        ]
        environment["PYENV_VERSION"] = "3.13"  # pyenv hides the versions that are not selected.
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as errors,
        Popen([*python, *arguments], stdout=PIPE, stderr=errors, text=True, env=environment) as process,
    ):
        assert process.stdout
        try:
            yield process.stdout
        except BaseException:
            process.terminate()
            raise
        if process.wait():
            errors.seek(0)
            cause = errors.read().strip().rpartition("\n")[2].strip() or t"it was killed"
            raise ModelError(
                t"gensim failed ({cause}). It runs on Python 3.13, which uv downloads if it finds none. "
                t"Check the connection, or install Python 3.13, or gensim from conda-forge."
            )
