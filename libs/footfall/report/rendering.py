"""Fills in a page's template. Every value is escaped, so users' text stays text."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..evaluation.outcome import MIN_VISITORS
from .figures import HIDDEN


def render(template: str, **values: object) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(min_visitors=MIN_VISITORS, hidden=HIDDEN)
    return templates.get_template(template).render(values)
