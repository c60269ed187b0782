"""Saying what new versions of files have done to earlier rows."""

import logging
import posixpath
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import date

from ...engine.console import counted
from ...lake.deliveries.ledger import Event
from ...lake.deliveries.versions import Replacement

log = logging.getLogger(__name__)
_MOST_LINES = 5


def report_replacements(by_path: Mapping[str, Replacement]) -> tuple[list[str], list[Event]]:
    """Logs each file's. Returns a note for the run, and an event for each day that has shrunk."""
    withdrawn: Counter[date] = Counter()
    doubted: Counter[date] = Counter()
    shrinking: dict[date, dict[str, int]] = defaultdict(dict)
    for path, each in by_path.items():
        if rows := each.changed + each.removed:
            log.warning(
                "%s: its new version restates %s, so %s were withdrawn: it has %s with other "
                "values, and lacks %s.",
                *(path, span_of_days(rows), counted(rows.total(), "earlier row")),
                *(f"{each.changed.total():,}", f"{each.removed.total():,}"),
            )
        if each.doubted:
            log.warning(
                "%s: its new version lacks %s, but doesn't restate their period, so they are kept. "
                "If they should go, run `footfall forget %s --date DAY`, or state the sender's "
                "habit in input.delivery.",
                *(path, _rows_of_days(each.doubted), shlex.quote(path)),
            )
        for name, count in each.contested.most_common(1):
            log.warning(
                "%s looks like a new version of %s, but %s of that one differ. Both files count. "
                "If the other shouldn't, remove it and run `footfall forget` on it.",
                *(path, posixpath.basename(name), counted(count, "row")),
            )
        withdrawn.update(rows)
        doubted.update(each.doubted)
        for day, lost in each.lost.items():
            shrinking[day][path] = lost

    notes = []
    if withdrawn:
        notes.append(f"withdrew {_rows_of_days(withdrawn)}, which new versions restate")
    if doubted:
        notes.append(f"kept {_rows_of_days(doubted)}, which new versions lack but don't restate")
    return notes, [_shrunk(day, shrinking[day]) for day in sorted(shrinking)]


def first_few(lines: list[str]) -> str:
    more = len(lines) - _MOST_LINES
    return "\n".join([*lines[:_MOST_LINES], *([f"… and {more:,} more files."] if more > 0 else [])])


def _shrunk(day: date, lost_by_path: Mapping[str, int]) -> Event:
    lines = [
        f"{day} has {counted(lost, 'row')} fewer, since a new version of {path} restates it. "
        f"To undo that, run `footfall restore {shlex.quote(path)} --date {day}`."
        for path, lost in lost_by_path.items()
    ]
    return Event(name="rows_replaced", message=first_few(lines), file=min(lost_by_path), day=day)


def _rows_of_days(rows: Counter[date]) -> str:
    return f"{counted(rows.total(), 'row')} of {span_of_days(rows)}"


def span_of_days(days: Collection[date]) -> str:
    return (
        str(min(days)) if len(days) == 1 else f"{len(days):,} days from {min(days)} to {max(days)}"
    )
