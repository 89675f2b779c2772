"""An FAQ: variants, answers, confidence, and the queries that got no answer."""

from contextlib import nullcontext

import numpy as np
import pytest

import textkin
from tests.indexer.lite import folder_only
from tests.support import cosines
from textkin.errors import InputError, NotFoundError
from textkin.indexer.search.entries import Space, units

pytestmark = pytest.mark.large_model

ENTRIES = [
    {
        "id": "refund",
        "text": "How long does a refund take?",
        "variants": ["退款多久到账", "when will I be paid back"],
        "metadata": {"answer": "Five working days, or one with Alipay."},
    },
    {"id": "password", "text": "如何重置密码", "metadata": {"答案": "点击登录页的链接，输入短信验证码。"}},
    {"id": "parcel", "text": "How do I track my order?"},
    {"id": "error", "text": "The app shows E4012 at checkout"},
    {"id": "other", "text": "The app shows E4021 at checkout"},
]


@pytest.fixture(scope="module")
def granite():
    return textkin.load_encoder("granite")


@pytest.fixture
def entries(store, granite):
    collection = store.create("faq", granite)
    collection.upsert(ENTRIES)
    return collection


@pytest.fixture(scope="module")
def demo(new_store, tmp_path_factory, granite, faq):
    with new_store(tmp_path_factory.mktemp("demo")) as store:
        store.create("demo", granite).upsert(faq)
        yield store["demo"]


@pytest.mark.parametrize("rank_by", ["hybrid", "cosine", "euclidean"])
def test_an_entry_appears_once_with_the_true_figures_of_its_nearest_wording(entries, granite, rank_by):
    hits = entries.search("退款几天能到", rank_by=rank_by)
    wording, query = granite.encode(["退款多久到账", "退款几天能到"])
    assert sorted(hit.id for hit in hits) == sorted(entry["id"] for entry in ENTRIES)
    assert (hits[0].id, hits[0].variant, hits[0].text) == ("refund", "退款多久到账", ENTRIES[0]["text"])
    assert hits[0].cosine == pytest.approx(cosines(wording[None], query)[0], abs=0.02)
    assert hits[0].euclidean == pytest.approx(np.linalg.norm(wording - query), abs=0.02)
    assert entries.search("How long does a refund take?", 1, rank_by)[0].variant is None


@pytest.mark.parametrize("rank_by", ["hybrid", "bm25"])
def test_words_of_variants_and_answers_are_found(entries, rank_by):
    found = [entries.search(query, 1, rank_by)[0] for query in ("paid", "Alipay", "验证码", "E4012", "e4021")]
    assert [hit.id for hit in found] == ["refund", "refund", "password", "error", "other"]
    assert found[1].metadata == ENTRIES[0]["metadata"]


def test_a_changed_answer_or_variant_takes_effect(entries):
    changed = ENTRIES[0] | {"variants": ["reimbursement"], "metadata": {"answer": "By cheque."}}
    assert entries.upsert([changed]).replaced == 1
    found = [
        len(entries.search(word, rank_by="bm25")) for word in ("Alipay", "paid", "cheque", "reimbursement")
    ]
    assert found == [0, 0, 1, 1]
    assert entries.upsert(entries.get(["refund"])).unchanged == 1


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Wi-Fi setup", "wifi"),
        ("wifi setup", "Wi-Fi"),
        ("e-mail setup", "email"),
        ("Node.js guide", "nodejs"),
        ("C++17 features", "C++"),
        ("item AB-1234", "AB1234"),
        ("item AB1234", "AB-1234"),
        ("Release 2.4.1", "v2.4.1"),
        ("Release v2.4.1", "2.4.1"),
        ("日本語のテストです", "テスト"),
        ("학교에서", "학교"),
    ],
)
def test_spellings_meet(store, text, query):
    collection = store.create("words", None, 1)
    collection.upsert([{"id": "a", "text": text}, {"id": "b", "text": "item 99 setup"}], [[1], [1]])
    for all_terms in (False, True):
        assert [hit.id for hit in collection.search(query, all_terms=all_terms)] == ["a"]


def test_an_everyday_word_does_not_outweigh_meaning(demo):
    for query, word in (("when do I get my money back", "refund"), ("where is my parcel", "order")):
        [hit] = demo.search(query, 1, where={"lang": "en"})
        assert word in f"{hit.text} {hit.metadata['answer']}".lower()


def test_a_query_off_the_subject_gets_no_sure_hit(demo):
    for query in ("weather in Paris", "jkljkl;", "今天股市涨了吗"):
        assert len(demo.search(query)) == 10
        assert demo.search(query, min_confidence=0.5) == []
    hits = demo.search("How do I reset my password?", where={"lang": "en"})
    assert hits[0].confidence > 0.5 > hits[1].confidence
    assert demo.search("How do I reset my password?", 1, where={"lang": "en"})[0].confidence == pytest.approx(
        hits[0].confidence, abs=1e-4
    )
    assert demo.neighbours(hits[0].id)[0].confidence is None
    with pytest.raises(InputError, match="Only a text query"):
        demo.search(np.ones(demo.info().dim), min_confidence=0.5)


def test_the_same_records_give_the_same_scores_however_they_came(store, granite, faq):
    records = [
        {"id": each["id"], "text": each["text"], "variants": [f"help: {each['text']}", each["text"][2:]]}
        for each in faq[::8]
    ]
    whole, piecemeal = store.create("whole", granite), store.create("piecemeal", granite)
    whole.upsert(records)
    piecemeal.upsert([{"id": each["id"], "text": each["text"]} for each in records] + ENTRIES)
    before = piecemeal.search("密码忘了")
    piecemeal.upsert(records[::-1])
    piecemeal.delete([each["id"] for each in ENTRIES])
    with textkin.Store(store.location) as again:  # Milvus keeps its statistics for a few seconds.
        first, second = (again[name].search("密码忘了") for name in ("whole", "piecemeal"))
    assert [hit.score for hit in second] == pytest.approx([hit.score for hit in first], abs=0.1)
    assert second[0].id == first[0].id
    assert second[0].score != pytest.approx(before[0].score, abs=0.1)


def test_variants_survive_an_export(store, entries, tmp_path):
    store.export_collection("faq", tmp_path / "faq.jsonl")
    copy = store.import_collection("copy", tmp_path / "faq.jsonl")
    assert list(copy) == list(entries)
    assert [hit.score for hit in copy.search("退钱")] == pytest.approx(
        [h.score for h in entries.search("退钱")]
    )


@pytest.mark.parametrize(
    "content",
    [
        "id,问题,相似问题,答案\n1,退款多久,钱何时退|多久到账,五天\n",
        'id,问题,相似问题,答案\n1,退款多久,"钱何时退\n多久到账",五天\n',
        "id,问题,variants,答案\n1,退款多久,钱何时退；多久到账,五天\n",
        "id,标准问题,相似问题1,相似问题2,相似问题3,答案\n1,退款多久,钱何时退,多久到账,,五天\n",
        "id,question,问题,相似问,答案\n1,退款多久,钱何时退,多久到账,五天\n",
        "id,问题,相似问法,答案\n1,退款多久,钱何时退,五天\n,,多久到账,\n,,无,\n",
        "id,question,问题,variants,答案\n1,,退款多久,钱何时退|-|多久到账,五天\n",
        "标准问题,相似问题,答案\n退款多久,钱何时退,五天\n退款多久,多久到账,五天\n",
        "id,问题,答案\n1,退款多久,五天\n1,钱何时退,五天\n1,多久到账,五天\n",
    ],
)
def test_variants_are_read_as_their_owners_keep_them(tmp_path, content):
    (tmp_path / "faq.csv").write_text(content)
    with textkin.Store(tmp_path / "store") as store:
        store.index_files("faq", tmp_path / "faq.csv", "tfidf")
        [record] = store["faq"]
    assert (record.text, record.variants) == ("退款多久", ["钱何时退", "多久到账"])
    assert record.metadata["答案"] == "五天"
    assert record.metadata.keys() <= {"答案", "问题"}


def test_a_ticket_is_found_by_its_title_its_problem_and_its_solution(tmp_path):
    (tmp_path / "t.csv").write_text(
        "标题,问题描述,解决方案\n无法打印,纸张卡住,更换硒鼓\n登录失败,密码过期,联系管理员\n"
    )
    with textkin.Store(tmp_path / "store") as store:
        store.index_files("t", tmp_path / "t.csv", "tfidf")
        for query in ("打印", "纸张", "硒鼓"):
            assert store["t"].search(query, 1)[0].text == "无法打印\n纸张卡住"


def test_an_added_variant_stays_when_the_file_is_indexed_again(store, granite, tmp_path):
    (path := tmp_path / "faq.csv").write_text(
        "id,question,variants\n1,Track my order,old wording\n2,Refunds,\n"
    )
    store.index_files("faq", path, granite)
    assert store["faq"].add_variant("1", "包裹在哪").variants == ["old wording", "包裹在哪"]
    path.write_text("id,question,variants\n1,Track an order,new wording\n2,Refunds,\n")
    store.index_files("faq", path, sync=True)
    assert store["faq"].get(["1"])[0].variants == ["new wording", "包裹在哪"]
    assert store["faq"].search("包裹在哪", 1)[0].variant == "包裹在哪"

    store["faq"].add_variant("2", "退款")
    path.write_text("id,question\n1,Track an order\n")
    store.index_files("faq", path, sync=True)
    assert "2" not in store["faq"]
    with pytest.raises(NotFoundError, match="no record '2'"):
        store["faq"].add_variant("2", "退款")
    with pytest.raises(InputError, match="cannot take this"):
        store["faq"].add_variant("1", " ")


def test_an_added_variant_follows_its_question_when_ids_are_renumbered(store, granite, tmp_path):
    (path := tmp_path / "faq.csv").write_text("id,question,answer\n1,Refund time?,Five days\n")
    store.index_files("faq", path, granite)
    store["faq"].add_variant("1", "money back")
    path.write_text("id,question,answer\n1,Gift cards?,No\n2,Refund time?,Five days\n")
    store.index_files("faq", path)
    assert [record.variants for record in store["faq"]] == [[], ["money back"]]


@folder_only
@pytest.mark.parametrize("ids", [("id,", "1,", "2,", "3,"), ("",) * 4], ids=["with ids", "without"])
@pytest.mark.parametrize(
    ("old", "new", "stays"),
    [
        ("How long does a refund take?,Five days", "How long do refunds take?,About a week", True),
        ("退款多久到账,三天", "退款一般多久能到账,一周以内", True),
        ("How do I reset my password?,Use the link", "How do I close my account?,Write to us", False),
        ("怎么开发票,在订单页", "怎么改地址,联系客服", False),
    ],
)
def test_an_added_variant_stays_when_question_and_answer_are_reworded(
    store, tmp_path, ids, old, new, stays, caplog
):
    def index(row):
        lines = ["question,answer", row, "Where is my parcel?,See Orders", "Can I pay by card?,Yes"]
        (tmp_path / "faq.csv").write_text(
            "\n".join(map(str.__add__, ids, lines, strict=True)), encoding="utf-8"
        )
        store.index_files("faq", tmp_path / "faq.csv", "tfidf")
        return next(each for each in store["faq"] if row.startswith(each.text))

    first = index(old)
    store["faq"].add_variant(first.id, "a customer's words")
    assert index(new).variants == ["a customer's words"] * stays
    assert ("a customer's words" in caplog.text) == (not stays and bool(ids[0]))


def test_an_added_variant_can_be_taken_back(entries):
    record = next(iter(entries))
    entries.add_variant(record.id, "zebra crossing")
    assert entries.remove_variant(record.id, "zebra crossing") == record
    assert not entries.search("zebra", rank_by="bm25")
    with pytest.raises(textkin.NotFoundError, match="was not added"):
        entries.remove_variant(record.id, record.text)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("工单号,问题描述,状态\nA1,打印机卡纸,新建", "打印机卡纸"),
        ("Ticket ID,Subject,Description\nA1,Printer,It jams", "Printer\nIt jams"),
    ],
)
def test_a_ticket_s_usual_headings_need_no_option(tmp_path, content, text):
    (tmp_path / "tickets.csv").write_text(content, encoding="utf-8")
    assert [row.text for row in textkin.dedupe(tmp_path / "tickets.csv", encoder="tfidf").rows] == [text]


def test_a_lead_among_a_few_records_is_not_taken_for_sure(store, granite):
    store.create("two", granite).upsert(ENTRIES[:2])
    assert store["two"].search("change my email", min_confidence=0.5) == []
    assert [hit.id for hit in store["two"].search("怎么重置密码", min_confidence=0.5)] == ["password"]


def test_unanswered_queries_are_kept_only_when_asked_for(store, entries):
    entries.search("weather in Paris")
    assert entries.unanswered() == []

    with textkin.Store(store.location, keep_unanswered=3) as keeping:
        for query in ("how tall is a gira", "how tall is a giraffe", "How long does a refund take?"):
            keeping["faq"].search(query)
        for query in ("weather in Paris", "weather in  Paris", "what is the weather in Paris"):
            keeping["faq"].search(query)
        [answered] = keeping["faq"].search("sourdough recipe", 1, min_confidence=1e-6)
        assert answered.confidence < 0.5
    groups = entries.unanswered()
    assert [[(query.text, query.count) for query in group.queries] for group in groups] == [
        [("weather in Paris", 2), ("what is the weather in Paris", 1)],
        [("how tall is a giraffe", 1)],
    ]
    assert (groups[0].count, list(store)) == (3, ["faq"])

    entries.add_variant("parcel", "how tall is a giraffe")
    assert len(entries.unanswered()) == 1
    with textkin.Store(store.location, keep_unanswered=1) as keeping:
        keeping["faq"].search("红烧肉怎么做")
    kept = [query.text for group in entries.unanswered() for query in group.queries]
    assert (len(kept), "红烧肉怎么做" in kept) == (2, True)
    store.drop("faq")
    assert store.create("faq", None, 1).unanswered() == []


@folder_only
def test_a_long_sheet_shows_progress_while_it_is_encoded(store, granite, tmp_path):
    (tmp_path / "rows.txt").write_text("\n".join(map(str, range(1100))))
    counts = []
    store.index_files("rows", tmp_path / "rows.txt", granite, progress=lambda *_: nullcontext(counts.append))
    assert counts[-2:] == [1024, 76]


@pytest.mark.parametrize("entries_count", [12, 60], ids=["few wordings", "many"])
def test_cosines_are_compared_under_the_inverse_of_the_wordings_covariance(entries_count):
    wordings = units(np.random.default_rng(0).normal(size=(entries_count, 3, 100)))
    sample = wordings.reshape(-1, 100)
    spread = (wordings - wordings.mean(axis=1, keepdims=True)).reshape(-1, 100)
    covariance, centred = spread.T @ spread, sample - sample.mean(axis=0)
    products = centred @ np.linalg.solve(covariance + np.trace(covariance) / 20 * np.eye(100), centred.T)
    points, lengths = Space.fit(sample, list(wordings)).project(sample), np.sqrt(products.diagonal())
    np.testing.assert_allclose(points @ points.T, products / np.outer(lengths, lengths), atol=1e-4)
