"""Measures a positioning system from its own points, with no ground truth."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
from numpy.typing import NDArray

from ..arrays import positions_in_runs
from ..clock import SECOND_US
from ..section import Section
from .tracks import Tracks

DRIFT_SHARE, DRIFT_S = 0.5, 60.0
"""Taken as given, since drift can't be told from browsing: its share of the variance, and the time
in which it forgets all but 1/e of itself."""

_LAGS_S = (15, 45, 120)
# How the measured error grows from one lag to the next in a smoothed feed. Walking grows faster.
_SMOOTHED_GROWTHS = (1.25, 2.3)
_MOST_PAIRS_PER_TRACK = 500
_LEAST_PAIRS = 20
_RECENT_DAYS = 7
_LEAST_TRACK_POINTS = 8
_ERRORS_M = (0.05, 30.0)
# Squared distances up to this many times their mean count as those of a phone that kept still.
_STILL_MEANS = 1.5


class Calibration(Section):
    """The defaults stand in where there are too few points to measure."""

    error_m: float = 3.0
    """The standard deviation of a fix on each axis."""
    interval_s: float = 5.0
    """The median time between a phone's fixes."""
    floor_flicker_share: float = 0.0
    """Of fixes that are on another floor than those around them."""

    @classmethod
    def typical(cls, days: Sequence[Calibration]) -> Calibration:
        """Each figure's median."""
        return cls(
            **{name: np.median([getattr(day, name) for day in days]) for name in cls.model_fields}
        )

    @classmethod
    def recent(cls, of_days: Mapping[date, Calibration]) -> Calibration:
        """What to assume of a day that wasn't measured."""
        days = sorted(of_days)[-_RECENT_DAYS:]
        return cls.typical([of_days[day] for day in days]) if days else cls()

    def __str__(self) -> str:
        return (
            f"a fix every {self.interval_s:.3g} s, an error of {self.error_m:.2g} m on each axis, "
            f"{self.floor_flicker_share:.1%} of fixes on the wrong floor"
        )


def calibrate(tracks: Tracks, flicker_count: int) -> Calibration:
    """`tracks` are clean, and cleaning dropped `flicker_count` of their points as floor flicker."""
    time_us = tracks.fixes.time_us
    earlier, later = pairs_apart(tracks, 0)
    if not len(earlier):
        return Calibration()
    # A track's first and last fix have nothing around them to differ from.
    inner_count = np.maximum(np.diff(tracks.offsets) - 2, 0).sum()
    measured = {
        "interval_s": np.median(time_us[later] - time_us[earlier]) / SECOND_US,
        "floor_flicker_share": flicker_count / max(flicker_count + inner_count, 1),
    }
    errors_m = [error_m for lag_s in _LAGS_S if (error_m := _error_m(tracks, lag_s)) is not None]
    # A feed that is smoothed hides its error from near fixes. Far ones take browsing for error.
    least, most = _SMOOTHED_GROWTHS
    while len(errors_m) > 1 and least * errors_m[0] < errors_m[1] < most * errors_m[0]:
        del errors_m[0]
    if errors_m:
        measured["error_m"] = np.clip(errors_m[0], *_ERRORS_M)
    # Rounded, so that a few more points seldom change a day's visits.
    return Calibration(**{name: float(f"{value:.2g}") for name, value in measured.items()})


def pairs_apart(tracks: Tracks, lag_s: float) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Rows of some fixes, and of the first fix at least `lag_s` later, if that is on their floor.

    A chatty device gives no more than its share, and ids that are heard a few times in passing give
    none unless they are all there is.
    """
    time_us, floor = tracks.fixes.time_us, tracks.fixes.floor
    lengths = np.diff(tracks.offsets)
    least = min(_LEAST_TRACK_POINTS, lengths.max(initial=0))
    counts = np.minimum(lengths, _MOST_PAIRS_PER_TRACK) * (lengths >= least)
    track = np.arange(len(lengths)).repeat(counts)
    earlier = tracks.offsets[track] + positions_in_runs(track) * lengths[track] // counts[track]
    # Steps backwards in time count as none, so this rises through all the tracks.
    axis_us = np.diff(time_us, prepend=time_us[:1]).clip(0, 3600 * SECOND_US).cumsum()
    later = np.searchsorted(axis_us, axis_us[earlier] + max(round(lag_s * SECOND_US), 1))
    is_pair = later < tracks.offsets[track + 1]
    earlier, later = earlier[is_pair], later[is_pair]
    is_pair = floor[earlier] == floor[later]
    return earlier[is_pair], later[is_pair]


def _error_m(tracks: Tracks, lag_s: float) -> float | None:
    """From how far apart two fixes of a still phone are. None where there are too few."""
    time_us, x, y, _ = tracks.fixes
    earlier, later = pairs_apart(tracks, lag_s)
    if len(earlier) < _LEAST_PAIRS:
        return None
    apart_s = np.median(time_us[later] - time_us[earlier]) / SECOND_US
    squared_m2 = (x[later] - x[earlier]) ** 2 + (y[later] - y[earlier]) ** 2
    # Two fixes on two axes, less the drift that they share.
    variances = 4 * (1 - DRIFT_SHARE * np.exp(-apart_s / DRIFT_S))
    return float(np.sqrt(_mean_when_still(squared_m2) / variances))


def _mean_when_still(squared_m2: NDArray[np.float64]) -> float:
    """The mean of the lowest exponential mode, which those who walked don't reach.

    Exact repeats are left out: a system that has no new fix often sends the old one again.
    """
    ordered = np.sort(squared_m2[squared_m2 > 0])
    if len(ordered) < _LEAST_PAIRS:
        return 0.0
    totals, mean = ordered.cumsum(), ordered[len(ordered) // 10]
    truncated_share = 1 - _STILL_MEANS / np.expm1(_STILL_MEANS)
    for _ in range(100):
        count = np.searchsorted(ordered, _STILL_MEANS * mean, "right")
        mean = totals[count - 1] / count / truncated_share
    return float(mean)
