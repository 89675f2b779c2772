"""The built-in sample of general Chinese and English. Changing it would change int8 models' vectors."""

import json
from pathlib import Path


def sample_texts() -> dict[str, list[str]]:
    """By language: `zh` and `en`."""
    texts: dict[str, list[str]] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return texts
