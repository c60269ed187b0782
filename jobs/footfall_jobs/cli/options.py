"""The options and types that several commands take."""

from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import Any

import click

from footfall.settings import load_settings
from footfall.storage import to_location

from ..pipelines.models import MODEL_NAMES

MODEL = click.Choice(MODEL_NAMES)
DAY = click.DateTime(["%Y-%m-%d"])
PATH = click.Path(path_type=Path)
LOCATION = to_location
"""A path, or an address on S3."""


def to_date(
    _context: click.Context, _option: click.Parameter, moment: datetime | None
) -> date | None:
    return moment.date() if moment else None


config_option: Callable[..., Any] = click.option(
    "--config", "settings", type=PATH, metavar="FILE", default="footfall.toml", show_default=True,
    callback=lambda _context, _option, path: load_settings(path), help="The site's configuration.",
)  # fmt: skip


def day_option(help_text: str) -> Callable[..., Any]:
    return click.option(
        "--date", "day", type=DAY, metavar="YYYY-MM-DD", callback=to_date, help=help_text
    )


date_option = day_option("The newest business day to use.  [default: the newest in the input]")
