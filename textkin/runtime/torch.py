"""Runs a network on torch: on GPUs, and for the architectures that are not compiled."""

import logging
import re
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
import tokenizers

from textkin.errors import ModelError, require
from textkin.messages import Text
from textkin.runtime.batching import BatchScheduler, plan_batches
from textkin.runtime.hub import ModelFiles
from textkin.runtime.network import Engine, Floats, Readout, Rows

log = logging.getLogger(__name__)

Forward = Callable[[Any, Any, int], Any]
"""Token ids, their mask and the prompt's length, to a tensor of vectors."""

_PADDING = 0.25


class TorchEngine:
    runtime = "torch"

    def __init__(self, module: Any, forward: Forward, padding_id: int, device: str, precision: str) -> None:
        self.device, self.precision = device, precision
        self.module, self._forward, self._padding_id = module, forward, padding_id
        self._budget = 2048 if device == "cpu" else 32768
        self._scheduler = BatchScheduler(self._run_within_memory, 1, self._budget, _PADDING)
        self._torch = require("torch", extra="torch", purpose="This model")
        # Cast on each product rather than once: the weights stay whole for a return to fp32.
        module.float().to(device).eval()
        self.dim: int = self._run_batch([[0, 0]], 0).shape[1]

    def run(self, rows: Rows, prompt_length: int = 0) -> Floats:
        return self._scheduler.run(rows, prompt_length, self.dim)

    def _run_within_memory(self, rows: Rows, prompt_length: int, alone: bool) -> Floats:
        vectors = np.empty((len(rows), self.dim), np.float32)
        for batch in plan_batches([len(row) for row in rows], self._budget, padding=_PADDING):
            chosen = [rows[position] for position in batch]
            try:
                vectors[batch] = self._run_batch(chosen, prompt_length)
                continue
            except self._torch.OutOfMemoryError as error:
                if len(batch) == 1:
                    raise ModelError(
                        t"{self.device} has no memory left for even one text. Free some, or use device=cpu."
                    ) from error
            # Outside the handler, whose traceback holds on to the failed batch's tensors.
            self._budget = min(self._budget, len(batch) * len(chosen[0]) // 2)
            vectors[batch] = self._run_within_memory(chosen, prompt_length, alone)
        return vectors

    def _run_batch(self, rows: Rows, prompt_length: int) -> Floats:
        torch, lengths = self._torch, np.array([len(row) for row in rows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self._padding_id)
        ids[mask] = np.concatenate(rows)
        inputs = [torch.as_tensor(array, dtype=torch.long, device=self.device) for array in (ids, mask)]
        half = self.precision == "fp16"
        with (
            torch.inference_mode(),
            torch.autocast(self.device.partition(":")[0], torch.float16, enabled=half),
        ):
            vectors: Floats = self._forward(inputs[0], inputs[1], prompt_length).float().cpu().numpy()
        if half and not np.isfinite(vectors).all():
            log.warning(Text("This model overflows half precision, so it continues in fp32."))
            self.precision = "fp32"
            return self._run_batch(rows, prompt_length)
        return vectors


def sentence_transformer(files: ModelFiles, device: str) -> Any:
    """At full width: the encoder applies a saved `truncate_dim` itself."""
    model = _load(files, "sentence_transformers", "SentenceTransformer", device=device)
    model.truncate_dim = None
    return model


def cross_encoder(files: ModelFiles, device: str) -> Any:
    return _load(files, "sentence_transformers", "CrossEncoder", device=device)


def pipeline_engine(model: Any, device: str, precision: str) -> TorchEngine:
    """Runs a SentenceTransformer's own modules."""

    def forward(ids: Any, mask: Any, prompt_length: int) -> Any:
        prompt = {"prompt_length": prompt_length} if prompt_length else {}
        return model({"input_ids": ids, "attention_mask": mask, **prompt})["sentence_embedding"]

    return TorchEngine(model, forward, model.tokenizer.pad_token_id or 0, device, precision)


def readout_engine(files: ModelFiles, readout: Readout, device: str, precision: str) -> TorchEngine:
    """Pools a transformers model's hidden states."""
    model = _load(files, "transformers", "AutoModel.from_pretrained")

    def forward(ids: Any, mask: Any, _prompt_length: int) -> Any:
        states = model(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
        total: Any = sum(states[layer].float() for layer in readout.layers) * readout.scale
        real = mask[..., None]
        if readout.pooling == "mean":
            return (total * real).sum(1) / real.sum(1)
        return total[:, 0] if readout.pooling == "cls" else total.masked_fill(real == 0, -np.inf).amax(1)

    return TorchEngine(model, forward, model.config.pad_token_id or 0, device, precision)


def transformers_tokenizer(files: ModelFiles) -> tokenizers.Tokenizer:
    loaded = _load(files, "transformers", "AutoTokenizer.from_pretrained")
    return tokenizers.Tokenizer.from_str(loaded.backend_tokenizer.to_str())


def templated(engine: Engine, prompt: str, role: str) -> Callable[[str], list[int]]:
    """The tokens that a pipeline engine's chat template makes of a text."""
    assert isinstance(engine, TorchEngine)

    def tokens(text: str) -> list[int]:
        try:
            return list(
                engine.module.preprocess([text], prompt=prompt or None, task=role)["input_ids"][0].tolist()
            )
        except Exception as error:  # A template can raise anything.
            raise ModelError(
                t"The model's chat template fails on a text ({_plainly(error)}). "
                t"Choose another model, or add chat_template=false to go without it."
            ) from error

    return tokens


def require_torch(files: ModelFiles) -> None:
    require("sentence_transformers", extra="torch", purpose=t"{files.name} runs on torch, so it")
    log.info(Text(t"{files.name} runs on torch, not on the compiled engine."))


def check_loadable(files: ModelFiles) -> None:
    """Whether torch is here, and transformers knows the architecture. This needs no weights."""
    if (files.folder / "config.json").is_file():
        require_torch(files)
        _load(files, "transformers", "AutoConfig.from_pretrained")


def _load(files: ModelFiles, library: str, loader: str, **options: object) -> Any:
    module = require(library, extra="torch", purpose=t"Running {files.name} this way")
    try:
        return attrgetter(loader)(module)(str(files.folder), trust_remote_code=False, **options)
    except Exception as error:  # These libraries raise many kinds for an unusable model.
        if "trust_remote_code" in str(error):
            raise ModelError(
                t"{files.name} needs Python code of its own, which textkin never runs. Choose another model."
            ) from error
        raise ModelError(
            t"{library} cannot load {files.name} ({_plainly(error)}). "
            t"Fetch it again, or choose another model."
        ) from error


def _plainly(error: Exception) -> str:
    """Without the sentences that advise the library's own arguments, which textkin does not have."""
    sentences = re.split(r"(?<=[.!])\s+|\n+", str(error).strip())
    causes = [each for each in sentences if not re.search(r"\w=|_kwargs|ignore_mismatched_sizes", each)]
    return " ".join(causes[:2]).rstrip(".") or type(error).__name__
