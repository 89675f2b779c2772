"""Vectors as a folder of Parquet files, a batch each, so that a stopped run loses only unfinished batches."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from textkin.distributed.encoding import map_on_ray
from textkin.embeddings.encoder import Embedding, Encoder, Role
from textkin.errors import InputError, require
from textkin.files.output import replacing
from textkin.progress import Advance
from textkin.runtime.cache import digest

_WHOLE = "_SUCCESS"
_OURS = re.compile(rf"part-\d{{8}}-[0-9a-f]{{24}}\.parquet|{_WHOLE}|\..*")


@dataclass(frozen=True)
class _Part:
    name: str
    ids: list[str]
    texts: list[str]
    role: Role


def embed_to_parquet(
    folder: Path,
    encoder: Encoder,
    batches: Iterable[list[dict[str, Any]]],
    role: Role = "document",
    ray: str | None = None,
    advance: Advance = lambda count: None,
) -> None:
    """A part's name holds its place and a digest of what decides its content, so it is never made twice."""
    parquet = require("pyarrow.parquet", extra="documents", purpose="Writing Parquet")
    if folder.exists() and not (
        folder.is_dir() and all(_OURS.fullmatch(path.name) for path in folder.iterdir())
    ):
        raise InputError(t"{folder} exists, and is not a folder that `embed` wrote. Name a new one.")
    stale = {path.name for path in folder.glob("part-*")}
    state = [xxh3_64_hexdigest(each.tobytes()) for each in encoder.state().values()]
    # A fingerprint is the same at every precision, and the vectors are not.
    recipe = [encoder.fingerprint, encoder.spec.options.get("precision"), state, role]

    def missing() -> Iterator[_Part]:
        for number, batch in enumerate(batches):
            ids, texts = ([record[field] for record in batch] for field in ("id", "text"))
            name = f"part-{number:08}-{digest([recipe, ids, texts])}.parquet"
            if name in stale:
                stale.remove(name)
                advance(len(batch))
            else:
                yield _Part(name, ids, texts, role)

    for part, embedding in (
        map_on_ray(ray, _encoded, encoder, missing()) if ray else map(partial(_encoded, encoder), missing())
    ):
        (folder / _WHOLE).unlink(missing_ok=True)
        with replacing(folder / part.name) as file:
            parquet.write_table(_table(part, embedding), file)
        advance(len(part.ids))
    for path in [*map(folder.joinpath, stale), *folder.glob(".*.draft")]:
        path.unlink()
    (folder / _WHOLE).touch()


def _encoded(encoder: Encoder, part: _Part) -> tuple[_Part, Embedding]:
    return part, encoder.embed(part.texts, part.role)


def _table(part: _Part, embedding: Embedding) -> Any:
    arrow, vectors = require("pyarrow", extra="documents", purpose="Writing Parquet"), embedding.vectors
    if isinstance(vectors, np.ndarray):
        column = arrow.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    else:
        lists = [
            arrow.ListArray.from_arrays(vectors.indptr, each) for each in (vectors.indices, vectors.data)
        ]
        column = arrow.StructArray.from_arrays(lists, ["indices", "values"])
    return arrow.table(
        {
            "id": part.ids,
            "text": part.texts,
            "vector": column,
            "known": embedding.known,
            "windows": embedding.windows,
        }
    )
