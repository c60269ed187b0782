"""The report of a training run, as one page with no scripts and nothing to fetch."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from .content import MIN_VISITORS, ReportContent, visitors_by_shop
from .figures import HIDDEN, in_words
from .intake import intake_chapter
from .model import accuracy_chapter, learning_chapter
from .names import ShopNames
from .verdict import headline_figures, verdict_figures
from .visitors import drift_chapter, groups_chapter, shops_chapter


def render_report(content: ReportContent) -> str:
    evaluation = content.evaluation
    names, visitors = ShopNames(content.shops), visitors_by_shop(content.rows)
    chapters = [intake_chapter(content), shops_chapter(content, names, visitors)]
    if "groups" in evaluation.tables:
        chapters.append(groups_chapter(evaluation.tables["groups"], names, content.shops))
    chapters += [
        learning_chapter(evaluation),
        accuracy_chapter(evaluation, names),
        drift_chapter(visitors, content.champion_visitors, names),
    ]
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(min_visitors=MIN_VISITORS, hidden=HIDDEN)
    return templates.get_template("page.html").render(
        site=content.site,
        model_name=content.model_name,
        day=content.day,
        verdict=content.verdict,
        flags=[in_words(flag) for flag in content.verdict.flags],
        headlines=headline_figures(evaluation),
        verdict_figures=verdict_figures(content.verdict, evaluation),
        chapters=chapters,
    )
