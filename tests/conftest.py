import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import textkin

# The tests read English, whatever the developer's locale. Child processes inherit this.
os.environ["LANGUAGE"] = "en"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Marks the tests by the fixtures that they use. Long files go first, so that processes end together."""
    items.sort(key=lambda item: item.path.stem not in ("test_ray", "test_wheel", "test_page", "test_model"))
    for item in items:
        needs = {*item.fixturenames, getattr(item, "callspec", None) and item.callspec.params.get("backend")}
        for fixture, marker in {"browser": "browser", "milvus": "milvus", "sbert": "large_model"}.items():
            if fixture in needs:
                item.add_marker(marker)


@pytest.fixture(scope="session", autouse=True)
def empty_cache(tmp_path_factory):
    """Everything is compiled afresh, once a run, and the tests' models stay out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        own = tmp_path_factory.getbasetemp()
        patch.setenv(
            "TEXTKIN_CACHE", str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache")
        )
        yield


@pytest.fixture(scope="session")
def faq():
    lines = (Path(__file__).parents[1] / "data" / "faq.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


@pytest.fixture(scope="session")
def sentences(faq):
    return [record["text"] for record in faq] + [record["metadata"]["answer"] for record in faq[::4]]


@pytest.fixture(scope="session")
def sbert():
    return textkin.load_encoder("sbert", device="cpu")


@pytest.fixture
def store(tmp_path):
    with textkin.Store(tmp_path / "数据") as opened:
        yield opened


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    assert found, "The tests need Chromium. Install it, or set CHROMIUM to its path."
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=found) as launched:
        yield launched
