"""Pairs of texts, with or without a label each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise

from textkin.errors import InputError, Option
from textkin.files.entries import PROBLEM_NAMES, QUESTION_NAMES, is_answer
from textkin.files.labels import LabelScales, read_label, unlisted_labels
from textkin.files.rows import (
    LISTED,
    Column,
    Headings,
    Row,
    chosen_rows,
    filled_width,
    find,
    listing,
    numbered,
    present,
)
from textkin.files.source import Source, naming_bad_rows

_STEMS = "text sentence question query sent word title s q 句子 文本 问题 问句 语句 句 問題"
_ENDINGS = (("1", "2"), ("a", "b"), ("一", "二"), ("left", "right"))
TEXT_NAMES = [
    *((stem + first, stem + second) for stem in _STEMS.split() for first, second in _ENDINGS),
    ("premise", "hypothesis"),
    ("anchor", "positive"),
    ("source", "target"),
    *(("query", other) for other in ("document", "passage", "text", "candidate")),
]
QUESTIONS = (*QUESTION_NAMES, *PROBLEM_NAMES)
_NO_LABEL = "none"
LABEL_NAMES = (
    "score label labels similarity similarityscore relatednessscore isduplicate duplicate match similar "
    "issimilar ismatch sim gold rating 人工标注 标签 標籤 分数 得分 评分 相似度 是否相似 是否匹配"
)
HEADING = re.compile(r"[\w#.()（）/:：' -]{0,47}[\w#)）:：]")
_MAX_PAIRS, _MAX_CHARACTERS = 3_000_000, 200_000_000
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class PairFields:
    """The columns that the user named or, in a file without a header, numbered from 1."""

    texts: Sequence[str] = ()
    label: str | None = None
    """Or "none", for a file whose `label` or 标签 column holds tags."""


@dataclass(frozen=True)
class FilePair:
    line: int
    text1: str
    text2: str
    label: float | None
    """Yes and no are 1 and 0. Every pair of a file has a label, or none has."""


def read_pairs(source: Source, fields: PairFields) -> Iterator[FilePair]:
    """The pairs in a file of any format that has columns. A file without any is an error."""
    if len(fields.texts) not in (0, 2):
        raise InputError(t"A pair has two texts. Give {Option('text_field')} twice, or not at all.")
    return naming_bad_rows(source, partial(_pairs, fields))


def _pairs(fields: PairFields, source: Source) -> Iterator[FilePair]:
    headings = [*(fields.texts or chain(*TEXT_NAMES, QUESTIONS))]
    headings += [fields.label] if fields.label else LABEL_NAMES.split()
    namer = partial(headless_names, fields, Headings(headings))
    first, size, labels, unlabelled = None, 0, LabelScales(), list[Row]()
    for count, row in enumerate(chosen_rows(source, headings, partial(choose_pair, fields), namer)):
        text1, text2, cell = row.cells
        if (size := size + len(text1) + len(text2)) > _MAX_CHARACTERS or count == _MAX_PAIRS:
            raise source.fault(
                None, t"it has over {_MAX_PAIRS:,} pairs or {_MAX_CHARACTERS:,} characters. Give a sample."
            )
        label = read_label(cell)
        first = first or row
        if not (text1 and text2):
            row.source.refuse(row.line, "a text of this pair is missing. Add it, or remove the row.")
        elif cell and label is None:
            row.source.refuse(
                row.line,
                t"the label {cell[:40]!r} is not a number, yes or no. "
                t"Correct it, name another column with {Option('label_field')}, "
                t"or read no labels with {Option('label_field', _NO_LABEL)}.",
            )
        elif bool(cell) != bool(first.cells[2]):
            bare, labelled = (first, row) if cell else (row, first)
            bare.source.refuse(
                bare.line, t"this pair has no label, and line {labelled.line} has one. Label all or none."
            )
        if label is not None:
            labels.see(row, label)
        elif not fields.label and count < _SAMPLE_ROWS:
            unlabelled.append(row)
        yield FilePair(row.line, text1, text2, label)
    if first is None and not source.bad_rows:
        raise source.fault(None, "it holds no pairs. Put two texts on each row.")
    labels.check(source)
    if not labels.count and (names := unlisted_labels(unlabelled)):
        raise source.fault(
            None,
            t"{listing(names)} could hold labels. Name the column that does with {Option('label_field')}, "
            t"or read no labels with {Option('label_field', _NO_LABEL)}.",
            columns=names,
        )


def choose_pair(fields: PairFields, names: Sequence[str]) -> list[str | None]:
    texts = [find(Column("a text", (), stated=name), names) for name in fields.texts]
    texts = texts or next(([*found] for pair in TEXT_NAMES if len(found := present(pair, names)) == 2), [])
    texts = texts or _question_and_answer(names)
    if not texts:
        raise InputError(
            t"it is not clear which columns hold the two texts. Name two of {listing(names)} with "
            t"{Option('text_field')} twice, and any labels with {Option('label_field')}. "
            t"If the file has no header, give the columns' numbers, as in "
            t"{Option('text_field', '1')} {Option('text_field', '2')}.",
            columns=[*names[:LISTED]],
        )
    if texts[0] == texts[1]:
        raise InputError(t"both texts come from {texts[0]!r}. Name two columns with {Option('text_field')}.")
    if fields.label == _NO_LABEL:
        return [*texts, None]
    labels = [name for name in present(LABEL_NAMES.split(), names) if name not in texts]
    if len(labels) > 1 and not fields.label:
        raise InputError(
            t"the labels could be in any of {listing(labels)}. Name one with {Option('label_field')}.",
            columns=labels,
        )
    return [*texts, find(Column("the label", labels, stated=fields.label, required=False), names)]


def _question_and_answer(names: Sequence[str]) -> list[str | None]:
    questions, answers = present(QUESTIONS, names), [*filter(is_answer, names)]
    return [questions[0], answers[0]] if questions and answers else []


def headless_names(fields: PairFields, headings: Headings, rows: list[list[str]]) -> list[str] | None:
    """Names for the columns, if the first row is plainly a pair like those below it."""
    if stated := [name for name in (*fields.texts, fields.label) if name and name != _NO_LABEL]:
        return numbered(stated, rows) if fields.texts else None
    width = filled_width(rows)
    columns = [[row[place] if place < len(row) else "" for row in rows] for place in range(width)]
    names = []
    if width > 2 and _holds_labels(columns[-1]):
        names, columns = ["label"], columns[:-1]
    elif any(cell in headings for row in rows[:2] for cell in row) or not _reads_as_pair(columns[-2:]):
        return None
    if len(columns) not in (2, 3) or not all(c[0] and read_label(c[0]) is None for c in columns[-2:]):
        return None
    if len(columns) == 2:
        return ["text1", "text2", *names]
    lead = columns[0]
    counts = all(c.isdecimal() and len(c) < 20 for c in lead) and all(
        int(a) < int(b) for a, b in pairwise(lead)
    )
    codes = len(set(lead)) == len(lead) and all(re.fullmatch(r"(?=\D*\d)[\w.-]+", c, re.ASCII) for c in lead)
    if (codes and (names or not _holds_labels(lead))) or (counts and len(lead) > 2):
        return ["id", "text1", "text2", *names]
    repeats = len(set(lead)) < len(lead) and all(0 <= (read_label(cell) or 0) <= 5 for cell in lead)
    return ["label", "text1", "text2"] if not names and _holds_labels(lead) and repeats else None


def _holds_labels(column: list[str]) -> bool:
    """A few faulty cells do not change what a column is; they are reported by line."""
    return read_label(column[0]) is not None and 2 * sum(read_label(c) is not None for c in column) >= len(
        column
    )


def _reads_as_pair(columns: list[list[str]]) -> bool:
    """Without labels, only its wording sets a first pair apart from a header: headings are short phrases."""
    return any(
        not HEADING.fullmatch(first := column[0])
        or len(first.split()) > 5
        or (not first.isascii() and len(first) > 14)
        for column in columns
    )
