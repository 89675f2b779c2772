"""Finding a model's files: in a folder, in the Hugging Face cache, or on the hub."""

import json
import logging
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from textkin.errors import ModelError, TextkinError, require
from textkin.messages import Text
from textkin.runtime.cache import cached, content_digest

log = logging.getLogger(__name__)

_SETTINGS = [
    "config.json",
    "modules.json",
    "sentence_*config.json",
    "config_sentence_transformers.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "model.safetensors.index.json",
    "[0-9]*_*/*.json",
]
_WEIGHTS = ["model*.safetensors", "[0-9]*_*/*.safetensors"]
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
            raise ModelError(t"{path} is not valid JSON ({error}). Fetch the model again.") from error

    @property
    def safetensors(self) -> list[Path]:
        """The one file of weights, or the shards that the index lists."""
        if (whole := self.folder / "model.safetensors").is_file():
            return [whole]
        shards = self.settings("model.safetensors.index.json").get("weight_map", {}).values()
        return [self.folder / name for name in sorted(set(shards))]

    @cached_property
    def digest(self) -> str:
        """The same for every copy of these weights and this vocabulary, wherever it lies."""
        vocabulary = [*self.folder.glob("tokenizer.json")] or [*self.folder.glob("vocab.*")]
        configs = self.folder.glob("config.json")
        return content_digest(sorted([*_weights(self.folder), *vocabulary, *configs]))


Check = Callable[[ModelFiles], object]


def locate(model: str, revision: str | None = None, check: Check = lambda files: None) -> ModelFiles:
    """A model's files. The network is used only if they are not on this machine.

    `check` sees a model's settings before its weights are downloaded, and can refuse it.
    """
    folder = Path(model).expanduser()
    if folder.is_dir():
        files = ModelFiles(str(folder.resolve()), None, folder.resolve())
    elif not _HUB_NAME.fullmatch(model):
        raise ModelError(t"There is no model folder {model}. Give a folder or a Hugging Face name.")
    else:
        folder = _pinned(model, revision, check) if revision else _fetch(model, None, check)
        files = ModelFiles(model, folder.name, folder)
    if not _weights(files.folder):
        raise ModelError(
            t"{model} holds no model weights. Name a model saved by transformers or "
            t"sentence-transformers, with its config.json and model.safetensors."
        )
    return files


def _weights(folder: Path) -> list[Path]:
    found = [*folder.glob("model*.safetensors")] or [*folder.glob("pytorch_model*.bin")]
    for module in folder.glob("[0-9]*_*/"):
        found += _weights(module)
    return [path for path in found if path.is_file()]


def _is_whole(folder: Path) -> bool:
    """An interrupted download can leave some shards of the weights and not others."""
    return bool(_weights(folder)) and all(map(Path.is_file, ModelFiles("", None, folder).safetensors))


def _pinned(model: str, revision: str, check: Check) -> Path:
    """Remembers where a revision lies, since importing the hub client would double start-up."""

    def remember(note: Path) -> None:
        (note / "folder").write_text(str(_fetch(model, revision, check)), encoding="utf-8")

    note = cached("revisions", [model, revision], remember)
    folder = Path((note / "folder").read_text(encoding="utf-8"))
    if _is_whole(folder):
        return folder
    shutil.rmtree(note, ignore_errors=True)
    return _fetch(model, revision, check)


def _fetch(model: str, revision: str | None, check: Check) -> Path:
    from huggingface_hub import snapshot_download

    def snapshot(*, offline: bool) -> Path:
        def download(patterns: list[str]) -> Path:
            return Path(
                snapshot_download(model, revision=revision, allow_patterns=patterns, local_files_only=offline)
            )

        folder = download(_SETTINGS)
        if not (folder / "tokenizer.json").exists():
            download(_OLDER_TOKENIZERS)
        if not offline:
            check(ModelFiles(model, folder.name, folder))
        download(_WEIGHTS)
        dense = [module for module in folder.glob("[0-9]*_Dense/") if not _weights(module)]
        if dense or not _weights(folder):
            if not offline and (folder / "config.json").exists():
                require("torch", extra="torch", purpose=t"{model} has no safetensors, so it")
            download(_OLDER_WEIGHTS)
        return folder

    with suppress(OSError, ValueError):
        if _is_whole(folder := snapshot(offline=True)):
            return folder
    log.info(Text(t"Downloading {model} from Hugging Face, once."))
    try:
        return snapshot(offline=False)
    except TextkinError:
        raise
    except Exception as error:  # The client lets its HTTP library's own errors through.
        raise ModelError(_failure(model, error)) from error


def _failure(model: str, error: BaseException) -> str:
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    causes = (error, error.__cause__)
    if any(isinstance(cause, GatedRepoError) for cause in causes):
        return Text(
            t"{model} is gated. Accept its terms on its Hugging Face page, "
            t"and set HF_TOKEN to an access token of that account."
        )
    if any(isinstance(cause, RepositoryNotFoundError) for cause in causes):
        return Text(
            t"{model} is not a folder here, and Hugging Face shows no such model. "
            t"Check the name; for a private model, set HF_TOKEN to an access token."
        )
    reason = re.split(r"\n|\. ", str(error.__cause__ or error).strip())[0].removeprefix("Got: ").rstrip(".")
    return Text(
        t"{model} is not a folder here, and fetching it from Hugging Face failed ({reason}). "
        t"Check the name and the connection, set HF_ENDPOINT to a mirror, or give a model folder."
    )
