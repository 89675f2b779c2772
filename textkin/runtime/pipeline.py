"""What a sentence-transformers folder says of its model: its modules, pooling and settings."""

from dataclasses import dataclass, replace
from typing import Any

from textkin.errors import ModelError
from textkin.runtime.hub import ModelFiles
from textkin.runtime.network import Pooling

_POOLING_FLAGS = {"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean"}


@dataclass(frozen=True)
class Module:
    kind: str
    """The class's name, such as `Pooling`."""
    files: ModelFiles

    @property
    def config(self) -> dict[str, Any]:
        return dict(self.files.settings("config.json"))

    @property
    def has_readable_weights(self) -> bool:
        """False if it has weights, and they are in torch's own format."""
        return self.kind in ("Pooling", "Normalize", "Dropout") or bool(self.files.safetensors)


class Pipeline:
    """Reads only settings, so it can be asked before the weights are downloaded."""

    def __init__(self, files: ModelFiles) -> None:
        self.files, listed = files, files.settings("modules.json")
        self.saved: dict[str, Any] = files.settings("config_sentence_transformers.json")
        try:
            places = [(module["type"].rpartition(".")[2], module["path"]) for module in listed]
        except (KeyError, TypeError) as error:
            raise ModelError(
                t"modules.json of {files.name} does not list modules. Fetch or save the model again."
            ) from error
        self.modules = [
            Module(kind, replace(files, folder=files.folder / path)) for kind, path in places or _usual(files)
        ]
        self.kinds = [module.kind for module in self.modules]
        self.network = self.modules[0].files
        self.settings: dict[str, Any] = self.network.settings("sentence_bert_config.json")
        pooling = next((module.config for module in self.modules if module.kind == "Pooling"), {})
        self.pooling_modes, self.pools_prompt = _pooling_modes(pooling), pooling.get("include_prompt", True)
        self.has_chat_template = (
            "message" in self.settings.get("modality_config", {})
            if listed
            else (files.folder / "chat_template.jinja").is_file()
            or bool(files.settings("tokenizer_config.json").get("chat_template"))
        )

    @property
    def pooling(self) -> Pooling | None:
        """How a transformer's tokens are pooled, if in a way that the engines know."""
        known = self.kinds[:2] == ["Transformer", "Pooling"] and self.pooling_modes in (
            ["mean"],
            ["cls"],
            ["max"],
        )
        return self.pooling_modes[0] if known else None

    @property
    def default_prompt(self) -> str:
        return (self.saved.get("prompts") or {}).get(self.saved.get("default_prompt_name")) or ""


def _usual(files: ModelFiles) -> list[tuple[str, str]]:
    config = files.settings("config.json")
    if config.get("model_type") == "model2vec":
        return [("StaticEmbedding", ""), *[("Normalize", "")] * bool(config.get("normalize"))]
    return [("Transformer", ""), ("Pooling", "1_Pooling")]


def _pooling_modes(pooling: dict[str, Any]) -> list[Any]:
    if mode := pooling.get("pooling_mode"):
        return [mode] if isinstance(mode, str) else mode
    flags = [
        key.removeprefix("pooling_mode_")
        for key, on in pooling.items()
        if key.startswith("pooling_mode_") and on
    ]
    return [_POOLING_FLAGS.get(flag, flag) for flag in flags] or ["mean"]
