"""Choosing the engine for a model."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from textkin.errors import InputError, require
from textkin.runtime import remote
from textkin.runtime.cache import shared
from textkin.runtime.deferred import DeferredEngine
from textkin.runtime.devices import choose_device, nvidia_driver
from textkin.runtime.hub import ModelFiles
from textkin.runtime.models import describe
from textkin.runtime.models.architecture import Architecture
from textkin.runtime.models.weights import Weights
from textkin.runtime.network import Engine, Readout
from textkin.runtime.tokenizer import Tokenizer, has_plain_tokenizer
from textkin.runtime.torch import libraries
from textkin.runtime.torch.engine import TorchEngine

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

    @property
    def torch_precision(self) -> str:
        usual = "fp32" if self.chosen_device == "cpu" else "fp16"
        return usual if self.precision == "auto" else self.precision


def own_architecture(files: ModelFiles, options: RunOptions) -> Architecture | None:
    """The model's description, if textkin's own engines run it on this device."""
    return None if options.device == "mps" else describe(files.settings("config.json"))


def check_runnable(files: ModelFiles, has_readout: bool, options: RunOptions) -> None:
    """Says what a model will need, from its settings alone."""
    # A worker spares itself torch: the process that has the GPU says what is missing there.
    if options.device != "auto" and not remote.address:
        choose_device(options.device)
    model = own_architecture(files, options) if has_readout else None
    if options.needs_onnx and not _compiles(model, options):
        raise _not_for_onnx(files)
    if not (model and has_plain_tokenizer(files)):
        libraries.check_loadable(files)
    elif not (_compiles(model, options) or remote.address):
        _require_torch(files)


def open_engine(
    files: ModelFiles, readout: Readout | None, tokenizer: Tokenizer, limit: int, options: RunOptions
) -> Engine:
    """ONNX on the CPU where it can serve, otherwise torch. Without a readout, the model's modules pool."""
    model = own_architecture(files, options) if files.safetensors else None
    if model and readout and _compiles(model, options):
        on_cpu = partial(_compiled_engine, files, model, readout, tokenizer, limit, options)
        if options.device == "auto" and not options.needs_onnx and nvidia_driver():
            return DeferredEngine(model, on_cpu, partial(_packed_engine, files, model, readout, options))
        return on_cpu()
    if options.needs_onnx:
        raise _not_for_onnx(files)
    if model and readout:
        return _packed_engine(files, model, readout, options)
    device, precision = options.chosen_device, options.torch_precision
    if readout:
        return libraries.readout_engine(files, readout, device, precision)
    return libraries.pipeline_engine(libraries.sentence_transformer(files, device), device, precision)


def _compiles(model: Architecture | None, options: RunOptions) -> bool:
    allowed = options.device in ("auto", "cpu") and options.runtime != "torch" and options.precision != "fp16"
    return allowed and model is not None and 4 * model.layer_parameters <= _LARGEST_GRAPH


def _compiled_engine(
    files: ModelFiles,
    model: Architecture,
    readout: Readout,
    tokenizer: Tokenizer,
    limit: int,
    options: RunOptions,
) -> Engine:
    from textkin.runtime.onnx.compile import compile_model

    return compile_model(files, model, readout, tokenizer, limit, options.precision)


def _packed_engine(files: ModelFiles, model: Architecture, readout: Readout, options: RunOptions) -> Engine:
    if remote.address and options.device != "cpu":
        return remote.RemoteEngine(partial(_packed_engine, files, model, readout, options))
    _require_torch(files)
    from textkin.runtime.torch.network import PackedNetwork

    device, precision = options.chosen_device, options.torch_precision
    load = partial(PackedNetwork, model, Weights(files), readout, device)
    key = files.digest, readout, device, precision
    return shared(key, lambda: TorchEngine(load, device, precision, is_packed=True))


def _require_torch(files: ModelFiles) -> None:
    require("torch", extra="torch", purpose=f"Running {files.name} this way")


def _not_for_onnx(files: ModelFiles) -> InputError:
    return InputError(
        "runtime=onnx and precision=int8 serve BERT, RoBERTa, XLM-R and ModernBERT models on the CPU, "
        f"in int8 or fp32; {files.name} with these options needs torch. Leave them at auto.",
        param="encoder",
    )
