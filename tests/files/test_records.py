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
