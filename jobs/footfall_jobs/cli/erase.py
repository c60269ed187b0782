"""`footfall erase`."""

import os
from datetime import date

import click

from footfall.settings import Settings
from footfall.storage import Location, is_on_s3

from ..engine.console import counted
from ..engine.locks import locked_state
from ..engine.runner import run_stage, without_spark
from ..engine.state import PipelineState
from ..lake.privacy.policy import remember_erased
from ..lake.privacy.purge import Removed
from ..pipelines.common.model import ModelSpec
from ..pipelines.common.privacy import enforce_policy, real_paths
from ..pipelines.models import stored_models
from ..tracking.histories import delete_holders
from ..tracking.registry import open_registry
from ..tracking.store import has_store
from .options import config_option
from .subject_request import Request, id_options


@click.command()
@id_options
@config_option
@click.option(
    "--delete-models",
    is_flag=True,
    help="Also delete the model versions that hold their history and have no alias.",
)
def erase(
    ids: tuple[str, ...], id_file: Location | None, settings: Settings, delete_models: bool
) -> None:
    """Later runs keep them out, even if their rows are sent again. This can't be undone."""
    request, models = Request.of(settings, ids, id_file), stored_models(settings)
    remember_erased(settings, request.visitors)
    raw_files = []
    for model, pipeline in models:
        with locked_state(settings, pipeline, date.max) as state:
            removed = enforce_policy(state, again=request.visitors)
            _update_aggregates(model, state)
        click.echo(f"{model.source.input}: {_describe(removed)}.")
        raw_files += _raw_files(state, removed)
    if raw_files:
        click.echo("These raw files held them, and aren't footfall's to change:")
        click.echo("\n".join(f"  {line}" for line in raw_files))

    pipelines = {model.name: pipeline for model, pipeline in models}
    for name, pipeline in pipelines.items() if has_store(settings) else ():
        with locked_state(settings, pipeline), open_registry(settings, name) as registry:
            holders = request.models(registry)
            deleted = delete_holders(registry, holders) if delete_models else []
        for holder in holders:
            outcome = "is deleted" if holder in deleted else "still holds their hashed history"
            click.echo(f"{holder.name} {outcome}.")
        if len(deleted) < len(holders):
            click.echo(
                "The next run trains without them. With --delete-models, this command deletes "
                "each version that has no alias. A version keeps its alias until later ones are "
                "promoted."
            )


def _update_aggregates(model: ModelSpec, state: PipelineState) -> None:
    for stage in model.daily_stages:
        if not any(table.holds_visitors for table in stage.writes):
            run_stage(stage, state, without_spark)


def _raw_files(state: PipelineState, removed: Removed) -> list[str]:
    real = real_paths(state, removed.sources)
    lines = [
        real.get(name) or (name if is_on_s3(name) else os.path.normpath(state.settings.home / name))
        for name in sorted(removed.sources)
    ]
    if removed.closed_days:
        days = ", ".join(map(str, sorted(removed.closed_days)))
        lines.append(f"those with the {state.ledger.table} of {days}, which have expired here")
    return lines


def _describe(removed: Removed) -> str:
    parts = [f"{counted(rows, 'row')} of {table}" for table, rows in removed.rows.items()]
    if removed.trainings:
        parts.append(f"the working files of {counted(removed.trainings, 'training')}")
    return f"erased {', '.join(parts)}" if parts else "nothing of theirs is stored"
