"""The contract: a test that takes `store` runs on both back ends, unless it is marked for one."""

from contextlib import closing, contextmanager
from itertools import count

import pytest

import textkin
from tests.indexer.lite import MilvusLite

_NUMBERS = count()


@pytest.fixture(scope="session")
def milvus(tmp_path_factory):
    with MilvusLite(tmp_path_factory.mktemp("milvus")) as server:
        yield server


@pytest.fixture(scope="module", params=["folder", "milvus"])
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def new_store(request, backend):
    @contextmanager
    def opened(folder):
        if backend == "folder":
            with textkin.Store(folder) as store:
                yield store
            return
        import pymilvus

        server, database = request.getfixturevalue("milvus"), f"test_{next(_NUMBERS)}"
        with closing(pymilvus.MilvusClient(f"http://127.0.0.1:{server.port}", dedicated=True)) as client:
            client.create_database(database)
        with textkin.Store(f"{server.location}/{database}") as store:
            yield store

    return opened


@pytest.fixture
def store(new_store, tmp_path):
    with new_store(tmp_path / "数据") as opened:
        yield opened


@pytest.fixture
def quick(backend, sbert):
    """The quickest encoder that the back end takes."""
    return "tfidf" if backend == "folder" else sbert
