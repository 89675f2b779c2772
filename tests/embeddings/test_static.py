import json
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer

import textkin
from tests.support import MINILM
from textkin.embeddings.truncation import with_dimensions
from textkin.runtime.hub import locate

TEXTS = ["Hello World", "Café naïve, ＧＰＵ 密码", "x", "\u200b"]


@pytest.fixture
def words():
    tokenizer = Tokenizer.from_file(str(locate(MINILM).folder / "tokenizer.json"))
    tokenizer.enable_truncation(16)
    return tokenizer


def without_torch(monkeypatch, spec):
    for library in ("torch", "transformers", "sentence_transformers"):
        monkeypatch.setitem(sys.modules, library, None)
    return textkin.load_encoder(spec)


def test_a_static_model_needs_no_torch_and_reads_all_of_a_text(tmp_path, monkeypatch, words):
    theirs = SentenceTransformer(modules=[modules.StaticEmbedding(words, embedding_dim=8)], truncate_dim=6)
    theirs.save(str(tmp_path), create_model_card=False)
    expected = theirs.encode(TEXTS)
    ours = without_torch(monkeypatch, f"sbert:{tmp_path}")
    np.testing.assert_allclose(ours.encode(TEXTS), expected, atol=1e-6)
    assert ours.embed(TEXTS).known.tolist() == [True, True, True, False]
    assert ours.encode([]).shape == (0, 6)
    assert not np.allclose(*ours.encode(["word " * 20 + "cat", "word " * 20 + "dog"]))
    assert set(ours.fingerprint) == {"encoder", "weights", "prompts"}


def test_model2vec_s_own_form_with_shared_and_weighted_vectors(tmp_path, monkeypatch, words):
    random, size = np.random.default_rng(0), words.get_vocab_size()
    tensors = {
        "embeddings": random.normal(size=(500, 8)).astype(np.float16),
        "mapping": random.integers(500, size=size),
        "weights": random.random(size, np.float32),
    }
    save_file(tensors, tmp_path / "model.safetensors")
    words.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": "model2vec", "normalize": True, "apply_pca": 8})
    )
    theirs = SentenceTransformer(modules=[modules.StaticEmbedding.load(str(tmp_path)), modules.Normalize()])
    expected = theirs.encode(TEXTS)
    ours = without_torch(monkeypatch, f"sbert:{tmp_path}")
    np.testing.assert_allclose(ours.encode(TEXTS), expected, atol=1e-6)
    assert with_dimensions(ours, 4).dim == 4
