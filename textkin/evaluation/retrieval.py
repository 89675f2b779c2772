"""Which encoder and ranking find the right records for the user's own queries."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from textkin.embeddings.encoder import Encoder
from textkin.embeddings.registry import DEFAULT, SEARCH_DEFAULT, load_encoder
from textkin.embeddings.sbert import DEFAULT_MODEL
from textkin.embeddings.spec import Spec
from textkin.errors import InputError, Option
from textkin.evaluation.answers import Answers, Outcome, judge_answers
from textkin.evaluation.comparison import named_encoders
from textkin.evaluation.corpus import Corpus, CorpusLike
from textkin.evaluation.judgements import JudgedQuery, Judgements, beir_file, check_judgements, load_beir
from textkin.evaluation.relevance import measure_ranking
from textkin.evaluation.statistics import Interval, interval, resamples
from textkin.evaluation.tables import ReportTable
from textkin.files.records import Fields
from textkin.files.source import open_sources
from textkin.indexer.collection import Collection
from textkin.indexer.encoders import portable, stored_width
from textkin.indexer.ingest.read import RecordReader, Skipped
from textkin.indexer.search.query import RankBy
from textkin.indexer.store import Store
from textkin.messages import Text, joined, sentences
from textkin.progress import Advance, Progress, unwatched
from textkin.runtime.network import Doubles
from textkin.text.checks import check_count, check_number

_HITS_AT_ONCE = 5000
_FEWEST_DIFFERENCES = 6
"""Winning every one of five queries is still chance one time in sixteen, which a bootstrap cannot see."""

_Run = tuple[str | None, RankBy]


@dataclass(frozen=True)
class RankingResult:
    encoder: str | None
    """None for bm25, which is the same under every encoder."""
    rank_by: RankBy
    ndcg: float
    recall: float
    mrr: float
    ndcg_interval: Interval
    gap_interval: Interval
    """Of the best result's nDCG less this one's."""
    clearly_behind: bool

    @property
    def name(self) -> str:
        return Text(t"{self.encoder} with {self.rank_by}") if self.encoder else self.rank_by


@dataclass(frozen=True)
class Evaluation:
    results: list[RankingResult]
    """The best nDCG first. Figures run from 0 to 1, and intervals are 95%."""
    verdict: str
    answers: Answers
    """Of the best result or, where a collection was given, of its own default ranking."""
    k: int
    queries: int
    unanswerable_queries: int
    records: int
    empty_records: int
    skipped_files: dict[str, Skipped]
    unknown_ids: list[str]
    """Judged relevant and not among the records, so missed by every ranking."""
    unjudged_queries: int
    unknown_queries: list[str]
    queries_without_relevant: int
    """All their grades are 0 or less, so they score 0, as in trec_eval."""

    def ranking_table(self) -> ReportTable:
        headings = ["encoder", "rank_by", *(f"{name}@{self.k}" for name in ("ndcg", "recall", "mrr"))]
        rows: list[Sequence[str | float]] = [
            [each.encoder or "", each.rank_by, each.ndcg, each.recall, each.mrr] for each in self.results
        ]
        return ReportTable("Rankings", self.verdict, headings, rows)


def evaluate(
    queries: Judgements | Iterable[Sequence[Any]] | str | os.PathLike[str],
    corpus: CorpusLike | None = None,
    encoders: Sequence[str | Encoder] | None = None,
    *,
    rank_by: Sequence[RankBy] | None = None,
    k: int = 10,
    precision: float = 0.9,
    split: str | None = None,
    progress: Progress = unwatched,
) -> Evaluation:
    """nDCG, recall and MRR at `k`, for each encoder and ranking, and the threshold that gives `precision`.

    `queries` is a BEIR folder, whose `split` is test by default, or (query, right id) or (query, id, grade)
    rows, in which None for the id means that no answer is right. `corpus` is records or a collection. A
    collection is only searched, with its own encoder; others index a temporary copy. By default, records are
    indexed with granite, sbert and tfidf, and every ranking is tried.
    """
    listed: Any = [rank_by] if isinstance(rank_by, str) else rank_by or get_args(RankBy)
    k, rankings = check_count(k, "k"), list(dict.fromkeys(listed))
    if unknown_rankings := [each for each in rankings if each not in get_args(RankBy)]:
        raise InputError(
            t"Unknown ranking {unknown_rankings[0]!r}. Use {', '.join(get_args(RankBy))}.", param="rank_by"
        )
    check_number(precision, "precision", 0, 1)
    with ExitStack() as stack:
        if isinstance(queries, str | os.PathLike):
            judged = load_beir(Path(queries), split)
            if corpus is None:
                sources = stack.enter_context(open_sources([beir_file(Path(queries), "corpus")]))
                corpus = RecordReader(sources, Fields(), Path(queries))
        elif split is not None:
            raise InputError(t"Only a BEIR folder has splits. Leave out {Option('split')}.", param="split")
        else:
            judged = check_judgements(queries)
        if corpus is None:
            raise InputError("There is nothing to search. Give records or a collection.", param="corpus")
        records, own = Corpus.of(corpus), corpus if isinstance(corpus, Collection) else None
        count, unknown_ids = _survey(records, judged.queries)

        runs, outcomes = dict[_Run, Doubles](), dict[_Run, list[Outcome]]()
        asked, usual = [*judged.queries, *(JudgedQuery(text, {}) for text in judged.unanswerable)], None
        for name, collection in _collections(own, _models(encoders, own, rankings), records, count, progress):
            wanted = [(None if each == "bm25" else name, each) for each in rankings if name or each == "bm25"]
            wanted = [run for run in wanted if run not in runs]
            if collection is own and wanted:
                usual = min(wanted, key=lambda run: run[1] != "hybrid")
            with progress("Searching", len(wanted) * len(asked)) as advance:
                for run in wanted:
                    runs[run], outcomes[run] = _measure(collection, asked, run[1], k, advance)
    results = _results(runs)
    chosen = next(each for each in results if usual in (None, (each.encoder, each.rank_by)))
    return Evaluation(
        results=results,
        verdict=_verdict(results, k),
        answers=judge_answers(chosen.name, outcomes[chosen.encoder, chosen.rank_by], precision),
        k=k,
        queries=len(judged.queries),
        unanswerable_queries=len(judged.unanswerable),
        records=count,
        empty_records=records.empty,
        skipped_files=records.skipped,
        unknown_ids=unknown_ids,
        unjudged_queries=judged.unjudged_queries,
        unknown_queries=list(judged.unknown_queries),
        queries_without_relevant=sum(max(query.grades.values()) <= 0 for query in judged.queries),
    )


def _survey(corpus: Corpus, queries: list[JudgedQuery]) -> tuple[int, list[str]]:
    """How many records there are, and the relevant ids that none has."""
    relevant = {id_ for query in queries for id_, grade in query.grades.items() if grade > 0}
    if not relevant:
        raise InputError("No judgement has a grade above 0. Give right answers 1 or more.", param="queries")
    unknown, count, example = set(relevant), 0, ""
    for batch in corpus.batches():
        unknown.difference_update(record["id"] for record in batch)
        count, example = count + len(batch), example or batch[0]["id"]
    if not count:
        raise InputError("No record has any text. Give records to search.", param="corpus")
    if unknown == relevant:
        raise InputError(
            t"None of the right ids, such as {min(unknown)!r}, belongs to a record: "
            t"theirs look like {example!r}. Give the records' own ids; "
            t"in files, name their columns with {Option('answer_field')} and {Option('id_field')}.",
            param="queries",
        )
    return count, sorted(unknown)


def _models(
    encoders: Sequence[str | Encoder] | None, own: Collection | None, rankings: list[RankBy]
) -> dict[str, Encoder]:
    """All are loaded first, so that a mistake in the last costs no waiting."""
    if rankings == ["bm25"]:
        encoders = None if own is not None else ["tfidf"]  # Any would do, and this one encodes nothing.
    named = named_encoders(encoders or [SEARCH_DEFAULT, DEFAULT, "tfidf"]) if encoders or own is None else {}
    if encoders and "all" in encoders and "blend" not in encoders:
        named.pop("blend", None)  # It is for pairs.
    built_with, models = None if own is None else own.info().encoder, dict[str, Encoder]()
    for name, given in named.items():
        model = load_encoder(given)
        stored_width(model)
        if not (isinstance(given, str) and portable(model.spec) == built_with):
            models[name] = model
    if not (models or built_with or "bm25" in rankings):
        raise InputError(
            "This collection holds your own vectors, so a text has no cosine. "
            "Name an encoder, or rank by bm25.",
            param="rank_by",
        )
    return models


def _short(spec: str) -> str:
    parsed = Spec.parse(spec).having(revision=None)
    return str(replace(parsed, model=None) if parsed.model == DEFAULT_MODEL else parsed)


def _collections(
    own: Collection | None, models: dict[str, Encoder], corpus: Corpus, count: int, progress: Progress
) -> Iterator[tuple[str | None, Collection]]:
    if own is not None:
        spec = own.info().encoder
        yield spec and Text(t"{_short(spec)} (in {own.name})"), own
    for name, model in models.items():
        with tempfile.TemporaryDirectory() as folder, Store(folder) as store:
            collection = store.create("evaluation", model)
            with progress(Text(t"Indexing with {name}"), count) as advance:
                for batch in corpus.batches():
                    collection.upsert(batch)
                    advance(len(batch))
                collection.optimize()
            yield name, collection


def _measure(
    collection: Collection, queries: list[JudgedQuery], rank_by: RankBy, k: int, advance: Advance
) -> tuple[Doubles, list[Outcome]]:
    """A row of figures for each query that has judgements, and every query's outcome."""
    outcomes = []
    rows, size = list[tuple[float, float, float]](), max(1, _HITS_AT_ONCE // k)
    for start in range(0, len(queries), size):
        block = queries[start : start + size]
        # Exact, or a first Euclidean search would add an index to the collection.
        found = collection.search_many(
            [query.text for query in block], k, rank_by, exact=rank_by == "euclidean"
        )
        for query, hits in zip(block, found, strict=True):
            outcomes.append(Outcome.of(query, hits))
            if query.grades:
                rows.append(measure_ranking([hit.id for hit in hits], query.grades, k))
        advance(len(block))
    return np.array(rows), outcomes


def _results(runs: dict[_Run, Doubles]) -> list[RankingResult]:
    order = sorted(runs, key=lambda run: -runs[run][:, 0].mean())
    ndcgs = np.array([runs[run][:, 0] for run in order])
    size = ndcgs.shape[1]
    means = np.hstack([ndcgs @ counts / size for counts in resamples(size)])
    results = []
    for run, each, resampled in zip(order, ndcgs, means, strict=True):
        differences = int((each != ndcgs[0]).sum())
        gap = interval(means[0] - resampled) if differences else (0.0, 0.0)
        ndcg, recall, mrr = runs[run].mean(axis=0).tolist()
        behind = gap[0] > 1e-12 and differences >= _FEWEST_DIFFERENCES
        results.append(RankingResult(*run, ndcg, recall, mrr, interval(resampled), gap, behind))
    return results


def _verdict(results: list[RankingResult], k: int) -> str:
    best, *others = results
    if not best.ndcg:
        return Text(t"No ranking finds a right record in its first {k}. Check the ids, or raise k.")
    figure = f"nDCG@{k} {best.ndcg:.3f}"
    if not others:
        return Text(t"{best.name} reaches {figure}.")
    tied = [each for each in others if best.ndcg - each.ndcg < 1e-12]
    rivals = [each for each in others if each not in tied]
    opening = (
        Text(t"{joined(', ', (each.name for each in (best, *tied)))} tie for best, at {figure}.")
        if tied
        else Text(t"Best is {best.name}, at {figure}.")
    )
    if not rivals:
        return opening
    rival = next((each for each in rivals if not each.clearly_behind), rivals[0])
    low, high = rival.gap_interval
    lead, spread = best.ndcg - rival.ndcg, t"95% interval {low:+.3f} to {high:+.3f}"
    if rival.clearly_behind:
        return sentences([opening, t"The lead of {lead:.3f} over {rival.name} is real ({spread})."])
    reason = spread if low <= 1e-12 else t"they differ on under {_FEWEST_DIFFERENCES} queries"
    doubt = t"The lead of {lead:.3f} over {rival.name} may be chance ({reason}); more queries would tell."
    return sentences([opening, doubt])
