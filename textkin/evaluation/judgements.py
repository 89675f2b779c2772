"""Queries with their right answers: from Python, from a simple file, or from a BEIR folder."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from textkin.errors import InputError, Message, Option
from textkin.files.labels import read_label
from textkin.files.objects import ID_NAMES
from textkin.files.rows import Column, chosen_rows, find, folded, listing, numbered
from textkin.files.source import Source, open_sources
from textkin.messages import Text, all_of
from textkin.text.checks import text_fault

_QUERY_NAMES = ("query", "question", "text", "查询", "问题", "问句")
_ANSWER_NAMES = (
    *(f"{kind}_id" for kind in ("right", "answer", "correct", "relevant", "expected", "target")),
    *("corpus_id", "doc_id", "document_id", "record_id", "答案编号", "文档编号", "答案id", "文档id"),
    *ID_NAMES,
)
_GRADE_NAMES = ("score", "grade", "relevance", "label", "相关度", "分数", "标签")

_Fault = Callable[[Message], InputError]


@dataclass(frozen=True)
class JudgedQuery:
    text: str
    grades: dict[str, float]
    """By record id. A record is relevant if its grade is above 0."""


@dataclass(frozen=True)
class Judgements:
    queries: list[JudgedQuery]
    unjudged_queries: int = 0
    unknown_queries: Sequence[str] = ()
    """Ids that are judged and have no text among the queries."""
    unanswerable: Sequence[str] = ()
    """Queries that should get no answer."""


@dataclass(frozen=True)
class QueryFields:
    """The columns that the user named or, in a file without a header, numbered from 1."""

    query: str | None = None
    answer: str | None = None
    grade: str | None = None


def check_judgements(rows: Judgements | Iterable[Sequence[Any]]) -> Judgements:
    """From (query, id) or (query, id, grade). Several right ids take a row each; None means no answer."""
    if isinstance(rows, Judgements):
        return rows
    form = t"Write [(query, id)] or [(query, id, grade)]."
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise InputError(t"Expected a list of queries with their right ids. {form}", param="queries")
    graded: dict[str, dict[str, float]] = {}
    for place, row in enumerate(rows):

        def fault(reason: Message, place: int = place) -> InputError:
            return InputError(t"Query {place} (counting from 0): {Text(reason)}", param="queries")

        if not isinstance(row, tuple | list) or len(row) not in (2, 3):
            raise fault(t"this is not a query with an id. {form}")
        query, id_, grade = row[0], row[1], row[2] if len(row) == 3 else 1
        if reason := text_fault(query):
            raise fault(t"the text {reason}")
        if not isinstance(id_, str | Integral | None) or not isinstance(grade, Real):
            raise fault(t"the id is no string or the grade no number. {form}")
        grades = graded.setdefault(query, {})
        if id_ not in (None, ""):
            _add(grades, str(id_), float(grade), fault)
    return _of_texts(graded)


def load_judgements(source: Source, fields: QueryFields) -> Judgements:
    columns = [
        Column(
            "the query",
            _QUERY_NAMES,
            t"{Option('query_field')}, or without a header give its number",
            fields.query,
        ),
        Column("the right id", _ANSWER_NAMES, t"{Option('answer_field')}", fields.answer),
        Column("the grade", _GRADE_NAMES, stated=fields.grade, required=False),
    ]

    def numbers(rows: list[list[str]]) -> list[str] | None:
        return numbered([fields.query, fields.answer], rows) if fields.query and fields.answer else None

    def check(names: Sequence[str], chosen: Sequence[str | None]) -> None:
        """Beside another id, a bare one may only number the queries."""
        ids = [name for name in names if folded(name).removesuffix("s").endswith(ID_NAMES)]
        ids = [name for name in ids if folded(name) not in ("queryid", "qid")]
        if not fields.answer and folded(chosen[1] or "") in ID_NAMES and len(ids) > 1:
            raise InputError(
                t"the right id could be in any of {listing(ids)}. Name one with {Option('answer_field')}."
            )

    return _of_texts(_graded(_cells(source, columns, numbers, check)))


def load_beir(folder: Path, split: str | None = None, encoding: str | None = None) -> Judgements:
    """The queries of a BEIR folder that `qrels.tsv`, or the split's file in `qrels/`, judges."""
    if not folder.is_dir():
        raise InputError(
            t"{folder} is not a BEIR folder. Give one, or a list of (query, id). "
            t"The command `textkin evaluate` also reads a file of queries.",
            param="queries",
        )
    judged = [
        Column("the query's id", ("query_id", "qid")),
        Column("the record's id", ("corpus_id", "doc_id", "pid")),
        Column("the grade", _GRADE_NAMES, required=False),
    ]
    asked = [Column("the id", ("_id", "id", "query_id", "qid")), Column("the query", _QUERY_NAMES)]

    def usual(rows: list[list[str]]) -> list[str] | None:
        headless = len(rows[0]) == 3 and rows[0][2].removeprefix("-").isdecimal()
        return ["query_id", "corpus_id", "score"] if headless else None

    with open_sources([_qrels(folder, split), beir_file(folder, "queries")], encoding) as [qrels, queries]:
        graded, texts = _graded(_cells(qrels, judged, usual)), dict[str, str]()
        for (id_, text), fault in _cells(queries, asked, lambda rows: None):
            if text and texts.setdefault(id_, text) != text:
                raise fault(t"the id {id_!r} was used by an earlier query. Change it.")
    found = [JudgedQuery(texts[id_], grades) for id_, grades in graded.items() if grades and id_ in texts]
    if not found:
        raise qrels.fault(
            None, t"it judges none of the queries in {queries.label}. Check that their ids agree."
        )
    return Judgements(found, len(texts) - len(found), [id_ for id_ in graded if id_ not in texts])


def beir_file(folder: Path, stem: str) -> Path:
    found = sorted(path for path in folder.glob(f"{stem}.*") if path.is_file())
    if (usual := folder / f"{stem}.jsonl") in found:
        return usual
    if len(found) != 1:
        raise InputError(
            t"{folder} has {all_of(path.name for path in found) if found else t'no {stem} file'}. "
            t"A BEIR folder holds corpus.jsonl, queries.jsonl, and qrels.tsv or qrels/test.tsv."
        )
    return found[0]


def beir_files(folder: Path) -> list[Path]:
    return [path for name in ("corpus.*", "queries.*", "qrels.*", "qrels/*") for path in folder.glob(name)]


def _qrels(folder: Path, split: str | None) -> Path:
    splits = {path.name.partition(".")[0]: path for path in sorted(folder.glob("qrels/[!.]*.*"))}
    if split is None and (not splits or any(folder.glob("qrels.*"))):
        return beir_file(folder, "qrels")
    name = split or (next(iter(splits)) if len(splits) == 1 else "test")
    if name not in splits:
        remedy = t"Choose from {', '.join(splits)}" if splits else t"Leave out split"
        raise InputError(t"{folder} has no split {name!r}. {remedy}.", param="split")
    return splits[name]


def _cells(
    source: Source,
    columns: list[Column],
    namer: Callable[[list[list[str]]], list[str] | None],
    check: Callable[[Sequence[str], Sequence[str | None]], None] = lambda names, chosen: None,
) -> Iterator[tuple[list[str], _Fault]]:
    """Only the first column must be filled: a query may lack an answer, and an id its text."""
    headings = [name for column in columns for name in ([column.stated] if column.stated else column.names)]

    def choose(names: Sequence[str]) -> list[str | None]:
        check(names, chosen := [find(each, names) for each in columns])
        return chosen

    for row in chosen_rows(source, headings, choose, namer):
        fault = partial(row.source.fault, row.line)
        if not row.cells[0]:
            raise fault(t"{Text(columns[0].role)} is missing. Fill it in, or remove the row.")
        yield row.cells, fault


def _graded(rows: Iterable[tuple[list[str], _Fault]]) -> dict[str, dict[str, float]]:
    graded: dict[str, dict[str, float]] = {}
    kinds: set[bool] = set()
    for (query, id_, cell), fault in rows:
        grades = graded.setdefault(query, {})
        if not id_:
            continue
        kinds.add(bool(cell))
        if len(kinds) > 1:
            raise fault("some rows have a grade and some have none. Grade all of them, or none.")
        grade = read_label(cell) if cell else 1.0
        if grade is None:
            raise fault(t"the grade {cell[:40]!r} is not a number, yes or no. Correct it.")
        _add(grades, id_, grade, fault)
    return graded


def _add(grades: dict[str, float], id_: str, grade: float, fault: _Fault) -> None:
    if not abs(grade) < 1e15:
        raise fault(t"the grade is {grade}. Give a small number, such as 0, 1 or 2.")
    if grades.setdefault(id_, grade) != grade:
        raise fault(t"this query already gave {id_!r} the grade {grades[id_]:g}. Keep one of the two.")


def _of_texts(graded: dict[str, dict[str, float]]) -> Judgements:
    found = [JudgedQuery(text, grades) for text, grades in graded.items() if grades]
    if not found:
        raise InputError("No query has a right id. Give at least one.", param="queries")
    return Judgements(found, unanswerable=[text for text, grades in graded.items() if not grades])
