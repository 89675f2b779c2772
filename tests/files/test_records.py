import gzip
import lzma

import pytest

from textkin.errors import InputError
from textkin.files.records import Fields, read_records
from textkin.files.source import Source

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


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("xz", lzma.compress)])
def test_compressed_files(read, suffix, compress):
    assert read(compress(CLEAN.encode()), f"faq.csv.{suffix}") == EXPECTED
    with pytest.raises(InputError, match="cannot be read"):
        read(compress(CLEAN.encode())[:-9], f"faq.csv.{suffix}")


def test_stray_quotes_in_a_tsv_swallow_nothing(read):
    assert [text for _, text, _ in read('id\ttext\n1\t"Hello\n2\tworld\n3\t5 inch"\n', "a.tsv")] == [
        '"Hello',
        "world",
        '5 inch"',
    ]


def test_one_column_is_not_cut_at_its_punctuation(read):
    assert [text for _, text, _ in read("text\na; b\nc; d\ne|f\n")] == ["a; b", "c; d", "e|f"]


def test_a_text_may_equal_its_heading(read):
    assert [text for _, text, _ in read("text\na\ntext\n")] == ["a", "text"]


@pytest.mark.parametrize("gap", ["n/a", "NaN", "#DIV/0!", "-"])
def test_a_placeholder_leaves_a_column_numeric(read, gap):
    rows = read(f"text,price,note\na,{gap},{gap}\nb,1.5,\n")
    assert [metadata for *_, metadata in rows] == [{"note": gap}, {"price": 1.5}]


@pytest.mark.parametrize(("other", "value"), [("0,5", 1234), ("0.5", 1.234)])
def test_other_columns_settle_the_decimal_mark(read, other, value):
    assert read(f"text;n;other\na;1.234;{other}\n")[0][2] == {"n": value, "other": 0.5}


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
        ("a.csv", "a,b\n1,2\n", "Name one of 'a', 'b' with --text-field"),
        ("a.csv", "id,text\n1,fine\n2,one, two\n", "a.csv, line 3: the row has 3 cells"),
        ("a.csv", 'id,text\n1,"open\n2,next\n', "line 2: a quoted cell"),
        ("a.csv", "id,text\n,words\n", "line 2: id is empty"),
        ("a.csv", "text,text\na,b\n", "two columns"),
        ("a.csv", "text,column 3,\na,b,c\n", "two columns"),
        ("a.csv", ",words,kind\n0,hello,question\n1,bye,remark\n", "Name one of 'column 1', 'words'"),
        ("a.csv", "text;n\na;7\nb;1.234\n", "line 3: the mark in 1.234"),
        ("a.txt", "如何重置密码？\n".encode() * 9 + b"\xff\n", "damaged.*finds the line"),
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
