"""The architectures that textkin runs itself, each described from a model's config.json."""

from typing import Any

from textkin.runtime.models import bert, modernbert
from textkin.runtime.models.architecture import Architecture

_FAMILIES = {
    **dict.fromkeys(("bert", "roberta", "xlm-roberta"), bert.describe),
    "modernbert": modernbert.describe,
}


def describe(config: dict[str, Any]) -> Architecture | None:
    """None for a model that only transformers can run."""
    family = _FAMILIES.get(config.get("model_type", ""))
    return family(config) if family and "auto_map" not in config else None
