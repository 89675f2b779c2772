import gzip
import json
import pickle
import shutil
import tracemalloc

import numpy as np
import pytest

import textkin
from tests.support import cosines, run
from textkin.embeddings import word2vec
from textkin.errors import ConflictError, InputError, ModelError
from textkin.training.word_vectors import gensim_process

WORDS = ["the", "penguin", "swims", "我", "喜欢", "苹果", "香", "蕉"]


GENSIM = """
import json, sys
from gensim.models import KeyedVectors

folder, words, vectors, sentence = json.loads(sys.argv[1])
keyed = KeyedVectors(5)
keyed.add_vectors(words, vectors)
for name in ("a.txt", "a.bin", "glove.txt", "a.bin.gz"):
    keyed.save_word2vec_format(f"{folder}/{name}", binary=".bin" in name, write_header="glove" not in name)
print(keyed.get_mean_vector(sentence, pre_normalize=False).tolist())
"""


@pytest.fixture(scope="module")
def keyed():
    return dict(zip(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 5)).astype("f4"), strict=True))


@pytest.fixture(scope="module")
def from_gensim(keyed, tmp_path_factory):
    """The folder of files that gensim wrote, and its mean vector of a sentence."""
    folder, sentence = tmp_path_factory.mktemp("gensim"), ["我", "喜欢", "苹果", "the", "penguin", "the"]
    given = [str(folder), WORDS, [vector.tolist() for vector in keyed.values()], sentence]
    with gensim_process("-c", GENSIM, json.dumps(given)) as lines:
        printed = "".join(lines)
    return folder, json.loads(printed)


@pytest.fixture
def file(from_gensim, tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTKIN_CACHE", str(tmp_path / "cache"))
    return (from_gensim[0] / "a.txt").copy(tmp_path / "words.vec")


@pytest.mark.parametrize("name", ["a.txt", "a.bin", "glove.txt", "a.bin.gz"])
def test_uniform_weights_give_gensim_s_mean_from_every_format(from_gensim, name):
    folder, expected = from_gensim
    encoder = textkin.load_encoder(f"word2vec:{folder / name},weights=uniform")
    np.testing.assert_allclose(encoder.encode(["我喜歡蘋果, The penguin zzz the"])[0], expected, atol=1e-6)


def test_an_unknown_chinese_word_falls_back_to_its_characters(keyed, file):
    embedding = textkin.load_encoder(f"word2vec:{file},weights=uniform").embed(["香蕉", "zzz 电脑"])
    np.testing.assert_allclose(embedding.vectors, [(keyed["香"] + keyed["蕉"]) / 2, np.zeros(5)], atol=1e-6)
    assert embedding.known.tolist() == [True, False]


@pytest.mark.parametrize("weights", ["sif", "tfidf"])
def test_common_words_weigh_less_and_fitting_says_which_are_common(keyed, file, weights):
    def shares(encoder):
        return np.linalg.lstsq(np.c_[keyed["the"], keyed["penguin"]], encoder.encode(["the penguin"])[0])[0]

    encoder = textkin.load_encoder(f"word2vec:{file}", weights=weights, center=False)
    assert shares(encoder).sum() == pytest.approx(1, abs=1e-5)
    assert shares(encoder)[1] > 0.8 > 0.5 > shares(encoder.fit(["penguin"] * 2000))[1]


def test_keywords_keep_only_the_best_known_words(keyed, file):
    encoder = textkin.load_encoder(f"word2vec:{file},weights=uniform,keywords=1")
    np.testing.assert_allclose(encoder.encode(["the penguin zzz the"])[0], keyed["penguin"], atol=1e-6)


def test_a_word_cut_mid_character_is_skipped_and_counted(tmp_path, caplog):
    (tmp_path / "cut.vec").write_bytes(
        b"4 2\r\nApple 9 9 \r\n" + "苹果".encode()[:-1] + b" 1 2\r\napple 3 4\r\nnew york 5 6\r\n"
    )
    encoder = textkin.load_encoder(f"word2vec:{tmp_path / 'cut.vec'},weights=uniform")
    assert encoder.encode(["APPLE"]).tolist() == [[3, 4]]
    assert "skipped 1 words" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<!DOCTYPE html>\n<html>", "a web page"),
        (pickle.dumps({}), "a pickle"),
        (gzip.compress(b"a 1 2"), "gzip"),
        (b"3 2\na 1 2\nb 1 2\n", "ends after 2 of its 3 words"),
        (b"a 1 2\nb 1\n", "line 2"),
        (b"2 2\na \0\0\0\0\0\0\0\0\nb \0\0", "whole vectors"),
        (b"a nan 2\n", "NaN"),
        (b"", "line 1"),
    ],
)
def test_a_file_that_is_something_else_is_named(tmp_path, content, message):
    (tmp_path / "words.vec").write_bytes(content)
    with pytest.raises(InputError, match=message):
        textkin.load_encoder(f"word2vec:{tmp_path / 'words.vec'}")


def test_a_collection_keeps_its_vectors_while_they_can_be_had(file, tmp_path):
    def search():
        with textkin.Store(tmp_path) as store:
            return store["docs"].search("penguin")

    with textkin.Store(tmp_path) as store:
        store.create("docs", f"word2vec:{file}").upsert([{"id": "1", "text": "the penguin swims"}])
    before = search()
    file.write_text("penguin 1 2 3 4 5\n")
    assert search() == before
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(ConflictError, match="vectors was"):
        search()
    file.unlink()
    with pytest.raises(ModelError, match="no file"):
        search()


def test_a_changed_dictionary_is_refused_once_its_copy_is_gone(file, tmp_path, monkeypatch):
    (tmp_path / "user.txt").write_text("花呗", encoding="utf-8")
    with textkin.Store(tmp_path) as store:
        store.create("docs", f"word2vec:{file},dictionary={tmp_path / 'user.txt'}")
    (tmp_path / "user.txt").write_text("借呗", encoding="utf-8")
    monkeypatch.setenv("TEXTKIN_CACHE", str(tmp_path / "emptied"))
    with textkin.Store(tmp_path) as store, pytest.raises(ConflictError, match="dictionary was"):
        store["docs"].search("花呗")


def test_without_a_file_it_works_across_languages_and_outlives_its_cache(monkeypatch, sentences):
    encoder = textkin.load_encoder("word2vec")
    dog, same, other = encoder.encode(["a dog is running", "一只狗在跑", "股票下跌"])
    assert cosines(dog, same) > 0.7 > 0.3 > cosines(dog, other)
    monkeypatch.setattr(word2vec, "_CACHE_BYTES", 20 * 4 * 384)
    forgetful = textkin.load_encoder("word2vec")
    np.testing.assert_allclose(
        [forgetful.encode([text])[0] for text in sentences[:20]], encoder.encode(sentences[:20]), atol=1e-5
    )


def test_long_distinct_words_do_not_pile_up_in_memory(file, monkeypatch):
    monkeypatch.setattr(word2vec, "_CACHE_BYTES", 1_000_000)
    encoder = textkin.load_encoder(f"word2vec:{file}")
    encoder.encode(["penguin"])
    tracemalloc.start()
    for number in range(1, 400):
        encoder.encode(["a" * number + "b" * 50_000])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 3_000_000


def test_a_failure_of_gensim_is_reported_with_its_cause():
    with pytest.raises(ModelError, match="ZeroDivisionError"), gensim_process("-c", "1 / 0") as lines:
        list(lines)


def test_trained_vectors_group_the_words_that_share_contexts(tmp_path):
    rng, topics = (
        np.random.default_rng(0),
        [[f"{topic}{number}" for number in range(40)] for topic in ("food", "tool")],
    )
    (tmp_path / "corpus.txt").write_text(
        "\n".join(" ".join(rng.choice(topics[line % 2], 8)) for line in range(4000))
    )
    said = run("train", "word2vec", tmp_path / "corpus.txt", "--dim", 16, "-o", tmp_path / "words.bin").stderr
    food, more_food, tool = textkin.load_encoder(said.split()[-1], weights="uniform").encode(
        ["food1", "food2", "tool1"]
    )
    assert cosines(food, more_food) > cosines(food, tool) + 0.3
