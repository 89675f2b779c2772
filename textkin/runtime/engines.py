"""Choosing the engine for a model."""

from dataclasses import dataclass
from typing import Literal

from textkin.errors import InputError
from textkin.runtime.devices import choose_device
from textkin.runtime.hub import ModelFiles
from textkin.runtime.models import describe
from textkin.runtime.network import Engine, Readout
from textkin.runtime.tokenizer import Tokenizer

_LARGEST_GRAPH = 2_000_000_000
"""Protocol buffers, and so ONNX files, end at 2 GB."""


@dataclass(frozen=True)
class RunOptions:
    """How a network runs. None of these makes it another encoder."""

    device: str = "auto"
    precision: Literal["auto", "int8", "fp32", "fp16"] = "auto"
    runtime: Literal["auto", "onnx", "torch"] = "auto"


def open_engine(
    files: ModelFiles, readout: Readout | None, tokenizer: Tokenizer, limit: int, options: RunOptions
) -> Engine:
    """ONNX where it can serve, otherwise torch. Without a readout, the model's own modules pool."""
    needs_onnx = options.runtime == "onnx" or options.precision == "int8"
    device = choose_device("cpu" if needs_onnx and options.device == "auto" else options.device)
    model = describe(files.settings("config.json"))
    fits = (
        model
        and 4 * model.layer_parameters <= _LARGEST_GRAPH
        and (files.folder / "model.safetensors").is_file()
    )
    if (
        model
        and fits
        and readout
        and device == "cpu"
        and options.runtime != "torch"
        and options.precision != "fp16"
    ):
        from textkin.runtime.onnx.compile import compile_model

        return compile_model(files, model, readout, tokenizer, limit, options.precision)
    if needs_onnx:
        raise InputError(
            "runtime=onnx and precision=int8 serve BERT, RoBERTa and XLM-R models on the CPU, "
            "in int8 or fp32; "
            f"{files.name} with these options needs torch. Leave them at auto.",
            param="encoder",
        )
    from textkin.runtime import torch

    precision = options.precision if options.precision != "auto" else "fp32" if device == "cpu" else "fp16"
    if readout:
        return torch.readout_engine(files, readout, device, precision)
    return torch.pipeline_engine(torch.sentence_transformer(files, device), device, precision)
