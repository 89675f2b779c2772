import numpy as np
import pytest

import textkin
from textkin.errors import InputError


@pytest.mark.parametrize("name", ["sbert", "word2vec"])
def test_whitened_vectors_are_centred_and_uncorrelated(sentences, name):
    vectors = textkin.load_encoder(name, whiten=16).fit(sentences).encode(sentences)
    np.testing.assert_allclose(vectors.mean(axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(np.cov(vectors.T, bias=True), np.eye(16), atol=1e-3)


def test_a_collection_fits_on_its_first_load_and_keeps_that(tmp_path, faq):
    with textkin.Store(tmp_path) as store, textkin.Store(tmp_path) as other:
        collection = store.create("faq", "sbert,whiten=16")
        assert other["faq"].search("退款") == []
        with pytest.raises(InputError, match="too few"):
            collection.upsert(faq[:10])
        collection.upsert(faq[:100])
        other["faq"].upsert(faq[100:])
    fitted = textkin.load_encoder("sbert,whiten=16").fit(record["text"] for record in faq[:100])
    with textkin.Store(tmp_path) as store:
        for hit in store["faq"].search("refund"):
            assert hit.cosine == pytest.approx(
                textkin.similarity("refund", hit.text, fitted).cosine, abs=1e-4
            )


@pytest.mark.parametrize(
    ("spec", "message"),
    [("sbert,whiten=16", "fitted"), ("sbert,whiten=385", "384 dimensions"), ("tfidf,whiten=4", "sparse")],
)
def test_whitening_that_cannot_work_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        textkin.load_encoder(spec).encode(["hello"])
