"""Long records are found by the right passage, which says where it stands."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import textkin
from tests.indexer.lite import folder_only
from tests.support import unrated
from textkin.errors import ConflictError, InputError
from textkin.indexer.search.bm25 import QueryTerms
from textkin.indexer.search.selection import top_passages, within_cap

MANUAL = "# Washer\n\n## Codes\n\n{}\n\n## 保养\n\n### 滤网\n\n每月清洗一次。\n\n## Care\n\n{}\n".format(
    "\n".join(f"- E{code}: the pump is blocked." for code in range(4400, 4440))
    + "\n\n### More\n\n- F5: no heat.\n- UE: spread the load.",
    "\n\n".join(
        f"Wipe the {part} with a damp cloth after each wash, and let it dry." for part in ("door", "drum")
    ),
)


class Letters(textkin.Encoder):
    """Counts letters, and remembers what it was asked to encode."""

    spec, dim = textkin.Spec("letters"), 32

    def __init__(self):
        self.seen = []

    def embed_batch(self, texts, role):
        self.seen += texts
        counts = [np.bincount([ord(each) % 32 for each in text], minlength=32) for text in texts]
        return textkin.Embedding.of(np.array(counts, np.float32))


@pytest.fixture(scope="module")
def shelf(new_store, tmp_path_factory, sbert):
    folder = tmp_path_factory.mktemp("manuals")
    (folder / "washer.md").write_text(MANUAL, encoding="utf-8")
    with new_store(folder / "store") as store:
        store.index_files("manuals", folder / "washer.md", sbert, home=folder, passage_tokens=32)
        store["manuals"].upsert(
            [{"id": "note", "text": "The pump was replaced in May.", "metadata": {"kind": "note"}}]
        )
        yield store


@pytest.mark.parametrize(
    ("rank_by", "all_terms"), [("hybrid", False), ("bm25", False), ("cosine", True), ("euclidean", True)]
)
def test_the_passage_holds_the_code_and_cites_its_line(shelf, rank_by, all_terms):
    hit = shelf["manuals"].search("E4427", rank_by=rank_by, all_terms=all_terms)[0]
    assert "E4427: the pump is blocked." in hit.excerpt.splitlines()
    assert (hit.headings, hit.page, hit.text[slice(*hit.passage)]) == (["Washer", "Codes"], None, hit.excerpt)
    assert MANUAL.splitlines()[hit.line - 1] == f"- {hit.excerpt.splitlines()[0]}"
    assert [hit.text[slice(*span)] for span in hit.matches] == ["E4427"]


@pytest.mark.parametrize("query", ["F5", "it shows F5 and the pump is blocked", "显示UE怎么办", "E4427 help"])
def test_a_code_that_one_passage_holds_is_a_sure_hit(shelf, query):
    [hit] = shelf["manuals"].search(query, 1)
    assert re.search("F5|UE|E4427", query)[0] in hit.excerpt
    assert hit.confidence >= 0.8
    [other] = shelf["manuals"].search(query, 1, where={"kind": "note"})
    assert other.confidence < 0.8


def test_headings_count_for_the_passages_under_them(shelf, sbert):
    manuals = shelf["manuals"]
    [care] = manuals.search("washer care drum", 1, all_terms=True)
    assert (care.excerpt[:13], care.headings) == ("Wipe the drum", ["Washer", "Care"])
    assert care.cosine == pytest.approx(
        textkin.similarity("washer care drum", f"Washer\nCare\n{care.excerpt}", sbert).cosine, abs=1e-5
    )
    assert [hit.excerpt[:4] for hit in manuals.search("care", rank_by="bm25", per_record=5)] == ["Care"]
    assert manuals.search("滤网")[0].headings == ["Washer", "保养", "滤网"]
    # A record must have every word, though no one passage need.
    assert [hit.id for hit in manuals.search("pump drum", all_terms=True)] == ["washer.md"]


@pytest.mark.parametrize("rank_by", ["hybrid", "cosine", "euclidean", "bm25"])
def test_per_record_keeps_each_record_s_best(shelf, rank_by):
    def search(**options):
        return shelf["manuals"].search("blocked pump", rank_by=rank_by, **options)

    every = search(k=99, per_record=99)
    assert len({(hit.id, hit.passage) for hit in every}) == len(every) > 10
    dropped = [hit for hit in every if hit.id == "washer.md"][3:]
    assert search(per_record=3) == [hit for hit in every if hit not in dropped]
    assert search(k=1) == every[:1]
    least = sorted(hit.cosine for hit in every)[-5] - 1e-4
    assert unrated(search(per_record=9, min_cosine=least)) == unrated(h for h in every if h.cosine >= least)


def test_the_whole_text_can_be_left_out(shelf):
    [whole], [bare] = (shelf["manuals"].search("E4401", 1, omit_text=each) for each in (False, True))
    assert vars(bare) == vars(whole) | {"text": ""}
    with pytest.raises(InputError, match="per_record"):
        shelf["manuals"].search("E4401", per_record=0)


def test_an_export_carries_outlines_and_the_size_of_passages(shelf, tmp_path):
    shelf.export_collection("manuals", path := tmp_path / "manuals.jsonl")
    with textkin.Store(tmp_path / "copy") as other:
        copy = other.import_collection("manuals", path)
        assert copy.info() == shelf["manuals"].info()
        for ours, theirs in zip(
            *(each.search("drum", per_record=3) for each in (copy, shelf["manuals"])), strict=True
        ):
            assert (ours.excerpt, ours.headings, ours.line) == (theirs.excerpt, theirs.headings, theirs.line)
            assert ours.score == pytest.approx(theirs.score, abs=0.01)
        header, *records = map(json.loads, path.read_text(encoding="utf-8").splitlines())
        for outline in ({"lines": [5, -9]}, {"headings": [[0, 1, 2]]}, {"pages": [0.5]}, []):
            path.write_text(
                "\n".join(map(json.dumps, [header, records[0] | {"outline": outline}, records[1]]))
            )
            with pytest.raises(InputError, match="line 2"):
                other.import_collection("broken", path)


def test_an_edit_encodes_only_the_passages_that_changed(store):
    rows = [f"| {number} | part {number * 7} |" for number in range(600)]
    parts = store.create("parts", encoder := Letters(), passage_tokens=64)
    parts.upsert([{"id": "list", "text": "\n".join(["| n | name |", "|---|---|", *rows])}])
    first, encoder.seen = len(encoder.seen), []
    edited = {"id": "list", "text": parts.get(["list"])[0].text.replace("| 9 |", "| 8b | new |\n| 9 |")}
    parts.upsert([edited])
    assert 1 <= len(encoder.seen) <= 5 < first / 10
    store.create("fresh", encoder, passage_tokens=64).upsert([edited])
    kept, fresh = (store[name].search("new", 99, "cosine", per_record=99) for name in ("parts", "fresh"))
    assert unrated(kept) == unrated(fresh)


def test_a_long_record_takes_variants_and_new_metadata_without_being_encoded_again(store, tmp_path):
    (tmp_path / "washer.md").write_text(MANUAL, encoding="utf-8")
    store.index_files("manuals", tmp_path / "washer.md", encoder := Letters(), home=tmp_path)
    manuals, encoder.seen = store["manuals"], []
    record = manuals.add_variant("washer.md", "laundry handbook")
    manuals.upsert(
        [vars(manuals.get([record.id])[0]) | {"metadata": {"year": 2026}, "variants": ["laundry handbook"]}]
    )
    assert encoder.seen == ["laundry handbook"]
    first, *others = manuals.search("laundry handbook", per_record=9)
    assert (first.variant, first.line) == ("laundry handbook", 1)
    assert all(hit.variant is None and hit.line > 1 for hit in others)


@folder_only
def test_the_size_of_passages_is_the_collection_s(store, tmp_path):
    (path := tmp_path / "washer.md").write_text(MANUAL, encoding="utf-8")
    store.index_files("manuals", path, "tfidf")
    before = store["manuals"].search("E4427", rank_by="cosine")[0].excerpt
    with pytest.raises(ConflictError, match="reencode manuals --passage-tokens 32"):
        store.index_files("manuals", path, passage_tokens=32)
    [hit] = store.reencode("manuals", passage_tokens=32).search("E4427", rank_by="cosine")
    assert ("E4427" in hit.excerpt, hit.headings) == (True, ["Washer", "Codes"])
    assert len(hit.excerpt) < len(before) / 3
    for wrong in (
        {"passage_tokens": 3},
        {"passage_tokens": "64"},
        {"passage_tokens": 64, "encoder": None, "dim": 2},
    ):
        with pytest.raises(InputError, match="passage"):
            store.create("wrong", **wrong)


@folder_only
def test_the_whole_record_supports_its_passage(store):
    def page(topic):
        return (
            f"# Dosage\n\nTake two a day.\n\n# About\n\n{topic} relieves pain. " + "It is sold widely. " * 14
        )

    drugs = store.create("drugs", "tfidf", passage_tokens=32)
    drugs.upsert([{"id": "a", "text": page("Aspirin")}, {"id": "b", "text": page("Ibuprofen")}])
    hits = drugs.search("ibuprofen dosage", rank_by="bm25", per_record=9)
    assert [hit.id for hit in hits if hit.headings == ["Dosage"]] == ["b", "a"]


@folder_only
def test_a_program_s_text_stays_whole_up_to_twice_the_size(store):
    texts = store.create("texts", "tfidf", passage_tokens=32)
    texts.upsert({"id": str(count), "text": "It is sold widely. " * count} for count in (12, 13))
    ids = [hit.id for hit in texts.search("sold", per_record=9)]
    assert ids.count("12") == 1 < ids.count("13")


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 9)), min_size=1),
    st.integers(1, 8),
    st.integers(1, 4),
)
def test_a_shortlist_holds_the_best_passages_under_the_cap(pairs, k, cap):
    owners, scores = np.array(sorted(pairs, key=lambda pair: pair[0])).T
    order = sorted(range(len(pairs)), key=lambda place: -scores[place])
    capped = [at for rank, at in enumerate(order) if (owners[order[:rank]] == owners[at]).sum() < cap]
    assert np.flatnonzero(within_cap(scores, owners, cap)).tolist() == sorted(capped)
    assert {*capped[:k]} <= {*top_passages(scores.astype(float), owners, k, cap).tolist()}


@pytest.mark.parametrize(
    ("query", "is_named"),
    [("error 404", True), ("annual leave 2026", False), ("a £237 hotel", False), ("报销 318 元", False)],
)
def test_a_year_a_price_and_a_count_are_no_identifiers(query, is_named):
    terms = QueryTerms(query, hybrid=True)
    weights = terms.weigh({each: np.ones(len(ids)) for each, (ids, _) in terms.fields.items()}, 100, 50)
    assert bool(weights.named) == is_named
