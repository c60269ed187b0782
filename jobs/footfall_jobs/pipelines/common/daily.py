"""What the stages that work day by day have in common."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from footfall.clock import Column, SiteClock, microseconds
from footfall.evaluation.day_quality import ends_gradually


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
