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
        ("能不能退货", "能退货吗", False),
        ("无法登录", "不能登录", False),
        ("I can't log in", "I cannot log in", False),
        ("grey shirt, it's size M", "Gray shirt", False),
        ("北京到上海的高铁", "从北京到上海的高铁", False),
    ],
)
def test_what_changes_the_meaning_is_a_contrast(first, second, expected):
    assert contrast(first, second) == contrast(second, first) == expected
