"""A comparison's outcome, in plain sentences."""

import shlex
from collections.abc import Mapping

from textkin.embeddings.spec import Spec
from textkin.evaluation.findings import Result
from textkin.messages import Message, all_of, sentences

FEWEST_PAIRS = 30
"""With fewer, a bootstrap's intervals are too narrow to trust."""
TITLES = {"spearman": "Spearman", "pearson": "Pearson", "auc": "AUC"}
_CHANCE = {"spearman": 0.0, "auc": 0.5}
_WEAK = {"spearman": 0.5, "auc": 0.75}
_COMPLEXITY = {"tfidf": 0, "word2vec": 1, "granite-fast": 2, "bert": 4, "blend": 4}
_USUAL_COMPLEXITY = 3
"""By what an encoder has to load and run, and not by its measured speed, which differs from run to run."""


def best_first(results: list[Result]) -> list[Result]:
    return sorted(results, key=lambda result: result.behind.by if result.behind else -1)


def recommend(results: list[Result], criterion: str, specs: Mapping[str, Spec]) -> tuple[str, str]:
    """The encoder to use, and the advice. `specs` are by the names of the results."""
    ranked = best_first(results)
    best, size = ranked[0], len(ranked[0].cosines)
    close = [each for each in ranked[1:] if each.behind and not each.behind.real and size >= FEWEST_PAIRS]
    chosen = min([best, *close], key=lambda each: _complexity(specs[each.encoder]))

    def stated(result: Result) -> str:
        return f"{TITLES[criterion]} {getattr(result, criterion):.3f}"

    said: list[Message] = [
        t"Use {chosen.encoder} ({stated(chosen)})."
        if ranked[1:]
        else t"{best.encoder} scores {stated(best)}."
    ]
    if size < FEWEST_PAIRS:
        said.append(t"But {size} pairs are too few to trust: label a few hundred.")
    elif chosen is not best:
        said.append(t"It is simpler than {best.encoder} ({stated(best)}), whose lead could be chance.")
    elif close:
        said.append(t"Its lead over {all_of(result.encoder for result in close)} could be chance.")
    elif ranked[2:]:
        said.append(t"Its lead over {ranked[1].encoder}, the next best, is real.")
    elif ranked[1:]:
        said.append(t"Its lead over {ranked[1].encoder} is real.")
    if size >= FEWEST_PAIRS and chosen.intervals[criterion][0] <= _CHANCE[criterion]:
        said.append(t"On these pairs, though, it cannot be told from guessing.")
    if getattr(chosen, criterion) < _WEAK[criterion] and size >= FEWEST_PAIRS:
        said.append(
            t"This agreement with your labels is weak; `textkin train encoder` learns from such pairs."
        )
    searchable = next((each for each in (chosen, *ranked) if specs[each.encoder].name != "blend"), chosen)
    if searchable is not chosen:
        said.append(t"A collection cannot use {chosen.encoder}, so search with {searchable.encoder}.")
    command = f"textkin match A B --encoder {shlex.quote(str(specs[chosen.encoder]))}"
    if cut := chosen.threshold:
        expected = t"expect precision {cut.precision:.2f} and recall {cut.recall:.2f}"
        said += [
            t"Count a cosine of {cut.min_cosine} or more between two texts as a match: {expected}."
            if criterion == "auc"
            else t"To find the pairs graded {cut.match_grade:g} or more, "
            t"count a cosine of {cut.min_cosine} or more between two texts as a match: {expected}.",
            t"That cosine does not hold in a search, for which `textkin evaluate` advises a min_confidence.",
        ]
        command += f" --min-cosine {cut.min_cosine}"
    return chosen.encoder, sentences([*said, t"To apply this to two lists, run `{command}`"])


def _complexity(spec: Spec) -> tuple[int, bool]:
    return _COMPLEXITY.get(spec.name, _USUAL_COMPLEXITY), "whiten" in spec.options
