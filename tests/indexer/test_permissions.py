"""A copy of the records is never open to more users than they were."""

import os
import stat

import pytest

import textkin


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def filled(tmp_path):
    earlier = os.umask(0o022)
    with textkin.Store(tmp_path / "store") as store:
        store.create("a", None, 1).upsert([{"id": "1"}], [[1]])
        yield store
    os.umask(earlier)


@pytest.mark.parametrize(
    ("folder", "file", "copied"),
    [
        (0o700, 0o600, 0o600),
        (0o700, 0o644, 0o600),
        (0o755, 0o600, 0o600),
        (0o750, 0o640, 0o640),
        (0o755, 0o644, 0o644),
    ],
)
def test_backups_exports_and_indexes_are_as_private_as_the_store(filled, tmp_path, folder, file, copied):
    (tmp_path / "store").chmod(folder)
    (tmp_path / "store" / "textkin.sqlite").chmod(file)
    filled["a"].upsert([{"id": str(number)} for number in range(3000)], [[1]] * 3000)
    filled["a"].optimize()
    filled.backup(tmp_path / "backup")
    filled.export_collection("a", tmp_path / "a.jsonl")
    [segment] = (tmp_path / "store" / "indexes").iterdir()
    assert mode(tmp_path / "backup" / "textkin.sqlite") == mode(tmp_path / "a.jsonl") == copied
    assert mode(tmp_path / "backup") & 0o666 == mode(segment) & 0o666 == copied


def test_a_private_file_stays_private_when_it_is_replaced(filled, tmp_path):
    (tmp_path / "a.jsonl").touch(0o600)
    filled.export_collection("a", tmp_path / "a.jsonl")
    assert mode(tmp_path / "a.jsonl") == 0o600
