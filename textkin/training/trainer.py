"""Running sentence-transformers' trainer on pairs. Importing this needs the torch extra."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from datasets import Dataset  # type: ignore[import-untyped]
from sentence_transformers import SentenceTransformerTrainer, SentenceTransformerTrainingArguments
from sentence_transformers.sentence_transformer.losses import CoSENTLoss

from textkin.embeddings.transformer import TransformerEncoder
from textkin.errors import ModelError, Option
from textkin.evaluation.pairs import Pairs, Roles
from textkin.runtime.batching import plan_batches
from textkin.runtime.devices import cores
from textkin.runtime.hub import locate
from textkin.runtime.torch import sentence_transformer
from textkin.training.negatives import KnownPairs

_PADDING = 0.35
"""Tighter groups would pad less, but each costs a pass over the weights."""
_SCALE = 20
"""The inverse temperature of the in-batch loss, as in sentence-transformers."""

Loss = Callable[[list[torch.Tensor], torch.Tensor], torch.Tensor]
"""Of the vectors of a batch's first and second texts, and its targets."""


def fine_tune(
    encoder: TransformerEncoder,
    pairs: Pairs,
    roles: Roles,
    folder: Path,
    advance: Callable[[int], None],
    *,
    epochs: int,
    batch_size: int,
    learning_rate: float,
    seed: int,
    truncate_dim: int | None,
) -> None:
    """Trains a copy of the encoder's model and saves it. `advance` hears of each batch's pairs."""
    assert encoder.spec.model
    device = encoder.engine.device
    with _quietly(), tempfile.TemporaryDirectory() as unused:
        model = sentence_transformer(locate(encoder.spec.model, encoder.spec.options.get("revision")), device)
        # Saved with the model, so that its folder needs no options to read text as it was trained to.
        model.max_seq_length, model.prompts = encoder.recipe.limit, dict(encoder.recipe.prompts)
        model.default_prompt_name, model.truncate_dim = None, truncate_dim
        # Most of a multilingual model is this table, and few of its rows occur in anyone's pairs.
        model.float().transformers_model.get_input_embeddings().requires_grad_(False)
        arguments = SentenceTransformerTrainingArguments(
            output_dir=unused,
            num_train_epochs=epochs,
            per_device_train_batch_size=batch_size,
            learning_rate=learning_rate,
            warmup_steps=0.1,
            weight_decay=0.01,
            seed=seed,
            use_cpu=device == "cpu",
            dataloader_pin_memory=False,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        columns: dict[str, Any] = {"a": pairs.first, "b": pairs.second}
        loss: Loss
        if pairs.labels is None:
            loss, known = in_batch_loss, KnownPairs(pairs)
        else:
            loss, known = CoSENTLoss(model).compute_loss_from_embeddings, None
            columns["label"] = pairs.labels
        trainer = _Trainer(
            model=model,
            args=arguments,
            train_dataset=Dataset.from_dict(columns),
            data_collator=LengthGroups(model, encoder, roles, known),
            loss=GroupedLoss(model, loss, has_bf16(device), advance),
        )
        trainer.remove_callback(transformers.PrinterCallback)
        try:
            trainer.train()
        except torch.OutOfMemoryError as error:
            raise ModelError(
                t"{device} ran out of memory. Lower {Option('batch_size')}.", param="batch_size"
            ) from error
        if not all(weights.isfinite().all() for weights in model.parameters() if weights.requires_grad):
            raise ModelError(
                t"Training diverged, so nothing was written. Lower {Option('learning_rate')}.",
                param="learning_rate",
            )
        try:
            model.save(str(folder), create_model_card=False)
        except Exception as error:  # safetensors and tokenizers report a full disk in their own ways.
            raise ModelError(t"Cannot save the trained model ({error}). Free some space.") from error


def has_bf16(device: str) -> bool:
    """Only in hardware: emulated, it is slower than fp32."""
    if device == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)


@dataclass(frozen=True)
class LengthGroups:
    """Collates a batch's texts into groups of like length.

    The pairs of a batch stay a random sample, which a ranking loss needs, and yet little is padded.
    """

    model: Any
    encoder: TransformerEncoder
    roles: Roles
    known: KnownPairs | None = None
    """For pairs without labels, whose targets say which of the batch's answers are negatives."""
    valid_label_columns: list[str] = field(default_factory=lambda: ["label"])

    def __call__(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        first, second = ([row[side] for row in rows] for side in "ab")
        texts, recipe = first + second, self.encoder.recipe
        prompts = [recipe.prompts[role] for role in self.roles for _ in rows]
        lengths = [min(len(ids) + 2, recipe.limit) for ids in self.encoder.tokenizer.ids(texts)]
        groups = []
        for prompt in dict.fromkeys(prompts):
            alike = [place for place, each in enumerate(prompts) if each == prompt]
            plan = plan_batches(
                [lengths[each] for each in alike], len(texts) * recipe.limit, padding=_PADDING
            )
            groups += [[alike[each] for each in group] for group in plan]
        batch = {
            f"group{number}_{name}": value
            for number, group in enumerate(groups)
            for name, value in self.model.preprocess(
                [texts[place] for place in group], prompt=prompts[group[0]] or None
            ).items()
        }
        places = torch.tensor([place for group in groups for place in group]).argsort()
        targets = self.known.negatives(first, second) if self.known else [row["label"] for row in rows]
        return {**batch, "label": (torch.tensor(targets), places)}


def in_batch_loss(sides: list[torch.Tensor], negatives: torch.Tensor) -> torch.Tensor:
    """InfoNCE: each question's own answer against those of the batch that are negatives for it."""
    questions, answers = (torch.nn.functional.normalize(side) for side in sides)
    scores = _SCALE * questions @ answers.T
    rivals = negatives | torch.eye(len(scores), dtype=torch.bool, device=scores.device)
    return (scores.masked_fill(~rivals, -torch.inf).logsumexp(dim=1) - scores.diagonal()).mean()


class GroupedLoss(torch.nn.Module):  # type: ignore[misc]
    """A loss on what `LengthGroups` collates."""

    def __init__(self, model: Any, loss: Loss, bf16: bool, advance: Callable[[int], None]) -> None:
        super().__init__()
        self.model, self._loss, self._bf16, self._advance = model, loss, bf16, advance

    def forward(self, sentence_features: Iterable[dict[str, torch.Tensor]], labels: Any) -> torch.Tensor:
        targets, places = labels
        # Around the network alone: bf16 is too coarse for the cosines, which the loss multiplies by 20.
        with torch.autocast(places.device.type, torch.bfloat16, enabled=self._bf16):
            vectors = torch.cat([self.model(group)["sentence_embedding"] for group in sentence_features])
        self._advance(len(targets))
        return self._loss(list(vectors.float()[places].chunk(2)), targets)


class _Trainer(SentenceTransformerTrainer):  # type: ignore[misc]
    def add_model_card_callback(self, default_args_dict: dict[str, Any]) -> None:
        """No model card: it would quote the user's texts."""


@contextmanager
def _quietly() -> Iterator[None]:
    """Without transformers' own progress bars and remarks, and on the cores that textkin may use."""
    logging: Any = transformers.logging
    had_bars, level, threads = (
        logging.is_progress_bar_enabled(),
        logging.get_verbosity(),
        torch.get_num_threads(),
    )
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.set_num_threads(min(threads, cores()))
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()
