"""`footfall status`: each day's state, and each model's champion."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

from rich.table import Table

from footfall.settings import Settings

from .console import console, plain_table
from .registry import CHALLENGER, CHAMPION, newest_day, open_registry, store_identity
from .run import Run
from .window import left_out_days

_HEADLINE_SCORES = ("accuracy_at_1", "accuracy_at_3", "accuracy_at_5", "mrr")


def show_status(settings: Settings, day_count: int) -> None:
    for model in settings.models:
        console.print(f"\n{settings.registered_name(model)}", style="bold")
        run = Run(settings, model, date.max)
        if run.catalog.days:
            console.print(_days_table(run, day_count))
        else:
            console.print("Nothing is ingested yet.")
        if future := [day for day in run.catalog.days if day > (run.catalog.newest_day or day)]:
            console.print(f"Not used: rows dated in the future, from {future[0]} on.")
        for refusal in run.catalog.refusals.values():
            console.print(f"Refused: {refusal.message}", style="yellow")
        _show_versions(settings, model)


def scores_table(metrics: dict[str, float], chosen: str) -> Table:
    """Each method's test scores, with the registered one marked."""
    scores = [score for score in _HEADLINE_SCORES if f"test/{chosen}/{score}" in metrics]
    methods = {
        name.split("/")[1]: value
        for name, value in metrics.items()
        if name.startswith("test/") and name.split("/")[2:] == ["accuracy_at_1"]
    }
    methods.pop("registered", None)
    table = plain_table(
        "on test rows",
        *(score.replace("accuracy_at_", "Acc@").replace("mrr", "MRR") for score in scores),
    )
    for method in sorted(methods, key=methods.__getitem__):
        values = (metrics.get(f"test/{method}/{score}") for score in scores)
        name = f"{method} (registered)" if method == chosen else method
        table.add_row(name, *("" if value is None else f"{value:.3f}" for value in values))
    return table


def _days_table(run: Run, day_count: int) -> Table:
    published, left_out = run.published(run.training_table), left_out_days(run)
    accepted = run.lake.days(run.work_table("accepted"))
    first, last = min(run.catalog.days), run.catalog.newest_day or date.min
    table = plain_table("day", f"{run.source_table} read", "rejected", run.training_table, "state")
    table.columns[-1].justify = "left"
    for ordinal in range(
        max(first.toordinal(), last.toordinal() - day_count + 1), last.toordinal() + 1
    ):
        day = date.fromordinal(ordinal)
        pieces = run.catalog.pieces(day)
        if day in left_out:
            state = f"left out: {left_out[day]}"
        elif day in published:
            state = "accepted" if day in accepted else "ready"
        elif pieces:
            state = "ingested"
        else:
            state = "closed" if run.settings.hours.is_closed_on(day) else "no data"
        table.add_row(
            str(day),
            f"{sum(piece.rows for piece in pieces):,}",
            f"{sum(piece.rejected_rows for piece in pieces):,.0f}",
            f"{published[day].rows:,}" if day in published else "",
            state,
        )
    return table


def _show_versions(settings: Settings, model: str) -> None:
    if not store_identity(settings):
        console.print("No champion yet.")
        return
    with open_registry(settings, model) as registry:
        champion, challenger = registry.aliased(CHAMPION), registry.aliased(CHALLENGER)
        if champion is None:
            console.print("No champion yet.")
            return
        metrics = registry.metrics(champion)
    zone = ZoneInfo(settings.timezone)
    registered = datetime.fromtimestamp(champion.creation_timestamp / 1000, zone)
    age_days = (datetime.now(zone).date() - newest_day(champion)).days
    console.print(
        f"Champion: version {champion.version}, registered {registered:%Y-%m-%d %H:%M}, with data "
        f"up to {newest_day(champion)} ({age_days:,} days old). {champion.tags['reason']}"
    )
    if challenger:
        console.print(f"Challenger: version {challenger.version}. {challenger.tags['reason']}")
    console.print(scores_table(metrics, champion.tags["method"]))
