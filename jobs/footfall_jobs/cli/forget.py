"""`footfall forget`."""

import click

from footfall.errors import FootfallError
from footfall.settings import Settings
from footfall.storage import Location

from ..engine.console import counted
from ..engine.locks import locked_state
from ..engine.scopes import LISTED_SOURCES
from ..lake.sources import namer
from ..lake.withdrawal import forget_piece, forget_source
from ..pipelines.models import models_of
from .options import LOCATION, config_option


@click.command()
@click.argument("file", type=LOCATION, metavar="FILE")
@config_option
def forget(file: Location, settings: Settings) -> None:
    """FILE may also be a folder that Spark or Delta wrote."""
    name, lines = namer(settings)(file), []
    for _, pipeline in models_of(settings):
        with locked_state(settings, pipeline) as state:
            draft = state.catalog.draft()
            rows, holders = forget_source(state.lake, draft, name)
            rows += forget_piece(draft, str(file))
            if not (rows or holders):
                continue
            state.commit(draft)
            sources = state.load(LISTED_SOURCES).values()
            paths = [each.listed.path for each in sources if holders & each.files.keys()]
            again = f", and reads {', '.join(paths[:5])} afresh" if paths else ""
            lines.append(f"Withdrew {counted(rows, 'row')}. The next run redoes their days{again}.")
    if not lines:
        raise FootfallError(f"Nothing was ingested from {file}.")
    click.echo("\n".join(lines))
