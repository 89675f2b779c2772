"""The manual's examples work as they are written, and its links lead somewhere."""

import re
import shlex
import shutil
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.core import TyperGroup
from typer.main import get_command

from docs import write_api
from tests.support import run, serving
from textkin.cli.main import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))
    for pattern in ("*.md", "docs/**/*.md", "data/*.md", "models/*.md")
    for path in sorted(ROOT.glob(pattern))
}
READMES = [page for page in PAGES if page.startswith("README")]
GUIDES = ["docs/faq.md", "docs/documents.md", "docs/tickets.md"]
OPERATORS = {"|", "&", "&&", ";", "<", ">"}


def blocks(page, language):
    return [token.content for token in PAGES[page] if token.type == "fence" and token.info == language]


def commands(fences):
    """The arguments of each `textkin` command, wherever it stands in a pipeline."""
    for fence in fences:
        lines = fence.content.replace("\\\n", "").splitlines() if fence.info in {"sh", "console"} else []
        if fence.info == "console":
            lines = [line[2:] for line in lines if line.startswith("$ ")]
        for line in lines:
            words = shlex.shlex(line, posix=True, punctuation_chars=True)
            words.whitespace_split = True
            for _, (program, *arguments) in groupby(words, lambda word: word in OPERATORS):
                if program == "textkin":
                    yield tuple(arguments)


def links(page):
    for token in PAGES[page]:
        for child in token.children or []:
            if target := child.attrs.get("href") or child.attrs.get("src"):
                yield target


def anchors(page):
    """As GitHub derives them from the headings."""
    tokens = PAGES[page]
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TEXTKIN_STORE", raising=False)


@pytest.mark.usefixtures("readers_folder")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") and page not in GUIDES])
@pytest.mark.large_model
def test_the_python_examples_run(page):
    # A newcomer runs the first example more than once.
    for _ in range(2 if page in READMES else 1):
        exec("\n".join(blocks(page, "python")), {})


@pytest.mark.usefixtures("readers_folder")
@pytest.mark.parametrize("page", GUIDES)
@pytest.mark.large_model
def test_a_guide_can_be_followed_and_its_python_prints_what_it_shows(page, capsys):
    for token in PAGES[page]:
        for arguments in commands([token]):
            run(*arguments)
        if token.info == "python":
            exec(token.content, {})
        elif token.info == "output":
            assert capsys.readouterr().out == token.content


@pytest.mark.usefixtures("readers_folder")
@pytest.mark.large_model
def test_the_readmes_commands_run():
    lines = dict.fromkeys(line for page in READMES for line in commands(PAGES[page]))
    assert {"index", "search", "compare", "serve"} <= {name for name, *_ in lines}
    for name, *arguments in lines:
        if name == "serve":
            with serving(*arguments) as server:
                assert server.raw("GET", "/")[0].status == 200
                _, found = server.call("POST", "/v1/collections/faq/search", {"query": "如何重置密码"})
                assert found["hits"][0]["id"] == "zh-account-01"
        else:
            done = run(name, *arguments)
            assert name == "index" or done.stdout.strip()


@pytest.mark.parametrize(
    "line", [line for tokens in PAGES.values() for line in commands(tokens)], ids=" ".join
)
def test_the_parser_accepts_each_command(line):
    command, arguments = get_command(app), list(line)
    while isinstance(command, TyperGroup) and arguments and arguments[0] in command.commands:
        command = command.commands[arguments.pop(0)]
    assert not isinstance(command, TyperGroup) or not arguments or arguments[0].startswith("-")
    command.make_context("textkin", arguments).close()


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_and_anchors_resolve(page):
    for link in links(page):
        url = urlsplit(link)
        if not url.scheme:
            target = ((ROOT / page).parent / unquote(url.path)).resolve() if url.path else ROOT / page
            assert target.exists(), link
            if url.fragment:
                assert unquote(url.fragment) in anchors(target.relative_to(ROOT).as_posix()), link


def test_the_python_reference_is_current():
    assert write_api.PAGE.read_text(encoding="utf-8") == write_api.page(), "Run `make docs`."


def test_every_public_name_has_a_docstring():
    assert write_api.undocumented() == []
