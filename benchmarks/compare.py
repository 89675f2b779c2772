"""Every encoder on every pair set, through `textkin.compare`, and its bootstrap beside SciPy's."""

import numpy as np
from harness import arguments, heading, interleave, pairs, ratio, row, verdict
from scipy.stats import bootstrap, spearmanr

import textkin
from textkin.evaluation.statistics import Ranked, agreement, resamples

SETS = (
    "stsb-zh.test",
    "stsb-zh-mt.test",
    "stsb-en.test",
    "sick-r.test",
    "lcqmc.test",
    "atec.dev",
    "pawsx-zh.dev",
)
TARGETS = {
    "sbert": {},
    "blend": {"stsb-zh.test": 78.8, "stsb-en.test": 84.4, "lcqmc.test": 64.0},
    "word2vec": {"stsb-zh.test": 69, "stsb-en.test": 73},
    "word2vec,weights=uniform": {},
    "tfidf": {"stsb-zh.test": 68, "stsb-en.test": 72},
    "tfidf,units=words,stem=false,tf=raw,idf=plain": {},
    "bert": {"stsb-zh.test": 53.5},
}
PUBLISHED = {"stsb-zh.test": 78.9, "lcqmc.test": 64.0}
"""The default model's, in text2vec's table."""


def spearmans(data, name, encoders):
    found = textkin.compare(zip(*pairs(data, name), strict=True), encoders)
    return {result.encoder: 100 * result.spearman for result in found.results}


def quality(data):
    encoders = {spec: textkin.load_encoder(spec) for spec in TARGETS}
    scores = {name: spearmans(data, name, encoders) for name in SETS}
    heading("Spearman", *SETS)
    for spec, targets in TARGETS.items():
        verdicts = {name: f"; {verdict(scores[name][spec], must)}" for name, must in targets.items()}
        row(spec, *(f"{scores[name][spec]:.1f}{verdicts.get(name, '')}" for name in SETS))


def published(data):
    heading("sbert in fp32", "Spearman", "published", "within 0.3")
    for name, figure in PUBLISHED.items():
        [ours] = spearmans(data, name, ["sbert,precision=fp32"]).values()
        row(name, f"{ours:.2f}", figure, "met" if abs(ours - figure) <= 0.3 else "MISSED")


def speed(data):
    labels = pairs(data, "sick-r.test")[2]
    scores = labels + np.random.default_rng(0).normal(size=len(labels))
    times = interleave(
        {
            "ours": lambda: [
                agreement([Ranked.of(scores)], Ranked.of(labels), each) for each in resamples(len(labels))
            ],
            "scipy": lambda: bootstrap(
                (scores, labels),
                lambda x, y: spearmanr(x, y)[0],
                paired=True,
                method="percentile",
                n_resamples=1000,
            ),
        }
    )
    heading("1,000 resamples of 4,927 pairs, s", "scipy.stats.bootstrap", "ratio")
    row(*(f"{np.median(each):.2f}" for each in times.values()), f"{ratio(times['scipy'], times['ours']):.1f}")


if __name__ == "__main__":
    options = arguments(__doc__, only="")
    for part in (speed, published, quality):
        if options.only in ("", part.__name__):
            part(options.data)
