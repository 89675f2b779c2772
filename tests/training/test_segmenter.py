import itertools
import json
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import textkin
from tests.support import run
from textkin.errors import ConflictError, InputError, ModelError
from textkin.text.segmenters import features, load_segmenter, neural, segment
from textkin.text.segmenters.scoring import score
from textkin.training.segmenter import train_segmenter
from textkin.training.segmenter_data import prepare
from textkin.training.segmenter_network import Tagger, crf_loss

# Not as jieba would cut them, so that only learning can get them right.
WORDS = ["北", "京大", "学生们", "清华", "大学", "来到了这里", "我", "很好吃", "苹", "果和", "2024年"]


def lines(count, seed):
    draw = random.Random(seed)
    return [[*draw.choices(WORDS, k=draw.randint(3, 12)), "。"] for _ in range(count)]


def spaced(count, seed):
    return list(map(" ".join, lines(count, seed)))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    test = spaced(50, 1)
    repeats = [line.replace("2024", "２０２４") for line in test[:10]]
    return train_segmenter(spaced(300, 0) + repeats, tmp_path_factory.mktemp("模型"), test=test, epochs=2)


@pytest.fixture(scope="module")
def tagger(trained):
    return load_segmenter("neural", model=trained.model)


def test_it_learns_and_is_judged_on_other_lines(trained, tagger):
    assert (trained.trained_lines, trained.repeats_left_out, trained.held_out_lines) == (300, 10, 50)
    assert trained.scores == score(tagger, lines(50, 1))
    assert trained.scores.f1 > 0.98 > 0.6 > score(load_segmenter(), lines(50, 1)).f1
    assert tagger.knows(["京大", "北京", "１９９８年"]) == [True, False, True]
    assert tagger.cut("１９９８年蘋果和") == ["１９９８年", "蘋", "果和"]


def test_a_long_run_is_cut_in_windows_without_seams(tagger):
    words = random.Random(2).choices(WORDS[:-1], k=20_000)
    assert tagger.cut("".join(words)) == words


@given(
    st.lists(
        st.text(st.sampled_from("北京大学，,。 \n\0a1é\u0301😀") | st.characters(codec="utf-8")), max_size=4
    )
)
def test_the_pieces_join_back_whatever_the_batch(tagger, texts):
    found = tagger.cut_many(texts)
    assert list(map("".join, found)) == texts
    assert all(map(all, found))
    assert found == list(map(tagger.cut, texts))


def test_user_words_and_latin_stay_whole(trained):
    found = segment(
        "我北京大学生们GPT4，a b c", "neural", model=trained.model, dictionary=["北京大学", "b c"]
    )
    assert {"北京大学", "b c"} <= set(found)
    assert any("GPT4" in piece for piece in found)
    assert "北京大学" not in segment("我北京大学生们", "neural", model=trained.model)


def paths(scores, transitions):
    """Every valid sequence of tags, with its score."""
    return {
        tags: scores[range(len(tags)), tags].sum()
        + sum(transitions[pair] for pair in itertools.pairwise(tags))
        for tags in itertools.product(range(4), repeat=len(scores))
        if all(features.FOLLOWS[pair] for pair in itertools.pairwise((3, *tags, 3)))
    }


@pytest.mark.parametrize("length", [1, 2, 5, 9])
def test_the_crf_s_loss_is_the_sum_over_every_path(length):
    draw = np.random.default_rng(length)
    scores, transitions = draw.normal(size=(length, 4)) * 3, draw.normal(size=(4, 4))
    every = paths(scores, transitions)
    tags = next(iter(every))
    loss = crf_loss(torch.tensor(scores)[:, None], torch.tensor(transitions), torch.tensor(tags)[:, None])
    assert float(loss) == pytest.approx(np.logaddexp.reduce(list(every.values())) - every[tags])


def test_decoding_gives_the_best_path_under_torch_s_scores():
    examples = prepare(lines(20, 3))
    torch.manual_seed(0)
    network = Tagger(examples, 8, 6).requires_grad_(False)
    for parameter in network.parameters():
        parameter.copy_(torch.randn_like(parameter).half())
    network.transitions *= 0.2
    texts = ["".join(words)[:size] for size, words in zip(itertools.cycle(range(1, 7)), lines(60, 4))]
    texts = [text for text in texts if not set(text) & set("024。")]
    found = neural.NeuralSegmenter(examples.features.arrays() | network.weights()).cut_many(texts)
    assert len({tuple(map(len, pieces)) for pieces in found}) > 6
    for text, pieces in zip(texts, found, strict=True):
        ids, bigrams = map(torch.tensor, examples.features.of(features.text_symbols(f" {text} ")))
        pairs = network.bigrams(bigrams)
        inputs = (network.table()[ids] * (ids > 0)[..., None]).sum(1)[1:-1] + torch.cat(
            [pairs[:-2], pairs[1:-1]], 1
        )
        every = paths(network.scores(network.lstm(inputs)[0]).numpy(), network.transitions.numpy())
        starts = [place for place, tag in enumerate(max(every, key=every.get)) if tag in (0, 3)]
        assert pieces == [text[start:end] for start, end in itertools.pairwise([*starts, None])]


def test_it_runs_without_torch(trained):
    code = (
        "import sys; sys.modules['torch'] = None; from textkin.text.segmenters import segment;"
        "assert list(map(len, segment('\\u5317\\u4eac\\u5927', 'neural', model=sys.argv[1]))) == [1, 2]"
    )
    subprocess.run([sys.executable, "-c", code, trained.model], check=True)


def test_a_bad_model_is_refused(trained, tmp_path):
    whole = shutil.copy(trained.model, tmp_path / "whole").read_bytes()
    (tmp_path / "short").write_bytes(whole[:-9])
    (tmp_path / "flipped").write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    for name, message in {"short": "cut short", "flipped": "damaged", "none": "train segmenter"}.items():
        with pytest.raises(ModelError, match=message):
            load_segmenter("neural", model=tmp_path / name)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["我来到北京清华大学，这里很好。"] * 50, {}, "--raw"),
        (["我/r 来到/v 北京/ns"] * 50, {}, "tags"),
        (["我 来到 北京"] * 50, {}, "Only 0 words"),
        ("我 来到 北京", {}, "list of lines"),
        ([], {"held_out": 1}, "below 1"),
        ([], {"output": __file__}, "not a segmenter model"),
    ],
)
def test_bad_training_input_is_named(texts, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train_segmenter(texts, **{"output": tmp_path / "model", **options})
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_collection_keeps_its_model_or_refuses_another(trained, sentences, tmp_path, monkeypatch):
    model = shutil.copy(trained.model, tmp_path / "model.safetensors")
    with textkin.Store(tmp_path) as store:
        docs = store.create("docs", f"tfidf,units=words,segmenter=neural:{model}")
        docs.upsert([{"id": "1", "text": "我北京大学生们"}, {"id": "2", "text": "清华大学"}])
        before = docs.search("京大", rank_by="cosine")
    assert before[0].cosine == pytest.approx(0.5)

    (tmp_path / "raw.txt").write_text("\n".join(sentences), encoding="utf-8")
    done = run("train", "segmenter", tmp_path / "raw.txt", "--raw", "--epochs", 2, "-o", model, "--json")
    assert json.loads(done.stdout)["scores"]["f1"] > 0.85
    with textkin.Store(tmp_path) as store:
        assert store["docs"].search("京大", rank_by="cosine") == before
    monkeypatch.setenv("TEXTKIN_CACHE", str(tmp_path / "emptied"))
    with textkin.Store(tmp_path) as store, pytest.raises(ConflictError, match="segmenter was"):
        store["docs"].search("京大")


def test_the_service_runs_the_operator_s_model(trained, store):
    client = textkin.create_app(store, segmenter=trained.model).test_client()
    assert client.post("/v1/segment", json={"text": "北京大", "method": "neural"}).json == {
        "words": ["北", "京大"]
    }
