"""What holds for every command: how input is given, how options are named, and what they default to."""

import inspect
import os
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import textkin
from tests.support import run
from textkin.cli.inputs import texts_or_paths
from textkin.cli.main import app
from textkin.errors import InputError
from textkin.server.app import OPERATIONS


@pytest.fixture
def files():
    Path("news").mkdir()
    for name in "a.txt", "my notes":
        Path(name).write_text("words")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("arguments", "options", "are_paths"),
    [
        (["a.txt", "-", "my notes", "./news"], {}, True),
        (["and/or", "ASP.NET", "退款", "long " * 2000], {}, False),
        (["news"], {}, False),
        (["news"], {"takes_words": False}, True),
        (["news"], {"are_paths": True}, True),
        (["a.txt"], {"are_paths": False}, False),
    ],
)
def test_arguments_are_all_texts_or_all_paths(arguments, options, are_paths):
    expected = ([], list(map(Path, arguments))) if are_paths else (arguments, [])
    assert texts_or_paths(arguments, **{"are_paths": None, **options}) == expected


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("arguments", [["b.txt", "c.docx"], ["a.txt", "some text"], ["nwes/"], ["./nwes"]])
def test_a_mistyped_path_is_not_taken_for_a_text(arguments):
    with pytest.raises(InputError, match="There is no file"):
        texts_or_paths(arguments, None)


@pytest.mark.parametrize(
    ("command", "route", "function"),
    [
        ("search", "search", textkin.Collection.search),
        ("dedupe", "duplicates", textkin.Collection.duplicates),
        ("dedupe", "dedupe_list", textkin.dedupe),
        ("match", "match_lists", textkin.match),
        ("cluster", "cluster_list", textkin.cluster),
        ("compare", "compare_encoders", textkin.compare),
        ("evaluate", None, textkin.evaluate),
        ("segment", "segment", textkin.segment),
        ("keywords", "find_keywords", textkin.keywords),
        ("summarize", "find_summary", textkin.summarize),
        ("new-words", "find_new_words", textkin.new_words),
        ("train encoder", None, textkin.train_encoder),
        ("train segmenter", None, textkin.train_segmenter),
        ("train word2vec", None, textkin.train_word2vec),
    ],
)
def test_defaults_agree_in_python_the_command_and_http(command, route, function):
    found = get_command(app)
    for name in command.split():
        found = found.commands[name]
    flags = {each.name: each.default for each in found.params}
    python = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    body = next((each.body.model_fields for each in OPERATIONS if each.view.__name__ == route), {})
    http = {name: field.default for name, field in body.items()}
    compared = 0
    for name in flags.keys() | http.keys():
        stated = [each.get(name) for each in (python, flags, http)]
        stated = [str(value) for value in stated if isinstance(value, int | float | str | Path)]
        assert len(set(stated)) <= 1, name
        compared += len(stated) > 1
    assert compared
    assert "as_json" in flags


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["summarize", "some text", "-n", 0], {}, "--sentences is 0."),
        (["train", "word2vec", "-"], {}, "or lower --min-count."),
        (["index", "c", "-", "--sync"], {}, "--sync cannot tell"),
        (["serve", "--queue", -1], {}, "--queue is not valid"),
        (["serve"], {"TEXTKIN_QUEUE": "-1"}, "TEXTKIN_QUEUE is not valid"),
    ],
)
def test_an_error_names_an_option_as_it_was_given(arguments, variables, message):
    assert message in run(*arguments, ok=False, input="few words", env=os.environ | variables).stderr


def test_word_vectors_do_not_replace_the_dictionary():
    Path("words.txt").write_text("花呗\n", encoding="utf-8")
    run("train", "word2vec", "-", "--dictionary", "words.txt", "-o", "words.txt", input="a b a b", ok=False)
    assert Path("words.txt").read_text(encoding="utf-8") == "花呗\n"


def test_a_corpus_s_unreadable_files_are_reported():
    Path("corpus").mkdir()
    Path("corpus", "a.txt").write_text("开通花呗", encoding="utf-8")
    Path("corpus", "b.txt").write_bytes(bytes(range(256)))
    assert "b.txt" in run("new-words", "corpus").stderr


def test_a_files_name_cannot_steer_the_terminal():
    Path("a\x1b[2Jb.csv").write_text("note,text\nrefunds,take three days\n")
    Path("notes").mkdir()
    Path("notes", "\x1b[2J.md").write_text("refunds")
    Path("notes", "\x1b[2J.bin").write_bytes(bytes(range(256)))
    indexed = run("index", "c", "a\x1b[2Jb.csv", "notes", "--encoder", "tfidf")
    assert "[2Jb.csv" in indexed.stderr
    for done in (indexed, run("search", "c", "refunds"), run("index", "c", "\x1b[2J.csv", ok=False)):
        assert "\x1b" not in done.stdout + done.stderr


def test_help_loads_no_heavy_library():
    said = run("-X", "importtime", "-m", "textkin", "--help", command=[sys.executable]).stderr
    loaded = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "flask", "pydantic", "faiss", "onnxruntime"}
