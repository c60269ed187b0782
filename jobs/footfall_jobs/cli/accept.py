"""`footfall accept`."""

from datetime import date

import click

from footfall.errors import FootfallError
from footfall.settings import Settings

from ..engine.state import PipelineState
from ..pipelines.models import models_of
from .options import DAY, MODEL, config_option, to_date


@click.command()
@click.argument("day", type=DAY, metavar="YYYY-MM-DD", callback=to_date)
@config_option
@click.option("--model", "name", type=MODEL, help="[default: each model that left it out]")
def accept(day: date, settings: Settings, name: str | None) -> None:
    names = []
    for model, pipeline in models_of(settings, name):
        state = PipelineState(settings, pipeline, date.max)
        if day in state.load(model.training.window).left_out:
            state.lake.seal(model.training.accepted, day)
            names.append(model.name)
    if not names:
        raise FootfallError(f"{day} isn't left out. `footfall status` shows the days that are.")
    click.echo(f"The next run of {' and '.join(names)} will train on {day}.")
