"""A site's opening hours and business day, as settings."""

from datetime import date, datetime, time, timedelta
from functools import cache
from importlib.resources import files
from typing import Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import model_validator

from .section import Section

DAY_S = 86_400
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


def seconds_of(clock_time: time) -> int:
    return clock_time.hour * 3600 + clock_time.minute * 60 + clock_time.second


def zone_names() -> list[str]:
    return files("tzdata").joinpath("zones").read_text().split()


@cache
def zone_named(name: str) -> ZoneInfo:
    """From the pinned `tzdata`, since the system's own rules differ from machine to machine."""
    with files("tzdata.zoneinfo").joinpath(name).open("rb") as rules:
        return ZoneInfo.from_file(rules, name)


class Hours(Section):
    opens: time | None = None
    """Local opening time. Unset, no point is dropped for closed hours."""
    closes: time | None = None
    """Local closing time; earlier than `opens` when the hours cross midnight."""
    day_starts_at: time | None = None
    """When a business day starts: midnight, or mid-closure when the hours cross midnight."""
    closed_dates: tuple[date, ...] = ()
    """Dates on which no data is expected."""
    closed_weekdays: tuple[Weekday, ...] = ()
    """Weekdays on which no data is expected, such as `"sun"`."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.opens is None) != (self.closes is None):
            raise ValueError("set both 'opens' and 'closes', or neither")
        return self

    @property
    def day_start_s(self) -> int:
        """Seconds after local midnight at which a business day starts."""
        if self.day_starts_at is not None:
            return seconds_of(self.day_starts_at)
        if self.opens is None or self.closes is None or not time() < self.closes <= self.opens:
            return 0
        return (seconds_of(self.closes) + seconds_of(self.opens)) // 2

    def is_closed_on(self, day: date) -> bool:
        return day in self.closed_dates or get_args(Weekday)[day.weekday()] in self.closed_weekdays

    def business_day(self, moment: datetime, timezone: str) -> date:
        """The business day that a zone-aware moment falls in."""
        local = moment.astimezone(zone_named(timezone))
        return (local - timedelta(seconds=self.day_start_s)).date()
