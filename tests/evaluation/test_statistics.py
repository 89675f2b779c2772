import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import bootstrap, pearsonr, spearmanr
from sklearn.metrics import precision_recall_curve, roc_auc_score

from textkin.evaluation.statistics import Ranked, agreement, interval, resamples
from textkin.evaluation.thresholds import choose_threshold

rows = st.lists(st.tuples(st.integers(-8, 8), st.integers(0, 5)), min_size=3, max_size=40)


@given(rows)
def test_each_resample_gets_what_scipy_gives_for_the_drawn_values(drawn):
    scores, grades = np.array(drawn).T / [[8], [1]]
    counts = next(resamples(len(drawn)))[:, :3]
    for labels in (grades, (grades > 2) * 1.0):
        found = agreement([Ranked.of(scores)], Ranked.of(labels), counts)[0]
        for figures, column in zip(found.T, counts.T.astype(int), strict=True):
            x, y = scores.repeat(column), labels.repeat(column)
            if not np.ptp(y):
                assert np.isnan(figures).all()
            elif np.ptp(x):
                assert figures[:2] == pytest.approx([spearmanr(x, y)[0], pearsonr(x, y)[0]], abs=1e-9)
                if labels is not grades:
                    assert figures[2] == pytest.approx(roc_auc_score(y, x))


def test_intervals_are_those_of_scipys_bootstrap():
    random = np.random.default_rng(1)
    labels = random.integers(6, size=300)
    scores = labels + 2 * random.normal(size=300)
    ours = np.concatenate(
        [agreement([Ranked.of(scores)], Ranked.of(labels), each) for each in resamples(300)], 2
    )
    theirs = bootstrap(
        (scores, labels),
        lambda x, y: spearmanr(x, y)[0],
        paired=True,
        method="percentile",
        n_resamples=1000,
        rng=random,
    )
    assert interval(ours[0, 0]) == pytest.approx(theirs.confidence_interval, abs=0.012)


def test_scores_that_do_not_vary_agree_with_nothing():
    assert agreement([Ranked.of([0.1, 0.1, 0.1])], Ranked.of([1, 2, 3])).ravel().tolist() == [0, 0, 0.5]


@given(rows)
def test_the_threshold_reaches_the_best_f1_there_is(drawn):
    cosines, yes = np.array([score / 8 for score, _ in drawn]), np.array([grade > 2 for _, grade in drawn])
    assume(2 <= yes.sum() <= len(yes) - 2)
    precision, recall, _ = precision_recall_curve(yes, cosines)
    accepted = cosines >= choose_threshold(cosines, yes).min_cosine
    assert 2 * (accepted & yes).sum() / (accepted.sum() + yes.sum()) == pytest.approx(
        (2 * precision * recall / (precision + recall).clip(1e-9)).max()
    )


def test_the_reported_f1_comes_from_pairs_that_the_threshold_has_not_seen():
    random, flattery = np.random.default_rng(0), []
    for _ in range(30):
        cosines, yes = random.random(40), np.arange(40) < 8
        cut = choose_threshold(cosines, yes)
        accepted = cosines >= cut.min_cosine
        flattery.append(2 * (accepted & yes).sum() / (accepted.sum() + 8) - cut.f1)
    assert np.mean(flattery) > 0.05
