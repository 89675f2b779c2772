import csv
from dataclasses import replace

import numpy as np
import pytest
import xlsxwriter

from textkin.errors import InputError
from textkin.files.output import write_csv
from textkin.files.pairs import PairFields, read_pairs
from textkin.files.rows import Column, chosen_rows, find
from textkin.files.source import Source

ROWS = [("A man, smiling", "一个人在笑", 1), ("怎么退款", "Where is it?", 0), ("Hi there", "Hello", 1)]


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="pairs.tsv"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return Source(tmp_path / name, name)

    return saved


def lines(layout, labels=("0", "1")):
    return "".join(layout.format(a, b, labels[label], n) + "\n" for n, (a, b, label) in enumerate(ROWS, 1))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "text1\ttext2\tscore\n" + lines("{}\t{}\t{}")),
        ("a.csv", "Title\n\nSentence A;Sentence_B;Label\n" + lines("{};{};{}", ("0,0", "1,0")) + ";;\n"),
        ("a.csv", "标签,句子1,句子2\n" + lines('{2},"{0}",{1}', ("否", "是"))),
        ("a.csv", lines('"{}",{},{}', ("No", "YES"))),
        ("a.tsv", "text1\ttext2\tis_similar\n" + lines("{}\t{}\t{}")),
        ("train.txt", lines("{}\t{}\t{}")),
        ("a.csv", lines("{3}\t{0}\t{1}\t{2}")),
        ("a.tsv", lines("p-{3}\t{0}\t{1}\t{2}")),
        ("a.tsv", lines("{2}\t{0}\t{1}")),
        ("a.jsonl", lines('{{"question1": "{}", "question2": "{}", "is_duplicate": {}}}', ("false", "true"))),
        ("a.jsonl", lines('["{}", "{}", {}]')),
    ],
)
def test_pairs_read_the_same_however_they_are_laid_out(saved, name, content):
    assert [(p.text1, p.text2, p.label) for p in read_pairs(saved(content, name), PairFields())] == ROWS


@pytest.mark.parametrize("content", [lines("{}\t{}"), lines("{3}\t{0}\t{1}"), "q1\tq2\n" + lines("{}\t{}")])
def test_row_numbers_are_not_labels(saved, content):
    assert [(p.text1, p.label) for p in read_pairs(saved(content), PairFields())] == [
        (first, None) for first, *_ in ROWS
    ]


@pytest.mark.parametrize(
    ("header", "fields"), [("x\ty\tz\n", PairFields(["z", "y"], "x")), ("", PairFields(["3", "2"], "1"))]
)
def test_columns_may_be_named_or_numbered(saved, header, fields):
    pairs = read_pairs(saved(header + lines("{2}\t{1}\t{0}")), fields)
    assert [(p.text1, p.text2, p.label) for p in pairs] == ROWS


@pytest.mark.parametrize(
    ("header", "label"),
    [
        ("id,Question,topic,Answer", None),
        ("编号,问题,分类,答案", None),
        ("常见问题汇总\n\n序号,标准问,相似问,标准答案", None),
        ("ticket,Description,team,Resolution", None),
        ("编号,问题,标签,答案", "none"),
    ],
)
def test_an_faq_sheet_is_pairs_of_question_and_answer(saved, header, label):
    source = saved(header + "\n" + lines('{3},"{0}",billing,{1}'), "faq.csv")
    pairs = read_pairs(source, PairFields(label=label))
    assert [(p.text1, p.text2, p.label) for p in pairs] == [(a, b, None) for a, b, _ in ROWS]


def test_an_unquoted_tsv_keeps_its_quotes(saved):
    pairs = read_pairs(saved('text1\ttext2\n"Go."\tHe said "go".\n'), PairFields())
    assert [(p.text1, p.text2) for p in pairs] == [('"Go."', 'He said "go".')]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("left\tright\tgold\n" + lines("{}\t{}\t{}"), "Name two of 'left', 'right', 'gold'"),
        ("原句\t改写\n" + lines("{}\t{}"), "not clear which columns"),
        ("text1\ttext2\tscore\tlabel\na\tb\t1\t0\n", "any of 'score', 'label'"),
        (lines("{}\t{}\t{}") + "alone\t\t1\n", "line 4: a text of this pair is missing"),
        (lines("{}\t{}\t{}") + "a\tb\t\n", "line 4: this pair has no label"),
        (lines("{}\t{}\t{}") + "a\tb\tnan\n", "line 4: the label 'nan'"),
        ("用户提出的问题\t知识库标准问题\n" + lines("{}\t{}"), "not clear which columns"),
        ("Customer question text\tMatched FAQ entry\n" + lines("{}\t{}"), "not clear which columns"),
        ("text1\ttext2\n", "holds no pairs"),
        (
            "text1\ttext2\tqid1\t审核\n" + lines("{0}\t{1}\t{2}\t{2}", ("否", "是")),
            ": '审核' could hold labels",
        ),
        (lines("{}\t{}\t{}") + "a\tb\t11\n", "line 4: the label is 11, and the others are 0 or 1"),
        (lines("{}\t{}\t{}") * 9 + "a\tb\t2\n", "line 28: the label is 2"),
        (lines("{}\t{}\t{}") + "a\t\t1\nb\tc\tmaybe\n", "line 4: a text .*\n.*line 5: the label"),
    ],
)
def test_doubtful_pairs_are_refused(saved, content, message):
    with pytest.raises(InputError, match=message):
        list(read_pairs(saved(content), PairFields()))


def test_named_columns_come_as_strings_with_their_lines(saved):
    columns = [Column("the id", ["corpus_id"]), Column("the grade", ["score"], required=False)]
    source = saved("score\tCorpus-ID\n\n2\t007\n\t8\n")
    rows = chosen_rows(source, ["score"], lambda names: [find(each, names) for each in columns], None)
    assert [(row.line, row.cells) for row in rows] == [(3, ["007", "2"]), (4, ["8", ""])]


def test_written_texts_are_not_formulas(tmp_path):
    texts = ["=1+1", " @SUM(A1)", "-x", "+x", "\tx", "＝1"]
    write_csv(tmp_path / "a.csv", ["=h"], [texts, ["密码;=1", -1.5, np.float32(-0.25), np.nan, None]])
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        assert file.read(1) == "\ufeff"
        assert list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)) == [
            ["'=h"],
            [f"'{text}" for text in texts],
            ["密码;=1", -1.5, -0.25, "", ""],
        ]


def test_what_is_assumed_about_the_header_is_told(saved):
    told = []
    for start in ("", "Export\ntext1\ttext2\n"):
        list(read_pairs(replace(saved(start + lines("{}\t{}")), tell=told.append), PairFields()))
    assert told == [
        "pairs.tsv: no header was found, so the first row is data: 'A man, smiling', '一个人在笑'.",
        "pairs.tsv: lines above the header, skipped: 1.",
    ]


def test_a_very_long_number_may_lead_a_row(saved):
    pairs = read_pairs(saved("9" * 5000 + lines("{3}\t{0}\t{1}\t{2}")), PairFields())
    assert [(p.text1, p.text2, p.label) for p in pairs] == ROWS


def test_too_much_text_is_refused(saved, monkeypatch):
    monkeypatch.setattr("textkin.files.pairs._MAX_CHARACTERS", 30)
    with pytest.raises(InputError, match="Give a sample"):
        list(read_pairs(saved(lines("{}\t{}\t{}")), PairFields()))


def test_sheets_are_merged_only_if_their_labels_share_a_scale(tmp_path):
    def labels(*sheets):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            for given in sheets:
                sheet = book.add_worksheet()
                for number, row in enumerate(
                    [("text1", "text2", "label"), *(("a", "b", each) for each in given)]
                ):
                    sheet.write_row(number, 0, row)
        return [pair.label for pair in read_pairs(Source(tmp_path / "a.xlsx", "a"), PairFields())]

    assert labels([1, 1], [0]) == [1, 1, 0]
    assert labels([0, 1, 2], [4.5]) == [0, 1, 2, 4.5]
    with pytest.raises(InputError, match="0 or 1 in 'Sheet1', up to 5 in 'Sheet2'"):
        labels([0, 1], [2.5, 5])
