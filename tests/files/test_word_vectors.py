import bz2

import numpy as np
import pytest

from textkin.files.source import Source
from textkin.files.word_vectors import read_word_vectors


@pytest.mark.parametrize("after", [b"", b"\n"])
@pytest.mark.parametrize("words", ["的| |a", " |的|a", "的|\n|a| "])
def test_a_word_may_be_a_space_and_the_file_bzip2(tmp_path, words, after):
    words = words.encode().split(b"|")
    vectors = np.random.default_rng(0).normal(size=(len(words), 5)).astype("<f4")
    entries = (word + b" " + vector.tobytes() + after for word, vector in zip(words, vectors, strict=True))
    (path := tmp_path / "a.bin.bz2").write_bytes(bz2.compress(b"%d 5\n" % len(words) + b"".join(entries)))
    [(read_words, read_vectors)] = read_word_vectors(Source(path, "a"))
    assert read_words == words
    np.testing.assert_array_equal(read_vectors, vectors)
