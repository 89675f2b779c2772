"""Files, collections, the command and the service."""

import csv
import json
import time
from io import BytesIO
from pathlib import Path

import pytest
import xlsxwriter
from typer.testing import CliRunner

import textkin
from textkin.cli.main import app
from textkin.errors import InputError, NotFoundError

ORDERS = [
    ["id", "商品", "数量", "日期", "label"],
    ["7", "HP 63XL ink", "007", "2024/3/5", "-5.50"],
    ["3", "", "2", "", "blank"],
    ["9", "=小米手环 NFC版", "1,200", "2024/12/25", ""],
    ["7", "hp 63xl ink!", "1", "", ""],
]
NAMED = ("orders.csv", "--text-field", "商品")


def command(*arguments):
    return CliRunner().invoke(app, [*arguments, "--encoder", "tfidf"], catch_exceptions=False)


@pytest.fixture(autouse=True)
def files(elsewhere, examples):
    for name, rows in {
        "orders.csv": ORDERS,
        "stock.csv": [["id", "text", "price"], ["s1", "小米手环8 NFC版", "289"], ["s2", "HP 63XL", "20"]],
        "examples.csv": [["text", "类别"], *examples],
    }.items():
        with Path(name).open("w", encoding="gb18030", newline="") as file:
            csv.writer(file).writerows(rows)


def test_match_keeps_every_row_and_cell_as_written_and_makes_no_store(read_csv):
    command("match", *NAMED, "stock.csv", "--csv", "out.csv")
    header, *rows = [[*read_csv("out.csv")[0]], *([*row.values()] for row in read_csv("out.csv"))]
    assert ",".join(header) == "id,text,match_id,match_text,cosine,confidence,数量,日期,label,match_price"
    assert [row[6:9] for row in rows] == [row[2:] for row in ORDERS[1:]]
    assert [(row[0], row[2], row[9]) for row in rows] == [
        ("7", "s2", "20"),
        ("3", "", ""),
        ("9", "s1", "289"),
        ("7", "s2", "20"),
    ]
    assert rows[2][1] == "'=小米手环 NFC版"
    assert not Path("textkin-data").exists()


def test_a_column_with_a_result_s_name_is_kept_beside_it(read_csv):
    done = command("classify", *NAMED, "--examples", "examples.csv", "--csv", "out.csv", "--json")
    assert [*read_csv("out.csv")[0]] == ["id", "text", "label", "confidence", "数量", "日期", "input_label"]
    assert json.loads(done.stdout)["rows"][1]["metadata"]["label"] == "blank"
    assert "Leave-one-out accuracy on 15 examples: 100.0%" in done.stderr


def test_cluster_shows_its_groups_and_writes_rows_and_a_map(read_csv):
    done = command("cluster", "examples.csv", "--clusters", "3", "--csv", "out.csv", "--report", "map.html")
    assert "password" in done.stdout
    assert [*read_csv("out.csv")[0]] == ["id", "text", "cluster", "keywords", "类别"]
    assert len({(row["cluster"], row["类别"]) for row in read_csv("out.csv")}) == 3
    assert Path("map.html").read_text(encoding="utf-8").count("<circle") == 15


def test_dedupe_writes_the_file_without_its_repeats(read_csv):
    command("dedupe", *NAMED, "-o", "out.csv")
    assert [*read_csv("out.csv")[0]] == ORDERS[0]
    assert [[each.lstrip("'") for each in row.values()] for row in read_csv("out.csv")] == ORDERS[1:4]


def test_dedupe_shows_the_dropped_rows_that_are_not_mere_copies():
    Path("in.txt").write_text("a cat\nA cat!\nthe red parcel came late\nthe red parcel came very late\n")
    done = command("dedupe", "in.txt", "--min-cosine", "0.7", "-o", "out.txt")
    assert Path("out.txt").read_text() == "a cat\nthe red parcel came late\n"
    assert "very" in done.stdout
    assert "cat" not in done.stdout


def test_a_data_frame_s_gaps_and_floats_make_plain_ids_and_labels():
    class NAType:
        pass

    rows = [{"id": id_, "text": "parcel"} for id_ in (7.0, float("nan"), None, NAType(), 0)]
    found = textkin.classify([*rows, NAType()], [("parcel", 1.0), ("refund", 2.0)], encoder="tfidf")
    assert [row.id for row in found] == ["7", "1", "2", "3", "0", "5"]
    assert [row.label for row in found] == ["1"] * 5 + [None]


def test_objects_lines_and_sheets_keep_their_form():
    objects = [
        {"n": [1], "text": "a cat"},
        {"n": None, "text": "A cat!"},
        {"text": "a dog", "day": "2024/3/5"},
    ]
    Path("in.json").write_text(json.dumps(objects))
    textkin.dedupe("in.json", encoder="tfidf").write_kept("out.jsonl")
    assert [*map(json.loads, Path("out.jsonl").read_text().splitlines())] == objects[::2]
    Path("in.txt").write_text("a cat\n\nA cat!\na dog\n")
    textkin.dedupe("in.txt", encoder="tfidf").write_kept("out.txt")
    assert Path("out.txt").read_text() == "a cat\na dog\n"
    with xlsxwriter.Workbook("in.xlsx") as book:
        for name, text in (("May", "a cat"), ("June", "A cat!")):
            sheet = book.add_worksheet(name)
            for line, row in enumerate([["Pets"], ["问题", "n"], [text, 1], [name, 2]]):
                sheet.write_row(line, 0, row)
    found = textkin.match("in.xlsx", "in.xlsx", sheet="May", match_sheet="June", encoder="tfidf")
    assert [row.match_text for row in found] == ["A cat!", None]
    kept = textkin.dedupe("in.xlsx", encoder="tfidf").kept
    assert [[*row.values()] for row in kept] == [
        ["a cat", "1", "May"],
        ["May", "2", "May"],
        ["June", "2", "June"],
    ]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("dedupe", *NAMED, "-o", "./orders.csv"), "Name a new file"),
        (("match", "examples.csv", "orders.csv", "--csv", "orders.csv"), "Name a new file"),
        (("dedupe", *NAMED, "-o", "out.xlsx"), "End its name in .csv"),
        (("cluster", *NAMED, "--csv", "out.xlsx"), "not a workbook"),
        (("match", "stock.csv", "orders.csv"), "with --match-text-field"),
        (("cluster", "missing.csv"), "no file or collection"),
    ],
)
def test_a_mistake_is_explained_and_the_input_is_untouched(arguments, said):
    before = Path("orders.csv").read_bytes()
    with pytest.raises((InputError, NotFoundError), match=said):
        command(*arguments)
    assert Path("orders.csv").read_bytes() == before


def test_a_collection_s_stored_vectors_serve(store):
    own = store.create("own", encoder=None, dim=2)
    own.upsert([{"id": id_} for id_ in "dcba"], [[1, 0], [0, 1], [1, 0.1], [0.1, 1]])
    found = textkin.cluster("own", store=store)
    assert [(row.id, row.cluster) for row in found] == [("d", 1), ("c", 2), ("b", 1), ("a", 2)]


def test_the_service_runs_each_job_on_json_files_and_collections(store, examples):
    store.index_files("examples", "examples.csv", "tfidf")
    service = textkin.create_app(store, encoders=["tfidf"])
    client = service.test_client()

    def finished(response):
        assert response.status_code == 202, response.json
        while (job := client.get(f"/v1/jobs/{response.json['id']}").json)["status"] in ("queued", "running"):
            time.sleep(0.01)
        return job["result"] or job["error"]

    def post(job, **body):
        return finished(client.post(f"/v1/{job}", json=body))

    def put(path):
        return finished(client.put(f"/v1/{path}", data=Path("orders.csv").read_bytes()))

    expected = json.loads(textkin.match(["late parcel"], store["examples"], 2).to_json())
    assert post("match", rows=["late parcel"], partners="examples", k=2) == expected
    taught = [{"text": text, "label": label} for text, label in examples]
    assert (
        post("classify", rows=[{"id": "a", "text": "退款"}], examples=taught)["rows"][0]["label"] == "refund"
    )
    grouped = post("cluster", rows="examples", report=True, csv=True)
    assert (len(grouped["clusters"]), grouped["report"].count("<circle"), grouped["csv"].count("\n")) == (
        3,
        15,
        16,
    )
    assert len(post("dedupe", rows=["a cat", "A cat!"])["groups"]) == 1
    assert put("dedupe/orders.csv?text_field=商品")["rows"][3]["duplicate_of"] == "7"
    assert put("classify/orders.csv?text_field=商品&examples=examples")["tested"] == 15
    assert put("match/orders.csv?text_field=商品&partners=examples&min_cosine=0.9")["unmatched"] == 4
    assert put("cluster/orders.csv")["details"]["columns"] == ORDERS[0]

    def put_form(path, *contents):
        files = [(BytesIO(each), "list.csv") for each in contents]
        return finished(client.put(f"/v1/{path}", data={"file": files}))

    both = Path("orders.csv").read_bytes(), "kind,words\nphone,手机\ncable,数据线\n".encode("gb18030")
    reading = "text_field=商品&second_encoding=gb18030"
    assert "second_text_field" in put_form(f"match?{reading}", *both)["message"]
    brief = put_form(f"classify?{reading}&second_text_field=words&preview=1&csv=true", *both)
    assert (len(brief["rows"]), brief["counts"]["rows"], brief["csv"].count("\r\n")) == (1, 4, 5)
    for files in (both[:1], both * 2):
        assert "Send two files" in put_form("match", *files)["message"]
    # A client's string is never a path.
    assert client.post("/v1/cluster", json={"rows": "examples.csv"}).status_code == 404
    assert client.post("/v1/cluster", json={"rows": ["a"], "encoder": "sbert"}).status_code == 400
    assert list(store) == ["examples"]
    service.extensions["textkin"].warm.wait()
