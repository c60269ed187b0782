"""Local time, business days and opening hours for whole columns of instants."""

from bisect import bisect
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .hours import DAY_S, Hours, seconds_of, zone_named

SECOND_US = 1_000_000
DAY_US = DAY_S * SECOND_US
EPOCH = date(1970, 1, 1)
_PERIOD_S = 365 * DAY_S

type Column = pa.Array | pa.ChunkedArray


def microseconds(instants: Column) -> NDArray[np.int64]:
    """Microseconds since 1970 of a column without nulls."""
    return instants.cast(pa.int64()).to_numpy(zero_copy_only=False)


def date_of(day_number: int | np.integer) -> date:
    return EPOCH + timedelta(days=int(day_number))


@cache
def _clock_changes(timezone: str, period: int) -> list[tuple[int, int]]:
    """Unix times in one period, each with the UTC offset in seconds from then on."""

    def offset_s(instant_s: int) -> int:
        offset = datetime.fromtimestamp(instant_s, zone_named(timezone)).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    start_s = period * _PERIOD_S
    changes = [(start_s, offset_s(start_s))]
    for day_s in range(start_s, start_s + _PERIOD_S, DAY_S):
        if (later_s := offset_s(day_s + DAY_S)) != changes[-1][1]:
            seconds = range(day_s, day_s + DAY_S)
            unchanged = bisect(seconds, False, key=lambda second: offset_s(second) == later_s)
            changes.append((day_s + unchanged, later_s))
    return changes


@dataclass(frozen=True)
class SiteClock:
    timezone: str
    hours: Hours = field(default_factory=Hours)

    def local_us(self, instants_us: NDArray[np.int64]) -> NDArray[np.int64]:
        """What the site's wall clock showed, as microseconds since 1970."""
        return instants_us + self._offsets_us(instants_us, are_local=False)

    def instants_us(self, local_us: NDArray[np.int64]) -> NDArray[np.int64]:
        """A wall time that a clock change skips or repeats has the offset from before."""
        return local_us - self._offsets_us(local_us, are_local=True)

    def _offsets_us(self, times_us: NDArray[np.int64], are_local: bool) -> NDArray[np.int64]:
        if not len(times_us):
            return times_us
        ends_s = np.array([times_us.min(), times_us.max()]) // SECOND_US
        # A stray time in another century shouldn't cost a look at every year up to it.
        first, last = np.clip((ends_s + np.array([-DAY_S, DAY_S])) // _PERIOD_S, 0, 131).tolist()
        periods = (_clock_changes(self.timezone, period) for period in range(first, last + 1))
        starts_us, offsets_us = np.vstack(list(periods)).T * SECOND_US
        changes_us = starts_us[1:] + are_local * np.maximum(offsets_us[:-1], offsets_us[1:])
        spans = np.searchsorted(changes_us, ends_s * SECOND_US, "right")
        if spans[0] == spans[1]:
            return offsets_us[spans[:1]]
        return offsets_us[np.searchsorted(changes_us, times_us, "right")]

    def day_numbers(self, instants_us: NDArray[np.int64]) -> NDArray[np.int64]:
        """Business days, counted from 1970-01-01."""
        return (self.local_us(instants_us) - self.hours.day_start_s * SECOND_US) // DAY_US

    def seconds_of_day(self, instants_us: NDArray[np.int64]) -> NDArray[np.int64]:
        """Seconds since local midnight."""
        return self.local_us(instants_us) // SECOND_US % DAY_S

    def is_open(self, instants_us: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Whether each instant is from opening up to, but not including, closing."""
        opens, closes = self.hours.opens, self.hours.closes
        if opens is None or closes is None or opens == closes:
            return np.ones(len(instants_us), np.bool_)
        seconds = self.seconds_of_day(instants_us)
        after_opening, before_closing = seconds >= seconds_of(opens), seconds < seconds_of(closes)
        return after_opening & before_closing if opens < closes else after_opening | before_closing

    def trip_ids(self, user_ids: Column, instants: Column) -> Column:
        """The default trip, one visitor's business day, as `<user_id>/<YYYY-MM-DD>`."""
        days = pa.array(self.day_numbers(microseconds(instants)).astype(np.int32), pa.date32())
        return pc.binary_join_element_wise(user_ids, days.cast(pa.string()), "/")

    def with_trip_ids(self, rows: pa.Table, time_column: str) -> pa.Table:
        """`rows` with the default trip wherever `trip_id` is null."""
        if not rows["trip_id"].null_count:
            return rows
        trip_ids = pc.coalesce(rows["trip_id"], self.trip_ids(rows["user_id"], rows[time_column]))
        return rows.set_column(rows.column_names.index("trip_id"), "trip_id", trip_ids)
