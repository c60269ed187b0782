"""`footfall status`: each day's state, and each model's champion."""

from datetime import date, datetime

import click
from rich.table import Table

from footfall.hours import zone_named
from footfall.settings import Settings

from ..engine.console import console, plain_table
from ..engine.state import PipelineState
from ..pipelines.common.model import ModelSpec
from ..pipelines.common.privacy import real_paths
from ..pipelines.models import models_of
from ..tracking.registry import CHALLENGER, CHAMPION, by_hand, open_registry
from ..tracking.store import has_store
from .options import config_option
from .summary import scores_table

_SHARES = {
    "accuracy_at_1": "Acc@1",
    "baseline_accuracy_at_1": "baseline",
    "fallback_share": "fallbacks",
    "unknown_ap_share": "unknown APs",
    "unknown_shop_share": "unknown shops",
}


@click.command()
@config_option
@click.option(
    "--days",
    "day_count",
    type=click.IntRange(min=1),
    default=21,
    show_default=True,
    help="How many of the newest days to list.",
)
def status(settings: Settings, day_count: int) -> None:
    for model, pipeline in models_of(settings):
        console.print(f"\n{settings.registered_name(model.name)}", style="bold")
        state = PipelineState(settings, pipeline, date.max)
        ledger = state.ledger
        if ledger.days:
            console.print(_days_table(model, state, day_count))
            if (scores := _scores_table(model, state, day_count)).rows:
                console.print(scores)
        else:
            console.print("Nothing is ingested yet.")
        if future := [day for day in ledger.days if day > (ledger.newest_day or day)]:
            console.print(f"Not used: rows dated in the future, from {future[0]} on.")
        # Only here is a path that names a visitor shown, or the file could never be mended.
        paths = real_paths(state, ledger.refusals)
        for name, refusal in ledger.refusals.items():
            where = f" The file is {paths[name]}." if name in paths else ""
            console.print(f"Refused: {refusal.message}{where}", style="yellow")
        _show_versions(settings, model.name)


def _days_table(model: ModelSpec, state: PipelineState, day_count: int) -> Table:
    window, ledger = state.load(model.training.window), state.ledger
    published, left_out = window.published, window.left_out
    accepted = state.lake.days(model.training.accepted)
    first, last = min(ledger.days), ledger.newest_day or date.min
    headings = f"{model.source.input} read", "rejected", model.training.table.name, "state"
    followed = [model.follows] if model.follows else []
    table = plain_table("day", *headings, *(f"{name} version" for name in followed))
    table.columns[len(headings)].justify = "left"
    for ordinal in range(
        max(first.toordinal(), last.toordinal() - day_count + 1), last.toordinal() + 1
    ):
        day = date.fromordinal(ordinal)
        if day in left_out:
            label = f"left out: {left_out[day]}"
        elif day in window.standing.changed_days:
            label = "ready, after a lasting change"
        elif day in published:
            label = "accepted" if day in accepted else "ready"
        elif day in ledger.days:
            label = "ingested"
        else:
            label = "closed" if state.settings.hours.is_closed_on(day) else "no data"
        details = published[day].details if day in published else {}
        table.add_row(
            str(day),
            f"{ledger.rows(day):,}",
            f"{ledger.rejected_rows(day):,.0f}",
            f"{published[day].rows:,}" if day in published else "",
            label,
            *(details.get(f"{name}_version", "") for name in followed),
        )
    return table


def _scores_table(model: ModelSpec, state: PipelineState, day_count: int) -> Table:
    """How the champion of the time answered each day."""
    table, scores = plain_table("answered", "version", *_SHARES.values()), model.training.scores
    days = [day for day, manifest in state.manifests(scores).items() if manifest.rows]
    for day in days[-day_count:]:
        [row] = state.lake.read(scores, day).to_pylist()
        shares = ("" if row[name] is None else f"{row[name]:.3f}" for name in _SHARES)
        table.add_row(str(day), row["model_version"], *shares, style="yellow" * row["is_degraded"])
    return table


def _show_versions(settings: Settings, model: str) -> None:
    if not has_store(settings):
        console.print("No champion yet.")
        return
    with open_registry(settings, model) as registry:
        champion, challenger = registry.aliased(CHAMPION), registry.aliased(CHALLENGER)
        if champion is None:
            console.print("No champion yet.")
            return
        if (training := registry.training_of(champion)) is None:
            console.print(f"Champion: {by_hand(champion)}.", style="yellow")
            return
        has_files = registry.has_files(champion)
    zone = zone_named(settings.timezone)
    registered = datetime.fromtimestamp(champion.creation_timestamp / 1000, zone)
    age_days = (datetime.now(zone).date() - training.newest_day).days
    console.print(
        f"Champion: version {champion.version}, registered {registered:%Y-%m-%d %H:%M}, with data "
        f"up to {training.newest_day} ({age_days:,} days old). {training.tags['reason']}"
    )
    if not has_files:
        console.print("Its files are missing.", style="yellow")
    if challenger:
        reason = challenger.tags.get("reason", "")
        console.print(f"Challenger: version {challenger.version}. {reason}")
    console.print(scores_table(dict(training.metrics), training.tags["method"]))
