"""Whether a day of data looks broken.

A day is compared with the days just before it, failed ones included, so a lasting change becomes
the norm within days.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np

from ..arrays import Integers
from .settings import QualitySettings

_MIN_LIKE_DAYS = 2
_RECENT_DAYS = 7
LOOK_BACK_DAYS = 28
# A part of the day is missing when it has under a tenth of the rows expected, if enough were.
_MISSING_BELOW = 0.1
_MIN_EXPECTED_ROWS = 40
_MIN_LIKE_DAY_ROWS = 100
_NEARLY_EMPTY_BELOW = 0.02
# Days that share less of their pattern than this, such as a survey's, have no usual one.
_MIN_AGREEMENT = 0.8
# Fewer days may be a weekend, which says nothing of Monday's crowd.
_MIN_DAYS_FOR_VISITORS = 5
_LIKE_RECENT_VISITORS_FROM = 0.8
# Multiples of the steps in which times are rounded.
_FADING_SPANS_US = (1_200_000_000, 1_800_000_000)
_FADED_BELOW = 0.65
_NO_NEWCOMERS_BELOW = 0.2
# By so much may the first arrivals be earlier than the first busy hour.
_SLACK_HOURS = 2
_STRAY_SHARE = 0.002


@dataclass(frozen=True)
class DayProfile:
    rows_by_hour: Mapping[str, int]
    rows_by_floor: Mapping[str, int] = field(default_factory=dict)
    rows_by_mall: Mapping[str, int] = field(default_factory=dict)
    rejected_rows: float = 0
    rows_without_wifi: int = 0
    rows_without_fix: int = 0
    stays: int = 0
    unmatched_stays: int = 0
    visitors: int = 0
    opening_hour: int | None = None
    closing_hour: int | None = None
    """The local hours in which arrivals build up, and die down. None where they break off."""
    misfit: str = ""
    """How its points fit the plan better than as they are."""

    @property
    def rows(self) -> int:
        return sum(self.rows_by_hour.values())


def closing_instant(arrivals_us: Integers, visitors: Integers) -> int | None:
    """When arrivals die down, or go on with no new visitor. A broken feed stops at full pace.

    With negated times, it gives the opening.
    """
    if not len(arrivals_us):
        return None
    end_us = int(np.quantile(arrivals_us, 1 - _STRAY_SHARE, method="higher"))
    first_arrivals_us = np.full(visitors.max() + 1, end_us + 1)
    np.minimum.at(first_arrivals_us, visitors, arrivals_us)
    for instants_us, faded_below in (
        (arrivals_us, _FADED_BELOW),
        (first_arrivals_us, _NO_NEWCOMERS_BELOW),
    ):
        age_us = end_us - instants_us[instants_us <= end_us]
        for span_us in _FADING_SPANS_US:
            last, *before = np.bincount(age_us // span_us, minlength=4)[:4]
            if last < faded_below * np.mean(before):
                return end_us
    return None


def judge_day(day: date, profiles: Mapping[date, DayProfile], settings: QualitySettings) -> str:
    """Why `day` should be left out of training; empty if it is fine. Later days never matter."""
    profile = profiles[day]
    if not settings.enabled or not profile.rows:
        return ""
    if profile.misfit:
        return profile.misfit
    if profile.rows >= _MIN_LIKE_DAY_ROWS and profile.stays == profile.unmatched_stays:
        return f"its {profile.rows:,} rows give no visit"
    earlier = {
        back: like
        for back in range(1, LOOK_BACK_DAYS + 1)
        if (like := profiles.get(day - timedelta(days=back))) and like.rows
    }
    recent = list(earlier.values())[:_RECENT_DAYS]
    same_weekday = [like for back, like in earlier.items() if back % 7 == 0]
    # Sundays may have hours of their own, so it is enough to be like either set of days.
    verdicts = [
        _faults(profile, like_days, settings)
        for like_days in (recent, same_weekday)
        if len(like_days) >= _MIN_LIKE_DAYS
    ]
    if verdicts and all(verdicts):
        return "; ".join(verdicts[0])
    return _too_few_visitors(profile, recent, same_weekday, settings)


def _faults(
    day: DayProfile, like_days: Sequence[DayProfile], settings: QualitySettings
) -> list[str]:
    usual_rows = _usual([like.rows for like in like_days])
    if usual_rows < _MIN_LIKE_DAY_ROWS:
        return []
    if day.rows < _NEARLY_EMPTY_BELOW * usual_rows:
        return [f"it has {day.rows:,} rows, where like days have {usual_rows:,.0f} or more"]

    faults = []
    hours = _missing_hours(day, like_days)
    hours = {hour: hours[hour] for hour in _unexplained_hours(day, hours)}
    share = sum(hours.values())
    if share > settings.max_missing_share and share * usual_rows >= _MIN_EXPECTED_ROWS:
        names = ", ".join(f"{hour}:00" for hour in sorted(hours, key=int))
        faults.append(f"the hours from {names} are missing ({share:.0%} of a like day)")
    floors = _missing_shares(day.rows_by_floor, [like.rows_by_floor for like in like_days])
    faults += [
        f"floor {floor} is dead ({share:.0%} of a like day)"
        for floor, share in sorted(floors.items())
        if share >= 0.01 and share * day.rows >= _MIN_EXPECTED_ROWS
    ]
    malls = _missing_shares(day.rows_by_mall, [like.rows_by_mall for like in like_days])
    if lost := sorted(m for m, share in malls.items() if share * day.rows >= _MIN_EXPECTED_ROWS):
        more = f" and {len(lost) - 3} more" if len(lost) > 3 else ""
        faults.append(f"nothing came from mall {', '.join(lost[:3])}{more}")
    days = day, *like_days
    rates: dict[str, tuple[list[tuple[float, float]], float]] = {
        "rows are unreadable": (
            [(each.rejected_rows, each.rows + each.rejected_rows) for each in days],
            settings.max_reject_rate_rise,
        ),
        "stays match no shop": (
            [(each.unmatched_stays, each.stays) for each in days],
            settings.max_unmatched_rate_rise,
        ),
        "payments have no Wi-Fi": (
            [(each.rows_without_wifi, each.rows) for each in days],
            settings.max_no_signal_rate_rise,
        ),
        "payments have no GPS fix": (
            [(each.rows_without_fix, each.rows) for each in days],
            settings.max_no_signal_rate_rise,
        ),
    }
    for what, (counts, max_rise) in rates.items():
        rate, *like_rates = (part / max(whole, 1) for part, whole in counts)
        usual = float(np.quantile(like_rates, 0.75))
        if rate > usual + max_rise and (rate - usual) * counts[0][1] >= 10:
            faults.append(f"{rate:.1%} of {what}, against {usual:.1%} on like days")
    return faults


def _too_few_visitors(
    day: DayProfile,
    recent: Sequence[DayProfile],
    same_weekday: Sequence[DayProfile],
    settings: QualitySettings,
) -> str:
    """The weekday sets the crowd, unless the days just before were as quiet."""

    def expected(like_days: Sequence[DayProfile]) -> float:
        open_share = 1 - sum(_missing_hours(day, like_days).values())
        return open_share * _usual([like.visitors for like in like_days])

    if len(recent) < _MIN_DAYS_FOR_VISITORS:
        return ""
    usual = expected(same_weekday or recent)
    is_low = day.visitors < settings.min_visitor_share * usual and usual >= _MIN_LIKE_DAY_ROWS
    if is_low and day.visitors < _LIKE_RECENT_VISITORS_FROM * expected(recent):
        return f"it has {day.visitors:,} visitors, where like days have {usual:,.0f} or more"
    return ""


def _missing_hours(day: DayProfile, like_days: Sequence[DayProfile]) -> dict[str, float]:
    return _missing_shares(day.rows_by_hour, [like.rows_by_hour for like in like_days])


def _unexplained_hours(day: DayProfile, missing: Collection[str]) -> list[str]:
    """Without those before a late opening, or after an early closing."""
    # Counted from the longest break, as a day may run past midnight.
    usual = np.array(sorted(map(int, {*missing, *_busy_hours(day)})))
    first = usual[np.diff(usual, prepend=usual[-1] - 24).argmax()]

    def place(hour: int) -> int:
        return (hour - first + _SLACK_HOURS) % 24

    opens = -1 if day.opening_hour is None else place(day.opening_hour)
    closes = 24 if day.closing_hour is None else place(day.closing_hour)
    return [hour for hour in missing if opens < place(int(hour)) < closes]


def _busy_hours(day: DayProfile) -> list[str]:
    least_rows = _MISSING_BELOW * max(day.rows_by_hour.values())
    return [hour for hour, rows in day.rows_by_hour.items() if rows >= least_rows]


def _missing_shares(
    rows: Mapping[str, int], like_rows: Sequence[Mapping[str, int]]
) -> dict[str, float]:
    """The hours, floors or malls that a day lacks, with their usual share of a day."""
    totals = [max(sum(like.values()), 1) for like in like_rows]
    usual = {
        key: _usual(
            [like.get(key, 0) / total for like, total in zip(like_rows, totals, strict=True)]
        )
        for key in set().union(*like_rows)
    }
    if sum(usual.values()) < _MIN_AGREEMENT:
        return {}
    total = sum(rows.values())
    return {
        key: share
        for key, share in usual.items()
        if rows.get(key, 0) < _MISSING_BELOW * share * total
    }


def _usual(values: Sequence[float]) -> float:
    """What most like days reach. One broken day among three doesn't lower it."""
    return sorted(values)[len(values) // 3]
