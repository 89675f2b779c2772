"""Reading word vectors: word2vec's text and binary formats, GloVe, and fastText's `.vec`."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import batched, chain
from typing import IO

import numpy as np
from numpy.typing import NDArray

from textkin.files.source import Source

Block = tuple[list[bytes], NDArray[np.float32]]

_BLOCK_WORDS = 4096
_LONGEST_LINE = 1 << 20
_IMPOSTORS = {
    (b"<!doctype", b"<html", b"<?xml"): t"a web page. Download the file itself, not the page that offers it",
    (b"version https://git-lfs",): t"a Git LFS pointer. Fetch the real file with `git lfs pull`",
    (b"pk\x03\x04",): t"a zip archive. Unpack it",
    (b"\x1f\x8b",): t"compressed with gzip. End its name in .gz, or unpack it",
    (b"bzh9",): t"compressed with bzip2. End its name in .bz2, or unpack it",
    (b"\xba\x16o/",): t"a fastText model. Use the .vec file that comes with it",
    (b"\x80",): t"a pickle, which could run code. Export it with gensim's save_word2vec_format",
}


def read_word_vectors(source: Source) -> Iterator[Block]:
    """Blocks of words, still as bytes, and their vectors."""
    with source.binary() as file:
        first = file.readline(_LONGEST_LINE).removeprefix(b"\xef\xbb\xbf")
        for starts, nature in _IMPOSTORS.items():
            if first.lstrip().lower().startswith(starts):
                raise source.fault(None, t"this holds no word vectors: it is {nature}.")
        fields = first.split()
        promised, dim = (
            map(int, fields)
            if len(fields) == 2 and all(map(bytes.isdigit, fields))
            else (None, len(fields) - 1)
        )
        if not 1 < dim < 1 << 16:
            raise source.fault(
                1, "this is not a word and its numbers. Give word2vec, GloVe or fastText .vec vectors."
            )
        if promised is None:
            blocks = _text_blocks(source, chain([first], file), dim, 1)
        elif _parse([second := file.readline(_LONGEST_LINE)], dim):
            blocks = _text_blocks(source, chain([second], file), dim, 2)
        else:
            blocks = _binary_blocks(source, second, file, dim)
        count = 0
        for words, vectors in blocks:
            if not np.isfinite(vectors).all():
                raise source.fault(
                    None, "some of its numbers are NaN or infinite. Train or download it again."
                )
            count += len(words)
            yield words, vectors
        if not count or count < (promised or 0):
            raise source.fault(
                None,
                t"it ends after {count:,} of its {promised:,} words. "
                t"Download it again, or correct its first line.",
            )


def _parse(lines: list[bytes], dim: int) -> Block | None:
    words, numbers = [], []
    for line in lines:
        word, _, rest = line.rstrip().replace(b"\t", b" ").partition(b" ")
        if (extra := rest.count(b" ") + 1 - dim) > 0:  # The word has spaces in it.
            *more, rest = rest.split(b" ", extra)
            word = b" ".join([word, *more])
        words.append(word)
        numbers.append(rest or b"?")
    with suppress(ValueError):
        vectors = np.loadtxt(numbers, np.float32, comments=None, delimiter=" ", ndmin=2, encoding="ascii")
        return (words, vectors) if vectors.shape == (len(words), dim) else None
    return None


def _text_blocks(source: Source, lines: Iterator[bytes], dim: int, start: int) -> Iterator[Block]:
    numbered = ((number, line) for number, line in enumerate(lines, start) if not line.isspace())
    for block in batched(numbered, _BLOCK_WORDS, strict=False):
        parsed = _parse([line for _, line in block], dim)
        if parsed is None:
            number = next(number for number, line in block if not _parse([line], dim))
            raise source.fault(
                number, t"this is not a word and {dim} numbers. Correct the line, or download the file again."
            )
        yield parsed


def _binary_blocks(source: Source, buffer: bytes, file: IO[bytes], dim: int) -> Iterator[Block]:
    """No word is empty, so a space or a newline can be one. Some writers put a newline after each vector."""
    size, gap = 4 * dim, 0
    buffer += file.read(1 << 22)
    after = buffer[buffer.find(b" ", 1) + 1 + size :][:3]
    if after[:1] == b"\n" and (after[1:2] != b" " or after[2:] == b" "):
        buffer, gap = b"\n" + buffer, 1
    while True:
        more = file.read(1 << 22)
        buffer += more
        words, vectors, start = [], [], 0
        while 0 <= (space := buffer.find(b" ", start + gap + 1)) < len(buffer) - size:
            words.append(buffer[start + gap : space])
            start = space + 1 + size
            vectors.append(buffer[space + 1 : start])
        buffer = buffer[start:]
        if words:
            yield words, np.frombuffer(b"".join(vectors), "<f4").reshape(-1, dim)
        if len(buffer) > _LONGEST_LINE or (not more and buffer.strip()):
            raise source.fault(None, t"it does not hold whole vectors of {dim} numbers. Download it again.")
        if not more:
            return
