from contextlib import nullcontext

import pytest

import textkin
from tests.indexer.lite import folder_only
from textkin.errors import ConflictError, InputError


@folder_only
@pytest.mark.parametrize("spec", ["sbert,whiten=16", "word2vec", "tfidf"])
def test_a_backup_and_an_export_answer_as_the_original(store, tmp_path, faq, sentences, spec):
    original = store.create("faq", spec)
    original.upsert([*faq, {"id": "long", "text": "\u2028".join(sentences[::2])}])
    original.delete(where={"topic": "app"})
    store.backup(tmp_path / "backup")
    assert store.export_collection("faq", tmp_path / "faq.jsonl") == 181
    with textkin.Store(tmp_path / "backup") as backup:
        for copy in (backup["faq"], backup.import_collection("again", tmp_path / "faq.jsonl")):
            assert list(copy) == list(original)
            assert copy.search("退款 refund", k=200) == original.search("退款 refund", k=200)
    with pytest.raises(ConflictError):
        store.backup(tmp_path / "backup")
    with pytest.raises(ConflictError):
        store.import_collection("faq", tmp_path / "faq.jsonl")


@pytest.mark.parametrize(
    ("keep", "message"),
    [(slice(-1), "1 of its 2 records"), (slice(1, None), "line 1: this is not as"), (slice(0), "line 1")],
)
def test_a_broken_export_imports_nothing(store, tmp_path, keep, message):
    store.create("own", encoder=None, dim=1).upsert([{"id": "a"}, {"id": "b"}], [[1], [2]])
    store.export_collection("own", path := tmp_path / "own.jsonl")
    path.write_text("\n".join(path.read_text().splitlines()[keep]))
    with pytest.raises(InputError, match=message):
        store.import_collection("copy", path)
    assert list(store) == ["own"]


@folder_only
def test_the_old_encoder_serves_and_takes_writes_until_the_new_is_ready(store, sbert, faq):
    store.create("faq", "tfidf").upsert(faq)
    with textkin.Store(store.location) as other:
        served = other["faq"]

        def meanwhile(count):
            if count == len(faq):
                assert (served.info().encoder, served.search("重置密码")[0].id) == ("tfidf", "zh-account-01")
                served.upsert([{"id": "new", "text": "企鹅"}, {**faq[1], "text": "长颈鹿"}])
                served.delete([faq[0]["id"]])

        store.reencode("faq", sbert, lambda *_: nullcontext(meanwhile))
        assert [hits[0].id for hits in served.search_many(["penguin", "giraffe"])] == ["new", faq[1]["id"]]
        assert (len(served), served.get([faq[0]["id"]]), list(other), served.check()) == (
            200,
            [],
            ["faq"],
            [],
        )


@folder_only
def test_a_failed_reencoding_changes_nothing(store, faq):
    store.create("faq", "tfidf").upsert(faq[:5])
    with pytest.raises(InputError, match="too few"):
        store.reencode("faq", "sbert,whiten=64")
    assert (store["faq"].info().encoder, len(store["faq"]), list(store)) == ("tfidf", 5, ["faq"])


@folder_only
def test_reencoding_takes_up_a_changed_file_in_every_process(store, tmp_path):
    (words := tmp_path / "stop.txt").write_text("cat")
    spec = f"tfidf,stopwords={words}"
    store.create("pets", spec).upsert([{"id": "1", "text": "cat dog"}])
    with textkin.Store(store.location) as other:
        assert not other["pets"].search("cat")[0].known
        words.write_text("bird")
        store.reencode("pets", spec)
        assert other["pets"].search("cat")[0].known


def test_an_export_replaces_an_earlier_one_and_no_other_file(store, tmp_path):
    (source := tmp_path / "faq.jsonl").write_text('{"text": "mine"}')
    store.index_files("faq", source, "tfidf")
    with pytest.raises(InputError, match="no earlier export"):
        store.export_collection("faq", source)
    assert source.read_text() == '{"text": "mine"}'
    (link := tmp_path / "latest").symlink_to("copy.jsonl")
    assert [store.export_collection("faq", link) for _ in "12"] == [1, 1]
    assert link.is_symlink()
    with pytest.raises(InputError, match="collections import"):
        store.index_files("faq", tmp_path / "copy.jsonl")
