"""Every message has its Chinese, and the command and the service speak the reader's language."""

import os
import pickle
import re
import threading
from string import Formatter

import polib
import pytest

import textkin
from tests.messages import Messages, in_package
from tests.support import run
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


def english_in(text):
    """Words in a row, other than commands. Names of encoders, options and measures stand alone."""
    return re.findall(r"[A-Za-z]{2,} [a-z]{2,}", re.sub("`.*?`", "", text))


@pytest.fixture
def client(store):
    store.create("faq", "tfidf").upsert([{"id": "1", "text": "退款多久到账", "metadata": {"topic": "退款"}}])
    client = textkin.create_app(store, encoders=["tfidf"]).test_client()
    client.environ_base["HTTP_ACCEPT_LANGUAGE"] = "zh-CN,zh;q=0.9,en;q=0.8"
    yield client
    for thread in threading.enumerate():
        if thread.name == "textkin-warm-up":
            thread.join()


def finished(client, response):
    """Asked in English, since a job keeps the language in which it was started."""
    for jobs in client.application.extensions["textkin"].jobs.values():
        jobs.finish()
    return client.get(f"/v1/jobs/{response.json['id']}", headers={"Accept-Language": "en"}).json


def test_the_service_refuses_and_warns_in_the_language_that_is_asked_for(client):
    search = "/v1/collections/faq/search"
    for path, request in [
        ("/v1/collections/none/search", {"json": {"query": "退款"}}),
        (search, {"json": {"query": "退款", "where": {"topic": {"$near": 1}}}}),
        (search, {"json": {"query": " "}}),
        (search, {"json": {"query": "退款", "k": "十"}}),
        (search, {"json": {"query": "退款", "kk": 1}}),
        (search, {"json": {"query": "退款"}, "headers": {"Origin": "https://other.example"}}),
        ("/v1/embeddings", {"json": {"input": [[1, 2]]}}),
        ("/v1/jobs/1", {}),
        ("/nowhere", {}),
    ]:
        response = client.post(path, **request)
        headers = {**request.pop("headers", {}), "Accept-Language": "fr, zh;q=0.5, en;q=0.7"}
        english = client.post(path, headers=headers, **request)
        said, original = (each.json["error"] for each in (response, english))
        assert "Accept-Language" in response.vary
        assert (said["code"], said["param"]) == (original["code"], original["param"])
        assert english_in(original["message"])
        assert not english_in(said["message"])
    found = client.post(search, json={"query": "退款", "where": {"topik": "退款"}}).json
    assert found["warnings"] == ["没有记录含有字段 'topik'。最接近的是 'topic'。"]


def test_a_jobs_error_and_notes_are_in_the_language_that_started_it(client):
    unclear = client.put(
        "/v1/collections/faq/files/a.csv", data="甲,乙\n退款,三天\n发票,电子\n".encode("gbk")
    )
    titled = client.put(
        "/v1/collections/faq/files/b.csv", data="客服手册\n\n问题,答案\n怎么开发票,联系客服\n"
    )
    error = finished(client, unclear)["error"]
    assert "无法确定哪一列是文本" in error["message"]
    assert {"name": "text_field", "value": None} in error["details"]["parts"]
    assert not english_in(error["message"])
    skipped = finished(client, titled)["result"]["skipped"]["lines above the header"]
    assert (skipped["label"], skipped["examples"]) == ("表头上方的行", ["b.csv，第 1 行：客服手册"])


def test_a_report_is_chinese_throughout_and_leaves_the_texts_alone(client):
    rows = [f"退款{n}号订单,{'退款' if n % 2 else '发票'}{n % 7}号,{n % 2}" for n in range(40)]
    pairs = "\n".join(["text1,text2,label", "label,<b>cosine</b>,1", *rows])
    report = finished(client, client.put("/v1/compare/pairs.csv", data=pairs))["result"]["report"]
    assert '<html lang="zh-CN">' in report
    assert "label\n&lt;b&gt;cosine&lt;/b&gt;" in report
    assert all(each in report for each in ("<h1>编码器比较：pairs.csv", "即可算作匹配", ">每秒文本数<"))
    assert not english_in(re.sub("<style>.*</style>|<.*?>", "\n", report, flags=re.DOTALL))


@pytest.mark.slow
def test_the_command_follows_the_locale_except_in_what_programs_read(tmp_path):
    def command(*arguments, language="", **options):
        locale = {"LANGUAGE": language, "LC_ALL": "zh_CN.UTF-8"}
        return run(*arguments, cwd=tmp_path, env=os.environ | locale, **options)

    (tmp_path / "faq.csv").write_text("id,问题\na,退款多久到账\nb,怎么开发票\n", encoding="utf-8")
    (tmp_path / "queries.csv").write_text("query,id\n退款,a\n退款发票到账,b\n", encoding="utf-8")
    assert "faq 现有 2 条记录：新增 2 条" in command("index", "faq", "faq.csv", "--encoder", "tfidf").stderr
    refused = command("index", "faq", "faq.csv", "--sheet", "一", ok=False)
    assert refused.stderr == "错误：faq.csv：只有工作簿才有工作表。请去掉 --sheet。\n"
    assert "缺少 'NAME'" in command("search", ok=False).stderr
    assert "应为整数" in command("search", "faq", "退款", "-k", "十", ok=False).stderr
    assert "在集合中查找" in command("search", "--help").stdout

    evaluate = "evaluate", "queries.csv", "--collection", "faq"
    shown = command(*evaluate, "--misses", "zh.csv")
    assert "置信度下限" in shown.stdout
    assert not english_in(shown.stdout + shown.stderr)
    english = command(*evaluate, "--misses", "en.csv", "--json", language="en")
    assert command(*evaluate, "--json").stdout == english.stdout
    assert (tmp_path / "zh.csv").read_bytes() == (tmp_path / "en.csv").read_bytes()
