"""Telling bad days from a changed world.

One night can't, so a day on which the champion's score falls is held out of training. When the
newest days have fallen night after night, and agree with each other, the change is accepted.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Self

import pandas as pd
from pydantic import BaseModel

from .degradation import Level, Score
from .scores import LARGE_LOSS
from .settings import QualitySettings

_MIN_MATCHING_PAIRS = 50
_MIN_AGREEMENT = 0.5


class DayRecord(BaseModel, frozen=True):
    """What the champion made of one day."""

    level: Level | None = None
    """None if there was no champion to ask, or no question."""
    score: Score | None = None
    usual_score: float = 0.0
    likely_cause: str = ""
    """Of a fall, if the day's shops or signals show one. Replaced APs are named without a fall."""
    is_new: bool = False
    """Whether no champion had been trained on the day. Only a new day can show a changed world."""
    breaks_with_day_before: bool = False
    """Whether that day fell too, but in another way."""
    is_vetoed: bool = False
    """Whether a champion that followed its fall was rolled back."""
    champion: str = ""
    """The version that judged it."""
    champion_changed_on: date = date.min
    """The last change that this one was trained for."""
    night: date = date.min
    """The newest day of the run that judged it."""
    waits_because: str = ""
    """Why the day's present rows couldn't be scored yet."""

    @property
    def fall(self) -> str:
        """In words, for a day that has fallen."""
        cause = self.likely_cause or (
            "shop ids are mixed up, or the mall or its visitors have changed"
            if self.is_new
            else "the rows were sent again with their shop ids mixed up"
        )
        return (
            f"the champion's mean reciprocal rank is {self.score.value if self.score else 0:.2f}, "
            f"where {self.usual_score:.2f} is usual, likely because {cause}"
        )


@dataclass(frozen=True)
class Standing:
    """What the champion's scores say about all the days."""

    held: dict[date, str]
    """The days to keep out of training, each with the reason."""
    changed_on: date
    """The first day of the last lasting change; `date.min` if there is none."""
    changed_days: dict[date, DayRecord]
    """The fallen days that showed a lasting change."""
    is_waiting: bool
    """Whether some days are held only because the champion couldn't be asked."""

    @classmethod
    def of(
        cls, records: Mapping[date, DayRecord], accepted: Collection[date], quality: QualitySettings
    ) -> Self:
        """`records` are oldest first. A change is revoked if its champion recovers or returns."""
        if not quality.enabled:
            return cls({}, date.min, {}, False)
        judged = {
            day: each for day, each in records.items() if each.level and not each.waits_because
        }
        changes = {each.champion_changed_on for each in judged.values()}
        followed = judged[max(judged)].champion_changed_on if judged else date.min
        changes = {day for day in changes if day <= followed} | {date.min}
        fall = newest_fall(records)
        # Days that come together may be one bad delivery.
        nights = {records[day].night for day in fall if records[day].is_new}
        is_vetoed = any(records[day].is_vetoed for day in fall) and fall[-1] not in accepted
        if len(nights) >= quality.lasting_nights and not is_vetoed:
            changes.add(fall[0])

        held, changed_days = {}, {}
        for day, each in records.items():
            if each.waits_because and day not in accepted:
                held[day] = each.waits_because
            elif each.level == "fallen":
                if any(each.champion_changed_on < change <= day for change in changes):
                    changed_days[day] = each
                elif day not in accepted:
                    held[day] = each.fall
        is_waiting = any(each.waits_because for each in records.values())
        return cls(held, max(changes), changed_days, is_waiting)

    @property
    def score_before_change(self) -> float:
        return max((each.usual_score for each in self._last_change), default=0.0)

    @property
    def is_mild(self) -> bool:
        """Whether so much of the champion's score survived that earlier days are still of use."""
        kept = [each.score.value / each.usual_score for each in self._last_change if each.score]
        return min(kept, default=0.0) > 1 - LARGE_LOSS

    @property
    def _last_change(self) -> list[DayRecord]:
        return [each for day, each in self.changed_days.items() if day >= self.changed_on]


def newest_fall(records: Mapping[date, DayRecord]) -> list[date]:
    """The fallen days, oldest first, since one champion last scored as usual."""
    days: list[date] = []
    for day in sorted(records, reverse=True):
        record = records[day]
        if record.waits_because or record.level == "doubtful":
            continue
        is_same_champion = not days or (
            record.champion_changed_on == records[days[0]].champion_changed_on
        )
        if record.level != "fallen" or not is_same_champion:
            break
        days.append(day)
        if record.breaks_with_day_before:
            break
    return days[::-1]


def disagree(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    """Whether two days' cases provably tie contexts to other shops.

    If they are alike, two questions match as often across the days as they do within one.
    """
    counts = [
        cases.drop_duplicates(["unit", "context", "shop_id"]).value_counts(["context", "shop_id"])
        for cases in (first, second)
    ]
    pairs_within = [int((each * (each - 1)).sum()) for each in counts]
    if min(pairs_within) < 2 * _MIN_MATCHING_PAIRS:
        return False
    pairs_across = (counts[0] * counts[1]).sum()
    return bool(pairs_across < _MIN_AGREEMENT * (pairs_within[0] * pairs_within[1]) ** 0.5)
