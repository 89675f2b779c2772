import json

import numpy as np
import pytest
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer

import textkin
from tests.support import CHAT_TEMPLATE, MINILM, ROBERTA, cosines, small_model
from textkin.embeddings.registry import load_stored
from textkin.embeddings.sbert import DEFAULT_MODEL
from textkin.embeddings.truncation import with_dimensions
from textkin.errors import InputError, ModelError
from textkin.runtime.hub import locate

TEXTS = [
    "Hello World",
    "  spaced   out \n",
    "Café naïve ＧＰＵ 如何重置密码？",
    "a [SEP] b </s> c",
    "x",
    "word " * 50,
]


def reference(model):
    return SentenceTransformer(str(locate(str(model)).folder), device="cpu")


def pipeline(folder, *rest, kind="bert", tokenizer=MINILM, **settings):
    network = modules.Transformer(str(small_model(folder / "network", kind, tokenizer)))
    SentenceTransformer(modules=[network, *rest], **settings).save(
        str(folder / "model"), create_model_card=False
    )
    return folder / "model"


def test_the_default_model_matches_sentence_transformers(sbert, sentences):
    expected = reference(DEFAULT_MODEL).encode(sentences + TEXTS)
    exact = textkin.load_encoder("sbert", precision="fp32").encode(sentences + TEXTS)
    np.testing.assert_allclose(exact, expected, atol=1e-4)
    agreement = cosines(sbert.encode(sentences + TEXTS), expected)
    assert (sbert.engine.runtime, sbert.engine.precision) == ("onnx", "int8")
    assert agreement.mean() >= 0.998
    assert agreement.min() >= 0.99


def test_e5_gets_the_prompts_of_its_model_card():
    ours, theirs = (
        textkin.load_encoder("sbert:intfloat/e5-small-v2,precision=fp32"),
        reference("intfloat/e5-small-v2"),
    )
    for role, prompt in (("query", "query: "), ("document", "passage: ")):
        np.testing.assert_allclose(
            ours.encode(TEXTS, role=role), theirs.encode(TEXTS, prompt=prompt), atol=1e-4
        )
    pair = ["a cat sleeps", "the market fell"]
    expected = cosines(*theirs.encode(pair, prompt="query: "))
    assert textkin.similarity(*pair, ours).cosine == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "tokenizer", "pooling"),
    [
        ("bert", MINILM, "cls"),
        ("roberta", ROBERTA, "max"),
        ("xlm-roberta", "FacebookAI/xlm-roberta-base", "mean"),
    ],
)
def test_each_family_follows_its_own_pooling_normalising_and_prompts(tmp_path, kind, tokenizer, pooling):
    prompts = {"query": "find: ", "passage": "Text: "}
    folder = pipeline(
        tmp_path,
        modules.Pooling(32, pooling),
        modules.Normalize(),
        kind=kind,
        tokenizer=tokenizer,
        prompts=prompts,
    )
    ours, theirs = textkin.load_encoder(f"sbert:{folder},precision=fp32"), reference(folder)
    assert ours.engine.runtime == "onnx"
    for role, name in (("query", "query"), ("document", "passage")):
        np.testing.assert_allclose(
            ours.encode(TEXTS, role=role), theirs.encode(TEXTS, prompt_name=name), atol=1e-4
        )


def test_a_model_with_only_a_vocabulary_file_and_lower_casing(tmp_path):
    folder = pipeline(tmp_path, modules.Pooling(32))
    vocabulary = Tokenizer.from_file(str(folder / "tokenizer.json")).get_vocab()
    (folder / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)), encoding="utf-8")
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    (folder / "sentence_bert_config.json").write_text(
        json.dumps({"max_seq_length": 64, "do_lower_case": True})
    )
    ours = textkin.load_encoder(f"sbert:{folder},precision=fp32")
    np.testing.assert_allclose(ours.encode(TEXTS), reference(folder).encode(TEXTS), atol=1e-4)
    assert ours.embed(["word " * 62, "word " * 63]).windows.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("kind", "include_prompt", "runtime"),
    [("electra", True, "torch"), ("bert", False, "torch"), ("bert", True, "onnx")],
)
def test_further_modules_apply_on_whichever_engine_can_run_the_model(tmp_path, kind, include_prompt, runtime):
    rest = [modules.Pooling(32, include_prompt=include_prompt), modules.Dense(32, 8), modules.LayerNorm(8)]
    folder = pipeline(tmp_path, *rest, kind=kind, prompts={"query": "find this: "})
    ours = textkin.load_encoder(f"sbert:{folder},precision=fp32")
    assert (ours.engine.runtime, ours.dim) == (runtime, 8)
    np.testing.assert_allclose(
        ours.encode(TEXTS, role="query"), reference(folder).encode_query(TEXTS), atol=1e-4
    )


def test_sharded_weights_compile(tmp_path):
    whole, sharded = small_model(tmp_path / "whole"), small_model(tmp_path / "sharded")
    (sharded / "model.safetensors").unlink()
    transformers.AutoModel.from_pretrained(whole).save_pretrained(sharded, max_shard_size="50KB")
    ours = textkin.load_encoder(f"sbert:{sharded},precision=fp32")
    assert len(list(sharded.glob("*.safetensors"))) > 2
    assert ours.engine.runtime == "onnx"
    np.testing.assert_allclose(ours.encode(TEXTS), reference(whole).encode(TEXTS), atol=1e-4)


def chat_model(folder, template):
    network = small_model(
        folder / "network", "qwen3", ROBERTA, num_key_value_heads=4, head_dim=8, num_hidden_layers=1
    )
    (network / "chat_template.jinja").write_text(template)
    parts = [modules.Transformer(str(network)), modules.Pooling(32, "lasttoken"), modules.Normalize()]
    SentenceTransformer(modules=parts, prompts={"query": "Find passages."}).save(
        str(folder / "model"), create_model_card=False
    )
    return folder / "model"


def test_a_saved_chat_template_is_applied(tmp_path):
    folder = chat_model(tmp_path, CHAT_TEMPLATE)
    ours, theirs = textkin.load_encoder(f"sbert:{folder}"), reference(folder)
    texts = [TEXTS[0], *TEXTS[2:]]
    np.testing.assert_allclose(ours.encode(texts, "query"), theirs.encode_query(texts), atol=1e-4)
    np.testing.assert_allclose(ours.encode(texts), theirs.encode_document(texts), atol=1e-4)

    without = textkin.load_encoder(f"sbert:{folder},chat_template=false")
    assert cosines(without.encode(texts), ours.encode(texts)).max() < 0.99
    assert load_stored(f"sbert:{folder}", without.fingerprint).fingerprint == without.fingerprint
    assert load_stored(f"sbert:{folder}", ours.fingerprint).fingerprint == ours.fingerprint


def test_a_chat_template_that_rewrites_the_text_is_refused(tmp_path):
    folder = chat_model(tmp_path, CHAT_TEMPLATE.replace("m.content", "m.content | upper"))
    with pytest.raises(ModelError, match="chat template"):
        textkin.load_encoder(f"sbert:{folder}")


def test_a_query_that_merges_with_its_prompt_is_known(tmp_path):
    folder = pipeline(
        tmp_path, modules.Pooling(32), kind="roberta", tokenizer=ROBERTA, prompts={"query": "Query:"}
    )
    words = Tokenizer.from_file(str(folder / "tokenizer.json")).to_str()
    # As in Qwen's vocabulary, a colon and the word after it can be one token.
    merging = json.loads(words)
    merging["added_tokens"].append(
        {**merging["added_tokens"][0], "id": 50265, "content": ":cat", "special": False}
    )
    merging["model"]["vocab"][":cat"] = merging["model"]["vocab"].pop("madeupword0002")
    (folder / "tokenizer.json").write_text(json.dumps(merging))
    ours = textkin.load_encoder(f"sbert:{folder},precision=fp32")
    assert len(ours.tokenizer.ids(["Query:cat"])[0]) == len(ours.tokenizer.ids(["Query:"])[0])
    assert ours.embed(["cat", "?!"], "query").known.tolist() == [True, False]


@pytest.mark.parametrize(("kind", "tokenizer"), [("bert", MINILM), ("roberta", ROBERTA)])
def test_an_english_model_does_not_know_chinese(tmp_path, kind, tokenizer):
    ours = textkin.load_encoder(f"sbert:{small_model(tmp_path, kind, tokenizer)},precision=fp32")
    texts = ["我的中文名字是王明。", "如何重置 PIN？", "Reset the password (密码)", "Café crème"]
    assert ours.embed(texts).known.tolist() == [False, False, True, True]


def test_a_saved_truncate_dim_is_honoured_and_allows_fewer_dimensions(tmp_path):
    folder = pipeline(tmp_path, modules.Pooling(32), modules.Normalize(), truncate_dim=16)
    spec, theirs = f"sbert:{folder},precision=fp32", reference(folder)
    ours, whole = textkin.load_encoder(spec), textkin.load_encoder(spec, truncate_dim="none")
    assert (ours.dim, whole.dim) == (16, 32)
    np.testing.assert_allclose(ours.encode(TEXTS), theirs.encode(TEXTS), atol=1e-4)
    np.testing.assert_allclose(
        with_dimensions(ours, 4).encode(TEXTS),
        theirs.encode(TEXTS, truncate_dim=4, normalize_embeddings=True),
        atol=1e-4,
    )
    assert (load_stored(spec, whole.fingerprint).dim, load_stored(spec, ours.fingerprint).dim) == (32, 16)
    with pytest.raises(InputError, match="from 1 to 16"):
        with_dimensions(ours, 17)


def test_fewer_dimensions_are_refused_unless_the_model_or_the_spec_allows_them():
    plain = textkin.load_encoder(MINILM)
    assert with_dimensions(plain, 384) is plain
    with pytest.raises(InputError, match="Leave out dimensions"):
        with_dimensions(plain, 64)
    assert with_dimensions(textkin.load_encoder(MINILM, truncate_dim=384), 64).encode(["a"]).shape == (1, 64)


def test_windows_end_at_512_tokens_unless_asked_for_or_stored(tmp_path):
    folder = pipeline(tmp_path, modules.Pooling(32), kind="modernbert")
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 2048}')
    spec, text = f"sbert:{folder},precision=fp32", "word " * 1000
    usual, raised = textkin.load_encoder(spec), textkin.load_encoder(spec, max_tokens=2048)
    assert (usual.embed([text]).windows[0], len(usual.passages([text])[0])) == (2, 2)
    np.testing.assert_allclose(raised.encode([text]), reference(folder).encode([text]), atol=1e-4)
    for built_with in (usual, raised):
        assert load_stored(spec, built_with.fingerprint).fingerprint == built_with.fingerprint


def test_a_long_text_is_the_mean_of_its_windows():
    encoder = textkin.load_encoder(f"sbert:{MINILM},max_tokens=6")
    embedding = encoder.embed(
        ["one two three four red green blue black", "one two three four", "red green blue black"]
    )
    whole, *halves = embedding.vectors
    assert embedding.windows.tolist() == [2, 1, 1]
    np.testing.assert_allclose(whole, sum(halves) / np.linalg.norm(sum(halves)), atol=1e-5)


def test_passages_fit_the_model(sbert, sentences):
    text = " ".join(sentences)
    [spans] = sbert.passages([text])
    assert len(spans) > 10
    assert sbert.embed([text[start:end] for start, end in spans]).windows.max() == 1
