"""The champion's verdict on each day whose rows have changed."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal

import pandas as pd

from .changes import DayRecord, disagree, newest_fall
from .degradation import RECENT_DAYS, Level, Score, Usual
from .scores import LARGE_LOSS

Arrival = Literal["new", "resent", "altered", "rebuilt"]
"""Why a day's rows have changed.

- `resent`: a day that the champion was trained on has come again;
- `altered`: so has an older day, or one whose plan or method has changed too;
- `rebuilt`: from the same input, by other settings or code.
"""

# Enough to show what is usual now, of a lake that may hold years.
_REBUILT_DAYS_SCORED = 2 * RECENT_DAYS
# The champion does better on days that it has seen, so less of a fall is telling there.
_RESENT_SHARE_OF_FALL = 1 / 3
_LIKE_WEEKS = 4
_RECURRING_FALLS = 2


@dataclass(frozen=True)
class Judge:
    """One champion on one night, and the records that it brings up to date."""

    records: dict[date, DayRecord]
    score_of: Callable[[date], Score | None]
    """None for a day without a question."""
    cases_of: Callable[[date], pd.DataFrame]
    signature: DayRecord
    """What all its records have: the champion, its last change, and the night."""
    test_score: float
    max_fall: float
    accepted: Collection[date] = ()

    def judge(self, arrivals: Mapping[date, Arrival]) -> None:
        # It can't speak for days before the change that it follows.
        days = [day for day in sorted(arrivals) if day >= self.signature.champion_changed_on]

        def of_kind(kind: Arrival) -> list[date]:
            return [day for day in days if arrivals[day] == kind]

        rebuilt = of_kind("rebuilt")
        self.records.update(dict.fromkeys(rebuilt[:-_REBUILT_DAYS_SCORED], DayRecord()))
        self.records.update({day: self._rebuilt(day) for day in rebuilt[-_REBUILT_DAYS_SCORED:]})
        self.records.update(self._again(of_kind("resent"), _RESENT_SHARE_OF_FALL * self.max_fall))
        self.records.update(self._again(of_kind("altered"), LARGE_LOSS))
        for day in of_kind("new"):
            was = self.records.pop(day, DayRecord())
            self.records[day] = self._new(day).model_copy(update={"is_vetoed": was.is_vetoed})

    def _new(self, day: date) -> DayRecord:
        if not (score := self.score_of(day)):
            return DayRecord()
        earlier = {other: each for other, each in sorted(self.records.items()) if other < day}
        low = _newest_low_scores(earlier)
        usual = self._usual(but=low)
        max_fall = self.max_fall if usual.is_settled else max(self.max_fall, LARGE_LOSS)
        level = usual.level_of(score, max_fall)
        if level == "doubtful":
            # Days that are too small to tell from one by one may be plain together.
            level = usual.level_of(Score.pooled([*low.values(), score]), max_fall)
        if level == "fallen" and self._is_like_its_weekday(day, score, usual, but=low):
            level = "usual"
        record = self._record(level, score, usual, is_new=True)
        if (fall := newest_fall(earlier)) and level == "fallen":
            is_break = disagree(self.cases_of(fall[-1]), self.cases_of(day))
            return record.model_copy(update={"breaks_with_day_before": is_break})
        return record

    def _is_like_its_weekday(
        self, day: date, score: Score, usual: Usual, but: Collection[date]
    ) -> bool:
        """A weekend's crowd may be harder to predict, week after week."""
        if score.value < usual.value / 2:
            return False
        sound, fallen = list[Score](), list[Score]()
        for other in (day - timedelta(weeks=back) for back in range(1, _LIKE_WEEKS + 1)):
            record = None if other in but else self.records.get(other)
            if record and other >= self.signature.champion_changed_on and not record.waits_because:
                is_held = record.level == "fallen" and other not in self.accepted
                # A site's first days have no score until they are asked for.
                if like := record.score or (not sound and self.score_of(other)):
                    (fallen if is_held else sound).append(like)

        def is_like(other: Score) -> bool:
            is_low_too = other.value < usual.value * (1 - self.max_fall / 2)
            return is_low_too and Usual(other.value).level_of(score, self.max_fall) != "fallen"

        return any(map(is_like, sound[:2])) or sum(map(is_like, fallen)) >= _RECURRING_FALLS

    def _rebuilt(self, day: date) -> DayRecord:
        """Another method makes no bad day, but may lower what is usual."""
        if not (score := self.score_of(day)):
            return DayRecord()
        # The champion was trained on the day, so only a lower score is news.
        earlier = self.records.get(day, DayRecord()).score
        value = min(score.value, earlier.value if earlier else self.test_score)
        return self._record("usual", replace(score, value=value), self._usual())

    def _again(self, days: list[date], max_fall: float) -> dict[date, DayRecord]:
        """The past doesn't change, so these never show a changed world by themselves."""
        scores = {day: score for day in days if (score := self.score_of(day))}
        usuals = {day: self._usual_of(day) for day in scores}
        bad_levels = ["fallen"]
        if scores:
            expected = [replace(scores[day], value=usuals[day].value) for day in scores]
            together = Usual(Score.pooled(expected).value)
            if together.level_of(Score.pooled(list(scores.values())), max_fall) == "fallen":
                bad_levels.append("doubtful")
        records = {}
        for day in days:
            if day in scores and usuals[day].level_of(scores[day], max_fall) in bad_levels:
                records[day] = self._record("fallen", scores[day], usuals[day])
            elif day not in self.records or self.records[day].level == "fallen":
                records[day] = self.signature.model_copy(update={"level": "usual"})
        return records

    def _usual_of(self, day: date) -> Usual:
        """What a day scored before, or else what days do."""
        usual, record = self._usual(), self.records.get(day, DayRecord())
        if record.level != "fallen" and record.score:
            return Usual(record.score.value, shares=usual.shares)
        return replace(usual, value=min(usual.value, self.test_score))

    def _usual(self, but: Collection[date] = ()) -> Usual:
        sound = [
            each.score
            for day, each in sorted(self.records.items())
            if each.score
            and each.level != "fallen"
            and each.champion_changed_on == self.signature.champion_changed_on
            and day not in but
        ]
        return Usual.of(sound, self.test_score)

    def _record(self, level: Level, score: Score, usual: Usual, is_new: bool = False) -> DayRecord:
        is_telling = level == "fallen" or (is_new and usual.has_lost_aps(score))
        findings = {
            "level": level,
            "score": score,
            "usual_score": usual.value,
            "likely_cause": usual.likely_cause(score) if is_telling else "",
            "is_new": is_new,
        }
        return self.signature.model_copy(update=findings)


def _newest_low_scores(records: Mapping[date, DayRecord]) -> dict[date, Score]:
    """Since the last usual day. They may be a fall's beginning, so they aren't usual yet."""
    low: dict[date, Score] = {}
    for day, record in reversed(list(records.items())):
        if not (record.is_new and record.score) or record.level == "usual":
            break
        low[day] = record.score
    return low
