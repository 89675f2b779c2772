"""Downloads, against a stand-in for the hub's client that copies from a folder."""

import json
import shutil
import sys
from fnmatch import fnmatch

import huggingface_hub
import pytest
import transformers
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

import textkin
from tests.support import small_model
from textkin.errors import MissingExtraError, ModelError


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The folder that is served, and the one that is filled."""
    remote, local = tmp_path / "remote", tmp_path / "commit"

    real = huggingface_hub.snapshot_download

    def download(model, *, allow_patterns, local_files_only, **options):
        if model != "some/model":
            return real(model, allow_patterns=allow_patterns, local_files_only=local_files_only, **options)
        if local_files_only and not local.exists():
            raise FileNotFoundError
        local.mkdir(exist_ok=True)
        for path in [] if local_files_only else remote.iterdir():
            if any(fnmatch(path.name, pattern) for pattern in allow_patterns):
                shutil.copy(path, local)
        return str(local)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return remote, local


def test_a_model_that_needs_torch_says_so_before_its_weights_are_fetched(hub, monkeypatch):
    remote, local = hub
    small_model(remote, "electra")
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(MissingExtraError, match=r"some/model runs on torch.*\[torch\]"):
        textkin.load_encoder("some/model")
    assert (local / "config.json").exists()
    assert not (local / "model.safetensors").exists()


def test_a_model_with_code_of_its_own_is_refused_in_textkin_s_words(hub):
    remote, local = hub
    config = {"model_type": "novel", "auto_map": {"AutoConfig": "novel.Config", "AutoModel": "novel.Model"}}
    (small_model(remote) / "config.json").write_text(json.dumps(config))
    for model in ("some/model", remote):
        with pytest.raises(ModelError, match="code of its own") as caught:
            textkin.load_encoder(f"sbert:{model}")
        assert "trust_remote_code" not in str(caught.value)
    assert not (local / "model.safetensors").exists()


def test_weights_that_do_not_fit_their_config_name_no_foreign_option(tmp_path):
    path = small_model(tmp_path, "electra") / "config.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "intermediate_size": 48}))
    with pytest.raises(ModelError, match="cannot load") as caught:
        textkin.load_encoder(f"sbert:{tmp_path}")
    assert "ignore_mismatched_sizes" not in str(caught.value)


def test_a_download_that_stopped_between_shards_is_finished(hub):
    remote, local = hub
    model = transformers.AutoModel.from_pretrained(small_model(remote))
    model.save_pretrained(remote, max_shard_size="50KB")
    (remote / "model.safetensors").unlink(missing_ok=True)
    shutil.copytree(remote, local)
    max(local.glob("*.safetensors")).unlink()
    assert textkin.load_encoder("some/model,precision=fp32").encode(["a"]).shape == (1, 32)


@pytest.mark.parametrize(
    ("kind", "message"),
    [(GatedRepoError, "gated.*HF_TOKEN"), (RepositoryNotFoundError, "Check the name.*HF_TOKEN")],
)
def test_a_model_that_needs_a_login_names_the_variable(monkeypatch, kind, message):
    def refuse(*_arguments, **_options):
        raise kind.__new__(kind)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(ModelError, match=message):
        textkin.load_encoder("some/model")
