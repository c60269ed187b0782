"""The champion's verdict on each day whose rows have changed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

import pandas as pd

from .changes import DayRecord, disagree, newest_fall
from .degradation import RECENT_DAYS, Level, Score, Usual

Arrival = Literal["new", "resent", "rebuilt"]
"""Why a day's rows have changed. `rebuilt` is from the same input, by other settings or code."""

# Enough to show what is usual now, of a lake that may hold years.
_REBUILT_DAYS_SCORED = 2 * RECENT_DAYS


@dataclass(frozen=True)
class Judge:
    """One champion, and the records that it brings up to date."""

    records: dict[date, DayRecord]
    score_of: Callable[[date], Score | None]
    """None for a day without a question."""
    cases_of: Callable[[date], pd.DataFrame]
    test_score: float
    changed_on: date
    """The last change that the champion was trained for. It can't speak for earlier days."""
    max_fall: float

    def judge(self, arrivals: Mapping[date, Arrival]) -> None:
        days = [day for day in sorted(arrivals) if day >= self.changed_on]
        rebuilt, resent, new = (
            [day for day in days if arrivals[day] == kind] for kind in ("rebuilt", "resent", "new")
        )
        for day in rebuilt:
            is_recent = day in rebuilt[-_REBUILT_DAYS_SCORED:]
            self.records[day] = self._rebuilt(day) if is_recent else DayRecord()
        self.records.update(self._resent(resent))
        for day in new:
            self.records.pop(day, None)
            self.records[day] = self._new(day)

    def _new(self, day: date) -> DayRecord:
        if not (score := self.score_of(day)):
            return DayRecord()
        usual = self._usual()
        record = self._record(usual.level_of(score, self.max_fall), score, usual, is_new=True)
        fall = newest_fall({other: each for other, each in self.records.items() if other < day}, ())
        if fall and record.level == "fallen":
            is_break = disagree(self.cases_of(fall[-1]), self.cases_of(day))
            return record.model_copy(update={"breaks_with_day_before": is_break})
        return record

    def _rebuilt(self, day: date) -> DayRecord:
        """Another method makes no bad day, but may lower what is usual."""
        if not (score := self.score_of(day)):
            return DayRecord()
        # The champion was trained on the day, so only a lower score is news.
        earlier = self.records.get(day, DayRecord()).score
        value = min(score.value, earlier.value if earlier else self.test_score)
        return self._record("usual", replace(score, value=value), self._usual())

    def _resent(self, days: list[date]) -> dict[date, DayRecord]:
        """The past doesn't change, so these never show a changed world by themselves."""
        # Days that the champion has seen are easier than new ones, and old days harder.
        usual = replace(self._usual(), is_settled=False)
        scores = {day: score for day in days if (score := self.score_of(day))}
        # Days that are too small to tell from one by one may be plain together.
        together = scores and usual.level_of(Score.pooled(list(scores.values())), self.max_fall)
        bad_levels = ("fallen", "doubtful") if together == "fallen" else ("fallen",)
        records = {}
        for day in days:
            if day in scores and usual.level_of(scores[day], self.max_fall) in bad_levels:
                records[day] = self._record("fallen", scores[day], usual)
            elif day not in self.records or self.records[day].level == "fallen":
                records[day] = DayRecord(level="usual", champion_changed_on=self.changed_on)
        return records

    def _usual(self) -> Usual:
        sound = [
            each.score
            for _, each in sorted(self.records.items())
            if each.score and each.level != "fallen" and each.champion_changed_on == self.changed_on
        ]
        return Usual.of(sound[-RECENT_DAYS:], self.test_score)

    def _record(self, level: Level, score: Score, usual: Usual, is_new: bool = False) -> DayRecord:
        is_telling = level == "fallen" or (is_new and usual.has_lost_aps(score))
        return DayRecord(
            level=level,
            score=score,
            usual_score=usual.value,
            likely_cause=usual.likely_cause(score) if is_telling else "",
            is_new=is_new,
            champion_changed_on=self.changed_on,
        )
