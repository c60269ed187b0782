"""Whether a day of data looks broken.

A day is judged by how its rows are shared among hours and floors, not by how many there are, so
a quiet holiday passes. It is compared with the days just before it, failed ones included, so a
lasting change becomes the norm within days.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np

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


@dataclass(frozen=True)
class DayProfile:
    rows_by_hour: Mapping[str, int]
    rows_by_floor: Mapping[str, int] = field(default_factory=dict)
    rejected_rows: float = 0
    stays: int = 0
    unmatched_stays: int = 0
    misfit: str = ""
    """How its points fit the plan better than as they are."""

    @property
    def rows(self) -> int:
        return sum(self.rows_by_hour.values())


def judge_day(day: date, profiles: Mapping[date, DayProfile], settings: QualitySettings) -> str:
    """Why `day` should be left out of training; empty if it is fine. Later days never matter."""
    if not settings.enabled or not profiles[day].rows:
        return ""
    if profiles[day].misfit:
        return profiles[day].misfit
    earlier = {
        back: profile
        for back in range(1, LOOK_BACK_DAYS + 1)
        if (profile := profiles.get(day - timedelta(days=back))) and profile.rows
    }
    recent = list(earlier.values())[:_RECENT_DAYS]
    same_weekday = [profile for back, profile in earlier.items() if back % 7 == 0]
    # Sundays may have hours of their own, so it is enough to be like either set of days.
    verdicts = [
        _faults(profiles[day], like_days, settings)
        for like_days in (recent, same_weekday)
        if len(like_days) >= _MIN_LIKE_DAYS
    ]
    return "; ".join(verdicts[0]) if verdicts and all(verdicts) else ""


def _faults(
    day: DayProfile, like_days: Sequence[DayProfile], settings: QualitySettings
) -> list[str]:
    usual_rows = _usual([like.rows for like in like_days])
    if usual_rows < _MIN_LIKE_DAY_ROWS:
        return []
    if day.rows < _NEARLY_EMPTY_BELOW * usual_rows:
        return [f"it has {day.rows:,} rows, where like days have {usual_rows:,.0f} or more"]

    faults = []
    hours = _missing_shares(day.rows_by_hour, [like.rows_by_hour for like in like_days])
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
    rates: dict[str, tuple[list[tuple[float, float]], float]] = {
        "rows are unreadable": (
            [(each.rejected_rows, each.rows + each.rejected_rows) for each in (day, *like_days)],
            settings.max_reject_rate_rise,
        ),
        "stays match no shop": (
            [(each.unmatched_stays, each.stays) for each in (day, *like_days)],
            settings.max_unmatched_rate_rise,
        ),
    }
    for what, (counts, max_rise) in rates.items():
        rate, *like_rates = (part / max(whole, 1) for part, whole in counts)
        usual = float(np.quantile(like_rates, 0.75))
        if rate > usual + max_rise and (rate - usual) * counts[0][1] >= 10:
            faults.append(f"{rate:.1%} of {what}, against {usual:.1%} on like days")
    return faults


def _missing_shares(
    rows: Mapping[str, int], like_rows: Sequence[Mapping[str, int]]
) -> dict[str, float]:
    """The hours or floors that a day lacks, with their usual share of a day."""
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
