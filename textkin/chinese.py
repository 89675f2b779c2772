"""Which characters are Chinese, and which are not what they seem."""

import re
from unicodedata import normalize

CHINESE = "〇\u3400-\u9fff\U00020000-\U0003ffff"
"""For a regular expression's character class."""

is_chinese = re.compile(f"[{CHINESE}]+").fullmatch
"""True for a text of nothing but Chinese characters."""

INVISIBLE = "\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff"
"""Soft hyphens, spaces without width and marks of direction, also for a character class."""

RADICALS = {chr(point): normalize("NFKC", chr(point)) for point in range(0x2F00, 0x2FD6)} | dict(
    zip(
        "⺂⺃⺅⺉⺋⺎⺏⺐⺒⺓⺔⺕⺖⺘⺙⺛⺞⺟⺠⺡⺣⺤⺦⺨⺫⺭⺯⺰⺱⺲⺳⺹⺺⺾⺿⻁⻂⻃⻄⻅⻆⻈⻉⻋⻌⻍⻎⻐⻑⻒⻓⻔⻖⻘⻙⻚⻛⻜⻝⻟⻠⻢⻣⻤⻥⻦⻧⻨⻩⻪⻫⻬⻭⻮⻯⻰⻱⻲⻳",
        "乛乚亻刂㔾兀尣尢巳幺彑彐忄扌攵旡歺母民氵灬爫丬犭罒礻糹纟罓罒㓁耂肀艹艹虎衤覀西见角讠贝车辶辶辶钅長镸长门阝青韦页风飞食飠饣马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀龟",
        strict=True,
    )
)
"""The character that each radical looks like. Fonts give the two one glyph, so a PDF may hold either."""
