"""Whether a candidate becomes the champion."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import pandas as pd

from .outcome import Evaluation
from .questions import COMPARED_RANKS
from .scores import LARGE_LOSS, Interval, mean_interval, reciprocal_ranks
from .settings import PromotionSettings

# A window with under this share of the champion's days has less to learn from.
_LIKE_WINDOW_FROM = 0.75
_MOST_FORGOTTEN_SHARE = 0.02
# Accuracy beyond chance, as a share of the score before a change.
_MIN_SKILL = 0.2


@dataclass(frozen=True)
class Comparison:
    """Mean reciprocal ranks of the candidate and a rival on the same questions."""

    rival: str
    """`champion`, or the baseline's name."""
    case_count: int
    candidate_score: float
    rival_score: float
    difference: Interval
    """Candidate minus rival, paired."""

    @classmethod
    def of(cls, rival: str, ours: pd.Series, theirs: pd.Series, units: pd.Series) -> Self | None:
        """On the questions that the rival has ranks for."""
        if theirs.empty:
            return None
        candidate, other = _scores(ours[theirs.index]), _scores(theirs)
        difference = mean_interval(candidate - other, units[theirs.index])
        return cls(rival, len(theirs), float(candidate.mean()), float(other.mean()), difference)

    @property
    def is_large_loss(self) -> bool:
        return self.difference.high < 0 and self.difference.mean < -LARGE_LOSS * self.rival_score


class Decision(NamedTuple):
    promoted: bool
    reason: str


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
    ranks: pd.Series
    """Of the right answer, on those of the evaluation's cases that it hasn't seen."""
    baseline_ranks: pd.Series | None = None
    """Its own baseline's, on the same."""
    unknown_shop_ids: frozenset[str] = frozenset()
    """Shops that only the candidate knows."""
    on_earlier_days: Comparison | None = None
    """The refitted candidate against it, on days that both were trained on."""
    days_older: int = 0
    """How much earlier its data ends than the candidate's."""
    window_share: float = 1.0
    """The candidate's days, as a share of its own."""
    lost_share: float = 0.0
    """The share of its days that have since been left out."""
    forgotten_share: float = 0.0
    """Of its visitors, those in open shops that the candidate lacks, beyond its new ones."""
    score_before_change: float | None = None
    """Given where the candidate is trained for a lasting change, and the champion isn't."""


def decide(
    evaluation: Evaluation, champion: Champion | Decision, settings: PromotionSettings
) -> Verdict:
    """In place of a champion to compare with, there may be a decision already."""
    cases, baseline = evaluation.cases, evaluation.baseline
    ours = cases[f"rank_{evaluation.chosen}"]
    against_baseline = Comparison.of(baseline, ours, cases[f"rank_{baseline}"], cases["unit"])
    loses_to_baseline = against_baseline is not None and against_baseline.difference.high < 0
    flags = ("loses_to_baseline",) if loses_to_baseline else ()

    decision, against_champion = champion, None
    if isinstance(decision, Champion):
        # Naming a shop that has just opened is no mistake, where the champion can't do the same.
        ours = evaluation.ranks("as_served")
        ours = ours - ((ours > 1) & cases["top_shop_id"].isin(decision.unknown_shop_ids))
        against_champion = Comparison.of("champion", ours, decision.ranks, cases["unit"])
        decision = _contest(evaluation, decision, against_champion, loses_to_baseline, settings)
    promoted, reason = decision
    if promoted and loses_to_baseline:
        reason += f" It loses to the {baseline} baseline, though."
    return Verdict(promoted, reason, against_baseline, against_champion, flags)


def _contest(
    evaluation: Evaluation,
    champion: Champion,
    tested: Comparison | None,
    loses_to_baseline: bool,
    limits: PromotionSettings,
) -> Decision:
    baseline = f"the {evaluation.baseline} baseline"
    if champion.score_before_change is not None:
        return _after_change(evaluation, champion, tested, limits)
    if fault := _fault(evaluation, champion, tested, limits):
        return Decision(False, fault)
    if loses_to_baseline:
        return Decision(False, f"It is worse than {baseline}, beyond noise.")
    return Decision(True, f"It is no worse than the champion and {baseline}.")


def _after_change(
    evaluation: Evaluation, champion: Champion, tested: Comparison | None, limits: PromotionSettings
) -> Decision:
    """A broken feed lasts too, but a model trained on it gains nothing."""
    skill = _accuracy_beyond_chance(evaluation.cases.loc[champion.ranks.index])
    has_learnt = skill >= _MIN_SKILL * (champion.score_before_change or 0)
    if tested and tested.difference.low > 0 and has_learnt:
        return Decision(True, "It follows a lasting change, and beats the champion since then.")
    if champion.days_older > limits.max_champion_age_days and not (tested and tested.is_large_loss):
        return Decision(True, "It follows a lasting change, and the champion is too old to stay.")
    if tested and not has_learnt:
        return Decision(False, "On the days since the change, it does little better than chance.")
    return Decision(False, "On the days since the change, it doesn't yet beat the champion.")


def _fault(
    evaluation: Evaluation, champion: Champion, tested: Comparison | None, limits: PromotionSettings
) -> str:
    """Why the champion has to stay, if it does."""
    if champion.on_earlier_days and champion.on_earlier_days.is_large_loss:
        return "As it would be served, it is far worse than the champion on earlier days."
    is_old = champion.days_older > limits.max_champion_age_days
    if champion.forgotten_share > _MOST_FORGOTTEN_SHARE and not is_old:
        share = f"{champion.forgotten_share:.0%}"
        return (
            f"It knows nothing of shops that are open, and had {share} of the champion's visitors."
        )
    is_thorough = tested is not None and tested.case_count >= limits.min_cases
    is_loss = tested is not None and (
        tested.is_large_loss
        or (is_thorough and not is_old and tested.difference.high < -limits.tolerance)
    )
    if is_loss and not _lacks_only_newest_days(evaluation, champion, limits):
        return "It is worse than the champion, beyond noise."
    if champion.lost_share > 1 - _LIKE_WINDOW_FROM and not is_old:
        gain = tested.difference if tested else None
        if gain is None or (gain.mean if is_thorough else gain.low) < -limits.tolerance:
            return (
                "Days that the champion was trained on are left out, and it isn't shown to be as "
                "good without them."
            )
    return ""


def _lacks_only_newest_days(
    evaluation: Evaluation, champion: Champion, limits: PromotionSettings
) -> bool:
    """The tested model hasn't seen the newest days, though the served one has.

    The two baselines differ by those days alone, which measures what they are worth.
    """
    if champion.baseline_ranks is None or champion.window_share < _LIKE_WINDOW_FROM:
        return False
    cases = evaluation.cases.loc[champion.ranks.index]
    ours = evaluation.ranks("as_served")[cases.index]
    baseline = cases[f"rank_{evaluation.baseline}"]
    our_lead = _scores(ours) - _scores(baseline)
    their_lead = _scores(champion.ranks) - _scores(champion.baseline_ranks)
    return mean_interval(our_lead - their_lead, cases["unit"]).high >= -limits.tolerance


def _accuracy_beyond_chance(cases: pd.DataFrame) -> float:
    answered, right = (cases[c].value_counts(normalize=True) for c in ("top_shop_id", "shop_id"))
    return float((cases["top_shop_id"] == cases["shop_id"]).mean() - (answered * right).sum())


def _scores(ranks: pd.Series) -> pd.Series:
    return pd.Series(reciprocal_ranks(ranks.where(ranks <= COMPARED_RANKS, 0)), ranks.index)
