import math

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import textkin
from textkin.errors import InputError
from textkin.text.analyser import Analyser

CORPUS = ["cat cat cat dog", "dog fish", "dog bird", "owl fish"]


def weights(text, **options):
    encoder = textkin.load_encoder("tfidf", norm="none", **options).fit(CORPUS)
    row = encoder.encode([text])
    return {encoder.terms[column]: weight for column, weight in zip(row.indices, row.data, strict=True)}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {"sublinear_tf": True}),
        ({"tf": "raw", "min_df": 2, "max_df": 0.1}, {"min_df": 2, "max_df": 0.1}),
        ({"tf": "boolean", "idf": "none", "norm": "none"}, {"binary": True, "use_idf": False, "norm": None}),
    ],
)
def test_it_equals_scikit_learn_on_the_same_terms(sentences, ours, theirs):
    analyser = Analyser(units="words", stem=True)
    reference = TfidfVectorizer(analyzer=lambda text: analyser.sentences([text])[0], **theirs).fit(
        sentences[:200]
    )
    encoder = textkin.load_encoder("tfidf,units=words", **ours).fit(sentences[:200])
    assert sorted(encoder.terms) == sorted(reference.vocabulary_)
    expected = reference.transform(sentences)[:, [reference.vocabulary_[term] for term in encoder.terms]]
    assert abs(encoder.encode(sentences) - expected).max() < 1e-6


@pytest.mark.parametrize(
    ("tf", "cat", "dog"),
    [
        ("raw", 3, 1),
        ("relative", 0.75, 0.25),
        ("log1p", math.log(4), math.log(2)),
        ("log", 1 + math.log(3), 1),
        ("augmented", 1, 2 / 3),
        ("boolean", 1, 1),
        ("log-average", (1 + math.log(3)) / (1 + math.log(2)), 1 / (1 + math.log(2))),
    ],
)
def test_each_tf(tf, cat, dog):
    assert weights(CORPUS[0], tf=tf, idf="none") == pytest.approx({"cat": cat, "dog": dog})


@pytest.mark.parametrize(
    ("idf", "expected"),
    [
        ("plain", {"cat": math.log(4), "dog": math.log(4 / 3)}),
        ("plus-one", {"cat": math.log(2)}),
        ("shifted", {"cat": 1 + math.log(2), "dog": 1}),
        ("smooth", {"cat": 1 + math.log(5 / 2), "dog": 1 + math.log(5 / 4)}),
        ("probabilistic", {"cat": math.log(3)}),
        ("length-normalised", {"cat": 1 / 17, "dog": 3 / 17}),
    ],
)
def test_each_idf(idf, expected):
    assert weights("cat dog", idf=idf) == pytest.approx(expected)


def test_keywords_keep_each_document_s_best_terms():
    assert set(textkin.load_encoder("tfidf,keywords=1").fit(CORPUS).terms) == {"cat", "fish", "bird", "owl"}
    unfitted = textkin.load_encoder("tfidf,keywords=1")
    assert textkin.similarity("the penguin is here", "penguin", unfitted).cosine == pytest.approx(1)


def test_document_distance():
    result = textkin.similarity("the dog", "the cat", "tfidf,tf=raw,idf=none,stopwords=none")
    assert (result.cosine, result.angle) == pytest.approx((0.5, 1.047198), abs=1e-6)


def test_the_default_is_sensible_on_a_single_pair():
    encoder, pair = textkin.load_encoder("tfidf"), ["the dog", "a dog"]
    assert (
        textkin.similarity(*pair, encoder).cosine
        > 0.8
        > 0.2
        > textkin.similarity("the dog", "the cat", encoder).cosine
        > 0
    )
    assert encoder.fit(pair).encode(pair).data.min() > 0


def test_unseen_words_alone_are_flagged():
    assert textkin.similarity("zebra", "zebra", textkin.load_encoder("tfidf").fit(CORPUS)).known == (
        False,
        False,
    )


@pytest.mark.parametrize("spec", ["tfidf", "tfidf,norm=none,tf=augmented,min_df=2,keywords=6"])
def test_a_collection_after_changes_equals_a_fresh_fit(store, faq, spec):
    collection = store.create("faq", spec)
    collection.upsert(faq[:150])
    collection.search("password")
    collection.delete(where={"topic": "orders"})
    collection.upsert([{**old, "text": new["text"]} for old, new in zip(faq[:40:2], faq[150:], strict=False)])
    records = list(collection)
    fresh = textkin.load_encoder(spec).fit(record.text for record in records)
    for query in ("how long does a refund take", "如何重置密码", "zebra"):
        pairs = {record.id: textkin.similarity(query, record.text, fresh) for record in records}
        for rank_by, sign in (("cosine", -1), ("euclidean", 1)):
            hits = collection.search(query, k=15, rank_by=rank_by)
            best = sorted(sign * getattr(pair, rank_by) for pair in pairs.values())[:15]
            np.testing.assert_allclose([-hit.score for hit in hits], best, atol=1e-5)
            for hit in hits:
                assert (hit.cosine, hit.euclidean) == pytest.approx(
                    (pairs[hit.id].cosine, pairs[hit.id].euclidean), abs=1e-5
                )


def test_blend_is_the_weighted_mean_of_its_parts(store, sbert):
    pair = "如何重置密码", "密码忘了怎么办"
    meaning, wording = (textkin.similarity(*pair, encoder).cosine for encoder in (sbert, "tfidf"))
    assert textkin.similarity(*pair, "blend,weight=0.3").cosine == pytest.approx(
        0.7 * meaning + 0.3 * wording, abs=1e-5
    )
    with pytest.raises(InputError, match="hybrid"):
        store.create("faq", "blend")


def test_similarity_reads_an_edited_list_again(tmp_path):
    for stop, cosine in (("red", 0), ("fox\nowl", 1)):
        (tmp_path / "stop.txt").write_text(stop)
        found = textkin.similarity("red fox", "red owl", f"tfidf,idf=none,stopwords={tmp_path / 'stop.txt'}")
        assert found.cosine == pytest.approx(cosine)
