import json

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import textkin
from tests.support import cosines, small_model

GRANITE_LIKE = {"hidden_activation": "silu", "num_hidden_layers": 6}
BIASED = {"attention_bias": True, "mlp_bias": True, "norm_bias": True}


@pytest.fixture(scope="module")
def texts(sentences):
    """From one token to several blocks of local attention."""
    words = " ".join(text for text in sentences if text.isascii()).split()
    return [" ".join(words[count : 2 * count]) for count in (1, 2, 3, 5, 6, 9, 14, 20, 40, 45, 90, 120, 300)]


def saved(folder, pooling, **config):
    network = modules.Transformer(
        str(small_model(folder / "network", "modernbert", local_attention=8, **config))
    )
    model = SentenceTransformer(modules=[network, modules.Pooling(32, pooling)], device="cpu")
    model.save(str(folder / "model"), create_model_card=False)
    return folder / "model", model


@pytest.mark.parametrize(("pooling", "config"), [("cls", GRANITE_LIKE), ("mean", {}), ("cls", BIASED)])
def test_it_matches_sentence_transformers_whatever_the_batch(tmp_path, texts, pooling, config):
    folder, reference = saved(tmp_path, pooling, **config)
    exact, quantised = (textkin.load_encoder(f"sbert:{folder}", precision=name) for name in ("fp32", "int8"))
    expected, vectors = reference.encode(texts), quantised.encode(texts)
    assert exact.engine.runtime == "onnx"
    np.testing.assert_allclose(exact.encode(texts), expected, atol=1e-4)
    assert cosines(vectors - expected.mean(axis=0), expected - expected.mean(axis=0)).min() > 0.98
    np.testing.assert_allclose([quantised.encode([text])[0] for text in texts], vectors, atol=1e-5)


def test_the_older_form_of_its_config_is_read_too(tmp_path, texts):
    folder, _ = saved(tmp_path, "mean")
    config = json.loads((folder / "config.json").read_text())
    del config["layer_types"], config["rope_parameters"]
    config |= {"global_attn_every_n_layers": 2, "global_rope_theta": 50.0, "local_rope_theta": 7.0}
    (folder / "config.json").write_text(json.dumps(config))
    expected = SentenceTransformer(str(folder), device="cpu").encode(texts)
    for runtime in ("onnx", "torch"):
        ours = textkin.load_encoder(f"sbert:{folder},precision=fp32", runtime=runtime)
        np.testing.assert_allclose(ours.encode(texts), expected, atol=1e-4)
