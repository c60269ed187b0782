"""Cuts tracks at every sustained shift, into pieces that each keep to one place.

This is least-squares change-point detection: the cuts minimise the squared distance of points from
their piece's mean, plus a price for each cut. It works on slices of time, not on points, so a phone
that reports many times a second costs no more than one pass.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .kernel import kernel, squared_length
from .tracks import Tracks

_SLICES_PER_WINDOW = 28
# In squared radii. With an error of 0.6 radii on each axis, noise alone seldom pays this much.
_CUT_PRICE = 8.0
# A step of this many radii is always a cut, which also keeps the sums small and exact.
_LEAP_RADII = 10.0


class Pieces(NamedTuple):
    """Piece `k` is the rows from `offsets[k]` up to `offsets[k + 1]`, on one floor of one track."""

    offsets: NDArray[np.int64]
    x: NDArray[np.float64]
    y: NDArray[np.float64]


def cut_into_pieces(tracks: Tracks, radius_m: float, window_us: int) -> Pieces:
    point_count = tracks.offsets[-1]
    slice_offsets, run_starts = np.empty((2, point_count + 1), np.int64)
    sums_x, sums_y = np.empty((2, point_count + 1))
    slice_count = _slice(
        tracks.offsets,
        *tracks.fixes,
        _LEAP_RADII * radius_m,
        window_us,
        slice_offsets,
        run_starts,
        sums_x,
        sums_y,
    )
    slice_offsets = slice_offsets[: slice_count + 1]
    is_cut = np.zeros(slice_count + 1, np.bool_)
    _choose_cuts(
        slice_offsets.astype(np.float64),
        run_starts,
        sums_x,
        sums_y,
        _CUT_PRICE * radius_m**2,
        np.zeros(slice_count + 1),
        np.zeros(slice_count + 1, np.int64),
        is_cut,
    )
    offsets = slice_offsets[is_cut]
    lengths = np.diff(offsets)
    return Pieces(
        offsets,
        np.add.reduceat(tracks.fixes.x, offsets[:-1]) / lengths,
        np.add.reduceat(tracks.fixes.y, offsets[:-1]) / lengths,
    )


@kernel
def _slice(
    offsets: np.ndarray,
    time_us: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    floor: np.ndarray,
    leap_m: float,
    window_us: int,
    slice_offsets: np.ndarray,
    run_starts: np.ndarray,
    sums_x: np.ndarray,
    sums_y: np.ndarray,
) -> int:
    """Group points into slices, and slices into runs with no silence, leap or change of floor.

    The sums are of the distance from the run's first point, over the run up to each slice's end.
    """
    slice_us = window_us // _SLICES_PER_WINDOW
    current = -1
    run_start = origin = slice_end_us = 0
    sum_x = sum_y = 0.0
    for track in range(len(offsets) - 1):
        for row in range(offsets[track], offsets[track + 1]):
            starts_run = (
                row == offsets[track]
                or floor[row] != floor[row - 1]
                or time_us[row] - time_us[row - 1] > window_us
                or squared_length(x[row] - x[row - 1], y[row] - y[row - 1]) > leap_m * leap_m
            )
            if starts_run:
                run_start, origin, sum_x, sum_y = current + 1, row, 0.0, 0.0
            if starts_run or time_us[row] >= slice_end_us:
                current += 1
                slice_offsets[current], run_starts[current] = row, run_start
                slice_end_us = time_us[row] + slice_us
            sum_x += x[row] - x[origin]
            sum_y += y[row] - y[origin]
            sums_x[current + 1], sums_y[current + 1] = sum_x, sum_y
    slice_offsets[current + 1] = offsets[-1]
    return current + 1


@kernel
def _choose_cuts(
    points_before: np.ndarray,
    run_starts: np.ndarray,
    sums_x: np.ndarray,
    sums_y: np.ndarray,
    cut_price: float,
    best_gain: np.ndarray,
    best_start: np.ndarray,
    is_cut: np.ndarray,
) -> None:
    """Dynamic programming over where the last piece starts.

    Least squares means the greatest gain, the sum over pieces of |sum|^2 / points. To keep time
    linear, the last piece starts with its run, where it did a slice ago, or within a window.
    """
    slice_count = len(points_before) - 1
    for end in range(1, slice_count + 1):
        run_start = run_starts[end - 1]
        sum_x, sum_y, points = sums_x[end], sums_y[end], points_before[end]
        chosen = run_start
        most = squared_length(sum_x, sum_y) / (points - points_before[run_start])
        start, recent = best_start[end - 1], end - _SLICES_PER_WINDOW
        if not run_start < start < recent:
            start = recent if recent > run_start else run_start + 1
        while start < end:
            squared = squared_length(sum_x - sums_x[start], sum_y - sums_y[start])
            gain = best_gain[start] + squared / (points - points_before[start])
            if gain > most:
                chosen, most = start, gain
            start = start + 1 if start >= recent else recent
        best_gain[end], best_start[end] = most - cut_price, chosen

    cut = slice_count
    is_cut[cut] = True
    while cut > 0:
        cut = best_start[cut]
        is_cut[cut] = True
