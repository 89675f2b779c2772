import tracemalloc

import numpy as np
import pytest

import textkin
from tests.support import MINILM
from textkin.errors import InputError, ModelError

PLUGIN = """
import numpy as np
import textkin

class Lengths(textkin.Encoder):
    dim = 64

    def __init__(self, spec):
        self.spec, self.batches = spec, []

    def embed_batch(self, texts, role):
        self.batches.append(len(texts))
        lengths = np.float32([len(text) for text in texts])
        return textkin.Embedding.of(lengths[:, None].repeat(self.dim, axis=1))
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "lengths.py").write_text(PLUGIN)
    (info := tmp_path / "lengths-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lengths\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[textkin.encoders]\nlengths = lengths:Lengths\n")
    monkeypatch.syspath_prepend(tmp_path)
    return textkin.load_encoder("lengths")


def test_another_package_s_encoder_serves_a_collection(plugin, tmp_path):
    with textkin.Store(tmp_path) as store:
        store.create("words", "lengths").upsert(
            [{"id": text, "text": text} for text in ("a", "abc", "abcdef")]
        )
    with textkin.Store(tmp_path) as store:
        assert store["words"].search("wxyz", rank_by="euclidean")[0].id == "abc"


def test_repeated_texts_are_encoded_once(plugin):
    texts = ["x" * (number % 9000 + 1) for number in range(20_000)]
    assert plugin.encode(texts)[:, 0].tolist() == [len(text) for text in texts]
    assert sum(plugin.batches) == 9000


def test_encoding_holds_little_beyond_its_result(plugin):
    texts = [str(number // 2) for number in range(200_000)]
    tracemalloc.start()
    result = plugin.encode(texts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert max(plugin.batches) <= 8192
    assert peak < 1.5 * result.nbytes


def test_vectors_that_are_not_finite_never_leave_an_encoder(plugin, monkeypatch):
    monkeypatch.setattr(
        plugin, "embed_batch", lambda texts, role: textkin.Embedding.of(np.full((1, 64), np.nan))
    )
    with pytest.raises(ModelError, match="finite"):
        plugin.encode(["a"])


def test_a_spec_reads_back_as_written():
    spec = textkin.Spec.parse("sbert:C:\\my,models/x,query_prompt=Find, please: ,precision=fp32")
    assert (spec.model, spec.options) == (
        "C:\\my,models/x",
        {"query_prompt": "Find, please: ", "precision": "fp32"},
    )
    assert textkin.Spec.parse(str(spec)) == spec


@pytest.mark.parametrize("model", ["BAAI/bge-small-zh", "./models/encoder", "/srv/a:b", "C:\\models\\mine"])
def test_a_hub_name_or_a_folder_by_itself_means_sbert(model):
    assert textkin.Spec.parse(f"{model},precision=fp32") == textkin.Spec(
        "sbert", model, {"precision": "fp32"}
    )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("sbart", "Choose from granite, granite-fast, sbert"),
        ("sbert,precison=fp32", "no option 'precison'.*precision"),
        ("sbert,precision=fp8", "Choose from auto, int8"),
        ("sbert,max_tokens=0", "whole number"),
        ("sbert,fp32", "not an encoder spec"),
        ("granite:BAAI/bge-small-zh", "write sbert:BAAI"),
        (f"{MINILM},truncate_dim=385", "384 dimensions"),
        (f"{MINILM},precision=int8,runtime=torch", "Leave them at auto"),
    ],
)
def test_a_mistyped_spec_is_refused_with_the_choices(spec, message):
    with pytest.raises(InputError, match=message):
        textkin.load_encoder(spec)


def test_a_folder_that_is_no_model_is_named(tmp_path):
    for model, message in ((tmp_path, "holds no model weights"), (tmp_path / "absent", "no model folder")):
        with pytest.raises(ModelError, match=message):
            textkin.load_encoder(f"sbert:{model}")


def test_encoders_on_one_model_load_it_once(sbert):
    blend = textkin.load_encoder("blend,device=cpu")
    assert (blend.parts[0].engine, blend.parts[0].tokenizer) == (sbert.engine, sbert.tokenizer)
