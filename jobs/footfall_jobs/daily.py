"""What the stages that work day by day have in common."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.clock import Column, SiteClock, microseconds

from .console import counted
from .lake import Lake, Manifest
from .run import Run


class Partition(NamedTuple):
    rows: pa.Table
    counts: Mapping[str, int] | None = None
    details: Mapping[str, Any] | None = None


def stale_days(run: Run, table: str, fingerprints: Mapping[date, str]) -> list[date]:
    published = run.published(table)
    return [
        day
        for day, fingerprint in fingerprints.items()
        if day not in published or published[day].fingerprint != fingerprint
    ]


def refresh(
    run: Run, table: str, fingerprints: Mapping[date, str], build: Callable[[date], Partition]
) -> list[Manifest]:
    """Builds and publishes, in tasks, the days whose fingerprint has changed."""
    days = stale_days(run, table, fingerprints)
    work = [(day, fingerprints[day]) for day in days]
    manifests = run.map_tasks(partial(_publish, run.lake, table, build), work, f"Writing {table}")
    run.published(table).update(zip(days, manifests, strict=True))
    if manifests:
        rows = sum(manifest.rows for manifest in manifests)
        run.notes.append(f"wrote {rows:,} rows of {table}, in {counted(len(days), 'day')}")
    return manifests


def in_stated_order(rows: pa.Table, first: list[str]) -> pa.Table:
    """Sorted by every column, so that the order of the input leaves no trace."""
    return rows.sort_by([(name, "ascending") for name in dict.fromkeys(first + rows.column_names)])


def without_visitors(rows: pa.Table, user_ids: list[str]) -> pa.Table:
    return rows.filter(pc.invert(pc.is_in(rows["user_id"], pa.array(user_ids, pa.string()))))


def profile_rows(
    clock: SiteClock, instants: Column, floors: Column | None = None
) -> dict[str, dict[str, int]]:
    """Rows by local hour and by floor, for the check of each day."""
    hours = np.bincount(clock.seconds_of_day(microseconds(instants)) // 3600)
    by_floor = [] if floors is None else pc.value_counts(floors.drop_null()).to_pylist()
    return {
        "rows_by_hour": {str(hour): int(rows) for hour, rows in enumerate(hours) if rows},
        "rows_by_floor": {str(floor["values"]): floor["counts"] for floor in by_floor},
    }


def _publish(
    lake: Lake, table: str, build: Callable[[date], Partition], work: tuple[date, str]
) -> Manifest:
    day, fingerprint = work
    rows, counts, details = build(day)
    return lake.publish(table, day, rows, fingerprint, counts, details)


def add_up(tallies: list[Any]) -> Any:
    """The sum of numbers, of histograms, or of mappings of these."""
    if not tallies or isinstance(tallies[0], Mapping):
        keys = sorted({key for tally in tallies for key in tally})
        return {key: add_up([tally[key] for tally in tallies if key in tally]) for key in keys}
    return np.sum(tallies, axis=0).tolist()
