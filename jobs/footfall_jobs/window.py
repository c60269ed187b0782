"""Stage: check each day, and choose the days to train on."""

from datetime import date

import pyarrow as pa

from footfall.evaluation.day_quality import DayProfile, judge_day

from .fingerprint import fingerprint
from .notify import notify
from .run import Run
from .training_window import WINDOW


def run(run: Run) -> None:
    manifests, limits = run.published(run.training_table), run.settings.window
    reasons = left_out_days(run)
    usable = [day for day in sorted(manifests) if day not in reasons and manifests[day].rows]
    chosen, rows = set(), 0
    for day in reversed(usable):
        if (usable[-1] - day).days >= limits.days and rows >= limits.min_rows:
            break
        chosen.add(day)
        rows += manifests[day].rows
    days = [
        {
            "day": day,
            "rows": manifests[day].rows,
            "digest": manifests[day].digest,
            "in_window": day in chosen,
            "left_out_because": reasons.get(day),
        }
        for day in sorted(manifests)
    ]
    before = run.lake.manifest(run.work_table("window"), run.as_of)
    choice = fingerprint({day: manifests[day].digest for day in chosen})
    listed = pa.Table.from_pylist(days, WINDOW)
    run.lake.publish(run.work_table("window"), run.as_of, listed, choice)
    if chosen and (before is None or before.fingerprint != choice):
        run.notes.append(f"{rows:,} {run.training_table} from {min(chosen)} to {max(chosen)}")

    for day, reason in reasons.items():
        if day > min(chosen, default=date.min):
            message = (
                f"{day} is left out of {run.model} training: {reason}. "
                f"If the day is sound, run `footfall accept {day}`."
            )
            _notify_once(run, "day_left_out", day, message)
    if run.as_of not in manifests and not run.settings.hours.is_closed_on(run.as_of):
        _notify_once(run, "day_missing", run.as_of, f"No {run.source_table} came for {run.as_of}.")


def _notify_once(run: Run, event: str, day: date, message: str) -> None:
    told = run.lake.manifest(run.work_table("notified"), day)
    is_news = told is None or told.fingerprint != message
    if is_news and notify(run.settings, event, message, model=run.model, day=str(day)):
        run.lake.publish(run.work_table("notified"), day, WINDOW.empty_table(), message)


def left_out_days(run: Run) -> dict[date, str]:
    """The published days that fail their check and haven't been accepted, with the reason."""
    profiles = {
        day: DayProfile(
            **manifest.details,
            rejected_rows=sum(piece.rejected_rows for piece in run.catalog.pieces(day)),
            stays=manifest.rows + manifest.counts.get("unmatched", 0),
            unmatched_stays=manifest.counts.get("unmatched", 0),
        )
        for day, manifest in run.published(run.training_table).items()
    }
    accepted = run.lake.manifests(run.work_table("accepted"))
    reasons = {day: judge_day(day, profiles, run.settings.quality) for day in sorted(profiles)}
    return {day: reason for day, reason in reasons.items() if reason and day not in accepted}
