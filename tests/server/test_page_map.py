import numpy as np
import pytest
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import silhouette_score

from textkin import create_app
from textkin.lists.tsne import MAX_POINTS, lay_out
from textkin.server.map import map_points


def places(points):
    return np.array([(point.x, point.y) for point in points])


def test_neighbours_are_kept_about_as_well_as_by_scikit_learn(sbert, faq):
    vectors = sbert.encode([record["text"] for record in faq])
    theirs = TSNE(metric="cosine", random_state=0).fit_transform(vectors)
    kept = [trustworthiness(vectors, each, metric="cosine") for each in (lay_out(vectors), theirs)]
    assert kept[0] > kept[1] - 0.03


def test_topics_form_clusters_in_a_tfidf_collection(store):
    random, topics = np.random.default_rng(0), np.arange(150) % 5
    texts = [" ".join(chr(0x5000 + 30 * topic + n) for n in random.integers(30, size=8)) for topic in topics]
    collection = store.create("words", "tfidf")
    collection.upsert({"id": str(n), "text": text} for n, text in enumerate(texts))
    points = map_points(collection, 1000)
    assert silhouette_score(places(points), [topics[int(point.id)] for point in points]) > 0.7


@pytest.mark.parametrize("count", [0, 1, 2, 3, 40])
@pytest.mark.parametrize("text", ["the same", "。"])
def test_few_equal_or_wordless_records_still_get_places(store, count, text):
    collection = store.create("few", "tfidf")
    collection.upsert({"id": str(n), "text": text} for n in range(count))
    found = places(map_points(collection, 1000))
    assert len(found) == count
    assert ((found >= 0) & (found <= 1)).all()


def test_the_sample_is_bounded_spread_and_stable_and_follows_writes(store):
    groups = np.arange(3000) // 1000
    vectors = np.eye(8)[groups] + np.random.default_rng(0).normal(0, 0.1, (3000, 8))
    collection = store.create("own", None, 8)
    collection.upsert(
        ({"id": str(n), "metadata": {"g": g, "list": [1]}} for n, g in enumerate(groups)), vectors
    )
    client = create_app(store).test_client()

    def fetch():
        return client.get("/v1/collections/own/map?limit=150").json["points"]

    points = fetch()
    assert points == fetch()
    assert {tuple(point["metadata"]) for point in points} == {("g",)}
    labels = [point["metadata"]["g"] for point in points]
    assert np.bincount(labels) == pytest.approx([50] * 3, abs=15)
    assert silhouette_score([(point["x"], point["y"]) for point in points], labels) > 0.7
    collection.delete([points[0]["id"]])
    assert {point["id"] for point in points} - {point["id"] for point in fetch()} == {points[0]["id"]}
    assert client.get(f"/v1/collections/own/map?limit={MAX_POINTS + 1}").status_code == 400
