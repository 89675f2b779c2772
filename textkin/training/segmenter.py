"""Training the neural segmenter, and judging it on lines that it did not see."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from textkin.errors import InputError, Option, require
from textkin.files.output import replacing
from textkin.progress import Progress, unwatched
from textkin.text.checks import check_count
from textkin.text.segmenters import Segmenter, load_segmenter
from textkin.text.segmenters.model_file import is_model, model_bytes, model_file
from textkin.text.segmenters.scoring import Scores, score, segmented_lines
from textkin.training.checks import check_one_judge, check_seed

MAX_CHARACTERS = 20_000_000
"""Training holds about 330 bytes for each."""

_LEAST_WORDS = 20
_WIDTH, _HIDDEN = 64, 64


@dataclass(frozen=True)
class SegmenterTraining:
    model: str
    trained_lines: int
    trained_words: int
    held_out_lines: int
    repeats_left_out: int
    """Lines that were not trained on because the held-out lines hold them too."""
    scores: Scores | None
    """On the held-out lines. For raw text, they measure agreement with jieba."""


def train_segmenter(
    texts: Iterable[str],
    output: str | os.PathLike[str] = "models/segmenter.safetensors",
    *,
    raw: bool | Segmenter = False,
    test: Iterable[str] | None = None,
    held_out: float | None = None,
    epochs: int = 10,
    seed: int = 0,
    progress: Progress = unwatched,
) -> SegmenterTraining:
    """Learns from lines of words with spaces between them, or from `raw` text that jieba labels.

    `raw` may be another segmenter to label with. The model is judged on the segmented lines of `test`, or
    else on the last `held_out` share of the lines, 0.05 by default.
    """
    check_count(epochs, "epochs")
    check_seed(seed)
    check_one_judge(test, held_out)
    share = held_out if held_out is not None else 0.05 if test is None else 0
    if not (isinstance(share, int | float) and 0 <= share < 1):
        raise InputError(
            t"{Option('held_out')} is {held_out!r}. Give a share from 0 to below 1.", param="held_out"
        )
    path = model_file(os.fspath(output))
    if path.exists() and not is_model(path):
        raise InputError(t"{path} exists and is not a segmenter model. Name a new file.", param="output")
    require("torch", extra="torch", purpose="Training a segmenter")
    from textkin.text.segmenters.neural import NeuralSegmenter
    from textkin.training.segmenter_data import prepare
    from textkin.training.segmenter_network import fit

    labeller = raw if isinstance(raw, Segmenter) else load_segmenter() if raw else None
    lines = segmented_lines(texts, labeller, MAX_CHARACTERS)
    # The end and not a sample: lines from one document share their names, which would flatter the model.
    split = len(lines) - int(share * len(lines))
    judged = lines[split:] if test is None else segmented_lines(test, None, MAX_CHARACTERS)
    seen = set(map(_identity, judged))
    learnt = [line for line in lines[:split] if _identity(line) not in seen]
    if (words := sum(not word.isspace() for line in learnt for word in line)) < _LEAST_WORDS:
        raise InputError(
            t"Only {words} words are left to learn from, apart from the lines that judge the model. "
            t"Give more text, or hold none out.",
            param="texts",
        )
    with replacing(path) as file, progress("Training", epochs) as advance:
        examples = prepare(learnt)
        if not len(examples.starts):
            raise InputError("The text has nothing but punctuation. Give Chinese text.", param="texts")
        tagger = fit(examples, _WIDTH, _HIDDEN, epochs, seed, lambda: advance(1))
        model = examples.features.arrays() | tagger.weights()
        file.write(model_bytes(model))
    scores = score(NeuralSegmenter(model), judged) if judged else None
    return SegmenterTraining(str(path), len(learnt), words, len(judged), split - len(learnt), scores)


def _identity(words: Sequence[str]) -> str:
    return unicodedata.normalize("NFKC", "".join(filter(str.strip, words)))
