"""Checksummed files of arrays. All that they hold can be derived again from SQLite."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]


class DamagedError(Exception):
    """A derived file is missing or wrong. The index rebuilds it, so users never see this."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is missing or damaged")
        self.path = path


def pack(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def unpack(packed: bytes) -> Arrays:
    return safetensors.numpy.load(packed)


def save(path: Path, arrays: Arrays) -> None:
    # No fsync: a file torn by a power cut fails its checksum like any other damage.
    packed, draft = pack(arrays), path.with_name(f"{secrets.token_hex(8)}.draft")
    try:
        with draft.open("wb") as file:
            file.write(xxhash.xxh3_64_digest(packed))
            file.write(packed)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load(path: Path) -> Arrays:
    try:
        with path.open("rb", buffering=0) as file:
            checksum, packed = file.read(8), file.readall()
    except OSError as error:
        raise DamagedError(path) from error
    if xxhash.xxh3_64_digest(packed) != checksum:
        raise DamagedError(path)
    return unpack(packed)
