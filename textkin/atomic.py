"""Writing a file or a folder so that it appears whole or not at all, and to no one who should not see it."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def drafting(
    target: Path, *, folder: bool = False, mode: int = 0o777, sync: bool = True, locked: bool = False
) -> Iterator[Path]:
    """An empty file or folder that replaces `target` if the block succeeds.

    Its permissions are within `mode`, and within those of what it replaces. If the caller has `locked`
    the target, the draft has a fixed name, and what a killed process left under it is removed.
    """
    draft, earlier = target.with_name(f".{target.name if locked else secrets.token_hex(8)}.draft"), None
    if locked:
        shutil.rmtree(draft, ignore_errors=True)
    with suppress(FileNotFoundError):
        mode &= (earlier := target.stat()).st_mode
    try:
        draft.mkdir(mode | 0o700) if folder else draft.touch(mode & 0o666 | 0o600)
        if earlier and earlier.st_gid != draft.stat().st_gid:
            try:
                os.chown(draft, -1, earlier.st_gid)
            except PermissionError:
                draft.chmod(draft.stat().st_mode & ~0o070)
        yield draft
        for path in filter(Path.is_file, [draft, *draft.rglob("*")]) if sync else ():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        if folder and earlier:  # No folder can be renamed over another that holds files.
            aside = target.rename(draft.with_suffix(".earlier"))
            try:
                draft.rename(target)
            finally:
                aside.rename(draft if target.exists() else target)
        else:
            draft.replace(target)
    finally:
        with suppress(OSError):
            shutil.rmtree(draft) if folder else draft.unlink()


def copy_mode(source: Path) -> int:
    """The widest permissions for a copy of a file: none for those whom it or its folder shuts out."""
    file, folder = source.stat(), source.parent.stat()
    if file.st_mode & 0o004 and folder.st_mode & 0o001:
        return 0o777
    # The copy will belong to this process's group, which may be another.
    return 0o770 if file.st_mode & 0o040 and folder.st_mode & 0o010 and file.st_gid == os.getegid() else 0o700
