"""`footfall accept`."""

from datetime import date, datetime

import click

from footfall.errors import FootfallError
from footfall.settings import Settings

from ..engine.state import PipelineState
from ..pipelines.common.delivery_notices import span_of_days
from ..pipelines.models import models_of
from .options import DAY, MODEL, config_option


@click.command()
@click.argument("given", type=DAY, metavar="YYYY-MM-DD...", nargs=-1, required=True)
@config_option
@click.option("--model", "name", type=MODEL, help="[default: each model that left it out]")
def accept(given: tuple[datetime, ...], settings: Settings, name: str | None) -> None:
    days, accepted = {moment.date() for moment in given}, {}
    for model, pipeline in models_of(settings, name):
        state = PipelineState(settings, pipeline, date.max)
        if left_out := days & state.load(model.training.window).left_out.keys():
            for day in left_out:
                state.lake.seal(model.training.accepted, day)
            accepted[model.name] = left_out
    if not accepted:
        raise FootfallError(
            f"{span_of_days(days)} isn't left out. `footfall status` shows the days that are."
        )
    for model_name, its_days in accepted.items():
        click.echo(f"The next run of {model_name} will train on {span_of_days(its_days)}.")
