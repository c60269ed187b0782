"""Stage: check each day, and tell the engineer what the training window lacks."""

from datetime import date

from ...engine.job import Job
from .model import ModelSpec
from .training_window import TrainingWindow


def what_is_reported(window: TrainingWindow, as_of: date) -> object:
    return window.digests, window.left_out, as_of in window.published


def check_window(model: ModelSpec, job: Job) -> None:
    window, table, hours = job.load(model.training.window), model.training.table, job.settings.hours
    if window.days:
        job.notes.append(f"{window.rows:,} {table.name} from {window.days[0]} to {window.days[-1]}")
    elif window.left_out:
        job.notes.append("every day is left out, so nothing is trained")
    # The stage that scores the champion has told of the days that it holds.
    for day, reason in window.broken.items():
        if day >= window.reach and not hours.is_closed_on(day):
            message = (
                f"{day} is left out of {model.name} training: {reason}. "
                f"If the day is sound, run `footfall accept {day}`."
            )
            _notify_once(model, job, "day_left_out", day, message)
    if job.day not in window.published and not hours.is_closed_on(job.day):
        message = f"No {model.source.input} came for {job.day}."
        _notify_once(model, job, "day_missing", job.day, message)


def _notify_once(model: ModelSpec, job: Job, event: str, day: date, message: str) -> None:
    told = job.lake.manifest(model.training.notified, day)
    if told is None or told.fingerprint != message:
        job.notify(event, message, day)
        job.lake.seal(model.training.notified, day, message)
