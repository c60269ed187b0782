"""Telling the engineer that the champion's score has fallen, and what happens next."""

import itertools
from collections.abc import Mapping
from datetime import date

from footfall.evaluation.changes import DayRecord, Standing

from ...engine.job import Job
from .delivery_notices import span_of_days
from .model import ModelSpec

# A backlog's older days share one event.
_MOST_EVENTS = 7


def report_falls(
    model: ModelSpec, job: Job, version: str, records: Mapping[date, DayRecord], days: list[date]
) -> None:
    """`days` are those that were judged tonight."""
    quality, accepted = job.settings.quality, job.lake.days(model.training.accepted)
    standing = Standing.of(dict(sorted(records.items())), accepted, quality)
    fallen = [day for day in days if records[day].level == "fallen"]
    new = [day for day in fallen if records[day].is_new]
    resent = [day for day in fallen if not records[day].is_new]
    champion = f"{job.settings.registered_name(model.name)} version {version}"
    for before, day in itertools.pairwise(sorted(records)):
        is_first = records[day].likely_cause and not records[before].likely_cause
        if is_first and day in days and day not in fallen:
            message = (
                f"{champion} has less to go by since {day}, as {records[day].likely_cause}. "
                "Its score holds, and training takes in the new ones."
            )
            job.notify("model_degraded", message, day)
    groups = [resent, new[:-_MOST_EVENTS], *([day] for day in new[-_MOST_EVENTS:])]
    for group in filter(None, groups):
        day = group[-1]
        message = (
            f"{champion} did badly on {span_of_days(group)}: {records[day].fall}. "
            f"{_outlook(day, records[day], standing, quality.lasting_nights)}"
        )
        job.notify("model_degraded", message.strip(), day)


def report_waiting(model: ModelSpec, job: Job, obstacle: str, days: list[date]) -> None:
    message = (
        f"The champion of {job.settings.registered_name(model.name)} can't answer, as {obstacle}. "
        f"It stays, and training waits until it has scored {span_of_days(days)}. "
        "If it is lost for good, delete that version in MLflow."
    )
    job.notify("model_degraded", message, days[-1])


def _outlook(day: date, record: DayRecord, standing: Standing, lasting_nights: int) -> str:
    if day in standing.changed_days:
        return f"That has lasted since {standing.changed_on}, so training now follows the change."
    if day not in standing.held:
        return ""
    accept = "If a day is sound, run `footfall accept DAY`."
    if not record.is_new:
        restore = "`footfall restore FILE` brings back the rows that a file replaced."
        return f"Those rows are left out of training. {restore} {accept}"
    return f"That is left out of training, unless it lasts for {lasting_nights} nights. {accept}"
