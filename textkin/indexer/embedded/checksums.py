"""Checksummed files of arrays. All that they hold can be derived again from SQLite."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash
from numpy.typing import NDArray

from textkin.atomic import drafting
from textkin.messages import Text

Arrays = Mapping[str, NDArray[Any]]


class DamagedError(Exception):
    """A derived file is missing or wrong. The index rebuilds it, so users never see this."""

    def __init__(self, path: Path) -> None:
        super().__init__(Text(t"{path} is missing or damaged"))
        self.path = path


def save(path: Path, arrays: Arrays) -> None:
    packed = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    # No fsync: a file torn by a power cut fails its checksum like any other damage.
    with drafting(path, sync=False) as draft, draft.open("wb") as file:
        file.writelines((xxhash.xxh3_64_digest(packed), packed))


def load(path: Path) -> Arrays:
    try:
        with path.open("rb", buffering=0) as file:
            checksum, packed = file.read(8), file.readall()
    except OSError as error:
        raise DamagedError(path) from error
    if xxhash.xxh3_64_digest(packed) != checksum:
        raise DamagedError(path)
    return safetensors.numpy.load(packed)
