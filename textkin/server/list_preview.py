"""The start of a job's result on lists, with the counts that the whole of it would have given."""

from collections import Counter
from typing import Any

from textkin.indexer.search.confidence import SURE
from textkin.lists.classifying import Classified
from textkin.lists.clustering import Clustered
from textkin.lists.deduplicating import Deduplicated
from textkin.lists.matching import Matched
from textkin.lists.results import Rows


def preview(found: Rows[Any], size: int) -> dict[str, Any]:
    """The fields that replace, or join, the result's own."""
    shown: dict[str, Any] = {"rows": found.rows[:size]}
    counts: dict[str, int] = {"rows": len(found)}
    match found:
        case Matched():
            counts |= _by_confidence([row.confidence for row in found if row.match_id is not None], found)
        case Classified():
            counts |= _by_confidence([row.confidence for row in found if row.label is not None], found)
            labels = Counter(row.label for row in found if row.label is not None)
            shown["labels"] = [{"label": label, "size": count} for label, count in labels.most_common()]
        case Clustered():
            counts["empty"] = sum(row.cluster is None for row in found)
        case Deduplicated():
            counts |= {"kept": len(found.kept), "groups": len(found.groups)}
            # A wrong group is likeliest among the least alike.
            doubtful = sorted(found.groups, key=lambda group: min(each.cosine for each in group))
            shown["groups"] = doubtful[:size]
    return shown | {"counts": counts}


def _by_confidence(confidences: list[float | None], found: Rows[Any]) -> dict[str, int]:
    sure = sum((each or 0) >= SURE for each in confidences)
    return {"sure": sure, "unsure": len(confidences) - sure, "empty": len(found) - len(confidences)}
