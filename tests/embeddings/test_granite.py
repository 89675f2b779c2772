import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer

import textkin
from tests.support import MINILM, cosines
from textkin.embeddings.granite import CHECKPOINTS, mean_vector
from textkin.errors import InputError
from textkin.runtime.hub import locate
from textkin.runtime.samples import sample_texts

pytestmark = pytest.mark.large_model


@pytest.fixture(scope="module", params=CHECKPOINTS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def folder(name):
    return locate(CHECKPOINTS[name].model, CHECKPOINTS[name].revision).folder


@pytest.fixture(scope="module")
def ours(name):
    return textkin.load_encoder(name, device="cpu")


@pytest.fixture(scope="module")
def reference(folder):
    return SentenceTransformer(str(folder), device="cpu", model_kwargs={"dtype": torch.float32})


def test_the_shipped_mean_is_that_of_the_sample_texts(name, reference):
    vectors = reference.encode([text for texts in sample_texts().values() for text in texts], batch_size=8)
    np.testing.assert_allclose(mean_vector(name), vectors.mean(axis=0), atol=2e-6)


def test_vectors_are_the_model_s_less_the_mean_at_length_one(name, ours, reference, sentences):
    texts = [*sentences[::5], " ".join(sentences[200:208]), " ".join(sentences[-12:])]
    embedding = ours.embed(texts)
    agreement = cosines(embedding.vectors, reference.encode(texts, batch_size=2) - mean_vector(name))
    assert (ours.engine.precision, str(ours.spec)) == ("int8", f"{name},device=cpu")
    assert embedding.known.all()
    assert embedding.tokens.max() > 200
    assert agreement.mean() >= 0.998
    assert agreement.min() >= 0.99
    np.testing.assert_allclose(np.linalg.norm(embedding.vectors, axis=1), 1, atol=1e-5)


def test_unrelated_texts_have_a_low_cosine(ours):
    assert abs(textkin.similarity("火山喷发的原因是什么", "这件衬衫有没有大一号的", ours).cosine) < 0.2
    assert textkin.similarity("如何重置密码", "How do I reset my password?", ours).cosine > 0.5


def test_a_copy_in_a_folder_is_the_same_encoder_and_no_other_model_is(name, ours, folder):
    assert textkin.load_encoder(f"{name}:{folder},device=cpu").fingerprint == ours.fingerprint
    with pytest.raises(InputError, match=f"{name} is always"):
        textkin.load_encoder(f"{name}:{locate(MINILM).folder}")
