"""A comparison or an evaluation as one HTML file that loads nothing and runs no script."""

from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, StrictUndefined

from textkin.evaluation import plots
from textkin.evaluation.advice import TITLES
from textkin.evaluation.findings import Comparison
from textkin.evaluation.tables import tables
from textkin.messages import LANGUAGE, Text, pattern, shown, translate

if TYPE_CHECKING:
    from textkin.evaluation.retrieval import Evaluation


def html_report(comparison: Comparison | Evaluation, subject: str = "") -> str:
    """Of what `compare` or `evaluate` returned. `subject` names the data in the heading."""
    return render(
        _compared(comparison) if isinstance(comparison, Comparison) else _evaluated(comparison), subject
    )


def render(parts: dict[str, Any], subject: str) -> str:
    """Every report has a title, a summary and tables."""
    environment = Environment(
        autoescape=True, finalize=shown, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    absent = dict.fromkeys(("advice", "map", "label_plots", "distribution_plots", "speed_plot"))
    language = LANGUAGE.get()
    return template.render(
        absent | parts,
        heading=Text(t"{parts['title']} on {subject}") if subject else parts["title"],
        language="zh-CN" if language == "zh" else language,
        translate=translate,
        _=partial(pattern, language=language),
    )


def _compared(found: Comparison) -> dict[str, Any]:
    criterion, size = found.criterion, len(found.pairs)
    summaries = {
        "auc": t"Pairs: {size:,}, with yes/no labels.",
        "spearman": t"Pairs: {size:,}, with graded labels.",
        None: t"Pairs: {size:,}, not judged against labels.",
    }
    return {
        "title": Text("Encoders compared"),
        "summary": Text(summaries[criterion]),
        "advice": found.recommendation,
        "tables": list(tables(found)),
        "criterion": criterion,
        "label_plots": plots.label_plots(found),
        "distribution_plots": plots.distribution_plots(found),
        "speed_plot": criterion and plots.speed_plot(found, criterion, TITLES[criterion]),
    }


def _evaluated(found: Evaluation) -> dict[str, Any]:
    return {
        "title": Text("Search evaluated"),
        "summary": Text(
            t"Records: {found.records:,}. Queries: {found.queries:,}, "
            t"and {found.unanswerable_queries:,} that should get no answer."
        ),
        "advice": found.answers.advice,
        "tables": [found.answers.threshold_table(), found.ranking_table(), found.answers.miss_table()],
    }
