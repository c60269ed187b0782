"""What the stages that work day by day have in common."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from footfall.clock import Column, SiteClock, microseconds
from footfall.evaluation.day_quality import closing_instant


def profile_rows(
    clock: SiteClock, instants: Column, floors: Column | None = None
) -> dict[str, dict[str, int]]:
    """Rows by local hour and by floor, for the check of each day."""
    hours = np.bincount(clock.seconds_of_day(microseconds(instants)) // 3600)
    return {
        "rows_by_hour": {str(hour): int(rows) for hour, rows in enumerate(hours) if rows},
        "rows_by_floor": {} if floors is None else rows_by_value(floors),
    }


def profile_visitors(clock: SiteClock, user_ids: Column, arrivals: Column) -> dict[str, int | None]:
    """How many came, and how the day began and ended, for the same check."""
    distinct, arrivals_us = pc.unique(user_ids).drop_null(), microseconds(arrivals)
    visitors = pc.index_in(user_ids, distinct).fill_null(-1).to_numpy().copy()
    visitors[visitors < 0] = len(distinct) + np.arange(user_ids.null_count)
    profile: dict[str, int | None] = {"visitors": len(distinct) + user_ids.null_count}
    for name, sign in (("opening_hour", -1), ("closing_hour", 1)):
        instant_us = closing_instant(sign * arrivals_us, visitors)
        profile[name] = instant_us and int(
            clock.seconds_of_day(np.array([sign * instant_us]))[0] // 3600
        )
    return profile


def rows_by_value(column: Column) -> dict[str, int]:
    counted = pc.value_counts(column.drop_null()).to_pylist()
    return {str(each["values"]): each["counts"] for each in counted}


def add_up(tallies: list[Any]) -> Any:
    """The sum of numbers, of histograms, or of mappings of these."""
    if not tallies or isinstance(tallies[0], Mapping):
        keys = sorted({key for tally in tallies for key in tally})
        return {key: add_up([tally[key] for tally in tallies if key in tally]) for key in keys}
    return np.sum(tallies, axis=0).tolist()
