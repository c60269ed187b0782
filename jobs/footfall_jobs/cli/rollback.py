"""`footfall rollback`."""

from datetime import date

import click

from footfall.errors import FootfallError
from footfall.settings import Settings

from ..engine.locks import locked_state
from ..pipelines.common.reopening import reopen_verdicts
from ..pipelines.models import model_named, models_of
from ..tracking.registry import open_registry
from .options import MODEL, config_option


@click.command()
@click.argument("name", metavar="[MODEL]", type=MODEL, required=False)
@config_option
def rollback(name: str | None, settings: Settings) -> None:
    names = [name] if name else [model.name for model, _ in models_of(settings)]
    if len(names) > 1:
        raise FootfallError(f"Say which model to roll back: {' or '.join(names)}.")
    model, pipeline = model_named(settings, names[0])
    with (
        locked_state(settings, pipeline, date.max) as state,
        open_registry(settings, model.name) as registry,
    ):
        withdrawn, restored = registry.roll_back()
        reopen_verdicts(model, state, withdrawn, restored)
    click.echo(
        f"{registry.name}@champion is version {restored.number} again, "
        f"in place of {withdrawn.number}."
    )
