import gc

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import textkin
from tests.support import cosines, small_model
from textkin.errors import ModelError
from textkin.runtime.onnx import compile as compiler


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTKIN_CACHE", str(tmp_path / "cache"))


def test_a_model_whose_vectors_all_look_alike_is_not_trusted_to_int8(tmp_path, sentences):
    folder = small_model(tmp_path / "model", initializer_range=1.0)
    weights = load_file(folder / "model.safetensors")
    weights["encoder.layer.3.output.LayerNorm.bias"] += 100
    save_file(weights, folder / "model.safetensors")

    chosen, forced = (
        textkin.load_encoder(f"sbert:{folder}"),
        textkin.load_encoder(f"sbert:{folder},precision=int8"),
    )
    assert (chosen.engine.precision, forced.engine.precision) == ("fp32", "int8")
    assert cosines(chosen.encode(sentences), forced.encode(sentences)).min() > 0.9999


@pytest.mark.large_model
def test_the_narrower_weights_for_cpus_without_vnni_are_faithful_too(monkeypatch, sentences):
    monkeypatch.setattr(compiler, "weight_limit", lambda: 64)
    narrow, exact = (
        textkin.load_encoder("sbert,device=cpu"),
        textkin.load_encoder("sbert,device=cpu,precision=fp32"),
    )
    agreement = cosines(narrow.encode(sentences), exact.encode(sentences))
    assert narrow.engine.precision == "int8"
    assert agreement.mean() >= 0.998
    assert agreement.min() >= 0.99


def test_a_model_is_compiled_once_and_again_when_its_weights_change(tmp_path):
    spec = f"sbert:{small_model(tmp_path / 'model')},precision=fp32"
    first = textkin.load_encoder(spec).encode(["hello"])
    [graph] = (tmp_path / "cache").glob("graphs/*/graph.onnx")
    written = graph.stat().st_mtime_ns
    assert np.array_equal(textkin.load_encoder(spec).encode(["hello"]), first)
    assert graph.stat().st_mtime_ns == written

    small_model(tmp_path / "model", seed=1)
    assert not np.allclose(textkin.load_encoder(spec).encode(["hello"]), first)


def test_damaged_weights_are_named(tmp_path):
    weights = small_model(tmp_path / "model") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(ModelError, match="damaged"):
        textkin.load_encoder(f"sbert:{weights.parent}")


def test_a_compiled_model_opens_through_a_link_and_names_its_folder_when_damaged(tmp_path):
    (tmp_path / "缓存").mkdir()
    (tmp_path / "cache").symlink_to(tmp_path / "缓存")
    spec = f"sbert:{small_model(tmp_path / 'model', intermediate_size=1024)},precision=fp32"
    assert textkin.load_encoder(spec).encode(["hello"]).shape == (1, 32)
    gc.collect()  # An engine that is still alive would be used again.
    [weights] = (tmp_path / "cache").glob("graphs/*/weights.bin")
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(ModelError, match=f"Delete .*{weights.parent.name}"):
        textkin.load_encoder(spec).encode(["hello"])
