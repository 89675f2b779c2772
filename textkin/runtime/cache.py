"""Things that are slow to derive and safe to delete: compiled models, converted files, digests."""

import json
import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import platformdirs
import xxhash

from textkin.atomic import drafting
from textkin.errors import StorageError

_in_use: WeakValueDictionary[Path, Any] = WeakValueDictionary()
_sharing = threading.Lock()


def cache_folder() -> Path:
    return Path(os.environ.get("TEXTKIN_CACHE") or platformdirs.user_cache_dir("textkin"))


def digest(value: object) -> str:
    """A short, stable name for any JSON value."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())[:24]


def is_cached(kind: str, key: object) -> bool:
    return (cache_folder() / kind / digest(key)).is_dir()


def cached(kind: str, key: object, build: Callable[[Path], object]) -> Path:
    """The folder that `build` filled for this key. It appears whole or not at all."""
    folder = cache_folder() / kind / digest(key)
    if folder.is_dir():
        return folder
    from filelock import FileLock

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                with drafting(folder, folder=True, locked=True) as draft:
                    build(draft)
    except OSError as error:
        raise StorageError(
            t"Cannot fill the cache in {cache_folder()}: {error}. "
            t"Free some space, or set TEXTKIN_CACHE to a writable folder."
        ) from error
    return folder


def shared[Loaded](key: Path, make: Callable[[], Loaded]) -> Loaded:
    """One object for a cached file, for as long as anything uses it, however many encoders do."""
    with _sharing:
        found: Loaded | None = _in_use.get(key)
        if found is None:
            found = _in_use[key] = make()
        return found


def in_use() -> list[object]:
    with _sharing:
        return list(_in_use.values())


def content_digest(paths: Iterable[Path]) -> str:
    """A digest of the files' bytes, which are read again only after a file changes."""
    files = [path.resolve() for path in paths]
    stats = [path.stat() for path in files]
    key = [(str(p), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in zip(files, stats, strict=True)]

    def read(folder: Path) -> None:
        hasher = xxhash.xxh3_128()
        for path in files:
            with path.open("rb") as file:
                while block := file.read(1 << 22):
                    hasher.update(block)
        (folder / "digest").write_text(hasher.hexdigest()[:24])

    return (cached("digests", key, read) / "digest").read_text()
