import pytest

from textkin.text.bylines import without_bylines
from textkin.text.keywords import keywords
from textkin.text.summaries import summarize

PRICES = (
    "中新网杭州5月6日电 (记者 张煜欢)市民欧阳靖宇说，最近菜价涨了不少。"
    "受连续降雨影响，本地蔬菜减产，菜价比上月高两成；"
    "批发市场已从外地调运蔬菜。预计下周菜价回落。(完)\n【编辑:叶攀】"
)
BRIDGE = (
    "By Maria Gonzalez\nMarch 3, 2024\nLONDON (Reuters) - "
    "Councillor Bartholomew Okonkwo said that the bridge will close. "
    "The bridge carries 20,000 cars a day. "
    "Engineers found cracks in the bridge. Drivers must use the tunnel."
)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("新华社北京3月30日电（记者屈婷）", "（完）"),
        ("本报讯 ", "\n责任编辑：王明"),
        ("2024年3月5日 10:21 来源：人民网\n本报记者 张三 李四\n", ""),
        ("By Jane Doe and Li Wei, Staff Writers\nPublished: 3 March 2024\n", ""),
        ("QUETTA, Pakistan - ", " (Reporting by Jane Doe; Editing by Li Wei)"),
    ],
)
def test_bylines_and_date_lines_are_left_out(before, after):
    assert without_bylines(f"{before}菜价涨了。{after}") == "菜价涨了。"


@pytest.mark.parametrize(
    "first",
    [
        "社区3月30日电梯检修。",
        "记者调查发现房价上涨",
        "记者：你怎么看？",
        "By Monday the road was open.",
        "ERROR - the disk is full",
        "2024-03-05 the server failed",
    ],
)
def test_what_only_looks_like_one_stays(first):
    assert without_bylines(f"{first}\nMore.") == f"{first}\nMore."


@pytest.mark.parametrize(
    ("text", "subject", "credits"),
    [(PRICES, "菜价", "中新网 张煜欢 叶攀"), (BRIDGE, "bridge", "Maria March Reuters")],
)
def test_a_story_s_subject_leads_its_keywords_and_its_credits_are_nowhere(text, subject, credits):
    found = [term for term, _ in keywords(text, 30)]
    assert found[0] == subject
    assert not any(name in " ".join([*found, summarize(text, 2)]) for name in credits.split())


@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_summary_s_sentence_does_not_end_at_a_semicolon(gap):
    first = f"新增确诊31例；{gap}新增死亡4例。"
    assert summarize(f"{first}专家提醒戴口罩。明天有雨。", 1, method="first") == first
