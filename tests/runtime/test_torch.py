import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

import textkin
from tests.support import MINILM, cosines, small_model
from textkin.errors import InputError, ModelError
from textkin.runtime import devices
from textkin.runtime.torch import TorchEngine


def test_torch_and_onnx_give_the_same_encoder(sentences):
    onnx, other = (
        textkin.load_encoder(f"sbert:{MINILM}", precision="fp32", runtime=name) for name in ("onnx", "torch")
    )
    texts = [*sentences[::5], " ".join(sentences[100:160])]
    assert other.engine.runtime == "torch"
    assert other.fingerprint == onnx.fingerprint
    np.testing.assert_allclose(other.encode(texts), onnx.encode(texts), atol=1e-4)


def test_half_precision_is_close_and_gives_way_to_fp32_when_it_overflows(tmp_path, caplog):
    folder, texts = small_model(tmp_path), ["one short text", "another"]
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

    return TorchEngine(torch.nn.Identity(), forward, 7, "cpu", "fp32")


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
