"""Looking a collection over for damage."""

from pathlib import Path

import numpy as np

from textkin.indexer import snapshots
from textkin.indexer.backend import spans
from textkin.indexer.embedded.database import Table
from textkin.indexer.embedded.view import View


def record_faults(table: Table) -> list[str]:
    faults, count = table.integrity_faults(), 0
    for rows in table.rows(0, 2048):
        count += len(rows)
        vectors = table.vectors([row.key for row in rows])
        for row in rows:
            data = vectors.get(row.key)
            if (
                data is None
                or len(data) != 4 * table.head.dim * len(spans(row))
                or not np.isfinite(np.frombuffer(data, "<f4")).all()
            ):
                faults.append(f"The vectors of record {row.id!r} are damaged. Delete it and add it again.")
    if count != table.head.records:
        faults.append(f"{count:,} records are there, of {table.head.records:,}. Restore a backup.")
    return faults


def verify_derived(view: View) -> None:
    """Reads every derived file. Damage raises, as it would in a search, and so is repaired."""
    for live in view.lives:
        folder: Path | None = live.segment.folder
        live.segment.verify()
        for path in folder.glob("*") if folder else ():
            if path.suffix not in (".f32", ".draft"):
                snapshots.load(path)
