"""The days that a training reads."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

import pyarrow as pa

from footfall.errors import FootfallError

from .lake import Lake

WINDOW = pa.schema(
    {
        "day": pa.date32(),
        "rows": pa.int64(),
        "digest": pa.string(),
        "in_window": pa.bool_(),
        "left_out_because": pa.string(),
    }
)
TRIP_KEY = ["user_id", "trip_id"]
MAX_PAUSE_IN_TRIP = timedelta(days=7)


@dataclass(frozen=True)
class TrainingWindow:
    digests: dict[date, str]
    """Of each day in the window, oldest first."""
    earlier_days: list[date]
    left_out: dict[date, str]
    """Days that failed their check, with the reason."""

    @classmethod
    def load(cls, lake: Lake, table: str, as_of: date) -> Self:
        days = lake.read(table, as_of).to_pylist()
        digests = {day["day"]: day["digest"] for day in days if day["in_window"]}
        if not digests:
            raise FootfallError(
                f"There is nothing to train on up to {as_of}. "
                "`footfall status` shows what became of each day's rows."
            )
        first_day = min(digests)
        return cls(
            digests,
            [day["day"] for day in days if day["day"] < first_day],
            {day["day"]: day["left_out_because"] for day in days if day["left_out_because"]},
        )

    @property
    def days(self) -> list[date]:
        return list(self.digests)

    def read(self, lake: Lake, table: str) -> pa.Table:
        rows = pa.concat_tables(lake.read(table, day) for day in self.days)
        if "trip_id" not in rows.column_names:
            return rows.combine_chunks()
        # A trip with its own id may have begun before the window, or run into a day left out.
        trips = rows.select(TRIP_KEY).group_by(TRIP_KEY).aggregate([])
        parts, reached = [rows], self.days[0]
        for day in sorted({*self.earlier_days, *self.left_out}, reverse=True):
            if reached - day > MAX_PAUSE_IN_TRIP:
                break
            rest = lake.read(table, day).join(trips, TRIP_KEY, join_type="left semi")
            if rest.num_rows:
                parts.append(rest)
                reached = min(reached, day)
        return pa.concat_tables(parts).combine_chunks()
