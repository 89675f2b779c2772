import json
from pathlib import Path

from tests.support import run

ARTICLE = "大家早上好。\n火山喷发导致机场关闭。火山灰飘向机场，航班取消。\n专家说火山还会喷发。午饭吃面条。"


def test_the_worked_example_from_a_file_and_against_a_collection():
    Path("fruit.txt").write_text("我爱吃苹果和香蕉\n苹果是一种水果\n香蕉和苹果都很好吃\n", encoding="utf-8")
    run("index", "fruit", "fruit.txt", "--encoder", "tfidf")
    plain = "--words", "--tf", "relative", "--idf", "plus-one", "--stopwords", "none", "-k", 6, "--json"
    for given in (["fruit.txt", "--format", "lines"], ["我爱吃苹果和香蕉", "--collection", "fruit"]):
        first = json.loads(run("keywords", *given, *plain).stdout)[0]["keywords"]
        weights = {each["term"]: round(each["weight"], 4) for each in first}
        assert (weights["爱"], weights["苹果"]) == (0.0676, -0.0479)


def test_folders_are_categories():
    for name, text in {
        "sport/1": "新闻：足球，足球",
        "sport/2": "新闻：足球",
        "money/1": "新闻：股票，股票",
    }.items():
        Path("news", name).parent.mkdir(parents=True, exist_ok=True)
        Path("news", f"{name}.txt").write_text(text, encoding="utf-8")
    assert run("keywords", "news", "--by", "folder", "-k", 1).stdout == "money\t股票\nsport\t足球\n"
    both = run("keywords", "news/sport", "news/money", "--by", "folder", "-k", 1)
    assert both.stdout == "news/money\t股票\nnews/sport\t足球\n"


def test_a_summary_of_a_file_a_pipe_or_a_text():
    Path("a.txt").write_text(ARTICLE, encoding="utf-8")
    for given in ("a.txt", "-", ARTICLE):
        assert run("summarize", given, "-n", 1, input=ARTICLE).stdout == "火山喷发导致机场关闭。\n"


def test_a_mistyped_file_is_not_taken_for_a_text():
    assert "There is no file" in run("summarize", "我的 报告.txt", ok=False).stderr


def test_two_tables_may_share_an_id():
    Path("a.csv").write_text("id,text\n1,red apples\n")
    Path("b.csv").write_text("id,text\n1,green pears\n")
    for command in ("keywords", "summarize"):
        shown = run(command, "a.csv", "b.csv").stdout
        assert shown.index("a.csv:1") < shown.index("apples") < shown.index("b.csv:1") < shown.index("pears")
