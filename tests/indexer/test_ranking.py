import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.indexer.lite import folder_only
from tests.support import cosines, unrated
from textkin.errors import InputError, ModelError, NotFoundError

RANKINGS = ["hybrid", "cosine", "euclidean", "bm25"]


@pytest.fixture(scope="module")
def shop(new_store, tmp_path_factory, sbert, faq):
    with new_store(tmp_path_factory.mktemp("shop")) as store:
        store.create("faq", sbert).upsert(faq)
        yield store["faq"]


@pytest.fixture
def holding(store, quick):
    return lambda texts, encoder=quick: fill(store.create("texts", encoder), texts)


def fill(collection, texts):
    collection.upsert({"id": str(number), "text": text} for number, text in enumerate(texts))
    return collection


def ids(hits):
    return [hit.id for hit in hits]


def test_bm25_is_the_textbook_formula_over_the_live_records(holding):
    collection = holding(["cat cat dog", "dog fish owl owl owl", "cat", "bird"])
    collection.search("cat")
    collection.delete(["2"])
    collection.upsert([{"id": "3", "text": "cat fish"}])
    texts = {record.id: Counter(record.text.split()) for record in collection}
    average = sum(counts.total() for counts in texts.values()) / len(texts)

    def gain(term, counts):
        doc_freqs = sum(term in other for other in texts.values())
        idf = math.log(1 + (len(texts) - doc_freqs + 0.5) / (doc_freqs + 0.5))
        return idf * counts[term] / (counts[term] + 1.2 * (0.25 + 0.75 * counts.total() / average))

    expected = {id_: gain("cat", counts) + gain("owl", counts) for id_, counts in texts.items()}
    assert {
        hit.id: hit.score for hit in collection.search("the cats and owls", rank_by="bm25")
    } == pytest.approx(expected)
    assert collection.search("bird", rank_by="bm25") == []


@pytest.mark.parametrize(
    ("text", "query", "marked"),
    [
        ("我家的猫很可爱", "猫", ["猫"]),
        ("小猫咪在睡觉", "猫", ["猫"]),
        ("我想買蘋果和ＧＰＵ", "苹果 gpu", ["蘋果", "ＧＰＵ"]),
        ("ﬁne Cafe\u0301s, COVID-19", "café covid-19", ["Cafe\u0301s", "COVID-19"]),
        ("To be, or not", "to be", ["To", "be"]),
    ],
)
def test_keywords_find_variants_and_say_where(holding, text, query, marked):
    [hit] = holding([text, "other 别处"]).search(query, rank_by="bm25")
    assert [hit.text[start:end] for start, end in hit.matches] == marked


@pytest.mark.parametrize("rank_by", RANKINGS)
def test_all_terms_demands_each_word_in_any_order(holding, rank_by):
    collection = holding(["密码可以在 app 里重置", "重置密码", "重新放置秘密号码 app", "app"])
    assert ids(collection.search("重置密码 apps", rank_by=rank_by, all_terms=True)) == ["0"]


def test_hybrid_is_the_default_and_shows_its_parts(holding, sbert, faq):
    query, texts = "refund to my wallet", [record["text"] for record in faq]
    shop = holding(texts, sbert)
    hits = shop.search(query, k=len(faq))
    every = cosines(sbert.encode(texts), sbert.encode([query]))
    assert hits[:5] == shop.search(query, k=5, rank_by="hybrid")
    for hit in hits:
        assert (hit.parts["bm25"] > 0) == bool(hit.matches)
        assert hit.score == pytest.approx(sum(hit.parts.values()))
        assert hit.parts["cosine"] == pytest.approx((hit.cosine - every.mean()) / every.std(), abs=1e-3)


def test_a_stray_digit_does_not_beat_the_answer_in_another_language(holding, sbert, faq):
    chinese = [
        record["text"] for record in faq if record["metadata"]["lang"] == "zh" and "7" not in record["text"]
    ]
    filler = [first + second for first in chinese[20:50] for second in chinese[50:80]]
    collection = holding(["企鹅怎样孵蛋？", "7 号电池", *filler], sbert)
    assert collection.search("how do 7 penguins hatch their eggs")[0].id == "0"


@folder_only
def test_hybrid_prefers_words_that_stand_together(holding):
    collection = holding(["cream of the cake, ice", "cake of the ice cream", "other"])
    assert ids(collection.search("ice cream", k=2, rank_by="bm25")) == ["0", "1"]
    assert ids(collection.search("ice cream", k=2)) == ["1", "0"]


def test_keywords_decide_where_meaning_cannot(holding, sbert):
    collection = holding([f"Printer shows error E{code}" for code in range(4400, 4460)], sbert)
    assert collection.search("what does e4437 mean")[0].id == "37"


@pytest.mark.parametrize("rank_by", RANKINGS)
def test_filters_and_min_cosine_apply_before_ranking(shop, rank_by):
    query = "change my order address"
    every = shop.search(query, k=200, rank_by=rank_by)
    least = sorted(hit.cosine for hit in every)[-6] - 1e-4
    assert shop.search(query, rank_by=rank_by, where={"year": {"$gt": 0}}) == every[:10]
    in_topic = [hit for hit in every if hit.metadata["topic"] == "app"][:5]
    assert unrated(shop.search(query, k=5, rank_by=rank_by, where={"topic": "app"})) == unrated(in_topic)
    alike = [hit for hit in every if hit.cosine >= least]
    assert unrated(shop.search(query, k=6, rank_by=rank_by, min_cosine=least)) == unrated(alike)
    assert shop.search("the orbit of my planet", rank_by=rank_by, min_cosine=0.8) == []


def test_a_record_just_under_min_cosine_takes_no_other_s_place(store):
    own = store.create("own", encoder=None, dim=2)
    own.upsert([{"id": "a", "text": "refund refund"}, {"id": "b"}, {"id": "c"}], [[0, 1], [0.1, 1], [-1, 0]])
    assert ids(own.search("refund", 1, vector=[1, 0], min_cosine=1e-6)) == ["b"]


def test_many_queries_answer_as_each_would_alone(shop, sbert):
    queries = ["退款", sbert.encode(["invoice"])[0], "退款", "lost parcel"]
    assert shop.search_many(queries, k=3) == [shop.search(query, k=3) for query in queries]
    with pytest.raises(InputError, match="Query 1 is blank"):
        shop.search_many(["fine", ""])


def test_a_record_s_neighbours_leave_it_out(shop):
    assert shop.neighbours("zh-account-01", k=4) == unrated(
        shop.search("如何重置密码？", k=5, rank_by="cosine")[1:]
    )
    with pytest.raises(NotFoundError):
        shop.neighbours("nope")


def test_own_vectors_take_keywords_too(store):
    own = store.create("own", encoder=None, dim=2)
    own.upsert(
        [{"id": "a", "text": "red fox"}, {"id": "b", "text": "red hen"}, {"id": "c"}],
        [[1, 0], [0, 1], [-1, 0]],
    )
    assert [(hit.id, hit.cosine) for hit in own.search("hen")] == [("b", None)]
    assert ids(own.search("red", vector=[1, 0.1])) == ["a", "b", "c"]
    for query, rank_by in (("red", "hybrid"), ([1, 0], "bm25")):
        with pytest.raises(InputError):
            own.search(query, rank_by=rank_by)


def test_vectors_made_beforehand_must_be_the_encoder_s(store, sbert, faq):
    collection, vectors = store.create("faq", sbert), sbert.encode([record["text"] for record in faq])
    with pytest.raises(InputError, match="not what sbert gives"):
        collection.upsert(faq, vectors[::-1])
    collection.upsert(faq, vectors)
    assert collection.search("重置密码")[0].id == "zh-account-01"


@folder_only
def test_a_cross_encoder_reorders_the_candidates(holding):
    collection = holding(
        ["people live live live many", "Berlin has a population of 3.5 million.", "Cats purr."]
    )
    query = "How many people live in Berlin?"
    assert collection.search(query)[0].id == "0"
    assert ids(collection.search(query, k=1, rerank="cross-encoder/ms-marco-MiniLM-L6-v2")) == ["1"]
    with pytest.raises(ModelError, match="no cross-encoder"):
        collection.search(query, rerank="sentence-transformers/all-MiniLM-L6-v2")


def test_duplicates_are_found_among_thousands_and_do_not_chain(store):
    rng = np.random.default_rng(0)
    originals = rng.normal(size=(4000, 32))
    chain = [np.pad([math.cos(angle), math.sin(angle)], (0, 30)) for angle in (0, 0.25, 0.5)]
    vectors = np.vstack(
        [originals, originals[:100] + 0.05 * rng.normal(size=(100, 32)), chain, np.zeros((2, 32))]
    )
    own = store.create("own", encoder=None, dim=32)
    own.upsert([{"id": str(number)} for number in range(len(vectors))], vectors)
    assert sorted([int(each.id) for each in group] for group in own.duplicates()) == [
        *([n, 4000 + n] for n in range(100)),
        [4100, 4101],
    ]


def test_one_hot_vectors_are_standardised_like_any_others(store):
    own = store.create("own", encoder=None, dim=10)
    own.upsert([{"id": str(number)} for number in range(10)], np.eye(10))
    assert own.search("word", vector=np.eye(10)[3])[0].parts["cosine"] == pytest.approx(3)


def test_no_query_is_an_error(shop):
    with pytest.raises(InputError, match="None"):
        shop.search(None)


def test_one_vector_does_not_make_different_texts_duplicates(store):
    own = store.create("own", encoder=None, dim=2)
    texts = ["新楼盘今日开售", "主队赢得决赛", "新楼盘今日开售（图）", "主队赢得了决赛"]
    own.upsert([{"id": str(number), "text": text} for number, text in enumerate(texts)], [[1, 0]] * 4)
    assert [ids(group) for group in own.duplicates()] == [["0", "2"], ["1", "3"]]
    assert [len(group) for group in own.duplicates(min_overlap=0)] == [4]


@folder_only
def test_searches_that_run_together_each_get_their_own_answer_or_error(store, faq):
    collection = store.create("together")
    collection.upsert(faq)
    asked = [
        (
            record["text"],
            1 + place % 5,
            ("hybrid", "cosine", "euclidean", "bm25")[place % 4],
            {"lang": "zh"} if place % 3 else None,
        )
        for place, record in enumerate(faq)
    ]
    with ThreadPoolExecutor(32) as pool:
        futures = [
            (pool.submit(collection.search, *each), pool.submit(collection.search, [1.0])) for each in asked
        ]
    for each, (good, bad) in zip(asked, futures, strict=True):
        assert good.result() == collection.search(*each)
        assert isinstance(bad.exception(), InputError)


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("iphone", {"1": ["iPhone"], "0": ["iPhone"]}),
        ("iPhone15", {"0": ["iPhone15"], "1": ["iPhone", "15"]}),
        ("1234", {"2": ["1234"]}),
        ("14", {}),
        ("B2B", {}),
    ],
)
def test_letters_and_digits_are_found_whether_or_not_a_space_parts_them(holding, query, found):
    collection = holding(
        ["iPhone15手机壳", "iPhone 15 充电器", "😀 order SKU-1234", "3.14, H2O and ab14cd56ef"]
    )
    hits = collection.search(query, rank_by="bm25")
    assert {hit.id: [hit.text[slice(*span)] for span in hit.matches] for hit in hits} == found
    assert ids(hits) == list(found)


def test_a_collection_holds_an_id(holding):
    collection = holding(["cat"])
    assert ("0" in collection, "cat" in collection) == (True, False)
