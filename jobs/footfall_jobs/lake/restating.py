"""Which of a day's earlier rows a new version of their source restates.

A version restates a period when it covers it about as fully as the earlier one did. The best
evidence is rows that come again, with the same visitor and time. Failing that, it is the number
of new rows in the period. Elsewhere a version only adds.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

Times = NDArray[np.int64]
Mask = NDArray[np.bool_]

# A period is covered when the new version has this many rows for each earlier one.
_COVERED_SHARE = 0.5
# A period with this share of a day's rows stands for the day.
_WHOLE_DAY_SHARE = 0.75
_MIN_RESENT_ROWS, _MIN_COVERED_ROWS = 5, 10
_MIN_CHANCE = 0.001


@dataclass(frozen=True)
class DayContext:
    """What the versions' other days say about this one."""

    may_begin_here: bool = True
    """The new version doesn't go back to an earlier day that the last one had."""
    has_other_days: bool = False
    """The two versions don't hold the same days."""
    is_minor: bool = False
    """The day is a small part of the new version, as late and stray rows are."""


class _Run(NamedTuple):
    """Of earlier rows, in the order of time."""

    start: int
    stop: int

    @property
    def rows(self) -> int:
        return self.stop - self.start


def restated_rows(old_us: Times, is_resent: Mask, added_us: Times, context: DayContext) -> Mask:
    """Times are sorted. `added_us` are those of the new rows that no earlier row is like."""
    goes_by_counts = not (context.is_minor and context.has_other_days)
    if run := _resent_run(old_us, is_resent):
        # The rest of the day may have been corrected past recognition.
        if goes_by_counts and (before := _covered_run(old_us[: run.start], added_us)):
            run = _Run(before.start, run.stop)
        if goes_by_counts and (after := _covered_run(old_us[run.stop :], added_us)):
            run = _Run(run.start, run.stop + after.stop)
    elif not goes_by_counts or not (run := _covered_run(old_us, added_us)):
        return np.zeros(len(old_us), np.bool_)
    elif not context.has_other_days:
        # No window that slides loses all the rows that it still spans.
        return np.ones(len(old_us), np.bool_)

    # An export may be cut among rows of one time.
    first_us, last_us = old_us[run.start], old_us[run.stop - 1]
    is_before = (old_us < first_us) | ((old_us == first_us) & ~is_resent)
    is_after = (old_us > last_us) | ((old_us == last_us) & ~is_resent & ~is_before)
    is_restated = ~(is_before | is_after)
    rows = int(is_restated.sum()) + _count_between(added_us, first_us, last_us)
    dropped_share = np.count_nonzero(is_restated & ~is_resent) / max(rows, 1)
    is_whole_day = run.rows >= _WHOLE_DAY_SHARE * len(old_us)
    for is_outside, may_be_cut_off in ((is_before, context.may_begin_here), (is_after, False)):
        by_chance = _could_be_chance(is_resent[is_outside], dropped_share)
        if by_chance or (is_whole_day and not may_be_cut_off):
            is_restated |= is_outside
    return is_restated


def _resent_run(old_us: Times, is_resent: Mask) -> _Run | None:
    """The period in which most rows have come again, unless chance would explain it."""
    run = _densest(old_us, is_resent)
    # A correction may take hours out of the middle.
    while _has_many(before := _densest(old_us[: run.start], is_resent[: run.start]), is_resent):
        run = _Run(before.start, run.stop)
    while _has_many(
        after := _densest(old_us[run.stop :], is_resent[run.stop :]), is_resent[run.stop :]
    ):
        run = _Run(run.start, run.stop + after.stop)
    resent = np.count_nonzero(is_resent[run.start : run.stop])
    is_enough = resent >= min(_MIN_RESENT_ROWS, _COVERED_SHARE * len(old_us))
    holds_most = resent >= _WHOLE_DAY_SHARE * np.count_nonzero(is_resent)
    return run if is_enough and holds_most and resent >= _COVERED_SHARE * run.rows else None


def _has_many(run: _Run, is_resent: Mask) -> bool:
    resent = int(is_resent[run.start : run.stop].sum())
    return resent >= max(_MIN_COVERED_ROWS, _COVERED_SHARE * run.rows)


def _covered_run(old_us: Times, added_us: Times) -> _Run | None:
    """The period in which new rows are about as many as earlier ones, if it holds most of those."""
    if min(len(old_us), len(added_us) / _COVERED_SHARE) < _MIN_COVERED_ROWS:
        return None
    times_us = np.concatenate([old_us, added_us])
    order = np.argsort(times_us, kind="stable")
    dense = _densest(times_us[order], order >= len(old_us))
    earlier = order[dense.start : dense.stop]
    earlier = earlier[earlier < len(old_us)]
    if len(earlier) < _COVERED_SHARE * len(old_us):
        return None
    run = _Run(int(earlier[0]), int(earlier[-1]) + 1)
    added = _count_between(added_us, old_us[run.start], old_us[run.stop - 1])
    return run if added >= _COVERED_SHARE * run.rows else None


def _densest(times_us: Times, is_new: Mask) -> _Run:
    """The run with the most new rows, less a third of the others. It splits no equal times."""
    edges = np.append(np.flatnonzero(np.diff(times_us, prepend=times_us[:1] - 1)), len(times_us))
    scores = np.append(0, np.cumsum(np.where(is_new, 3, -1)))[edges]
    stop = int(np.argmax(scores - np.minimum.accumulate(scores)))
    start = stop - int(np.argmin(scores[stop::-1]))
    return _Run(int(edges[start]), int(edges[stop]))


def _could_be_chance(is_resent: Mask, dropped_share: float) -> bool:
    """Whether these rows at an end of the day were dropped no more often than those within it."""
    dropped = len(is_resent) - int(np.count_nonzero(is_resent))
    return bool(bdtrc(dropped - 1, len(is_resent), dropped_share) >= _MIN_CHANCE)


def _count_between(times_us: Times, first_us: int, last_us: int) -> int:
    return int(np.searchsorted(times_us, last_us, "right") - np.searchsorted(times_us, first_us))
