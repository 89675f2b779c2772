import json
import os
import sys

import numpy as np
import pytest
from scipy.sparse import load_npz

import textkin
from tests.support import MINILM, run

pytestmark = pytest.mark.large_model


def test_index_then_search(tmp_path):
    (tmp_path / "faq.csv").write_text(
        "id,问题,year\n007,如何重置密码,2024\n8,退款多久到账,2019\n,,\n", encoding="gb18030"
    )
    assert "2 added" in run("index", "常见问题", "faq.csv").stderr
    assert "2 unchanged.\nSkipped rows without text: 1" in run("index", "常见问题", "faq.csv").stderr
    first, fields = run("search", "常见问题", "怎么重置密码").stdout.splitlines()[2:4]
    assert (first.split()[-2:], fields.strip()) == (["007", "如何重置密码"], "year: 2024")
    assert "these fields:\n  year: 20" in run("search", "常见问题", "x", "--where", '{"yaer": 2024}').stderr
    for forgetful in (["index", "faq.csv", "faq.csv"], ["search", "密码"]):
        assert "was taken as the name" in run(*forgetful, ok=False).stderr
    [hit] = json.loads(
        run("search", "常见问题", "forgot my login", "--json", "--where", '{"year": {"$lt": 2020}}').stdout
    )
    assert (hit["id"], hit["metadata"]) == ("8", {"year": 2019})
    assert [(info["name"], info["records"]) for info in json.loads(run("collections", "--json").stdout)] == [
        ("常见问题", 2)
    ]
    assert (
        "Leave out the encoder"
        in run("index", "常见问题", "faq.csv", "--encoder", f"sbert:{MINILM}", ok=False).stderr
    )
    run("collections", "drop", "常见问题", input="n\n", ok=False)
    run("collections", "drop", "常见问题", "--yes")
    assert json.loads(run("collections", "--json").stdout) == []


def test_generated_ids_survive_edits_and_never_collide(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "lines.txt").write_text("same\nsame\nother\n")
        run("index", "lines", f"{folder}/lines.txt", "--keep")
    (tmp_path / "a" / "lines.txt").write_text("new\nsame\nsame\nother\n")
    assert (
        "holds 8 records: 2 added, 0 replaced, 3 unchanged"
        in run("index", "lines", "a/lines.txt", "-", input="piped\n").stderr
    )


def test_index_tells_which_column_it_reads_and_what_it_leaves_behind(tmp_path):
    (tmp_path / "faq.csv").write_text("问题,备注\n怎么付款,可以用花呗\n", encoding="utf-8")
    first = run("index", "faq", "faq.csv", "--encoder", "tfidf").stderr
    assert "the text is '问题', and not '备注'" in first
    assert "--sync" not in first
    assert (
        "1 removed" in run("index", "faq", "faq.csv", "--text-field", "问题", "--text-field", "备注").stderr
    )


def test_a_bad_row_anywhere_writes_nothing(tmp_path):
    rows = [json.dumps({"id": str(number % 5000), "text": "words"}) for number in range(5001)]
    (tmp_path / "rows.jsonl").write_text("\n".join(rows))
    assert "rows.jsonl, line 5001: the id '0'" in run("index", "rows", "rows.jsonl", ok=False).stderr
    assert json.loads(run("collections", "--json").stdout) == []


def test_stored_text_cannot_steer_the_terminal():
    run("index", "odd", "-", input="[bold]hello[/nope] \x1b[2J there\n")
    shown = run("search", "odd", "hello").stdout
    assert "[bold]hello[/nope]" in shown
    assert "\x1b" not in shown


def test_embed_prints_or_saves(tmp_path, sbert):
    texts = ["如何重置密码", "reset my password"]
    (tmp_path / "texts.txt").write_text("\n".join(texts), encoding="utf-8")
    run("embed", "--file", "texts.txt", "--output", "vectors.npy")
    printed = [json.loads(line)["vector"] for line in run("embed", *texts).stdout.splitlines()]
    for matrix in (printed, np.load(tmp_path / "vectors.npy")):
        np.testing.assert_allclose(matrix, sbert.encode(texts), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search", "faq", "x", "--store", "typo"], "no store in"),
        (["search", "nope", "x"], "no collection 'nope'"),
        (["search", "own", "x", "--where", "{lang: zh}"], "--where is not JSON"),
        (["index", "faq", "absent.txt"], "absent.txt: it cannot be read"),
        (["index", "../faq", "absent.txt"], "cannot name a collection"),
        (["serve", "--host", "0.0.0.0"], "anyone who reaches"),
        (["embed"], "Give texts or files"),
    ],
)
def test_mistakes_get_one_clear_line(tmp_path, arguments, message):
    with textkin.Store() as store:
        store.create("own", encoder=None, dim=2)
    assert message in run(*arguments, ok=False).stderr
    assert not (tmp_path / "typo").exists()


def test_a_cached_model_needs_no_network_and_no_torch():
    run("index", "faq", "-", input="hello\n")
    script = """
import sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
import textkin
assert not {"numpy", "faiss", "onnxruntime", "flask"} & set(sys.modules)
hit = textkin.Store()["faq"].search("hi")[0]
print(hit.text, textkin.load_encoder("sbert,device=cpu").dim, "torch" in sys.modules)
"""
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    assert run("-c", script, command=[sys.executable], env=environment).stdout == "hello 384 False\n"


def test_embed_keeps_sparse_vectors_sparse(tmp_path):
    expected = textkin.load_encoder("tfidf").encode(["如何 reset"])
    run("embed", "如何 reset", "--encoder", "tfidf", "-o", "vectors.npz")
    assert (load_npz(tmp_path / "vectors.npz") != expected).nnz == 0
    assert (
        json.loads(run("embed", "如何 reset", "--encoder", "tfidf").stdout)["vector"]["indices"]
        == expected.indices.tolist()
    )


def test_doctor_names_the_compiled_models(sbert):
    assert f"{sbert.spec.model}: int8" in run("doctor").stdout


def test_every_way_to_search_and_manage(tmp_path):
    def found(*arguments):
        return [hit["text"] for hit in json.loads(run("search", "notes", *arguments, "--json").stdout)]

    lines = ["Reset my password", "reset my password!", "Track my parcel"]
    (tmp_path / "notes.txt").write_text("\n".join(lines))
    [group] = json.loads(run("dedupe", "notes.txt", "--json", "--min-cosine", 0.9).stdout)
    assert [each["text"] for each in group] == lines[:2]
    run("index", "first", "notes.txt", "--encoder", "tfidf")
    run("collections", "export", "first", "first.jsonl")
    run("collections", "import", "notes", "first.jsonl")
    run("collections", "reencode", "notes", "--encoder", "sbert")
    assert found("快递", "-k", 1) == found("parcels", "--rank-by", "bm25") == lines[2:]
    assert found("reset parcel", "--all-terms") == found("volcano", "--min-cosine", 0.6, "--exact") == []
    [first] = json.loads(run("search", "notes", lines[0], "--rank-by", "cosine", "-k", 1, "--json").stdout)
    assert found("--like", first["id"]) == lines[1:]
    assert len(run("search", "notes", "--queries", "notes.txt", "--json").stdout.splitlines()) == 3
    assert "Groups: 1." in run("dedupe", "notes", "--min-cosine", 0.9).stderr
    run("collections", "backup", "copy")
    assert run("collections", "check", "--store", "copy").stderr == "first: ok\nnotes: ok\n"


def test_standard_input_in_a_stated_format_and_sync(tmp_path):
    command, table = ("index", "c", "-", "--encoder", "tfidf"), "id,text\n007,piped\n"
    assert "--format csv" in run(*command, input=table, ok=False).stderr
    assert json.loads(run(*command, "--format", "csv", "--json", input=table).stdout)["added"] == 1
    assert "one pipe from another" in run(*command, "--sync", input="words", ok=False).stderr
    (tmp_path / "notes").mkdir()
    for name in "a.md", "b.md", ".hidden":
        (tmp_path / "notes" / name).write_text(name)
    assert "Skipped hidden files and folders: 1\n  notes/.hidden" in run("index", "c", "notes").stderr
    (tmp_path / "notes" / "a.md").unlink()
    said = run("index", "c", "notes", "--sync").stderr
    assert "c holds 2 records: 0 added, 0 replaced, 1 unchanged, 1 removed." in said
