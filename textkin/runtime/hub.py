"""Finding a model's files: in a folder, in the Hugging Face cache, or on the hub."""

import json
import logging
import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from textkin.errors import ModelError
from textkin.runtime.cache import cached, content_digest

log = logging.getLogger(__name__)

_ESSENTIAL = [
    "config.json",
    "modules.json",
    "sentence_*config.json",
    "config_sentence_transformers.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "[0-9]*_*/*.json",
    "[0-9]*_*/*.safetensors",
]
_OLDER_TOKENIZERS = ["vocab.*", "merges.txt", "*.model", "special_tokens_map.json", "added_tokens.json"]
_OLDER_WEIGHTS = ["pytorch_model*.bin*", "[0-9]*_*/*"]
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


@dataclass(frozen=True)
class ModelFiles:
    name: str
    """The hub name, or the folder's absolute path."""
    revision: str | None
    """The hub commit; a folder has none."""
    folder: Path

    def settings(self, file: str) -> Any:
        """One of the model's JSON files; empty if it has no such file."""
        path = self.folder / file
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise ModelError(f"{path} is not valid JSON ({error}). Fetch the model again.") from error

    @cached_property
    def digest(self) -> str:
        """The same for every copy of these weights and this vocabulary, wherever it lies."""
        vocabulary = [*self.folder.glob("tokenizer.json")] or [*self.folder.glob("vocab.*")]
        configs = self.folder.glob("config.json")
        return content_digest(sorted([*_weights(self.folder), *vocabulary, *configs]))


def locate(model: str, revision: str | None = None) -> ModelFiles:
    """A model's files. The network is used only if they are not on this machine."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        files = ModelFiles(str(folder.resolve()), None, folder.resolve())
    elif not _HUB_NAME.fullmatch(model):
        raise ModelError(f"There is no model folder {model}. Give a folder or a Hugging Face name.")
    else:
        folder = _pinned(model, revision) if revision else _fetch(model, None)
        files = ModelFiles(model, folder.name, folder)
    if not _weights(files.folder):
        raise ModelError(
            f"{model} holds no model weights. Name a model saved by transformers or "
            "sentence-transformers, with its config.json and model.safetensors."
        )
    return files


def _weights(folder: Path) -> list[Path]:
    found = [*folder.glob("model*.safetensors")] or [*folder.glob("pytorch_model*.bin")]
    for module in folder.glob("[0-9]*_*/"):
        found += _weights(module)
    return [path for path in found if path.is_file()]


def _pinned(model: str, revision: str) -> Path:
    """Remembers where a revision lies, since importing the hub client would double start-up."""

    def remember(note: Path) -> None:
        (note / "folder").write_text(str(_fetch(model, revision)), encoding="utf-8")

    note = cached("revisions", [model, revision], remember)
    folder = Path((note / "folder").read_text(encoding="utf-8"))
    if _weights(folder):
        return folder
    shutil.rmtree(note, ignore_errors=True)
    return _fetch(model, revision)


def _fetch(model: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    def snapshot(*, offline: bool) -> Path:
        def download(patterns: list[str]) -> Path:
            return Path(
                snapshot_download(model, revision=revision, allow_patterns=patterns, local_files_only=offline)
            )

        folder = download(_ESSENTIAL)
        if not (folder / "tokenizer.json").exists():
            download(_OLDER_TOKENIZERS)
        dense = [module for module in folder.glob("[0-9]*_Dense/") if not _weights(module)]
        if dense or not _weights(folder):
            download(_OLDER_WEIGHTS)
        return folder

    try:
        folder = snapshot(offline=True)
        if _weights(folder):
            return folder
    except OSError, ValueError:
        pass
    log.info("Downloading %s from Hugging Face, once.", model)
    try:
        return snapshot(offline=False)
    except Exception as error:  # The client lets its HTTP library's own errors through.
        reason = str(error).strip().partition("\n")[0].removeprefix("Got: ")
        raise ModelError(
            f"{model} is not a folder here, and fetching it from Hugging Face failed ({reason}). "
            "Check the name and the connection, set HF_ENDPOINT to a mirror, or give a model folder."
        ) from error
