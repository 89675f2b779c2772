import csv
import json
import math

import numpy as np
import pytest
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import roc_auc_score

import textkin
from tests.support import cosines, run, serving
from textkin.embeddings.word_sources import FileWords
from textkin.errors import InputError

HOSTILE = '=1+1 <img src=x onerror="document.title=1"> 如何重置密码'


@pytest.fixture(scope="module")
def translations(faq):
    """Each English question with its Chinese form, and with another's."""
    text = {record["id"]: record["text"] for record in faq}
    ids = [id_ for id_ in text if id_.startswith("en-")][:60]
    return [
        (text[id_], text["zh" + ids[(place + step) % 60][2:]], int(not step))
        for place, id_ in enumerate(ids)
        for step in (0, 17)
    ]


def write_pairs(path, pairs):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["text1", "text2", "label"][: len(pairs[0])], *pairs])
    return path


def test_graded_figures_are_scipys(translations, sbert):
    pairs = [(one, other, label * 3 + place % 3) for place, (one, other, label) in enumerate(translations)]
    left, right, labels = zip(*pairs, strict=True)
    left, right = sbert.encode(left), sbert.encode(right)
    [result] = textkin.compare(pairs, [sbert]).results
    distances = np.linalg.norm(left - right, axis=1)
    assert result.spearman == pytest.approx(spearmanr(cosines(left, right), labels)[0])
    assert result.pearson == pytest.approx(pearsonr(cosines(left, right), labels)[0])
    assert result.euclidean_pearson == pytest.approx(pearsonr(-distances, labels)[0])
    assert result.intervals["spearman"][0] < result.spearman < result.intervals["spearman"][1]
    assert (result.auc, result.bytes_per_vector) == (None, 4 * 384)


@pytest.mark.parametrize(("stated", "grade"), [(None, 4), (2, 2)])
def test_graded_labels_give_a_threshold_and_the_advice_ends_with_its_command(stated, grade):
    words = ["red", "green", "blue", "black", "white"]
    pairs = [(" ".join(words), " ".join([*words[: n % 6], "sky"]), n % 6) for n in range(36)]
    found = textkin.compare(pairs, ["tfidf,idf=none"], match_grade=stated)
    [result] = found.results
    assert result.threshold.match_grade == grade
    assert (result.cosines >= result.threshold.min_cosine).tolist() == [pair[2] >= grade for pair in pairs]
    assert f"graded {grade} or more" in found.recommendation
    assert found.recommendation.endswith(
        f"`textkin match A B --encoder tfidf,idf=none --min-cosine {result.threshold.min_cosine}`"
    )
    with pytest.raises(InputError, match="at most 5"):
        textkin.compare(pairs, ["tfidf"], match_grade=6)


def test_the_simpler_encoder_is_recommended_where_a_lead_is_not_real(faq, sbert):
    texts = [record["text"] for record in faq[:20]]
    pairs = [
        (text, texts[place - step], int(not step)) for place, text in enumerate(texts) for step in (0, 9)
    ]
    found = textkin.compare(pairs, {"model": sbert, "plain": "tfidf"})
    assert (found.best, found.recommended) == ("model", "plain")
    assert found.recommendation.startswith("Use plain")


def test_word2vec_is_timed_without_the_words_that_it_remembers(tmp_path, monkeypatch):
    (tmp_path / "words.txt").write_text("2 2\ncat 1 0\ndog 0 1\n")
    encoder, asked, look_up = (
        textkin.load_encoder(f"word2vec:{tmp_path / 'words.txt'}"),
        [],
        FileWords.vectors,
    )
    monkeypatch.setattr(FileWords, "vectors", lambda self, words: asked.extend(words) or look_up(self, words))
    for _ in range(2):
        textkin.compare([("cat", "dog"), ("dog", "dog")], [encoder])
    assert asked.count("cat") == 2


def test_the_winner_of_yes_no_labels_comes_with_a_threshold_for_pairs_and_none_for_a_search(translations):
    found = textkin.compare(translations, ["tfidf", "sbert"])
    tfidf, sbert = found.results
    assert (found.best, sbert.behind, tfidf.behind.real) == ("sbert", None, True)
    assert sbert.auc == pytest.approx(roc_auc_score([pair[2] for pair in translations], sbert.cosines))
    assert f"{sbert.threshold.min_cosine} or more between two texts" in found.recommendation
    assert "`textkin evaluate` advises a min_confidence" in found.recommendation
    assert "min_cosine" not in found.recommendation


def test_no_lead_is_called_real_between_equals_or_on_few_pairs(translations):
    assert "could be chance" in textkin.compare(translations, ["sbert", "sbert,device=cpu"]).recommendation
    few = textkin.compare(translations[:10], ["sbert", "tfidf"])
    assert not few.results[1].behind.real
    assert "too few" in few.recommendation


def test_a_mislabelled_pair_is_among_the_misses(translations, sbert):
    [result] = textkin.compare([*translations, ("重置密码", "重置密码", 0)], [sbert]).results
    assert len(translations) in [miss.position for miss in result.misses]


def test_blend_scores_the_same_when_it_shares_a_run_with_sbert(translations):
    left, right, _ = zip(*translations, strict=True)
    blend = textkin.load_encoder("blend").fit(left + right)
    shared = textkin.compare(translations, ["sbert", "blend"]).results
    assert shared[1].cosines == pytest.approx(
        cosines(blend.encode(left).toarray(), blend.encode(right).toarray())
    )
    assert shared[1].texts_per_second < shared[0].texts_per_second


def test_without_labels_it_shows_where_encoders_disagree():
    pairs = [
        ("如何重置密码", "How do I reset my password?"),
        ("a cat", "a cat"),
        ("river bank", "bank loan"),
        ("!", "?"),
    ]
    found = textkin.compare(pairs, ["sbert", "tfidf"])
    assert (found.best, found.disagreements[0].position, found.results[0].unknown) == (None, 0, [3])


@pytest.mark.parametrize(
    ("pairs", "said"),
    [
        ([], "no pairs"),
        (("ab", "cd"), "Pair 0 .* no pair"),
        ([("a", "b"), ("c", " ")], "Pair 1 .* second text is blank"),
        ([("a", "b", 1), ("c", "d")], "Label all"),
        ([("a", "b", math.nan)], "no usable number"),
        ([("a", "b", 1), ("c", "d", 1)], "Every label is 1"),
    ],
)
def test_bad_pairs_are_refused(pairs, said):
    with pytest.raises(InputError, match=said):
        textkin.compare(pairs, ["tfidf"])


@pytest.mark.large_model
def test_the_command_compares_two_texts_or_two_files(tmp_path):
    texts, paths = ["退款多久到账", "退款什么时候到账"], [tmp_path / "a.txt", tmp_path / "b.txt"]
    for text, path in zip(texts, paths, strict=True):
        path.write_text(text, encoding="utf-8")
    typed, read = (
        json.loads(run("compare", *given, "--encoder", "tfidf", "--no-fit", "--json").stdout)
        for given in (texts, paths)
    )
    expected = textkin.similarity(*texts, encoder="tfidf")
    assert typed == read
    assert [typed["results"][0][name] for name in ("cosine", "euclidean", "angle")] == pytest.approx(
        [expected.cosine, expected.euclidean, expected.angle]
    )


@pytest.mark.large_model
def test_the_command_and_the_service_agree_and_users_text_stays_text(translations, tmp_path, browser):
    pairs = [*translations, (HOSTILE, HOSTILE, 0)]
    path, encoders = write_pairs(tmp_path / "pairs.csv", pairs), ["--encoder", "sbert", "--encoder", "tfidf"]
    outputs = ["--csv", tmp_path / "out.csv", "--report", tmp_path / "out.html"]
    command = json.loads(run("compare", "--pairs", path, *encoders, "--json", *outputs).stdout)
    with serving("--store", tmp_path / "store") as server:
        _, service = server.call("POST", "/v1/compare", {"pairs": pairs, "encoders": ["sbert", "tfidf"]})
        assert server.call("POST", "/v1/compare", {"pairs": pairs, "encoders": ["sbert:/etc"]})[0] == 400
    assert [each["auc"] for each in command["results"]] == [each["auc"] for each in service["results"]]

    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["sbert cosine"]) for row in rows] == command["results"][0]["cosines"]
    assert rows[-1]["text1"] == "'" + HOSTILE

    with browser.new_page() as page:
        page.goto((tmp_path / "out.html").as_uri())
        assert page.get_by_role("cell", name=HOSTILE).count() == 2
        assert (page.locator("img").count(), page.locator("svg").count()) == (0, 5)
        assert page.locator(".advice").inner_text() == command["recommendation"]


def test_the_pairs_file_is_never_overwritten(translations, tmp_path):
    path = write_pairs(tmp_path / "pairs.csv", translations)
    before = path.read_bytes()
    assert "Name a new file" in run("compare", "--pairs", path, "--csv", path, ok=False).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("related", [True, False])
def test_the_advice_says_when_the_best_is_no_better_than_guessing(related):
    pairs = [
        (f"red {n}", f"red {n}" if n % 2 else "blue sky", n % 2 if related else n // 2 % 2) for n in range(40)
    ]
    assert ("guessing" in textkin.compare(pairs, ["tfidf"]).recommendation) != related
