"""Which encodings a file may be in: one call to charset-normalizer, offered only the likely ones."""

import re

_UNICODE = ["ascii", "utf_8", "utf_16"]
_ANY_MESS = 1000.0
"""By default the library drops a valid reading that has many symbols, as short texts do."""
_UNLIKELY = {
    "gb18030": re.compile(rb"(?<![\x80-\xff])[\x80-\xff](?![\x80-\xff])"),
    "cp1252": re.compile(rb"[\x80-\xff]{4,}|(?<![a-zA-Z\x80-\xff])[\xa1-\xff]{2}(?![a-zA-Z\x80-\xff])"),
}
"""Western accents and quotes come singly among letters, and the bytes of Chinese come in runs."""
_ODD_LETTERS = re.compile("[\u0180-\u02bb\u02c0-\u0390\u03aa\u0460-\u05cf\u0670-\u07ff]")
"""What a few Chinese characters become when their GB18030 bytes happen to be valid UTF-8."""
_FEW_BYTES = 24


def readings(sample: bytes) -> list[str]:
    """One encoding, or none if the bytes are damaged, or two if only their owner can tell."""
    if sample.isascii():  # It may not be the whole file.
        return ["utf_8"]
    from charset_normalizer import from_bytes

    legacy = [name for name in _UNLIKELY if _is_likely(sample, name)]
    # Not preemptive: a "charset=" in the file is somebody's text, and declares nothing.
    matches = from_bytes(
        sample, cp_isolation=[*_UNICODE, *legacy], preemptive_behaviour=False, threshold=_ANY_MESS
    )
    fitting = {name for match in matches for name in match.could_be_from_charset}
    if "utf_8" in fitting:
        return ["utf_8", *legacy]
    return ["utf_16"] if "utf_16" in fitting else legacy


def _is_likely(sample: bytes, encoding: str) -> bool:
    """Nearly any bytes are valid in a legacy encoding, so that alone does not make its reading right."""
    try:
        text = sample.decode(encoding)
    except UnicodeError:
        return False
    plain, as_utf_8 = len(sample.decode("ascii", "ignore")), sample.decode("utf_8", "ignore")
    high, valid = len(sample) - plain, len(as_utf_8.encode()) - plain
    everyday = encoding == "gb18030" and "\ufffd" not in sample.decode("gb2312", "replace")
    if valid == high:
        return everyday and high < _FEW_BYTES and bool(_ODD_LETTERS.search(as_utf_8))
    if 3 * valid >= 2 * high and not everyday:  # UTF-8 with a bad byte.
        return False
    unlikely = len(sample) - len(_UNLIKELY[encoding].sub(b"", sample))
    private_use = len(re.findall("[\ue000-\uf8ff]", text))  # Big5, read as GB18030, is full of them.
    return 2 * unlikely <= high and 60 * private_use <= high
