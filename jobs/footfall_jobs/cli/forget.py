"""`footfall forget`."""

from pathlib import Path

import click

from footfall.errors import FootfallError
from footfall.settings import Settings

from ..engine.console import counted
from ..engine.locks import locked_state
from ..engine.scopes import source_name
from ..pipelines.models import models_of
from .options import PATH, config_option


@click.command()
@click.argument("file", type=PATH)
@config_option
def forget(file: Path, settings: Settings) -> None:
    for _, pipeline in models_of(settings):
        with locked_state(settings, pipeline) as state:
            sources = dict(state.catalog.sources)
            if source := sources.pop(source_name(file, settings), None):
                state.commit(state.catalog.with_sources(sources))
                state.lake.files.delete(source.reject_paths)
                rows = counted(sum(piece.rows for piece in source.pieces), "row")
                again = ", and reads the file afresh" if file.exists() else ""
                click.echo(f"Withdrew {rows}. The next run redoes their days{again}.")
                return
    raise FootfallError(f"Nothing was ingested from {file}.")
