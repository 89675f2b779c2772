"""The neural segmenter's one file: safetensors, holding its weights and its word lists."""

from pathlib import Path

import numpy as np
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from textkin.errors import ModelError
from textkin.messages import Text

Arrays = dict[str, np.ndarray]

FILE_NAME = "segmenter.safetensors"
HOW_TO_TRAIN = Text("Train one with `textkin train segmenter CORPUS -o MODEL`.")

_KIND = "textkin-segmenter"
_FORMAT = "1"
"""Raised whenever the same weights would be given other features."""


def model_file(model: str | Path) -> Path:
    """A model may be named by its folder."""
    path = Path(model).expanduser().resolve()
    return path / FILE_NAME if path.is_dir() else path


def model_bytes(arrays: Arrays) -> bytes:
    return save(arrays, {_KIND: _FORMAT, "checksum": _checksum(arrays)})


def is_model(path: Path) -> bool:
    try:
        with safe_open(path, "np") as file:
            return _KIND in (file.metadata() or {})
    except OSError, SafetensorError:
        return False


def read_model(path: Path, label: str) -> Arrays:
    if not path.is_file():
        raise ModelError(t"There is no segmenter model at {label}. {HOW_TO_TRAIN}", param="model")
    if not is_model(path):
        raise ModelError(
            t"{label} is cut short, unreadable or not a segmenter model. {HOW_TO_TRAIN}", param="model"
        )
    with safe_open(path, "np") as file:
        notes, arrays = file.metadata(), {name: file.get_tensor(name) for name in list(file.keys())}
    if notes[_KIND] != _FORMAT:
        raise ModelError(t"{label} is from another version of textkin. {HOW_TO_TRAIN}", param="model")
    if notes.get("checksum") != _checksum(arrays):
        raise ModelError(t"{label} is damaged. Copy it again, or train it again.", param="model")
    return arrays


def _checksum(arrays: Arrays) -> str:
    hasher = xxhash.xxh3_64()
    for name in sorted(arrays):
        hasher.update(f"{name}{arrays[name].shape}".encode() + arrays[name].tobytes())
    return hasher.hexdigest()
