"""A server and visits for the tests of the web page."""

from contextlib import ExitStack

import pytest

from tests.server.browsing import ODD, ROOT, visiting
from tests.support import serving


@pytest.fixture(scope="session")
def page_server(tmp_path_factory):
    options = "--store", tmp_path_factory.mktemp("page"), "--encoder", "sbert", "--encoder", "tfidf"
    with serving(ROOT / "data" / "faq.jsonl", *options) as running:
        running.call("POST", "/v1/collections", {"name": "odd"})
        assert running.call("POST", "/v1/collections/odd/records", {"records": ODD})[0] == 200
        yield running


@pytest.fixture
def server(page_server):
    """The page's tests share one server, with the sample FAQ. Other files have a `server` of their own."""
    return page_server


@pytest.fixture
def visit(browser, server):
    with ExitStack() as stack:
        yield lambda address, **options: stack.enter_context(visiting(browser, server, address, **options))
