"""How the serving champion does on a day, and whether its score has really fallen.

The score is the mean reciprocal rank, which tells days apart on fewer questions than accuracy does.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import pandas as pd

from .questions import Answers, Knowledge
from .scores import reciprocal_ranks, standard_error

Level = Literal["usual", "doubtful", "fallen"]
"""`doubtful` is as low as `fallen`, but within noise."""

RECENT_DAYS = 7
_MIN_DAYS = 2
_ENOUGH_QUESTIONS = 500
_MIN_UNITS_FOR_ERROR = 5
_NOISE_WIDTHS = 3
_MOST_NEW_SHOP_SHARE = 0.3
_TELLING_RISE = 0.15
_TELLING_SHARE = 0.4
_CAUSES = {
    "unknown_shop": "shops are new or have new ids (it doesn't know those of {} of the questions)",
    "no_wifi": "Wi-Fi is missing ({} of the payments have none)",
    "unknown_ap": "access points have been replaced (it doesn't know {} of the readings)",
    "fallback": "signals are missing or new ({} of its answers are fallbacks)",
}


@dataclass(frozen=True)
class Score:
    value: float
    questions: int
    error: float = 0.0
    """The standard error of `value`, where there are visitors enough to measure it."""
    shares: Mapping[str, float] = field(default_factory=dict)
    """Of what may explain a fall, such as `unknown_ap`."""
    days: int = 1

    @classmethod
    def of(
        cls,
        answers: Answers,
        knowledge: Knowledge,
        listed: Collection[str],
        closed: Collection[str],
    ) -> Self:
        """It is no fault of a day that shops have closed, or that a few have opened."""
        questions = answers.questions
        unknown = questions.shop_ids - knowledge.shop_ids
        is_excused = questions.involving(unknown.intersection(listed) if listed else unknown)
        is_counted = ~is_excused | (is_excused.mean() > _MOST_NEW_SHOP_SHARE)
        ranks = answers.ranks(passed_over=set(closed) - questions.shop_ids)
        values = reciprocal_ranks(ranks[is_counted])
        shares = knowledge.signal_shares(questions.queries) | {
            "unknown_shop": float(questions.involving(unknown).mean()),
            "fallback": answers.fallback_share,
        }
        units = questions.cases["unit"][is_counted]
        error = standard_error(values, units) if units.nunique() >= _MIN_UNITS_FOR_ERROR else 0.0
        return cls(float(values.mean()), len(values), error, shares)

    @classmethod
    def pooled(cls, scores: Sequence[Score]) -> Self:
        counts = np.array([score.questions for score in scores])
        weights = counts / counts.sum()
        value = weights @ [score.value for score in scores]
        error = np.linalg.norm(weights * [score.error for score in scores])
        shares = pd.DataFrame([score.shares for score in scores]).median().to_dict()
        return cls(float(value), int(counts.sum()), float(error), shares, len(scores))


@dataclass(frozen=True)
class Usual:
    """What the champion is expected to score."""

    value: float
    spread: float = 0.0
    """The standard deviation between days."""
    is_settled: bool = False
    """Whether it rests on days in production. A test score may be too high."""
    shares: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, sound: Sequence[Score], test_score: float) -> Self:
        """From the newest week of `sound`, or from more where days are small."""
        if not sound:
            return cls(test_score)
        questions = np.cumsum([day.questions for day in reversed(sound)])
        recent = sound[-max(RECENT_DAYS, int(np.searchsorted(questions, _ENOUGH_QUESTIONS)) + 1) :]
        pooled = Score.pooled(recent)
        if len(recent) < _MIN_DAYS:
            return cls(min(pooled.value, test_score), shares=pooled.shares)
        variance = sum(day.questions * (day.value - pooled.value) ** 2 for day in recent)
        spread = math.sqrt(variance / pooled.questions * len(recent) / (len(recent) - 1))
        return cls(pooled.value, spread, True, pooled.shares)

    def level_of(self, score: Score, max_fall: float) -> Level:
        fall = self.value - score.value
        if fall <= self.value * max_fall:
            return "usual"
        # A few questions that are all missed have no spread of their own.
        by_chance = math.sqrt(self.value * (1 - self.value) / score.questions)
        noise = max(score.error, by_chance, self.spread / math.sqrt(score.days))
        return "fallen" if fall > _NOISE_WIDTHS * noise else "doubtful"

    def has_lost_aps(self, score: Score) -> bool:
        """Worth telling even while the score holds, as the APs that are left carry it alone."""
        usual = self.shares.get("unknown_ap", 1)
        return score.shares.get("unknown_ap", 0) >= usual + _TELLING_RISE

    def likely_cause(self, score: Score) -> str:
        """Empty if the day's shops and signals are as familiar as ever."""
        for name, cause in _CAUSES.items():
            least = self.shares[name] + _TELLING_RISE if name in self.shares else _TELLING_SHARE
            if score.shares.get(name, 0) >= least:
                return cause.format(f"{score.shares[name]:.0%}")
        return ""
