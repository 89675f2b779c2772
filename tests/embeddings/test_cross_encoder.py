import sys

import numpy as np
import pytest
import torch
from sentence_transformers import CrossEncoder
from sentence_transformers.sentence_transformer import modules

from tests.support import CHAT_TEMPLATE, MINILM, ROBERTA, small_model
from textkin.embeddings.cross_encoder import load_cross_encoder
from textkin.embeddings.reranker import load_reranker
from textkin.errors import ModelError
from textkin.runtime.engines import RunOptions
from textkin.runtime.hub import locate

QUERY = "How long does a refund take?"
PASSAGES = ["Refunds arrive within five days.", "x", "We ship on Mondays. " * 30, "Café [SEP] 退款 </s>"]
PAIRS = [(QUERY, passage) for passage in PASSAGES]
EXACT = RunOptions(device="cpu", precision="fp32")
CAUSAL = {"task": "ForCausalLM", "num_key_value_heads": 4, "head_dim": 8, "num_hidden_layers": 1}


def classifier(folder, kind="bert", tokenizer=MINILM, labels=1, **config):
    return str(
        small_model(folder, kind, tokenizer, task="ForSequenceClassification", num_labels=labels, **config)
    )


@pytest.mark.parametrize(
    ("kind", "tokenizer", "config"),
    [
        ("bert", MINILM, {}),
        ("roberta", ROBERTA, {"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"}),
        ("modernbert", MINILM, {"classifier_pooling": "mean", "local_attention": 8}),
    ],
)
def test_each_family_scores_as_sentence_transformers_does_without_torch(
    tmp_path, monkeypatch, kind, tokenizer, config
):
    folder = classifier(tmp_path, kind, tokenizer, **config)
    theirs = CrossEncoder(folder, device="cpu")
    expected, chances = theirs.predict(PAIRS), theirs.predict(PAIRS, activation_fn=torch.sigmoid)
    for library in ("torch", "transformers", "sentence_transformers"):
        monkeypatch.setitem(sys.modules, library, None)
    ours = load_cross_encoder(folder, EXACT)
    np.testing.assert_allclose(ours(QUERY, PASSAGES), expected, atol=1e-4)
    np.testing.assert_allclose(ours(QUERY, PASSAGES, sigmoid=True), chances, atol=1e-4)
    assert ours(QUERY, []).shape == (0,)


def test_the_modular_form_is_compiled_too(tmp_path):
    parts = [
        modules.Transformer(str(small_model(tmp_path / "network", "modernbert"))),
        modules.Pooling(32, "cls"),
        modules.Dense(32, 32, bias=False, activation_function=torch.nn.GELU()),
        modules.LayerNorm(32),
        modules.Dense(32, 1, activation_function=None, module_output_name="scores"),
    ]
    theirs = CrossEncoder(
        modules=parts,
        activation_fn=torch.nn.Identity(),
        prompts={"a": "Find: "},
        default_prompt_name="a",
        device="cpu",
    )
    theirs.save(str(tmp_path / "model"), create_model_card=False)
    ours = load_cross_encoder(str(tmp_path / "model"), EXACT)
    assert ours.engine.runtime == "onnx"
    np.testing.assert_allclose(ours(QUERY, PASSAGES), theirs.predict(PAIRS), atol=1e-4)


def test_a_passage_that_does_not_fit_scores_as_its_best_window(tmp_path):
    ours = load_cross_encoder(classifier(tmp_path, max_position_embeddings=16), EXACT)
    halves = ["one two three four five six seven eight", "red green blue black white pink grey brown"]
    whole, *parts = ours("a b c", [" ".join(halves), *halves])
    assert whole == pytest.approx(max(parts), abs=1e-6)
    assert np.isfinite(ours("a long query " * 20, halves)).all()


def test_a_published_model_ranks_in_int8_as_in_fp32(faq):
    model, answers = "cross-encoder/ms-marco-MiniLM-L6-v2", [record["metadata"]["answer"] for record in faq]
    passages = [answer for answer in answers if answer.isascii()][::2]
    ours = load_cross_encoder(model, RunOptions(device="cpu"))
    expected = CrossEncoder(str(locate(model).folder), device="cpu").predict(
        [(QUERY, each) for each in passages]
    )
    assert ours.engine.precision == "int8"
    assert ours(QUERY, passages).argmax() == expected.argmax()
    assert np.corrcoef(ours(QUERY, passages), expected)[0, 1] > 0.999


def test_a_reranker_with_a_chat_template_runs_on_torch_or_is_refused(tmp_path):
    folder = small_model(tmp_path, "qwen3", ROBERTA, **CAUSAL)
    (folder / "chat_template.jinja").write_text(CHAT_TEMPLATE)
    expected = CrossEncoder(str(folder), device="cpu").predict(PAIRS)
    np.testing.assert_allclose(load_cross_encoder(str(folder), EXACT)(QUERY, PASSAGES), expected, atol=1e-5)

    (folder / "chat_template.jinja").write_text(
        CHAT_TEMPLATE.replace("messages", "messages if m.role == 'user'")
    )
    with pytest.raises(ModelError, match="chat template has no place for a query"):
        load_cross_encoder(str(folder), EXACT)


def test_a_model_that_gives_no_single_score_is_refused(tmp_path):
    with pytest.raises(ModelError, match="no cross-encoder"):
        load_reranker(MINILM)
    with pytest.raises(ModelError, match="several labels"):
        load_reranker(classifier(tmp_path, labels=3))
