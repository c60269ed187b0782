"""`footfall forget`."""

from datetime import date

import click

from footfall.errors import FootfallError
from footfall.settings import Settings
from footfall.storage import Location

from ..engine.console import counted
from ..engine.locks import locked_state
from ..engine.scopes import LISTED_SOURCES
from ..lake.deliveries.sources import namer
from ..lake.deliveries.withdrawal import forget_earlier_versions, forget_piece, forget_source
from ..pipelines.models import models_of
from .options import LOCATION, config_option, day_option


@click.command()
@click.argument("file", type=LOCATION, metavar="FILE")
@config_option
@day_option("Only the rows of this day that the file's latest version lacks.")
def forget(file: Location, settings: Settings, day: date | None) -> None:
    """FILE may also be a folder that Spark or Delta wrote. All its versions are withdrawn."""
    lines: list[str] = []
    for _, pipeline in models_of(settings):
        name = namer(settings, pipeline.source.input)(file)
        with locked_state(settings, pipeline) as state:
            draft, sources = state.ledger.draft(), state.load(LISTED_SOURCES)
            if day:
                rows, holders = forget_earlier_versions(draft, name, day), set[str]()
            else:
                rows, holders = forget_source(state.lake, draft, name, name in sources)
                rows += forget_piece(draft, str(file))
            if not (rows or holders):
                continue
            state.commit(draft)
            paths = [each.listed.path for each in sources.values() if holders & each.files.keys()]
            again = f", and reads {', '.join(paths[:5])} afresh" if paths else ""
            lines.append(f"Withdrew {counted(rows, 'row')}. The next run redoes their days{again}.")
    if not lines:
        raise FootfallError(
            f"No earlier version of {file} has left rows of {day}."
            if day
            else f"Nothing was ingested from {file}."
        )
    click.echo("\n".join(lines))
