"""Fine-tuning an `sbert` model on pairs of texts, and measuring what that gained."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.prompts import pair_roles
from textkin.embeddings.registry import DEFAULT, load_encoder
from textkin.embeddings.spec import Spec
from textkin.embeddings.transformer import TransformerEncoder
from textkin.embeddings.truncation import TruncatedEncoder
from textkin.errors import InputError, Option, require
from textkin.evaluation.advice import FEWEST_PAIRS
from textkin.evaluation.pairs import Pairs, Roles, check_pairs, score_with_each
from textkin.evaluation.statistics import Interval, Ranked, agreement, interval, resamples
from textkin.messages import Text
from textkin.progress import Progress, unwatched
from textkin.runtime.batching import chunk_texts
from textkin.runtime.engines import RunOptions
from textkin.text.checks import check_count
from textkin.training.checks import check_one_judge, check_seed
from textkin.training.held_out import split_pairs, without
from textkin.training.model_folder import replacing_model, seal
from textkin.training.negatives import KnownPairs, with_negatives


@dataclass(frozen=True)
class Settings:
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int

    def __post_init__(self) -> None:
        check_count(self.epochs, "epochs")
        if check_count(self.batch_size, "batch_size") < 2:
            raise InputError(
                "batch_size is 1, and the loss compares pairs. Give a whole number from 2 up.",
                param="batch_size",
            )
        check_seed(self.seed)
        _check_fraction(self.learning_rate, "learning_rate", "0.00005")


@dataclass(frozen=True)
class Correlations:
    """Of the cosines with the labels, on the held-out pairs."""

    encoder: str
    spearman: float
    pearson: float


@dataclass(frozen=True)
class Training:
    before: Correlations
    after: Correlations
    """Its `encoder` is the spec of the trained model."""
    gain: float
    """In Spearman."""
    gain_interval: Interval
    trained_pairs: int
    held_out_pairs: int
    sampled_negatives: int
    """Mismatches made of the held-out pairs' texts and judged with them, where they have no labels."""
    repeats_left_out: int
    """Pairs that were not trained on because the test pairs hold them too."""
    long_texts: int
    """Training texts past the model's token limit, of which only the start was learnt from."""
    verdict: str


def train_encoder(
    pairs: Pairs | Iterable[Sequence[Any]],
    output: str | os.PathLike[str] = "models/encoder",
    encoder: str = DEFAULT,
    *,
    test: Pairs | Iterable[Sequence[Any]] | None = None,
    held_out: float | None = None,
    epochs: int = 1,
    batch_size: int = 32,
    learning_rate: float = 5e-5,
    seed: int = 0,
    progress: Progress = unwatched,
) -> Training:
    """Fine-tune on (text, text, label) or (question, answer) pairs, into a folder for `sbert:FOLDER`.

    Higher labels are more alike. Without labels, every pair is a match. `encoder` is the transformer to start
    from, whose prompts and token limit are saved with the model. The model is judged on `test`, or else on
    the share `held_out` of the pairs, a fifth by default.

    `learning_rate` is reached after a tenth of the steps, and then falls to 0. `seed` decides the order and
    dropout, and not which pairs are held out.
    """
    for library in ("torch", "sentence_transformers", "accelerate", "datasets"):
        require(library, extra="torch", purpose="Training an encoder")
    settings, given = Settings(epochs, batch_size, learning_rate, seed), check_pairs(pairs)
    training, held, judging = _divided(given, None if test is None else check_pairs(test), held_out)
    folder, spec = Path(output).expanduser().resolve(), Spec.parse(encoder)
    if Spec.parse(f"sbert:{folder}").model != str(folder):
        raise InputError(
            t"An encoder spec could not name {str(folder)!r}. Choose a plainer name.", param="output"
        )
    from textkin.training.trainer import fine_tune

    with replacing_model(folder) as draft:
        base, network = _trainable(spec)
        roles, truncate_dim = _roles(base, held), base.fingerprint.get("truncate_dim")
        before = score_with_each([base], judging, roles)[0].cosine
        with progress("Training", epochs * len(training)) as advance:
            fine_tune(
                network,
                training,
                _roles(base, training),
                draft,
                advance,
                **asdict(settings),
                truncate_dim=truncate_dim,
            )
        # The saved files on the engine that will serve them, so that the figure is what a user gets.
        running = {option.name: spec.options.get(option.name) for option in fields(RunOptions)}
        trained = load_encoder(Spec("sbert", str(draft)), **running)
        after = score_with_each([trained], judging, roles)[0].cosine

        scores, labels = [Ranked.of(before), Ranked.of(after)], Ranked.of(np.asarray(judging.labels))
        was, now = agreement(scores, labels)[:, :2, 0].tolist()
        resampled = np.hstack([agreement(scores, labels, counts)[:, 0] for counts in resamples(len(judging))])
        gain_interval = interval(resampled[1] - resampled[0])
        result = Training(
            before=Correlations(str(base.spec), *was),
            after=Correlations(f"sbert:{folder}", *now),
            gain=now[0] - was[0],
            gain_interval=gain_interval,
            trained_pairs=len(training),
            held_out_pairs=len(held),
            sampled_negatives=len(judging) - len(held),
            repeats_left_out=0 if test is None else len(given) - len(training),
            long_texts=_count_long(network, list({*training.first, *training.second})),
            verdict=_verdict(now[0] - was[0], *gain_interval),
        )
        seal(draft, {"settings": asdict(settings), **asdict(result)})
    return result


def _divided(pairs: Pairs, test: Pairs | None, share: float | None) -> tuple[Pairs, Pairs, Pairs]:
    """The pairs to train on, those held out, and the latter with labels."""
    check_one_judge(test, share)
    if test is None:
        training, test = split_pairs(
            pairs, 0.2 if share is None else _check_fraction(share, "held_out", "0.2")
        )
    else:
        training = without(pairs, test)
    _labelled(training, Text("train on"))
    return training, test, _labelled(test, Text("judge by"), training)


def _labelled(pairs: Pairs, purpose: str, *others: Pairs) -> Pairs:
    """The pairs, with negatives if they have no labels. It refuses those that cannot serve the purpose."""
    if len(pairs) < FEWEST_PAIRS:
        raise InputError(
            t"No pair may be both learnt and judged, which leaves {len(pairs)} pairs to {purpose}. "
            t"Give at least {FEWEST_PAIRS} for each; a useful gain takes hundreds or more.",
            param="pairs",
        )
    if pairs.labels is None:
        labelled = with_negatives(pairs, KnownPairs(pairs, *others))
        if len(labelled) == len(pairs):
            raise InputError(
                t"In the pairs to {purpose}, every answer goes with every question, so none is a mismatch. "
                t"Give more pairs with other questions and answers.",
                param="pairs",
            )
        return labelled
    if not np.ptp(pairs.labels):
        raise InputError(
            t"All {len(pairs):,} pairs to {purpose} have the label {pairs.labels[0]:g}. "
            t"Give more pairs with another label or, if all are matches, leave out the labels.",
            param="pairs",
        )
    return pairs


def _roles(encoder: Encoder, pairs: Pairs) -> Roles:
    return ("query", "document") if pairs.labels is None else pair_roles(encoder)


def _check_fraction(value: float, name: str, usual: str) -> float:
    if not isinstance(value, int | float) or not 0 < value < 1:
        raise InputError(
            t"{Option(name)} is {value!r}. Give a number between 0 and 1, such as {usual}.", param=name
        )
    return value


def _trainable(spec: Spec) -> tuple[Encoder, TransformerEncoder]:
    """The encoder, and the transformer in it, which differs only if its vectors are truncated."""
    if spec.name == "sbert" and "whiten" not in spec.options:
        encoder = load_encoder(spec)
        network = encoder.inner if isinstance(encoder, TruncatedEncoder) else encoder
        if isinstance(network, TransformerEncoder):
            return encoder, network
    raise InputError(
        t"{spec} cannot be fine-tuned. Name a transformer as sbert:MODEL, without whiten; "
        t"for word vectors there is `textkin train word2vec`.",
        param="encoder",
    )


def _count_long(encoder: TransformerEncoder, texts: list[str]) -> int:
    return sum(len(spans) > 1 for chunk in chunk_texts(texts) for spans in encoder.passages(texts[chunk]))


def _verdict(gain: float, low: float, high: float) -> str:
    change = t"Spearman changed by {gain:+.3f} (95% interval {low:+.3f} to {high:+.3f})"
    if low > 0:
        return Text(t"The trained model is better on the held-out pairs: {change}.")
    if gain < 0:
        chance = t", which may be chance" if high >= 0 else ""
        return Text(
            t"The trained model is worse on the held-out pairs: {change}{chance}. "
            t"Keep the original, or try more pairs or a lower learning rate."
        )
    return Text(t"The trained model is not clearly better: {change}. Try more pairs or more epochs.")
