"""`footfall restore`."""

from datetime import date

import click

from footfall.errors import FootfallError
from footfall.settings import Settings
from footfall.storage import Location

from ..engine.locks import locked_state
from ..lake.deliveries.sources import namer
from ..lake.deliveries.withdrawal import restore_source
from ..pipelines.models import models_of
from .options import LOCATION, config_option, day_option


@click.command()
@click.argument("file", type=LOCATION, metavar="FILE")
@config_option
@day_option("Only this day, whichever version last replaced rows of it.")
def restore(file: Location, settings: Settings, day: date | None) -> None:
    """FILE may also be a folder that Spark or Delta wrote. Rows that the version added stay."""
    lines: list[str] = []
    for _, pipeline in models_of(settings):
        name = namer(settings, pipeline.source.input)(file)
        with locked_state(settings, pipeline) as state:
            before, draft = state.ledger, state.ledger.draft()
            if days := restore_source(state.lake, draft, name, day):
                state.commit(draft)
                lines += [
                    f"{each} is restored, and has {draft.rows(each):,} rows in place of "
                    f"{before.rows(each):,}."
                    for each in days
                ]
    if not lines:
        raise FootfallError(
            f"No version of {file} has replaced rows of {day}."
            if day
            else f"The latest version of {file} replaced no rows. For an earlier one, give --date."
        )
    click.echo("\n".join([*lines, "The next run redoes these days."]))
