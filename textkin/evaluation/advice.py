"""A comparison's outcome, in plain sentences."""

from collections.abc import Collection

from textkin.evaluation.findings import Result

FEWEST_PAIRS = 30
"""With fewer, a bootstrap's intervals are too narrow to trust."""
TITLES = {"spearman": "Spearman", "pearson": "Pearson", "auc": "AUC"}
_CHANCE = {"spearman": 0.0, "auc": 0.5}
_WEAK = {"spearman": 0.5, "auc": 0.75}


def best_first(results: list[Result]) -> list[Result]:
    return sorted(results, key=lambda result: result.behind.by if result.behind else -1)


def recommend(results: list[Result], criterion: str, unsearchable: Collection[str]) -> str:
    best, *others = best_first(results)
    figure, size = getattr(best, criterion), len(best.cosines)
    stated = f"{TITLES[criterion]} {figure:.3f}"
    said = [f"Use {best.encoder} ({stated})." if others else f"{best.encoder} scores {stated}."]
    close = [result for result in others if result.behind and not result.behind.real]
    if size < FEWEST_PAIRS:
        said.append(f"But {size} pairs are too few to trust: label a few hundred.")
    elif close:
        said.append(f"Its lead over {' and '.join(result.encoder for result in close)} could be chance.")
        fastest = max(close, key=lambda result: result.texts_per_second)
        if (gain := fastest.texts_per_second / best.texts_per_second) >= 2:
            said.append(f"If speed matters, {fastest.encoder} ran {gain:,.0f} times as fast.")
    elif others:
        said.append(f"Its lead over {others[0].encoder}{', the next best,' * (len(others) > 1)} is real.")
    if size >= FEWEST_PAIRS and best.intervals[criterion][0] <= _CHANCE[criterion]:
        said.append("On these pairs, though, it cannot be told from guessing.")
    if cut := best.threshold:
        said.append(
            f"Count a cosine of {cut.min_cosine} or more between two texts as a match: "
            f"expect precision {cut.precision:.2f} and recall {cut.recall:.2f}."
        )
    searchable = next((each for each in (best, *others) if each.encoder not in unsearchable), best)
    if searchable is not best:
        said.append(f"A collection cannot use {best.encoder}, so search with {searchable.encoder}.")
    if cut:
        said.append(
            "That cosine does not hold in a search, for which `textkin evaluate` advises a min_confidence."
        )
    if figure < _WEAK[criterion] and size >= FEWEST_PAIRS:
        said.append(
            "This agreement with your labels is weak; `textkin train encoder` learns from such pairs."
        )
    return " ".join(said)
