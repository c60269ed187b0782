"""Whether a candidate becomes the champion."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .outcome import Evaluation
from .scores import Interval, mean_interval, reciprocal_ranks
from .settings import PromotionSettings


@dataclass(frozen=True)
class Comparison:
    """Mean reciprocal ranks of the candidate and a rival on the same test rows."""

    rival: str
    """`champion`, or the baseline's name."""
    case_count: int
    candidate_score: float
    rival_score: float
    difference: Interval
    """Candidate minus rival, paired."""


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    reason: str
    against_baseline: Comparison | None = None
    against_champion: Comparison | None = None
    flags: tuple[str, ...] = field(default=())
    """Things to look into although they didn't decide, such as `loses_to_baseline`."""


@dataclass(frozen=True)
class Champion:
    days_older: int
    """How much earlier its data ends than the candidate's; negative for a backfill."""
    ranks: pd.Series
    """Its rank of the right answer, on those of the evaluation's cases that it hasn't seen."""
    unfit_because: str = ""
    """Why it can't stay, however accurate it is."""


def decide(
    evaluation: Evaluation, champion: Champion | None, settings: PromotionSettings
) -> Verdict:
    cases, baseline = evaluation.cases, evaluation.baseline
    against_baseline = _compare(evaluation, baseline, cases[f"rank_{baseline}"])
    loses_to_baseline = against_baseline is not None and against_baseline.difference.high < 0

    def verdict(promoted: bool, reason: str, against_champion: Comparison | None = None) -> Verdict:
        flags = ("loses_to_baseline",) if loses_to_baseline else ()
        return Verdict(promoted, reason, against_baseline, against_champion, flags)

    if champion is None:
        caveat = f", although it loses to the {baseline} baseline" if loses_to_baseline else ""
        return verdict(True, f"It is the site's first model{caveat}.")
    if champion.days_older < 0:
        return verdict(False, "It is a backfill: the champion has newer data.")

    if obstacle := _why_not_compared(champion, settings):
        outcome = "worse" if loses_to_baseline else "no worse"
        reason = f"Decided by the baseline alone, as {obstacle}: it is {outcome} than {baseline}."
        return verdict(not loses_to_baseline, reason)
    comparison = _compare(evaluation, "champion", champion.ranks)
    if comparison and comparison.difference.high < -settings.tolerance:
        return verdict(False, "It is worse than the champion, beyond noise.", comparison)
    if loses_to_baseline:
        return verdict(
            False, f"It is worse than the {baseline} baseline, beyond noise.", comparison
        )
    return verdict(
        True, f"It is no worse than the champion and the {baseline} baseline.", comparison
    )


def ranks_of_answers(cases: pd.DataFrame, predictions: pd.DataFrame, key: str) -> pd.Series:
    """Where `predictions` put each case's right answer; 0 where they lack it."""
    answers = predictions[[key, "shop_id", "rank"]].rename(columns={key: "key"})
    found = cases[["key", "shop_id"]].merge(answers, how="left", on=["key", "shop_id"])
    return pd.Series(found["rank"].fillna(0).to_numpy(np.int64), index=cases.index)


COMPARED_RANKS = 10
"""A right answer further down than this counts as missed, for every rival alike."""


def _why_not_compared(champion: Champion, settings: PromotionSettings) -> str:
    if champion.unfit_because:
        return champion.unfit_because
    if champion.days_older > settings.max_champion_age_days:
        return f"the champion is {champion.days_older} days old"
    if len(champion.ranks) < settings.min_cases:
        count = f"only {len(champion.ranks)}" if len(champion.ranks) else "no"
        return f"{count} test rows are later than the champion's data"
    return ""


def _compare(evaluation: Evaluation, rival: str, rival_ranks: pd.Series) -> Comparison | None:
    if rival_ranks.empty:
        return None
    cases = evaluation.cases.loc[rival_ranks.index]
    ours, theirs = (
        reciprocal_ranks(ranks.where(ranks <= COMPARED_RANKS, 0))
        for ranks in (cases[f"rank_{evaluation.chosen}"], rival_ranks)
    )
    difference = mean_interval(ours - theirs, cases["unit"])
    return Comparison(rival, len(cases), float(ours.mean()), float(theirs.mean()), difference)
