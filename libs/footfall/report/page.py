"""The report of a training run, as one page with no scripts and nothing to fetch."""

from .content import ReportContent, visitors_by_shop
from .figures import in_words
from .intake import intake_chapter
from .model import accuracy_chapter, learning_chapter
from .names import ShopNames
from .rendering import render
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
    return render(
        "page.html",
        site=content.site,
        model_name=content.model_name,
        day=content.day,
        verdict=content.verdict,
        flags=[in_words(flag) for flag in content.verdict.flags],
        headlines=headline_figures(evaluation),
        opening_figures=verdict_figures(content.verdict, evaluation),
        chapters=chapters,
    )
