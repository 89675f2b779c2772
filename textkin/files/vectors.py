"""Vectors out: as JSON values, or as a NumPy or SciPy file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from textkin.errors import InputError
from textkin.files.output import replacing


def as_json(matrix: Any) -> list[Any]:
    """A dense row is a list of numbers; a sparse one is its `indices` and `values`."""
    if isinstance(matrix, np.ndarray):
        return list(matrix)
    return [{"indices": matrix.indices[a:b], "values": matrix.data[a:b]} for a, b in pairwise(matrix.indptr)]


@contextmanager
def matrix_file(path: Path, rows: int) -> Iterator[Callable[[Any], None]]:
    """Takes blocks of rows. The file appears once it is whole, and dense rows never pile up in memory."""
    sparse = []

    def append(block: Any) -> None:
        suffix = ".npy" if isinstance(block, np.ndarray) else ".npz"
        if path.suffix != suffix:
            raise InputError(
                t"This encoder's vectors are saved as {suffix}. Name the output {path.stem}{suffix}."
            )
        if suffix == ".npz":
            sparse.append(block)
            return
        if not file.tell():
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f4", "fortran_order": False, "shape": (rows, block.shape[1])}
            )
        file.write(block.astype("<f4").tobytes())

    with replacing(path) as file:
        yield append
        if sparse:
            from scipy.sparse import save_npz, vstack

            save_npz(file, vstack(sparse, format="csr"))
