"""Several encoders on the same pairs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.registry import BUILT_IN, load_encoder
from textkin.embeddings.spec import Spec
from textkin.embeddings.transformer import load_vocabulary
from textkin.errors import InputError, Option
from textkin.evaluation.advice import FEWEST_PAIRS, recommend
from textkin.evaluation.findings import Comparison, Example, Lead, Result
from textkin.evaluation.pairs import ALIKE, Pairs, Roles, check_pairs, score_with_each
from textkin.evaluation.statistics import MEASURES, Ranked, agreement, interval, resamples
from textkin.evaluation.thresholds import choose_threshold, usual_match_grade
from textkin.progress import Progress, unwatched
from textkin.runtime.excerpts import EXCERPT_CHARACTERS
from textkin.runtime.network import Doubles
from textkin.text.checks import has_content

DEFAULT_ENCODERS = ("granite", "sbert", "blend", "word2vec", "tfidf")
"""All that run on the default model or on none; `bert` would be another download."""
_EXAMPLES = 10
_WARM_CHARACTERS = 2500


def compare(
    pairs: Pairs | Iterable[Sequence[Any]],
    encoders: Iterable[str | Encoder] | Mapping[str, str | Encoder] | None = None,
    *,
    fit: bool = True,
    roles: Roles | None = None,
    match_grade: float | None = None,
    progress: Progress = unwatched,
) -> Comparison:
    """Score (text, text) or (text, text, label) pairs under each encoder and, with labels, judge them.

    The encoders are granite, sbert, blend, word2vec and tfidf unless you name some. Those that are not fitted
    yet are fitted on the texts, unless `fit` is false. With yes/no labels the first text is encoded as a
    query and the second as a document; `roles` overrides that. With graded labels, the threshold counts those
    from `match_grade` up as matches: by default the top three tenths of the labels' range.
    """
    checked, named = check_pairs(pairs), named_encoders(encoders)
    if checked.labels is not None and len(checked) > 1 and not np.ptp(checked.labels):
        raise InputError(
            t"Every label is {checked.labels[0]:g}, so no encoder can be judged. "
            t"Add pairs that are less alike, or leave out the labels.",
            param="pairs",
        )
    if match_grade is not None:
        _check_grade(match_grade, checked)
    roles = roles or (("query", "document") if checked.is_binary else None)
    models = [_prepared(load_encoder(encoder), checked, fit) for encoder in named.values()]
    with progress("Scoring", len(checked) * len(models)) as advance:
        scored = score_with_each(models, checked, roles, advance)
    results = [
        Result(
            name,
            scores.texts_per_second,
            scores.bytes_per_vector,
            np.flatnonzero(~scores.known).tolist(),
            scores.cosine,
            scores.euclidean,
            np.arccos(scores.cosine),
        )
        for name, scores in zip(named, scored, strict=True)
    ]
    # Encoders spread their cosines differently, so it is a pair's place in each order that is compared.
    places = np.array([np.mean(Ranked.of(result.cosines).places(), axis=0) for result in results])
    disagreements = _examples(checked, results, _largest(np.ptp(places, axis=0), _EXAMPLES))
    if checked.labels is None or len(checked) == 1:
        return Comparison(results, roles or ALIKE, None, None, None, None, disagreements, checked)
    criterion = "auc" if checked.is_binary else "spearman"
    grade = usual_match_grade(checked.labels) if match_grade is None else float(match_grade)
    results = _judged(checked, checked.labels, grade, results, places, criterion)
    best = next(result.encoder for result in results if not result.behind)
    specs = {
        name: Spec.parse(given) if isinstance(given, str) else model.spec.having(revision=None)
        for (name, given), model in zip(named.items(), models, strict=True)
    }
    chosen, advice = recommend(results, criterion, specs)
    return Comparison(results, roles or ALIKE, criterion, best, chosen, advice, disagreements, checked)


def _check_grade(grade: float, pairs: Pairs) -> None:
    if pairs.labels is None:
        raise InputError(t"The pairs have no labels. Leave out {Option('match_grade')}.", param="match_grade")
    lowest, highest = float(pairs.labels.min()), float(pairs.labels.max())
    if not isinstance(grade, int | float) or not lowest < grade <= highest:
        raise InputError(
            t"{Option('match_grade')} is {grade!r}. Give a label above {lowest:g}, and at most {highest:g}.",
            param="match_grade",
        )


def named_encoders(
    encoders: Iterable[str | Encoder] | Mapping[str, str | Encoder] | None,
) -> dict[str, str | Encoder]:
    """By the names that results go under. `all` stands for every built-in encoder."""
    if isinstance(encoders, str | Encoder) or not (
        listed := list(DEFAULT_ENCODERS if encoders is None else encoders)
    ):
        raise InputError('Expected a list of encoders, such as ["sbert", "tfidf"].', param="encoders")
    if isinstance(encoders, Mapping):
        return dict(encoders)
    named: dict[str, str | Encoder] = {}
    for encoder in listed:
        if isinstance(encoder, Encoder):
            name = str(encoder.spec.having(revision=None))
            named[f"{name} #{len(named) + 1}" if name in named else name] = encoder
        else:
            named |= {str(spec): spec for spec in (BUILT_IN if encoder == "all" else [encoder])}
    return named


def _prepared(encoder: Encoder, pairs: Pairs, fit: bool) -> Encoder:
    texts = pairs.first + pairs.second
    if encoder.spec.name == "word2vec" and len(pairs) > 1:
        # It remembers the vectors of the words that it has met, so an earlier run would make it look fast.
        encoder = load_encoder(encoder.spec).restore(encoder.state())
    if fit and not encoder.state() and any(map(has_content, texts)):
        encoder = encoder.fit(texts)
    if len(pairs) > 1:
        # So that opening the model is not timed. Backwards, or word2vec would have met these words.
        sample = "\n".join(texts[:_WARM_CHARACTERS])[:_WARM_CHARACTERS][::-1]
        encoder.embed([f"a {sample}"])
        if sum(map(len, texts)) > EXCERPT_CHARACTERS:
            load_vocabulary(encoder)
    return encoder


def _judged(
    pairs: Pairs, grades: Doubles, grade: float, results: list[Result], places: Doubles, criterion: str
) -> list[Result]:
    labels = Ranked.of(grades)
    scores = [Ranked.of(values) for result in results for values in (result.cosines, -result.euclideans)]
    names = [prefix + measure for prefix in ("", "euclidean_") for measure in MEASURES]
    figures = agreement(scores, labels).reshape(len(results), len(names))
    resampled = np.concatenate(
        [agreement(scores, labels, counts) for counts in resamples(len(pairs))], axis=2
    )
    resampled = resampled.reshape(*figures.shape, -1)
    shown = {name: place for place, name in enumerate(names) if pairs.is_binary or not name.endswith("auc")}
    decider = shown[criterion]
    best, (lowest, highest) = figures[:, decider].argmax(), labels.places()
    judged = []
    for number, result in enumerate(results):
        gap = interval(resampled[best, decider] - resampled[number, decider])
        lead = Lead(
            float(figures[best, decider] - figures[number, decider]),
            gap,
            gap[0] > 0 and len(pairs) >= FEWEST_PAIRS,
        )
        misses = [
            *_largest(lowest - places[number], _EXAMPLES // 2),
            *_largest(places[number] - highest, _EXAMPLES // 2),
        ]
        found: dict[str, Any] = {name: float(figures[number, place]) for name, place in shown.items()}
        judged.append(
            replace(
                result,
                **found,
                intervals={name: interval(resampled[number, place]) for name, place in shown.items()},
                behind=None if number == best else lead,
                threshold=choose_threshold(result.cosines, grades, grade),
                misses=_examples(pairs, results, misses),
            )
        )
    return judged


def _largest(gaps: Doubles, count: int) -> list[int]:
    return [place for place in np.argsort(-gaps, kind="stable")[:count].tolist() if gaps[place] > 0]


def _examples(pairs: Pairs, results: list[Result], positions: list[int]) -> list[Example]:
    return [
        Example(
            position,
            pairs.first[position],
            pairs.second[position],
            None if pairs.labels is None else float(pairs.labels[position]),
            [float(result.cosines[position]) for result in results],
        )
        for position in positions
    ]
