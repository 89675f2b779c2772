import bz2
import gzip
import io
import json
import lzma
import re
import tracemalloc
import zipfile
from compression import zstd
from datetime import date, datetime
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from textkin.errors import InputError
from textkin.files.objects import read_objects
from textkin.files.records import Fields, read_records
from textkin.files.source import Source, open_sources

CLEAN = 'id,question,price,code\n007,如何重置密码？,1.5,01\n8,"Refunds, ""fast""\nplease",1200,2\n'
EXPECTED = [
    ("007", "如何重置密码？", {"price": 1.5, "code": "01"}),
    ("8", 'Refunds, "fast"\nplease', {"price": 1200, "code": "2"}),
]


@pytest.fixture
def read(tmp_path):
    def read(content, name="faq.csv", encoding=None, **fields):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        rows = read_records(Source(tmp_path / name, name, encoding), Fields(**fields))
        return [(row.id, row.text, row.metadata) for row in rows if row.text]

    return read


@pytest.mark.parametrize(
    "saved",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "gb18030")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "FAQ export,,,\n\n" + CLEAN + ",,,\n",
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.replace("1.5", "１．５"),
        CLEAN.replace("code\n", "code\n,,(USD),\n"),
        CLEAN + CLEAN.partition("\n")[0],
        'sep=;\nID;Question;price;code\n007;如何重置密码？;1,5;01\n8;"Refunds, ""fast""\nplease";1.200;2\n',
        'id\tquestion\tprice\tcode\n007\t如何重置密码？\t1.5\t01\n8\t"Refunds, ""fast""\nplease"\t1200\t2\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, saved):
    assert read(saved) == EXPECTED


@pytest.mark.parametrize(
    ("suffix", "compress"), [("gz", gzip.compress), ("xz", lzma.compress), ("bz2", bz2.compress)]
)
def test_compressed_files(read, suffix, compress):
    assert read(compress(CLEAN.encode()), f"faq.csv.{suffix}") == EXPECTED
    with pytest.raises(InputError, match="cannot be read"):
        read(compress(CLEAN.encode())[:-9], f"faq.csv.{suffix}")


def test_stray_quotes_in_a_tsv_swallow_nothing(read):
    assert [text for _, text, _ in read('id\ttext\n1\t"Hello\n2\tworld\n3\t5" long\n', "a.tsv")] == [
        '"Hello',
        "world",
        '5" long',
    ]


def test_one_column_is_not_cut_at_its_punctuation(read):
    assert [text for _, text, _ in read("text\na; b\nc; d\ne|f\n")] == ["a; b", "c; d", "e|f"]


def test_a_text_may_equal_its_heading(read):
    assert [text for _, text, _ in read("text\na\ntext\n")] == ["a", "text"]


@pytest.mark.parametrize("gap", ["n/a", "NaN", "#DIV/0!", "-"])
def test_a_placeholder_leaves_a_column_numeric(read, gap):
    rows = read(f"text,price,note\na,{gap},{gap}\nb,1.5,\n")
    assert [metadata for *_, metadata in rows] == [{"note": gap}, {"price": 1.5}]


@pytest.mark.parametrize("delimiter", ";\t")
@pytest.mark.parametrize(("other", "value"), [("0,5", 1234), ("0.5", 1.234)])
def test_other_columns_settle_the_decimal_mark(read, delimiter, other, value):
    table = f"text;n;other\na;1.234;{other}\n".replace(";", delimiter)
    assert read(table)[0][2] == {"n": value, "other": 0.5}


@pytest.mark.parametrize(
    "text",
    [
        "Why does charset=windows-1252 break the café page?",
        "In spring the valley fills wit Teë Nîmé-Daçbîdâ\nWi-Fi shows full signal but no",
    ],
)
def test_utf_8_is_not_taken_for_another_encoding(read, text):
    assert [line for _, line, _ in read(text, "a.txt")] == [line.strip() for line in text.splitlines()]


def test_chinese_may_start_after_the_sample(read, monkeypatch):
    monkeypatch.setattr("textkin.files.source._SAMPLE_BYTES", 16)
    assert read("plain words\n" * 9 + "密码", "a.txt")[-1][1] == "密码"


def test_json_fields_become_metadata(read):
    lines = '{"_id": 1, "title": "T", "text": "B", "n": 2, "metadata": {"lang": "en"}}\n\n"bare"\n'
    assert read(lines, "a.jsonl") == [("1", "T\nB", {"n": 2, "lang": "en"}), (None, "bare", {})]
    assert read('[{"q": "x", "key": "k"}]', "a.json", text=["q"], id="key") == [("k", "x", {})]


def test_lines_end_only_at_newlines(read):
    assert [text for _, text, _ in read(" a\u2028b \r\n\nc", "a.txt")] == ["a\u2028b", "c"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "a,b\n1,2\n", "Name one of 'a', 'b' with text_fields"),
        ("a.csv", "id,text\n1,fine\n2,one, two\n", "a.csv, line 3: the row has 3 cells"),
        ("a.csv", 'id,text\n1,"open\n2,next\n', "line 2: a quoted cell"),
        ("a.csv", "id,text\n,words\n", "line 2: id is empty"),
        ("a.csv", "text,text\na,b\n", "two columns"),
        ("a.csv", "text,column 3,\na,b,c\n", "two columns"),
        ("a.csv", ",words,kind\n0,hello,question\n1,bye,remark\n", "Name one of 'column 1', 'words'"),
        ("a.csv", "text;n\na;7\nb;1.234\n", "line 3: the mark in 1.234"),
        ("a.txt", "如何重置密码？\n".encode() * 9 + b"\xff\n", "line 10: this is not UTF-8, as the rest is"),
        ("a.txt", "The café’s door\n".encode() + b"is \xe9 open", "line 2: this is not UTF-8"),
        ("a.png", b"\x89PNG\r\n\x1a\n" + bytes(40), r"it is an image \(image/png\).* OCR"),
        ("a.csv", b"\xff\xd8\xff\xe0" + bytes(40), "it is an image"),
        ("a.zip", b"PK\x03\x04" + bytes(40), "it is an archive .* Unpack it"),
        ("a.csv", gzip.compress(b"text\na", mtime=0), "it is an archive"),
        ("a.txt", "id,text\n1,a\n", "starts like a table"),
        ("a.txt", '{"text": "a"}\n', "starts like JSON"),
        ("a.json", '[\n"a",\n{"text" 1}\n]', "line 3: this is not JSON"),
        ("a.json", '["a",\n"b"', "line 2: this is not JSON"),
        ("a.json", '["a",\n\n{"text": 1}]', "line 3: text is not a string"),
        ("a.json", "[" * 100_000, "nested too deep"),
        *((f"a.{ending}", "words", "a.*: this") for ending in ("xlsx", "parquet", "pdf", "docx")),
        ("a.jsonl", '[\n{"text": "a"}\n]', "name a list .json"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2: this is not JSON"),
        ("a.jsonl", '{"text": 5}\n', "line 1: text is not a string"),
        ("a.txt", bytes(range(256)) * 9, "not text"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_a_stated_encoding_is_held_to(read):
    assert read("繁體".encode("big5"), "a.txt", encoding="big5")[0][1] == "繁體"
    with pytest.raises(InputError, match="line 2: this is not valid utf-8"):
        read(b"fine\n\xff\n", "a.txt", encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "gb18030") for text in ("退款", "How do I say 密码?")),
        *((text, "cp1252") for text in ("café", "A ação é rápida, não é? Informação")),
        *((text, "utf-8") for text in ("é", "猫", "β-decay", "Привет", "€€€ ©®™")),
    ],
)
def test_a_very_short_file_is_read_rightly(read, text, encoding):
    assert read(text.encode(encoding), "a.txt")[0][1] == text


def test_negative_numbers_as_accountants_write_them(read):
    rows = read("text,n,mark\na,1,(1)\nb,\u22122,(2)\nc,(3.5),(3)\nd,4-,(4)\n")
    assert [metadata["n"] for *_, metadata in rows] == [1, -2, -3.5, -4]
    assert rows[0][2]["mark"] == "(1)"


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_long_integers_keep_their_digits(read, name):
    [(id_, _, metadata)] = read(json.dumps({"id": 10**22 + 1, "text": "a", "n": [2**63, -(2**63) - 1]}), name)
    assert (id_, metadata) == (str(10**22 + 1), {"n": [2**63, str(-(2**63) - 1)]})


@pytest.mark.parametrize("layout", ["[%s,%s]", "%s\n%s\n", '{"count": 2, "data": [%s, %s]}'])
def test_json_as_tools_write_it(read, layout):
    assert [text for _, text, _ in read(layout % ('{"text": "a"}', '{"text": "b"}'), "a.json")] == ["a", "b"]


@given(
    st.lists(st.dictionaries(st.text(), st.text() | st.none() | st.floats(-9, 9) | st.booleans())),
    st.sampled_from([None, 1]),
    st.integers(1, 40),
)
def test_a_json_list_may_be_cut_anywhere(tmp_path_factory, items, indent, piece):
    path = tmp_path_factory.getbasetemp() / "cut.json"
    path.write_text(json.dumps(items, indent=indent))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("textkin.files.source.PIECE_CHARACTERS", piece)
        assert [item for _, item in read_objects(Source(path, "cut.json"), ())] == items


def test_a_json_list_is_not_held_in_memory(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"text": "word " * 400}] * 5000))
    tracemalloc.start()
    count = sum(1 for _ in read_records(Source(tmp_path / "a.json", "a.json", "utf-8"), Fields()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 5000
    assert peak < 1_000_000


def workbook(**sheets):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows, 2):
                sheet.write_row(number, 1, row)
            if name == "secret":
                sheet.hide()
    return file.getvalue()


def test_a_workbook_reads_as_its_owner_sees_it(read):
    rows = [["Export"], ["id", "问题", "day", "n"], [7, "退款", date(2024, 1, 31), 0.1 + 0.2], ["007", 12]]
    assert read(workbook(faq=rows, empty=[]), "a.xlsx") == [
        ("7", "退款", {"day": "2024-01-31", "n": 0.3}),
        ("007", "12", {}),
    ]
    with pytest.raises(InputError, match=r"a\.xlsx, sheet 'faq', row 7: id is empty"):
        read(workbook(faq=[*rows, ["", "text"]]), "a.xlsx")


def test_a_blank_row_keeps_its_place(tmp_path):
    (tmp_path / "a.csv").write_text("text\na\n\nb\n")
    (tmp_path / "a.xlsx").write_bytes(workbook(a=[["text"], ["a"], [], ["b"]]))
    for path in tmp_path.iterdir():
        assert [row.text for row in read_records(Source(path, "a"), Fields())] == ["a", "", "b"]


def test_every_sheet_is_read_or_accounted_for(tmp_path):
    sheets = {"about": [["Made in May"]], "zh": [["text"], ["好"]], "en": [["text"], ["good"]]}
    (path := tmp_path / "a.xlsx").write_bytes(workbook(**sheets, secret=[["text"], ["no"]]))
    assert [(row.text or row.skipped, row.metadata) for row in read_records(Source(path, "a"), Fields())] == [
        ("sheets of notes", {}),
        ("好", {"sheet": "zh"}),
        ("good", {"sheet": "en"}),
        ("hidden sheets", {}),
    ]
    assert list(read_records(Source(path, "a"), Fields()))[-1].source.sheet == "secret"
    assert [row.text for row in read_records(Source(path, "a", sheet="secret"), Fields())] == ["no"]
    with pytest.raises(InputError, match=r"no sheet 'fr'\. Choose from 'about', 'zh'"):
        list(read_records(Source(path, "a", sheet="fr"), Fields()))


def test_parquet_values_become_json(read):
    columns = {
        "id": [1.0, 2.0],
        "text": ["密码", "b"],
        "price": [Decimal("1.50"), None],
        "at": [datetime(2024, 1, 2, 3, 4), None],
        "tags": [[1.0, float("nan")], []],
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO(), row_group_size=1)
    assert read(file.getvalue(), "a.parquet") == [
        ("1", "密码", {"price": 1.5, "at": "2024-01-02T03:04:00", "tags": [1.0, None]}),
        ("2", "b", {"price": None, "at": None, "tags": []}),
    ]


@pytest.mark.parametrize(
    "title", ["问题,,", "问题", "常见问题,导出时间 2024,", "导出人,甲\n部门,客服", "Title,Export"]
)
def test_a_title_is_skipped_and_counted(tmp_path, title):
    (path := tmp_path / "a.csv").write_text(f"{title}\n编号,问题,答案\n1,如何重置密码,点击\n", "utf-8")
    assert [row.text or row.skipped for row in read_records(Source(path, "a"), Fields())] == [
        *["lines above the header"] * len(title.splitlines()),
        "如何重置密码",
    ]


def test_a_data_row_is_not_taken_for_the_header(read):
    table = "工单号,描述,,类型\n1,红色外套掉色,,投诉\n2,页面显示不全,急,问题\n3,蓝色裤子,,咨询\n"
    with pytest.raises(InputError, match="Name one of '工单号', '描述'"):
        read(table)
    assert [text for _, text, _ in read(table, text=["描述"])] == ["红色外套掉色", "页面显示不全", "蓝色裤子"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "name,about,\nA,red coat,\nB,content,x\nC,blue,y\n", "line 3: either this row or row 1"),
        ("a.csv", "问题,,\n序号,描述,答案\n1,退款,可以\n", "line 2: either this row"),
        ("a.tsv", 'id\ttext\tn\n1\t"open quote\ta\n2\tmid\n3\tsize 5"\tb\n', "line 2: a quote opens"),
        ("a.tsv", 'id\ttext\n1\t"line one\nline\ttwo"\n', "line 2: a quote opens"),
        ("a.json", '{"text": "post", "replies": [{"text": "a"}]}', "one record, or those in 'replies'"),
        ("a.json", '{"train": [{"text": "a"}], "test": [{"text": "b"}]}', "'train' or 'test'"),
        ("a.json", '{"id": "x", "data": [{"q": "a"}]}', "Name one of 'q'"),
    ],
)
def test_an_ambiguous_file_is_refused(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_a_tsv_that_shows_its_quoting_may_hold_tabs(read):
    rows = read('id\ttext\n1\t"one\ntwo\tthree"\n2\t"a\nb"\n', "a.tsv")
    assert [text for _, text, _ in rows] == ["one\ntwo\tthree", "a\nb"]


@pytest.mark.parametrize("about", ['"title": "FAQ export"', '"id": "x", "tags": ["y"], "links": [{"to": 1}]'])
def test_a_wrapper_may_describe_its_list(read, about):
    assert read(f'{{{about}, "items": [{{"id": 1, "text": "a"}}]}}', "a.json") == [("1", "a", {})]


def test_an_empty_text_gives_way_to_a_filled_one(read):
    assert read('{"text": null, "content": "real"}\n{"text": null}\n', "a.jsonl") == [(None, "real", {})]


def test_versions_and_phone_numbers_stay_as_typed(read):
    rows = read("text,v,version,phone,price,gain\na,1.10,2.10,+8613800138000,1.10,+5\nb,1.1,2.3,12,1.25,-1\n")
    assert rows[0][2] == {"v": "1.10", "version": "2.10", "phone": "+8613800138000", "price": 1.1, "gain": 5}


@pytest.mark.parametrize("encoding", ["undefined", "utf\0-8", "hex"])
def test_a_useless_encoding_is_refused(read, encoding):
    with pytest.raises(InputError, match="no encoding"):
        read("a", "a.txt", encoding)


@pytest.mark.parametrize(
    ("name", "parts", "message"),
    [
        ("a.csv", ("text", ",", 20_000, "\na"), "line 1: the row has over 16,384 cells"),
        ("a.csv", ("text", ",", 3_000_000, "\na"), "line 1: .* delimiters"),
        ("a.csv", ("text\n", "a", 41_000_000, ""), "line 2: the line is over"),
        ("a.json", ('{"data": [', "{},", 4_000_000, "{}]}"), "one value has over"),
        ("a.jsonl", ("[", "{},", 3_000_000, "{}]"), "one value has over"),
        ("a.html", ("", "<p>a", 1_100_000, ""), "over 1,000,000 tags"),
    ],
)
def test_what_would_fill_memory_is_refused(read, name, parts, message):
    before, unit, count, after = parts
    with pytest.raises(InputError, match=message):
        read(before + unit * count + after, name, "utf-8")


def test_a_far_cell_is_refused_unless_it_is_only_formatted(read):
    def saved(value):
        with xlsxwriter.Workbook(file := io.BytesIO()) as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["text", "a"])
            sheet.write("CV500000", value, book.add_format({"bold": True}))
        return file.getvalue()

    assert read(saved(None), "a.xlsx") == [(None, "a", {})]
    with pytest.raises(InputError, match="row 500,000 and column 100"):
        read(saved("x"), "a.xlsx")


def test_a_source_may_cap_what_it_unpacks_to(tmp_path):
    texts = ["word " * 200] * 100
    table = "\n".join(["text", *texts]).encode()
    pyarrow.parquet.write_table(pyarrow.table({"text": texts}), tmp_path / "a.parquet")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(table))
    (tmp_path / "a.csv.xz").write_bytes(lzma.compress(table))
    (tmp_path / "a.csv.zst").write_bytes(zstd.compress(table))
    (tmp_path / "a.xlsx").write_bytes(workbook(a=[["text"], *([f"{n} {t}"] for n, t in enumerate(texts))]))
    for path in tmp_path.iterdir():
        assert len(list(read_records(Source(path, "a", max_bytes=200_000), Fields()))) == 100
        with pytest.raises(InputError, match=r"^a: it unpacks to over 50,000 bytes"):
            list(read_records(Source(path, "a", max_bytes=50_000), Fields()))


def test_only_a_workbook_has_sheets(tmp_path):
    with pytest.raises(InputError, match="Leave out sheet"), open_sources([tmp_path / "a.csv"], sheet="x"):
        pass


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_an_infinite_number_is_no_value(read, name):
    assert read('{"text": "a", "gain": -Infinity}', name) == [(None, "a", {"gain": None})]


def test_rows_with_keys_of_their_own_do_not_pile_up(tmp_path, monkeypatch):
    monkeypatch.setattr("textkin.files.records.KEY_SETS", 8)
    rows = (json.dumps({"text": "a", f"{number:0>2000}": 1}) for number in range(1000))
    (tmp_path / "a.jsonl").write_text("\n".join(rows))
    tracemalloc.start()
    count = sum(1 for _ in read_records(Source(tmp_path / "a.jsonl", "a", "utf-8"), Fields()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1000
    assert peak < 1_000_000


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "id,问题,答案,备注\n1,甲,乙,丙"), ("a.jsonl", '{"id": "1", "问题": "甲", "备注": "乙"}')],
)
def test_a_guessed_text_column_is_told(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    told = []
    for fields in (Fields(), Fields(["问题"])):
        list(read_records(Source(tmp_path / name, "a", tell=told.append), fields))
    assert told == ["a: the text is '问题', and not '备注'. Repeat --text-field to join columns."]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("請問如何重設密碼？退款多久會入帳？", "big5"),
        ("返品は商品到着後七日以内にご連絡ください。", "shift_jis"),
        ("비밀번호를 어떻게 재설정하나요?", "euc_kr"),
        ("Как сбросить пароль?", "cp1251"),
        ("The door, it’s open", "cp1252"),
    ],
)
def test_other_encodings_are_read_unasked(read, text, encoding):
    assert read(f'id,question\n1,"{text}"\n'.encode(encoding)) == [("1", text, {})]


def test_without_a_header_columns_go_by_number_and_no_row_is_lost(read):
    table = "1,如何登录,点击登录\n2,何时退款,三天"
    with pytest.raises(InputError, match="column's number"):
        read(table)
    assert read(table, text=["2"], id="1") == [
        ("1", "如何登录", {"3": "点击登录"}),
        ("2", "何时退款", {"3": "三天"}),
    ]
    assert [text for _, text, _ in read("1,log in,2\n2,pay,5", text=["2"], id="1")] == ["log in", "pay"]
    assert read("0,1\na,b", text=["1"]) == [(None, "b", {"0": "a"})]


def test_a_tabbed_text_file_with_unknown_headings_is_not_taken_for_lines(read):
    with pytest.raises(InputError, match="starts like a table"):
        read("咨询\t答复\n如何登录\t点击登录".encode("utf-16"), "faq.txt")
    assert len(read("\tindented\n\tlines\nwith\ta tab", "notes.txt")) == 3


def test_a_cell_merged_downwards_counts_in_each_of_its_rows(read):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:B3", "问题")
        sheet.merge_range("C2:C3", "分类")
        sheet.write_column("B4", ["甲", "乙", "丙"])
        sheet.merge_range("C4:C5", "账户")
        sheet.merge_range("B7:B8", "丁")
        sheet.write_column("C7", ["退款", "订单"])
    rows = [(text, metadata) for _, text, metadata in read(content.getvalue(), "faq.xlsx")]
    assert rows == [("甲", {"分类": "账户"}), ("乙", {"分类": "账户"}), ("丙", {}), ("丁", {"分类": "退款"})]


def merged_sheet(rows, *ranges):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for cells in ranges:
            sheet.merge_range(cells, "")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return content.getvalue()


def test_a_merged_answer_is_in_the_text_of_each_question(read):
    saved = merged_sheet([["问题", "答案"], ["改密码", "见设置"], ["注销"]], "B2:B3")
    assert [text for _, text, _ in read(saved, "a.xlsx", text=["问题", "答案"])] == [
        "改密码\n见设置",
        "注销\n见设置",
    ]


@pytest.mark.parametrize(
    ("rows", "ranges"),
    [
        ([["id", "问题"], [1, "甲"], ["", "乙"], [2, "丙"]], ["A2:A3"]),
        ([["id", "问题", "答案"], [1, "甲", "是"], ["", "乙"], [2, "丙", "否"]], ["A2:A3", "C2:C3"]),
        (
            [["id", "问题", "相似问题", "答案"], [1, "甲", "", "是"], ["", "", "乙"], [2, "丙"]],
            ["A2:A3", "B2:B3", "D2:D3"],
        ),
    ],
)
def test_the_rows_under_a_merged_id_are_wordings_of_one_entry(tmp_path, rows, ranges):
    (path := tmp_path / "a.xlsx").write_bytes(merged_sheet(rows, *ranges))
    records = [(row.id, row.text, [*row.variants]) for row in read_records(Source(path, "a"), Fields())]
    assert records == [("1", "甲", ["乙"]), ("2", "丙", [])]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("3/2/2019 | 12/31/2024", "2019-03-02 | 2024-12-31"),
        ("3/2/19 | 31/12/24", "2019-02-03 | 2024-12-31"),
        ("3.2.2019 | 2024/1/5 | 2024.12.1", "2019-02-03 | 2024-01-05 | 2024-12-01"),
        (
            "２０２４年1月5日 | 2024年10月 | 2024年1月5日 下午3:04",
            "2024-01-05 | 2024-10 | 2024-01-05T15:04:00",
        ),
        ("5 Jan 2024 | September 3rd, 2024 | 5-Mar-24 | 待定", "2024-01-05 | 2024-09-03 | 2024-03-05 | 待定"),
        ("2024-01-05 9:30 | 1/31/2024 12:05 AM", "2024-01-05T09:30:00 | 2024-01-31T00:05:00"),
        (
            "2024-01-05T01:00:00+08:00 | Fri, 05 Jan 2024 00:00:00 GMT",
            "2024-01-04T17:00:00Z | 2024-01-05T00:00:00Z",
        ),
        ("2024-01-05T01:00:00+08:00", "2024-01-05T01:00:00+08:00"),
        ("9:05 | 10:30 | 1 pm", "09:05 | 10:30 | 13:00"),
        ("2024-02-30 | Marker 2024 | 1/2/3", "2024-02-30 | Marker 2024 | 1/2/3"),
    ],
)
def test_dates_and_times_come_in_iso_form(read, name, typed, expected):
    cells = typed.split(" | ")
    table = "text,date\n" + "".join(f'a,"{cell}"\n' for cell in cells)
    lines = "\n".join(json.dumps({"text": "a", "date": cell}) for cell in cells)
    rows = read(table if name == "a.csv" else lines, name)
    assert " | ".join(metadata["date"] for *_, metadata in rows) == expected


def test_what_only_looks_like_a_date_stays_as_typed(read):
    rows = read("text,version,sizes,score,due\na,2024.1.2,10/20/30,3:16,n/a\nb,,,,2024/1/2\n")
    assert rows[0][2] == {"version": "2024.1.2", "sizes": "10/20/30", "score": "3:16"}


def test_a_time_shows_that_a_short_date_is_one(read):
    assert read("text,x\na,3/13/24 9:00 PM\n")[0][2] == {"x": "2024-03-13T21:00:00"}


def test_bare_digits_are_dates_only_under_a_heading_that_says_so(read):
    rows = read("text,due date,日期,updates\na,45322.5,20240131,45322\n")
    assert rows[0][2] == {"due date": "2024-01-31T12:00:00", "日期": "2024-01-31", "updates": 45322}


def test_day_and_month_are_told_apart_by_another_column(read):
    [(_, _, metadata)] = read("text,made,sold\na,3/2/2019,31/1/2020\n")
    assert metadata == {"made": "2019-02-03", "sold": "2020-01-31"}


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize("cells", [["3/2/2019", "12/1/2024"], ["3/2/2019", "13/1/2024", "1/13/2024"]])
def test_ambiguous_dates_stay_as_typed_and_are_reported(tmp_path, name, cells):
    (tmp_path / "a.csv").write_text("text,date\n" + "".join(f"a,{cell}\n" for cell in cells))
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"text": "a", "date": cell}) for cell in cells))
    note, *records = read_records(Source(tmp_path / name, name), Fields())
    assert [record.metadata["date"] for record in records] == cells
    assert re.search(r"line \d: day and month .* 2019-02-03 or 2019-03-02", note.detail)


def test_what_a_column_holds_is_decided_by_all_of_its_rows(read):
    rows = read("text,n,day\n" + "a,1,2024/1/5\n" * 200 + "b,x,soon\nc,2,later\n")
    assert rows[0][2] == {"n": "1", "day": "2024-01-05"}


def test_lines_are_whole_and_counted_wherever_the_pieces_end(read, monkeypatch):
    monkeypatch.setattr("textkin.files.source.PIECE_CHARACTERS", 7)
    assert read(CLEAN.replace("\n", "\r\n")) == EXPECTED
    for bad in (b"\xff", b"\0"):
        with pytest.raises(InputError, match="line 10: this is not"):
            read(b"a\n" * 9 + bad, "a.txt", encoding="utf-8")


@pytest.mark.parametrize(
    ("table", "value"),
    [
        ('text,x\na,"1,2"\nb,3', "1,2"),
        ("text;tags\na;1,2\nb;3", "1,2"),
        ('text,标签\na,"100,200"', "100,200"),
        ('text,x\na,"1,2"\nb,"0,5"', 1.2),
        ("text;x\na;1,2", 1.2),
        ("text\tprice\na\t9,99", 9.99),
    ],
)
def test_a_list_of_numbers_is_not_one_number(read, table, value):
    assert [*read(table)[0][2].values()] == [value]


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.csv", "id,text,n\n,a,1\n2,b,1\n3,c,d,e\n,f,1\n", [2, 4, 5]),
        ("a.jsonl", '{"text": 1}\n{"text": "a"}\n{oops\n[1]\n', [1, 3, 4]),
    ],
)
def test_all_bad_rows_are_named_at_once(read, name, content, lines):
    with pytest.raises(InputError) as caught:
        read(content, name)
    named = [int(line) for line in re.findall(r"line (\d+):", str(caught.value))]
    assert named == lines


def test_only_so_many_bad_rows_are_named(read):
    with pytest.raises(InputError, match="more than 20 faults") as caught:
        read("id,text\n" + ",a\n" * 500)
    assert str(caught.value).count("id is empty") == 20


def test_a_folder_gives_no_keys_and_nothing_from_outside_it(tmp_path):
    key = "-----BEGIN OPENSSH PRIVATE KEY-----\nabc"
    (folder := tmp_path / "notes").mkdir()
    files = {"a.md": f"A key starts {key}", "id_rsa": "x", "deploy": key, ".env": "x", "../out.md": "x"}
    for name, text in files.items():
        (folder / name).write_text(text)
    for name, target in {"in.md": "a.md", "out.md": "../out.md", "settings.md": ".env"}.items():
        (folder / name).symlink_to(target)
    (tmp_path / "current").symlink_to(folder)
    rows = read_records(Source(tmp_path / "current", "notes"), Fields())
    assert {row.source.path.name: row.text[:5] or row.skipped.split()[0] for row in rows} == {
        "a.md": "A key",
        "in.md": "A key",
        "id_rsa": "keys",
        "deploy": "keys",
        ".env": "hidden",
        "out.md": "links",
        "settings.md": "links",
    }


def test_an_opendocument_sheet_is_read_with_its_merged_cells(read):
    def cell(text, height=1):
        attributes = f'office:value-type="string" table:number-rows-spanned="{height}"'
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    rows = cell("问题") + cell("答案"), cell("改密码") + cell("见设置", 2), cell("注销"), cell("退款")
    table = f'<table:table-row table:number-rows-repeated="3">{margin}</table:table-row>'
    table += "".join(f"<table:table-row>{margin}{row}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(content := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<a {spaces}><table:table table:name="a">{table}</table:table></a>')
    answers = [metadata.get("答案") for *_, metadata in read(content.getvalue(), "faq.ods")]
    assert answers == ["见设置", "见设置", None]
