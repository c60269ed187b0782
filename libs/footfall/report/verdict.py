"""The top of the page: the candidate beside its rivals."""

import math

import numpy as np

from ..evaluation.outcome import MIN_VISITORS, Evaluation
from ..evaluation.promotion import Comparison, Verdict
from ..evaluation.questions import COMPARED_RANKS
from ..evaluation.scores import Interval, hits_at, mean_interval, reciprocal_ranks
from .figures import Bar, Bars, Facts, Figure, in_words


def has_enough_visitors(evaluation: Evaluation) -> bool:
    return evaluation.cases["unit"].nunique() >= MIN_VISITORS


def headline_figures(evaluation: Evaluation) -> list[tuple[str, str]]:
    """A few large numbers, each with its caption."""
    if not has_enough_visitors(evaluation):
        return []
    ranks = evaluation.cases[f"rank_{evaluation.chosen}"]
    return [
        (f"{hits_at(ranks, 1).mean():.1%}", "right first time"),
        (f"{hits_at(ranks, 5).mean():.1%}", "right within five answers"),
        (f"{len(ranks):,}", "held-out questions"),
        (in_words(evaluation.chosen), "the method chosen on validation"),
    ]


def verdict_figures(verdict: Verdict, evaluation: Evaluation) -> list[Figure]:
    if not has_enough_visitors(evaluation):
        note = f"Hidden: fewer than {MIN_VISITORS} visitors were held out."
        return [Facts("Test scores", [], note)]
    comparisons = [one for one in (verdict.against_champion, verdict.against_baseline) if one]
    shown = [one for one in comparisons if one.case_count >= MIN_VISITORS]
    return [*([_rivals(shown)] if shown else []), _methods(evaluation)]


def accuracy_bar(
    label: str, hits: np.ndarray, units: np.ndarray, *cells: str, tone: str = ""
) -> Bar:
    found = mean_interval(hits, units)
    # Where all visitors fare alike the spread is zero, and the rule of three bounds it instead.
    margin = 3 / len(np.unique(units)) if math.isclose(found.low, found.high) else 0.0
    interval = Interval(found.mean, max(found.low - margin, 0.0), min(found.high + margin, 1.0))
    texts = f"{interval.mean:.1%}", f"{interval.low:.1%} to {interval.high:.1%}"
    return Bar(label, interval.mean, (*texts, *cells), interval, tone)


def _rivals(comparisons: list[Comparison]) -> Bars:
    rows = []
    for one in comparisons:
        gain = one.difference
        is_bounded = math.isfinite(gain.low)
        cells = (
            f"{gain.mean:+.3f}",
            f"{gain.low:+.3f} to {gain.high:+.3f}" if is_bounded else "unknown",
            f"{one.candidate_score:.3f}",
            f"{one.rival_score:.3f}",
            f"{one.case_count:,}",
        )
        label = "Champion" if one.rival == "champion" else f"{in_words(one.rival)} (baseline)"
        tone = "bad" if gain.high < 0 else "strong" if gain.low > 0 else "muted"
        rows.append(Bar(label, gain.mean, cells, gain, tone))
    return Bars(
        "This model against its rivals",
        ("Rival", "Gain", "95% interval", "This model", "Rival", "Questions"),
        rows,
        f"Mean reciprocal rank within the top {COMPARED_RANKS}, on the same questions. "
        "An interval that crosses the zero line is within noise.",
        is_wide=True,
    )


def _methods(evaluation: Evaluation) -> Bars:
    cases, rows = evaluation.cases, []
    roles = {evaluation.baseline: " (baseline)", evaluation.chosen: " (chosen)"}
    for column in cases.filter(regex="^rank_"):
        method, ranks = column.removeprefix("rank_"), cases[column]
        rows.append(
            accuracy_bar(
                in_words(method) + roles.get(method, ""),
                hits_at(ranks, 1),
                cases["unit"].to_numpy(),
                *(f"{hits_at(ranks, k).mean():.1%}" for k in (3, 5)),
                f"{reciprocal_ranks(ranks).mean():.3f}",
                tone="strong" if method == evaluation.chosen else "muted",
            )
        )
    return Bars(
        "Every method on the held-out questions",
        ("Method", "Right first", "95% interval", "Top 3", "Top 5", "MRR"),
        sorted(rows, key=lambda row: -(row.value or 0.0)),
        "Intervals treat each visitor's questions as one draw. MRR is the mean reciprocal rank.",
        is_wide=True,
    )
