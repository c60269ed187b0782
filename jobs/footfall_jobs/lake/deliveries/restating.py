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

# A period with this share of a day's rows stands for the day.
_WHOLE_DAY_SHARE = 0.75
_MIN_RESENT_ROWS, _MIN_COVERED_ROWS = 5, 10
_MIN_CHANCE = 0.001
_MIN_QUARTILE_RANGE_US = 2 * 3600 * 10**6


@dataclass(frozen=True)
class DayContext:
    """What the versions' other days, and the other sources, say about this day."""

    may_begin_here: bool
    """The new version keeps no earlier day of the last one's."""
    has_other_days: bool
    """The two versions don't hold the same days."""
    is_minor: bool
    """The day is a small part of the new version, as late and stray rows are."""
    all_rows: int
    """That the day had, from all sources."""


class EarlierRows(NamedTuple):
    """In the order of time."""

    time_us: Times
    end_us: Times
    """A visit's `left_at`, by which an export may be cut as well. For other rows, their time."""
    is_resent: Mask
    has_added_visitor: Mask

    def part(self, start: int | None, stop: int | None) -> EarlierRows:
        return EarlierRows._make(column[start:stop] for column in self)


class AddedRows(NamedTuple):
    """The new rows that are like no earlier one. Each column is sorted by itself."""

    time_us: Times
    end_us: Times


class _Run(NamedTuple):
    """Of earlier rows."""

    start: int
    stop: int

    @property
    def rows(self) -> int:
        return self.stop - self.start


def restated_rows(old: EarlierRows, added: AddedRows, context: DayContext) -> Mask:
    count = len(old.time_us)
    if run := _resent_run(old.time_us, old.is_resent):
        # The rest of the day may have been corrected past recognition.
        if before := _rewritten_run(old.part(None, run.start), added, context):
            run = _Run(before.start, run.stop)
        if after := _rewritten_run(old.part(run.stop, None), added, context):
            run = _Run(run.start, run.stop + after.stop)
        rows = old.part(*run)
        first_end_us = None if before else int(rows.end_us[rows.is_resent].min())
        return _with_ends_of_day(old, added, run, first_end_us, context)
    if not (run := _rewritten_run(old, added, context)):
        return np.zeros(count, np.bool_)
    # A window that slides keeps the rows that it still spans, so these were given other times.
    is_retimed = run.rows >= _WHOLE_DAY_SHARE * count and _is_mostly(old.has_added_visitor)
    if is_retimed or not context.has_other_days:
        return np.ones(count, np.bool_)
    return _with_ends_of_day(old, added, run, None, context)


def count_between(times_us: Times, first_us: int, last_us: int) -> int:
    return len(_between(times_us, first_us, last_us))


def _with_ends_of_day(
    old: EarlierRows, added: AddedRows, run: _Run, first_end_us: int | None, context: DayContext
) -> Mask:
    """The run, and the rows before and after it unless the version was cut off there."""
    # An export may be cut among rows of one time.
    time_us, first_us, last_us = old.time_us, old.time_us[run.start], old.time_us[run.stop - 1]
    is_before = (time_us < first_us) | ((time_us == first_us) & ~old.is_resent)
    if first_end_us is not None:
        is_before |= old.end_us < first_end_us
    is_after = ~is_before & ((time_us > last_us) | ((time_us == last_us) & ~old.is_resent))
    is_restated = ~(is_before | is_after)

    rows = int(is_restated.sum()) + count_between(added.time_us, first_us, last_us)
    dropped_share = np.count_nonzero(is_restated & ~old.is_resent) / max(rows, 1)
    is_whole_day = run.rows >= _WHOLE_DAY_SHARE * len(time_us)
    for is_outside, may_be_cut_off in ((is_before, context.may_begin_here), (is_after, False)):
        by_chance = _could_be_chance(old.is_resent[is_outside], dropped_share)
        if by_chance or (is_whole_day and not may_be_cut_off):
            is_restated |= is_outside
    return is_restated


def _resent_run(time_us: Times, is_resent: Mask) -> _Run | None:
    """The period in which most rows have come again, unless they are a chance cluster."""

    def resent_in(start: int, stop: int) -> int:
        return int(is_resent[start:stop].sum())

    def another_run(start: int, stop: int) -> _Run | None:
        found = _densest(time_us[start:stop], is_resent[start:stop])
        found = _Run(start + found.start, start + found.stop)
        return found if resent_in(*found) >= max(_MIN_COVERED_ROWS, found.rows / 2) else None

    count, run = len(time_us), _densest(time_us, is_resent)
    # A correction may take hours out of the middle.
    while other := another_run(0, run.start) or another_run(run.stop, count):
        run = _Run(min(run.start, other.start), max(run.stop, other.stop))
    least = max(min(_MIN_RESENT_ROWS, count / 2), run.rows / 2, 0.75 * resent_in(0, count))
    return run if resent_in(*run) >= least else None


def _rewritten_run(old: EarlierRows, added: AddedRows, context: DayContext) -> _Run | None:
    """The period that new rows cover, if they aren't just the next batch of the same hours."""
    run = _covered_run(old.time_us, added.time_us)
    if not (run and _covered_run(np.sort(old.end_us), added.end_us)):
        return None
    if _is_mostly(old.part(*run).has_added_visitor):
        return None if context.is_minor and context.has_other_days else run
    # Other visitors can stand in for a day, but not for an hour or for a batch of late rows.
    spread_us = np.ptp(np.quantile(old.part(*run).time_us, [0.25, 0.75]))
    is_the_day = 2 * len(old.time_us) >= context.all_rows and spread_us >= _MIN_QUARTILE_RANGE_US
    return run if is_the_day else None


def _covered_run(old_us: Times, added_us: Times) -> _Run | None:
    """A period with most of the earlier rows, and at least half as many new ones."""
    if len(old_us) < _MIN_COVERED_ROWS:
        return None
    times_us = np.concatenate([old_us, _between(added_us, old_us[0], old_us[-1])])
    order = np.argsort(times_us, kind="stable")
    dense = order[slice(*_densest(times_us[order], order >= len(old_us)))]
    earlier = dense[dense < len(old_us)]
    if 2 * len(earlier) < len(old_us) or 2 * (len(dense) - len(earlier)) < len(earlier):
        return None
    return _Run(int(earlier[0]), int(earlier[-1]) + 1)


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


def _is_mostly(mask: Mask) -> bool:
    return 2 * int(mask.sum()) >= len(mask)


def _between(times_us: Times, first_us: int, last_us: int) -> Times:
    return times_us[
        np.searchsorted(times_us, first_us) : np.searchsorted(times_us, last_us, "right")
    ]
