"""What every encoder promises."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

import textkin
from textkin.errors import InputError

pytestmark = pytest.mark.large_model

SPECS = [
    "granite",
    "sbert",
    "bert",
    "word2vec",
    "word2vec,weights=tfidf,keywords=200 fitted",
    "tfidf",
    "tfidf fitted",
    "blend",
    "sbert,whiten=32 fitted",
]


@pytest.fixture(scope="module", params=SPECS)
def encoder(request, sentences):
    name, _, fitted = request.param.partition(" ")
    loaded = textkin.load_encoder(name)
    return loaded.fit(sentences) if fitted else loaded


def gap(left, right):
    return abs(left - right).max()


def test_a_row_for_each_text(encoder):
    for texts in ([], ["如何重置密码"], ["a cat", "退款", "a cat"]):
        matrix = encoder.encode(iter(texts))
        assert (matrix.shape, matrix.dtype) == ((len(texts), encoder.dim), np.float32)
        assert isinstance(matrix, np.ndarray) or matrix.format == "csr"
    assert gap(matrix[0], matrix[2]) == 0


def test_a_vector_depends_on_neither_its_batch_nor_its_thread(encoder, sentences):
    texts = sentences[::8]
    together = encoder.encode([*texts, " ".join(texts)])
    with ThreadPoolExecutor(4) as pool:
        for row, alone in enumerate(pool.map(lambda text: encoder.encode([text]), texts)):
            assert gap(alone, together[row : row + 1]) <= 1e-5


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("bare", r"Write \[text\]"),
        (["ok", " \n"], "Text 1.*blank"),
        (["ok", "a\ud800"], "Text 1.*surrogate"),
        ([None], "Text 0.*NoneType"),
    ],
)
def test_a_bad_text_is_refused_by_position(encoder, texts, message):
    with pytest.raises(InputError, match=message):
        encoder.encode(texts)


def test_the_end_of_a_long_text_counts(encoder):
    start = "My order has not arrived. 我的订单还没有到。" * 45
    matrix = encoder.encode([start + "I want a refund. 退款", start + "Reset my password. 密码"])
    assert gap(matrix[0], matrix[1]) > 1e-4


@pytest.mark.parametrize("nothing", ["?!…。", "\u200b"])
def test_a_text_with_nothing_known_is_flagged_and_like_nothing(encoder, nothing):
    result = textkin.similarity(nothing, "refund my order", encoder)
    assert (result.cosine, result.angle, result.known) == (0, math.pi / 2, (False, True))
    assert math.isfinite(result.euclidean)


def test_similarity_is_numpy_s(encoder):
    texts = ["How do I reset my password?", "I forgot my password"]
    matrix = encoder.encode(texts)
    one, other = (
        matrix[:, np.unique(matrix.indices)].toarray() if sparse.issparse(matrix) else matrix
    ).astype(float)
    cosine = one @ other / np.linalg.norm(one) / np.linalg.norm(other)
    result = textkin.similarity(*texts, encoder=encoder)
    assert (result.cosine, result.euclidean, result.angle) == pytest.approx(
        (cosine, np.linalg.norm(one - other), math.acos(cosine)), abs=1e-5
    )


def test_related_texts_are_nearer_than_unrelated_ones(encoder):
    related = textkin.similarity("我忘记了登录密码", "如何重置登录密码", encoder)
    assert related.cosine > textkin.similarity("我忘记了登录密码", "快递什么时候送到", encoder).cosine


def test_the_spec_and_state_make_the_same_encoder_again(encoder, sentences):
    again = textkin.load_encoder(str(encoder.spec)).restore(encoder.state())
    assert json.dumps(again.fingerprint) == json.dumps(encoder.fingerprint)
    assert gap(again.encode(sentences[:9]), encoder.encode(sentences[:9])) <= 1e-5


def test_fitting_leaves_the_encoder_as_it_was(encoder, sentences):
    before = encoder.encode(sentences[:3])
    assert isinstance(encoder.fit(sentences[100:]), textkin.Encoder)
    assert gap(encoder.encode(sentences[:3]), before) == 0
