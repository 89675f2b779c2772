import json
import random
from contextlib import contextmanager

import numpy as np
import pytest
from scipy.stats import spearmanr

import textkin
from tests.support import cosines, run, small_model
from textkin.errors import InputError
from textkin.evaluation.pairs import check_pairs
from textkin.training.encoder import train_encoder
from textkin.training.held_out import split_pairs
from textkin.training.model_folder import RECORD, replacing_model, seal

KINDS = [
    ["cat", "dog", "horse"],
    ["red", "blue", "green"],
    ["one", "two", "three"],
    ["north", "south", "east"],
]
QUICK = {"learning_rate": 3e-3, "epochs": 2}


def labelled(count, seed=0):
    """Two texts match if their words are of one kind, which random weights cannot know."""
    chance = random.Random(seed)
    kinds = [
        (kind := chance.choice(KINDS), chance.choice([kind, chance.choice(KINDS)])) for _ in range(count)
    ]
    return [
        (*(" ".join(chance.choices(kind, k=chance.randint(1, 7))) for kind in pair), pair[0] is pair[1])
        for pair in kinds
    ]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return f"sbert:{small_model(tmp_path_factory.mktemp('base'), num_hidden_layers=2)}"


def test_training_gains_what_it_reports_and_leaves_only_the_model(base, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    pairs = labelled(500)
    result = train_encoder(pairs, "模型", base, **QUICK)
    assert capfd.readouterr().out == ""

    held = split_pairs(check_pairs(pairs), 0.2)[1]
    for spec, reported in ((base, result.before), ("sbert:模型", result.after)):
        encoder = textkin.load_encoder(spec)
        scores = cosines(encoder.encode(held.first), encoder.encode(held.second))
        assert reported.spearman == pytest.approx(spearmanr(scores, held.labels)[0], abs=1e-3)
    assert encoder.engine.runtime == "onnx"
    assert result.gain_interval[0] > 0.05
    assert result.verdict.startswith("The trained model is better")
    assert result.trained_pairs + result.held_out_pairs == 500
    assert [path.name for path in tmp_path.iterdir()] == ["模型"]
    files = contents(tmp_path)
    assert {path.suffix for path in files} == {".json", ".safetensors"}
    assert len({path.stat().st_mode for path in files}) == 1
    assert not any(max(held.first, key=len).encode() in data for data in files.values())


def test_a_retrained_folder_serves_its_new_weights_and_a_loss_is_admitted(base, tmp_path):
    from sentence_transformers import SentenceTransformer

    folder, texts, vectors = tmp_path / "model", ["cat dog", "north"], []
    spec, test = f"sbert:{folder},precision=fp32", labelled(150, seed=1)
    backwards = [(first, second, not label) for first, second, label in labelled(300)]
    for pairs, start in ((labelled(300), base), (backwards, spec)):
        result = train_encoder(pairs, folder, start, test=test, **QUICK)
        vectors.append(textkin.load_encoder(spec).encode(texts))
        assert cosines(vectors[-1], SentenceTransformer(str(folder)).encode(texts)).min() > 0.99999
    assert cosines(*vectors).max() < 0.99
    assert result.verdict.startswith("The trained model is worse")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_prompts_and_the_token_limit_go_with_the_model(base, tmp_path):
    spec = f"{base},query_prompt=query: ,document_prompt=passage: ,max_tokens=16"
    result = train_encoder(
        [*labelled(250), ("cat " * 40, "dog", 1)], tmp_path / "m", spec, test=labelled(40, 1)
    )
    assert textkin.load_encoder(result.after.encoder).recipe == textkin.load_encoder(spec).recipe
    assert result.long_texts == 1


def test_grouping_by_length_leaves_the_loss_as_it_is(base):
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.losses import CoSENTLoss

    from textkin.training.cosent import GroupedCoSENT, LengthGroups

    model = SentenceTransformer(base.removeprefix("sbert:"), device="cpu").eval()
    rows = [{"a": a, "b": b, "label": n % 5 / 2} for n, (a, b, _) in enumerate(labelled(32))]
    batch, groups = LengthGroups(model, textkin.load_encoder(base))(rows), {}
    labels = batch.pop("label")
    for name, value in batch.items():
        groups.setdefault(name.partition("_")[0], {})[name.partition("_")[2]] = value
    sides = [model.preprocess([row[side] for row in rows]) for side in "ab"]
    expected = CoSENTLoss(model)(sides, torch.tensor([row["label"] for row in rows]))
    assert len(groups) > 1
    assert GroupedCoSENT(model, False, print)(groups.values(), labels).item() == pytest.approx(
        expected.item(), 1e-5
    )


def test_a_pair_and_its_repeats_fall_on_one_side_that_more_pairs_do_not_change():
    pairs = [(f"gpu {n}", f"显卡{n}", n) for n in range(1000)]
    repeats = [(f"{second}？", f" ＧＰＵ  {n}", n) for _, second, n in pairs]
    training, held = split_pairs(check_pairs(pairs + repeats), 0.2)
    assert not set(training.labels) & set(held.labels)
    assert 300 < len(held) < 500
    assert set(split_pairs(check_pairs(pairs[:500]), 0.2)[1].labels) == {n for n in held.labels if n < 500}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pairs": [pair[:2] for pair in labelled(250)]}, "no labels"),
        ({"pairs": [(*pair[:2], 1) for pair in labelled(250)]}, "have the label 1"),
        ({"pairs": labelled(60)}, "pairs to judge by"),
        ({"test": labelled(250)}, "leaves 0 pairs to train on"),
        ({"test": labelled(50, 1), "held_out": 0.1}, "Leave out held_out"),
        ({"held_out": 20}, "between 0 and 1"),
        ({"learning_rate": np.nan}, "between 0 and 1"),
        ({"batch_size": 1}, "from 2 up"),
        ({"seed": -1}, "seed is -1"),
        ({"encoder": "tfidf"}, "cannot be fine-tuned"),
        ({"output": "."}, "current folder"),
        ({"output": "a,b=c"}, "plainer name"),
    ],
)
def test_bad_input_is_explained_and_nothing_is_written(base, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        train_encoder(**{"pairs": labelled(250), "output": "model", "encoder": base, **arguments})
    assert not any(tmp_path.iterdir())


def test_only_our_own_output_is_replaced(base, tmp_path):
    with replacing_model(tmp_path / "ours") as draft:
        (draft / "config.json").write_text("{}")
        seal(draft, {})
    (tmp_path / "ours/notes.txt").write_text("mine")
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/config.json").write_text("{}")
    before = contents(tmp_path)
    for name, message in (("ours", "notes.txt"), ("theirs", "config.json"), ("ours/notes.txt", "is a file")):
        with pytest.raises(InputError, match=message):
            train_encoder(labelled(250), tmp_path / name, base)
    assert contents(tmp_path) == before


def test_a_run_that_stops_keeps_the_earlier_model(base, tmp_path):
    @contextmanager
    def interrupting(description, total):
        def advance(count):
            raise KeyboardInterrupt

        yield advance

    with replacing_model(tmp_path / "out/model") as draft:
        seal(draft, {})
    before = contents(tmp_path / "out")
    with pytest.raises(KeyboardInterrupt):
        train_encoder(labelled(250), tmp_path / "out/model", base, progress=interrupting)
    assert contents(tmp_path / "out") == before
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["model"]


def test_the_command_leaves_out_pairs_that_the_test_file_holds(base, tmp_path):
    test = [(f"{a} {n}", b, label) for n, (a, b, label) in enumerate(labelled(40, 1))]
    for name, pairs in (
        ("train.tsv", labelled(60) + [(b, a, c) for a, b, c in test[:7]]),
        ("test.tsv", test),
    ):
        (tmp_path / name).write_text("".join(f"{a}\t{b}\t{int(label)}\n" for a, b, label in pairs))
    done = run("train", "encoder", "train.tsv", "--test", "test.tsv", "--encoder", base, cwd=tmp_path)
    record = json.loads((tmp_path / "models/encoder" / RECORD).read_text(encoding="utf-8"))
    assert (record["trained_pairs"], record["held_out_pairs"], record["repeats_left_out"]) == (60, 40, 7)
    assert f"{record['after']['spearman']:.4f}" in done.stdout
    assert done.stdout.splitlines()[-1] == record["verdict"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["models", "test.tsv", "train.tsv"]
