"""A comparison as one HTML file that loads nothing and runs no script."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from textkin.evaluation import plots
from textkin.evaluation.advice import TITLES
from textkin.evaluation.findings import Comparison
from textkin.evaluation.tables import tables


def html_report(comparison: Comparison, subject: str = "") -> str:
    """`subject` names the data in the heading."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    criterion = comparison.criterion
    return template.render(
        comparison=comparison,
        subject=subject,
        tables=list(tables(comparison)),
        label_plots=plots.label_plots(comparison),
        distribution_plots=plots.distribution_plots(comparison),
        speed_plot=criterion and plots.speed_plot(comparison, criterion, TITLES[criterion]),
    )
