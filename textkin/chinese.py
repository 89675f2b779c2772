"""Which characters are Chinese."""

import re

CHINESE = "〇\u3400-\u9fff\U00020000-\U0003ffff"
"""For a regular expression's character class."""

is_chinese = re.compile(f"[{CHINESE}]+").fullmatch
"""True for a text of nothing but Chinese characters."""
