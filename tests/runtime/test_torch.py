import threading
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

import textkin
from tests.support import MINILM, cosines, small_model
from textkin.errors import InputError, ModelError
from textkin.runtime import deferred, devices, engines
from textkin.runtime.torch.libraries import LibraryEngine
from textkin.runtime.torch.network import PackedNetwork, Shape


def test_torch_and_onnx_give_the_same_encoder(sentences):
    onnx, other = (
        textkin.load_encoder(f"sbert:{MINILM}", precision="fp32", runtime=name) for name in ("onnx", "torch")
    )
    texts = [*sentences[::5], " ".join(sentences[100:160])]
    assert other.engine.runtime == "torch"
    assert other.fingerprint == onnx.fingerprint
    np.testing.assert_allclose(other.encode(texts), onnx.encode(texts), atol=1e-4)


@pytest.mark.parametrize("kind", ["bert", "electra"])
def test_half_precision_is_close_and_gives_way_to_fp32_when_it_overflows(tmp_path, caplog, kind):
    folder, texts = small_model(tmp_path, kind), ["one short text", "another"]
    half = textkin.load_encoder(f"sbert:{folder},precision=fp16")
    assert (
        cosines(
            half.encode(texts), textkin.load_encoder(f"sbert:{folder},precision=fp32").encode(texts)
        ).min()
        > 0.999
    )
    assert half.engine.precision == "fp16"

    weights = load_file(folder / "model.safetensors")
    weights["encoder.layer.0.intermediate.dense.weight"] *= 1e6
    save_file(weights, folder / "model.safetensors")
    half, full = (textkin.load_encoder(f"sbert:{folder}", precision=name) for name in ("fp16", "fp32"))
    np.testing.assert_allclose(half.encode(texts), full.encode(texts), atol=1e-3)
    assert "overflows" in caplog.text


def cramped_engine(tokens):
    def forward(ids, mask, _prompt_length):
        if ids.numel() > tokens:
            raise torch.OutOfMemoryError
        return (ids * mask).sum(1, keepdim=True)

    return LibraryEngine(torch.nn.Identity(), forward, 7, "cpu", "fp32")


def test_batches_shrink_when_memory_runs_out():
    rows = [[number] * (8 + number % 3) for number in range(100)]
    assert cramped_engine(35).run(rows)[:, 0].tolist() == [sum(row) for row in rows]
    with pytest.raises(ModelError, match="even one text"):
        cramped_engine(5).run(rows)


@pytest.mark.parametrize(("device", "message"), [("cuda:99", "finds no device"), ("tpu", "Unknown device")])
def test_an_absent_device_is_a_clear_error(device, message):
    with pytest.raises(InputError, match=message):
        textkin.load_encoder("sbert", device=device)


def test_an_idle_gpu_is_mentioned_once(monkeypatch, caplog):
    monkeypatch.setattr(devices, "nvidia_gpus", lambda: 1)
    monkeypatch.setattr(devices, "find_spec", lambda name: None)
    devices._automatic.cache_clear()
    try:
        assert [devices.choose_device("auto"), devices.choose_device("auto")] == ["cpu", "cpu"]
    finally:
        devices._automatic.cache_clear()
    assert caplog.text.count(".[torch]") == 1


@pytest.fixture
def beside_a_gpu(tmp_path, monkeypatch):
    """An encoder that believes in a GPU. torch on the CPU stands in for it."""
    monkeypatch.setattr(engines, "nvidia_driver", object)
    monkeypatch.setattr(deferred, "choose_device", lambda device: "cuda")
    monkeypatch.setattr(engines, "choose_device", lambda device: "cpu")
    monkeypatch.setattr(deferred, "_is_due", threading.Event())
    # So slow a CPU that a short query takes it about 10 ms.
    monkeypatch.setattr(deferred, "_PRODUCTS_A_SECOND", 1.3e7 / devices.cores())
    return partial(textkin.load_encoder, f"sbert:{small_model(tmp_path)},precision=fp32")


def test_only_bulk_work_moves_a_model_to_the_gpu(beside_a_gpu, sentences):
    encoder = beside_a_gpu()
    for _ in range(400):
        encoder.encode(["short query"])
    before = encoder.encode(sentences[:3])
    assert encoder.engine.runtime == "onnx"
    np.testing.assert_allclose(encoder.encode(sentences)[:3], before, atol=1e-4)
    assert encoder.engine.runtime == "torch"
    (later := beside_a_gpu()).encode(["short query"])
    assert later.engine.runtime == "torch"


def test_a_full_gpu_leaves_the_model_on_the_cpu(beside_a_gpu, sentences, monkeypatch, caplog):
    def full(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 184 MiB.")

    monkeypatch.setattr(PackedNetwork, "_tensor", full)
    encoder = beside_a_gpu()
    assert encoder.encode(sentences).shape == (len(sentences), 32)
    assert encoder.engine.runtime == "onnx"
    assert "cannot load the model (CUDA out of memory)" in caplog.text


@given(st.tuples(*[st.integers(1, 70_000)] * 3))
def test_a_rounded_shape_has_room_and_wastes_little(sizes):
    rounded = Shape(*sizes).rounded()
    assert all(room >= size for room, size in zip(rounded, sizes, strict=True))
    assert rounded.tokens <= max(1024, 1.25 * sizes[0])
