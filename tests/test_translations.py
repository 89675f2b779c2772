"""Every message has its Chinese, and the command and the service speak the reader's language."""

import pickle
import re
from string import Formatter

import polib
import pytest

from tests.messages import Messages, in_package
from textkin.errors import InputError, Option
from textkin.messages import CATALOGUE, LANGUAGE, language_of_locale, translate


@pytest.fixture(scope="module")
def messages():
    return in_package()


@pytest.fixture(scope="module")
def catalogue():
    return polib.pofile(CATALOGUE, check_for_duplicates=True)


def test_every_message_has_its_chinese(messages, catalogue):
    known = {entry.msgid for entry in catalogue.translated_entries()}
    entries = [
        f'# {place}\nmsgid "{polib.escape(id_)}"\nmsgstr ""\n'
        for id_, place in messages.found.items()
        if id_ not in known and re.search("[a-z]{2}", id_)
    ]
    if entries:
        advice = f"Translate these in textkin/{CATALOGUE.name}, beside the other messages of their files:\n"
        pytest.fail("\n".join([advice, *entries]), pytrace=False)


def test_every_entry_is_used(messages, catalogue):
    unused = [f"line {each.linenum}: {each.msgid}" for each in catalogue if each.msgid not in messages.found]
    if unused:
        pytest.fail("\n".join([f"Remove these from textkin/{CATALOGUE.name}:", *unused]), pytrace=False)


def test_a_translation_has_the_placeholders_and_flags_of_its_message(catalogue):
    def fixed(text):
        placeholders = {field[1:] for field in Formatter().parse(text) if field[1] is not None}
        return placeholders, set(re.findall(r"--[a-z][a-z-]*|TEXTKIN_[A-Z_]+", text))

    differing = [
        f"line {each.linenum}: {each.msgid}" for each in catalogue if fixed(each.msgid) != fixed(each.msgstr)
    ]
    assert not differing


def test_no_message_escapes_the_catalogue(messages):
    if messages.escapes:
        pytest.fail("\n".join(messages.escapes), pytrace=False)


@pytest.mark.parametrize(
    "source",
    [
        "raise InputError(f'{name} is bad.')",
        "raise InputError(name + ' is bad.')",
        "raise Forbidden('{} is bad.'.format(name))",
        "message = f'{name} is bad.'\nraise InputError(message if name else 'Bad.')",
        "remedy = 'Change it.'\nraise InputError(t'{name} is bad. {remedy}')",
        "raise InputError(t\"{name or 'the file'} is bad.\")",
        "def fault(reason: Message): return InputError(t'Bad: {reason}')",
        "def fault(line, reason: Message): ...\nfault(1, f'{name} is bad.')",
        "log.warning('%s is idle.', name)",
    ],
)
def test_the_ways_around_the_catalogue_are_noticed(source):
    sources = {"errors.py": "class InputError(TextkinError): ...", "example.py": source}
    assert len(Messages(sources).escapes) == 1


def test_an_error_is_english_until_it_is_shown_and_its_values_are_never_translated():
    column = "the text"  # Also a message.
    inner = InputError(t"there is no column {column}. Choose from {Option('sheet')}.")
    with LANGUAGE.set("zh"):
        error = pickle.loads(pickle.dumps(InputError(t"On a Ray worker: {inner}")))
        assert str(error) == "On a Ray worker: there is no column the text. Choose from sheet."
        assert translate(error.message) == "在 Ray 工作进程上：没有 the text 列。可选：sheet。"


@pytest.mark.parametrize(
    ("variables", "language"),
    [
        ({}, "en"),
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "en_US.UTF-8", "LC_MESSAGES": "zh_SG"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "C"}, "en"),
        ({"LC_ALL": "en_US.UTF-8", "LANGUAGE": "fr:zh_CN:en"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LANGUAGE": "en_GB:zh"}, "en"),
        ({"LANG": "zh_CN.UTF-8", "LANGUAGE": ""}, "zh"),
    ],
)
def test_the_locale_is_read_as_gettext_reads_it(monkeypatch, variables, language):
    for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert language_of_locale() == language
