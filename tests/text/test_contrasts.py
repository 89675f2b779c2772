import pytest

from textkin.text.contrasts import contrast


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("支持七天无理由退货", "不支持七天无理由退货", True),
        ("The app works", "The app doesn’t work", True),
        ("T恤 XL", "T恤 XXL", True),
        ("纯棉衬衫 黑色", "纯棉衬衫 白色", True),
        ("北京到上海的高铁", "上海到北京的高铁", True),
        ("flights from Leeds to York", "flights from York to Leeds", True),
        ("move my appointment to monday morning", "move my appointment to tuesday morning", True),
        ("请把预约改到明天上午", "请把预约改到明天下午", True),
        ("我昨天下的单", "我今天下的单", True),
        ("Please close the Leeds account", "Please close the York account", True),
        ("How do I turn on alerts?", "How do I turn off alerts?", True),
        ("Men's running shoes", "Women's running shoes", True),
        ("iPhone 15 Pro Max", "iPhone 15 Pro", True),
        ("华为Mate 60 Pro", "华为Mate 60", True),
        ("Reset My Password", "how to reset my password", False),
        ("Deliver it on Monday", "deliver it monday please", False),
        ("能不能退货", "能退货吗", False),
        ("无法登录", "不能登录", False),
        ("I can't log in", "I cannot log in", False),
        ("grey shirt, it's size M", "Gray shirt", False),
        ("北京到上海的高铁", "从北京到上海的高铁", False),
    ],
)
def test_what_changes_the_meaning_is_a_contrast(first, second, expected):
    assert contrast(first, second) == contrast(second, first) == expected
