import json

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer

import textkin
from tests.support import MINILM, cosines, small_model
from textkin.embeddings.sbert import DEFAULT_MODEL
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


@pytest.mark.parametrize(
    ("kind", "tokenizer", "pooling"),
    [
        ("bert", MINILM, "cls"),
        ("roberta", "FacebookAI/roberta-base", "max"),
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


@pytest.mark.parametrize("kind", ["electra", "bert"])
def test_other_architectures_and_modules_run_on_sentence_transformers(tmp_path, kind):
    rest = [modules.Pooling(32, include_prompt=False), modules.Dense(32, 8)]
    folder = pipeline(tmp_path, *rest, kind=kind, prompts={"query": "find this: "})
    ours = textkin.load_encoder(f"sbert:{folder}")
    assert (ours.engine.runtime, ours.dim) == ("torch", 8)
    np.testing.assert_allclose(
        ours.encode(TEXTS, role="query"), reference(folder).encode_query(TEXTS), atol=1e-4
    )


def test_static_embeddings_run_on_sentence_transformers(tmp_path):
    static = modules.StaticEmbedding(
        Tokenizer.from_file(str(locate(MINILM).folder / "tokenizer.json")), embedding_dim=8
    )
    static.tokenizer.enable_truncation(16)
    SentenceTransformer(modules=[static]).save(str(tmp_path), create_model_card=False)
    ours = textkin.load_encoder(f"sbert:{tmp_path}")
    np.testing.assert_allclose(ours.encode(TEXTS[:2]), reference(tmp_path).encode(TEXTS[:2]), atol=1e-6)
    assert not np.allclose(*ours.encode(["word " * 20 + "cat", "word " * 20 + "dog"]))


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
