"""What the stages that work day by day have in common."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.clock import Column, SiteClock, microseconds
from footfall.evaluation.day_quality import ends_gradually
from footfall.reading.ids import is_listed

from ...engine.job import Job
from ...lake.datasets import Table
from .inputs import EXCLUDED_USER_IDS, nobody_is_excluded

log = logging.getLogger(__name__)


def in_stated_order(rows: pa.Table, first: list[str]) -> pa.Table:
    """Sorted by every column, so that the order of the input leaves no trace."""
    return rows.sort_by([(name, "ascending") for name in dict.fromkeys(first + rows.column_names)])


def without_visitors(rows: pa.Table, user_ids: list[str]) -> pa.Table:
    return rows.filter(pc.invert(is_listed(rows["user_id"], user_ids))) if user_ids else rows


def warn_of_idle_exclusion(job: Job, table: Table) -> None:
    """For a job that has just published days of `table`."""
    if not job.load(EXCLUDED_USER_IDS):
        return
    manifests = (job.lake.manifest(table, day) for day in reversed(job.lake.days(table)))
    if not any(each and each.counts.get("dropped_excluded") for each in manifests):
        log.warning("%s", nobody_is_excluded("on any day"))


def profile_rows(
    clock: SiteClock, instants: Column, floors: Column | None = None
) -> dict[str, dict[str, int]]:
    """Rows by local hour and by floor, for the check of each day."""
    hours = np.bincount(clock.seconds_of_day(microseconds(instants)) // 3600)
    return {
        "rows_by_hour": {str(hour): int(rows) for hour, rows in enumerate(hours) if rows},
        "rows_by_floor": {} if floors is None else rows_by_value(floors),
    }


def profile_visitors(user_ids: Column, arrivals: Column) -> dict[str, int | bool]:
    """How many came, and how the day began and ended, for the same check."""
    arrivals_us = microseconds(arrivals)
    return {
        "visitors": pc.count_distinct(user_ids).as_py() + user_ids.null_count,
        "begins_gradually": ends_gradually(-arrivals_us),
        "ends_gradually": ends_gradually(arrivals_us),
    }


def rows_by_value(column: Column) -> dict[str, int]:
    counted = pc.value_counts(column.drop_null()).to_pylist()
    return {str(each["values"]): each["counts"] for each in counted}


def add_up(tallies: list[Any]) -> Any:
    """The sum of numbers, of histograms, or of mappings of these."""
    if not tallies or isinstance(tallies[0], Mapping):
        keys = sorted({key for tally in tallies for key in tally})
        return {key: add_up([tally[key] for tally in tallies if key in tally]) for key in keys}
    return np.sum(tallies, axis=0).tolist()
