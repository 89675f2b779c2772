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
from textkin.training.negatives import KnownPairs, with_negatives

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


def answered(count, seed=0):
    """Questions of one kind of words share an answer, a word that no question holds."""
    chance = random.Random(seed)
    return [
        (" ".join(chance.choices(KINDS[n % 4][:2], k=chance.randint(4, 9))), KINDS[n % 4 - 1][2])
        for n in range(count)
    ]


def grouped_loss(model, encoder, rows, loss, roles=("document", "document"), known=None):
    from textkin.training.trainer import GroupedLoss, LengthGroups

    batch, groups = LengthGroups(model, encoder, roles, known)(rows), {}
    targets = batch.pop("label")
    for name, value in batch.items():
        groups.setdefault(name.partition("_")[0], {})[name.partition("_")[2]] = value
    assert len(groups) > 1
    return GroupedLoss(model, loss, False, print)(groups.values(), targets).item()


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

    model = SentenceTransformer(base.removeprefix("sbert:"), device="cpu").eval()
    rows = [{"a": a, "b": b, "label": n % 5 / 2} for n, (a, b, _) in enumerate(labelled(32))]
    sides = [model.preprocess([row[side] for row in rows]) for side in "ab"]
    expected = CoSENTLoss(model)(sides, torch.tensor([row["label"] for row in rows]))
    loss = CoSENTLoss(model).compute_loss_from_embeddings
    assert grouped_loss(model, textkin.load_encoder(base), rows, loss) == pytest.approx(expected.item(), 1e-5)


def test_the_in_batch_loss_is_sentence_transformers_with_a_prompt_for_each_side(base):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

    from textkin.training.trainer import in_batch_loss

    model = SentenceTransformer(base.removeprefix("sbert:"), device="cpu").eval()
    encoder = textkin.load_encoder(f"{base},query_prompt=one ,document_prompt=south east ")
    rows = [{"a": "cat " * n + "dog", "b": "red " * (9 - n) + "blue"} for n in range(9)]
    known = KnownPairs(check_pairs([(row["a"], row["b"]) for row in rows]))
    prompts = encoder.recipe.prompts
    sides = [
        model.preprocess([row[side] for row in rows], prompt=prompts[role])
        for side, role in (("a", "query"), ("b", "document"))
    ]
    found = grouped_loss(model, encoder, rows, in_batch_loss, ("query", "document"), known)
    assert found == pytest.approx(MultipleNegativesRankingLoss(model)(sides, None).item(), 1e-5)


def test_a_shared_question_or_answer_is_no_negative():
    import torch

    from textkin.training.trainer import in_batch_loss

    pairs = check_pairs([("q1", "Yes."), ("q2", "yes"), ("Q1?", "see q3"), ("q3", "q2")])
    negatives = torch.tensor(KnownPairs(pairs).negatives(pairs.first, pairs.second))
    assert negatives.tolist() == [[0, 0, 0, 1], [0, 0, 1, 0], [0, 0, 0, 1], [1, 1, 1, 0]]
    # With equal vectors, a question's loss is the log of how many answers it chooses among.
    loss = in_batch_loss([torch.ones(4, 3)] * 2, negatives)
    assert loss.item() == pytest.approx(np.log([2, 2, 2, 4]).mean(), 1e-5)


def test_sampled_negatives_are_of_held_out_texts_and_never_a_given_pair():
    held = [(f"q{n}", f"a{n % 4}") for n in range(100)]
    training = [(f"q{n}", f"a{(n + 1) % 4}") for n in range(100)] + [("other", "unseen")]
    judging = with_negatives(check_pairs(held), KnownPairs(check_pairs(held), check_pairs(training)))
    found = list(zip(judging.first, judging.second, strict=True))
    assert judging.labels.tolist() == [1] * 100 + [0] * 100
    assert found[:100] == held
    assert set(found[100:]) <= {(f"q{n}", f"a{(n + step) % 4}") for n in range(100) for step in (2, 3)}


def test_questions_and_answers_without_labels_teach_it_to_answer_new_questions(base, tmp_path):
    pairs = answered(500)
    result = train_encoder(pairs, tmp_path / "model", base, **QUICK)
    assert result.verdict.startswith("The trained model is better")
    assert result.trained_pairs + result.held_out_pairs == 500
    assert result.sampled_negatives == result.held_out_pairs

    questions, right = zip(*(set(answered(200, seed=1)) - set(pairs)), strict=True)
    answers = np.unique(right)

    def accuracy(spec):
        encoder = textkin.load_encoder(spec)
        asked, offered = encoder.encode(questions), encoder.encode(answers.tolist())
        return np.mean(answers[(asked @ offered.T / np.linalg.norm(offered, axis=1)).argmax(axis=1)] == right)

    assert accuracy(base) < 0.5
    assert accuracy(result.after.encoder) > 0.9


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
        ({"pairs": [(f"q{n}", "Ask us" + "!" * n) for n in range(250)]}, "none is a mismatch"),
        ({"pairs": answered(60)}, "pairs to judge by"),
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


def test_the_command_trains_on_an_faq_sheet_and_says_that_every_pair_is_a_match(base, tmp_path):
    rows = "".join(f"{n},{question},{answer}\n" for n, (question, answer) in enumerate(answered(250)))
    (tmp_path / "faq.csv").write_text(f"编号,问题,答案\n{rows}", encoding="utf-8")
    done = run("train", "encoder", "faq.csv", "--encoder", base, "--json", cwd=tmp_path)
    result = json.loads(done.stdout)
    assert result["trained_pairs"] + result["held_out_pairs"] == 250
    assert "every pair counts as a match" in done.stderr
    assert f"no labels: {result['held_out_pairs']}." in done.stderr
