"""Choosing the engine for a model."""

from dataclasses import dataclass
from typing import Literal

from textkin.errors import InputError
from textkin.runtime import torch
from textkin.runtime.devices import choose_device
from textkin.runtime.hub import ModelFiles
from textkin.runtime.models import describe
from textkin.runtime.models.architecture import Architecture
from textkin.runtime.network import Engine, Readout
from textkin.runtime.tokenizer import Tokenizer, has_plain_tokenizer

_LARGEST_GRAPH = 2_000_000_000
"""Protocol buffers, and so ONNX files, end at 2 GB."""


@dataclass(frozen=True)
class RunOptions:
    """How a network runs. None of these makes it another encoder."""

    device: str = "auto"
    precision: Literal["auto", "int8", "fp32", "fp16"] = "auto"
    runtime: Literal["auto", "onnx", "torch"] = "auto"

    @property
    def needs_onnx(self) -> bool:
        return self.runtime == "onnx" or self.precision == "int8"

    @property
    def chosen_device(self) -> str:
        return choose_device("cpu" if self.needs_onnx and self.device == "auto" else self.device)


def compilable(files: ModelFiles, options: RunOptions) -> Architecture | None:
    """The model's description if, by its settings and these options, it would run on the CPU engine."""
    model = describe(files.settings("config.json"))
    allowed = options.chosen_device == "cpu" and options.runtime != "torch" and options.precision != "fp16"
    return model if model and allowed and 4 * model.layer_parameters <= _LARGEST_GRAPH else None


def check_runnable(files: ModelFiles, has_readout: bool, options: RunOptions) -> None:
    """Says what a model will need, from its settings alone."""
    compiles = has_readout and compilable(files, options)
    if options.needs_onnx and not compiles:
        raise _not_for_onnx(files)
    if not (compiles and has_plain_tokenizer(files)):
        torch.check_loadable(files)


def open_engine(
    files: ModelFiles, readout: Readout | None, tokenizer: Tokenizer, limit: int, options: RunOptions
) -> Engine:
    """ONNX where it can serve, otherwise torch. Without a readout, the model's own modules pool."""
    model, device = compilable(files, options), options.chosen_device
    if model and readout and files.safetensors:
        from textkin.runtime.onnx.compile import compile_model

        return compile_model(files, model, readout, tokenizer, limit, options.precision)
    if options.needs_onnx:
        raise _not_for_onnx(files)
    precision = options.precision if options.precision != "auto" else "fp32" if device == "cpu" else "fp16"
    if readout:
        return torch.readout_engine(files, readout, device, precision)
    return torch.pipeline_engine(torch.sentence_transformer(files, device), device, precision)


def _not_for_onnx(files: ModelFiles) -> InputError:
    return InputError(
        t"runtime=onnx and precision=int8 serve BERT, RoBERTa, XLM-R and ModernBERT models on the CPU, "
        t"in int8 or fp32; {files.name} with these options needs torch. Leave them at auto.",
        param="encoder",
    )
