"""The numbers and codes in a text, which tell apart texts that a model finds all but equal."""

import re
import unicodedata

_DIGITS = {
    digit: value for digits in ("零一二三四五六七八九", "〇一两") for value, digit in enumerate(digits)
} | {"兩": 2}
_POWERS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_WORDS = (
    *("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_VALUES = {word: str(value) for value, word in enumerate(_WORDS, 2)}
_VALUES |= {word: str(10 * value) for value, word in enumerate(_TENS, 2)}
_NUMERAL = f"[{''.join([*_DIGITS, *_POWERS])}]"
_LONGEST_NUMERAL = 32

_MAY_HAVE_CODE = re.compile(rf"[0-9a-z]|{_NUMERAL}").search
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_UNIT = re.compile(r"(?<=\d) (?=(?:[kmgt]b|[kmc]?[glm]|[ap]m)(?![a-z]))")
_TOKEN = re.compile(
    r"(?P<spaced>(?:(?<![^\s(:])-(?=\d))?[a-z0-9]+(?:(?:_|'|\.(?=\d)|(?<=[a-z])-(?=\d))[a-z0-9]+)*)"
    # These hold a numeral and name no number. Nor does 一 alone, as in 一下 and 一个.
    r"|十分(?!钟|鐘)|十足|千万(?=[不别要])|万一|百度|百科|零食|零钱|零件|零售"
    rf"|(?P<numeral>(?<=[第周期]){_NUMERAL}+|(?!一(?!{_NUMERAL}|[月号楼级])){_NUMERAL}+)"
)
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_NAME_BEFORE = re.compile(r"^[a-z]{5,}-?(?=\d)")


def codes(text: str) -> tuple[str, ...]:
    """In order, each spelt one way: 三, three and ３ are all "3", and E-1021 is "e1021"."""
    folded = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    if not _MAY_HAVE_CODE(folded):
        return ()
    found = []
    for word, numeral in _TOKEN.findall(_UNIT.sub("", _THOUSANDS.sub("", folded))):
        if numeral:
            found.append(_value(numeral))
        elif word in _VALUES:
            found.append(_VALUES[word])
        elif word.replace("'", "").isalpha():
            if len(word) == 1 and word not in "ai":  # Plan B, size M, 维生素C.
                found.append(word)
        elif word:
            code = _NAME_BEFORE.sub("", word)  # iPhone15 is iPhone 15.
            found.append(code[0] + code[1:].replace("-", ""))
    return tuple(found)


def numbers_conflict(first: str, second: str) -> bool:
    """Whether each has a number that the other lacks. One text may only say more than the other."""
    if not (own := _numbers(first)):
        return False
    other = _numbers(second)
    return bool(own - other and other - own)


def _numbers(text: str) -> set[str]:
    return set(_NUMBER.findall(" ".join(codes(text))))


def _value(numeral: str) -> str:
    if len(numeral) > _LONGEST_NUMERAL or _POWERS.keys().isdisjoint(numeral):
        return "".join(str(_DIGITS.get(each, each)) for each in numeral)
    total = section = digits = 0
    for each in numeral:
        if each in _DIGITS:
            digits = 10 * digits + _DIGITS[each]
        elif (power := _POWERS[each]) < 10**4:
            section, digits = section + (digits or 1) * power, 0
        else:
            total, section, digits = total + (section + digits or 1) * power, 0, 0
    return str(total + section + digits)
