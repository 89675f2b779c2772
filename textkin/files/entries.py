"""An FAQ as its owners keep it: which fields hold answers and variants, and how a cell lists several."""

import re
from functools import lru_cache

from textkin.files.rows import folded

QUESTION_NAMES = ("question", "问题", "問題", "标准问题", "标准问", "標準問題", "query")
PROBLEM_NAMES = ("问题描述", "問題描述", "description", "problem")
"""Beside an answer, these describe what was asked."""
LABEL_NAMES = (
    *("label", "标签", "標籤", "category", "类别", "類別", "分类", "分類", "class", "intent", "意图"),
    *("topic", "tag", "type", "类型"),
)
"""The plainest first: beside a category, a type is often something else, such as email or chat."""

_ANSWER = re.compile(
    "answer|solution|resolution|reply|答案|回答|标准答案|標準答案|回复|回覆|解答|解决方案|解決方案|解决方法|解决办法"
)
_VARIANTS = re.compile(
    r"(variants?|(similar|alternat(iv)?e)questions?|paraphrases?|otherwordings|"
    r"(相似|扩展|擴展|同义|同義|其他(?=[问問]法))[问問][题題法句]?)\d*( ?\(\d+\))?"
)
_PLACEHOLDERS = ("", "n/a", "na", "none", "null", "无", "無", "暂无")
_SEPARATORS = re.compile(r"[\n|｜]+|##+"), re.compile("[;；]")


@lru_cache(maxsize=4096)
def _role(name: str) -> str | None:
    plain = folded(name)
    return "answer" if _ANSWER.fullmatch(plain) else "variants" if _VARIANTS.fullmatch(plain) else None


def is_answer(name: str) -> bool:
    return len(name) < 40 and _role(name) == "answer"


def is_variants(name: str) -> bool:
    return len(name) < 40 and _role(name) == "variants"


def split_variants(cell: object) -> list[str] | None:
    """None for what is no text or list of texts. Semicolons part them only where nothing else does."""
    if isinstance(cell, str):
        cell = max((each.split(cell) for each in _SEPARATORS), key=lambda parts: len(parts) > 1)
    if not isinstance(cell, list | None) or not all(isinstance(each, str) for each in cell or ()):
        return None
    return [each.strip() for each in cell or () if each.strip().lower() not in _PLACEHOLDERS]
