"""Local time, business days and opening hours for whole columns of instants."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .hours import DAY_S, Hours, seconds_of

SECOND_US = 1_000_000
DAY_US = DAY_S * SECOND_US
EPOCH = date(1970, 1, 1)

Column: TypeAlias = pa.Array | pa.ChunkedArray


def microseconds(instants: Column) -> NDArray[np.int64]:
    """Microseconds since 1970 of a column without nulls."""
    return instants.cast(pa.int64()).to_numpy(zero_copy_only=False)


def date_of(day_number: int | np.integer) -> date:
    return EPOCH + timedelta(days=int(day_number))


@dataclass(frozen=True)
class SiteClock:
    timezone: str
    hours: Hours = field(default_factory=Hours)

    def local_us(self, instants_us: NDArray[np.int64]) -> NDArray[np.int64]:
        """What the site's wall clock showed, as microseconds since 1970."""
        offset_us = self.steady_offset_us(instants_us)
        return self._look_up(instants_us) if offset_us is None else instants_us + offset_us

    def steady_offset_us(self, times_us: NDArray[np.int64]) -> int | None:
        """The one UTC offset within a day of all these times, if that is quick to see."""
        if len(times_us) < 1000:
            return None
        first_us, last_us = int(times_us.min()) - DAY_US, int(times_us.max()) + 2 * DAY_US
        if last_us - first_us > 400 * DAY_US:
            return None
        days_us = np.arange(first_us, last_us, DAY_US)
        offsets_us = np.unique(self._look_up(days_us) - days_us)
        return int(offsets_us[0]) if len(offsets_us) == 1 else None

    def _look_up(self, instants_us: NDArray[np.int64]) -> NDArray[np.int64]:
        zoned = pa.array(instants_us, pa.timestamp("us", tz=self.timezone))
        return microseconds(pc.local_timestamp(zoned))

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
