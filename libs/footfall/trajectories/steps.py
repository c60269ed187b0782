"""Tracks as steps of time, so that a 10 Hz tag weighs no more than a phone that is seldom heard."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import positions_in_runs
from ..clock import SECOND_US
from .kernel import kernel
from .tracks import Tracks

_STEP_US = 15 * SECOND_US
# A change of floor counts once the new floor has more of the fixes in this time than the old.
_FLOOR_VOTE_US = 120 * SECOND_US
# A day's worth, which bounds the decoder's memory.
_MOST_STEPS = 5760


class Steps(NamedTuple):
    """Step `k` is the rows from `offsets[k]` up to `offsets[k + 1]`, and `x`, `y` their mean."""

    offsets: NDArray[np.int64]
    first_us: NDArray[np.int64]
    last_us: NDArray[np.int64]
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    floor: NDArray[np.int16]
    gap_s: NDArray[np.float64]
    """Since the fix before."""
    is_first: NDArray[np.bool_]
    """Of its track, or after the phone had gone home. Nothing carries over to such a step."""

    @property
    def apart_s(self) -> NDArray[np.float64]:
        """From the middle of the step before to this one's."""
        middle_us = (self.first_us + self.last_us) // 2
        return np.where(self.is_first, np.inf, (middle_us - np.roll(middle_us, 1)) / SECOND_US)

    @property
    def changes_floor(self) -> NDArray[np.bool_]:
        return self.floor != np.roll(self.floor, 1)


def group_into_steps(tracks: Tracks, max_silence_s: float) -> Steps:
    time_us, x, y, floor = tracks.fixes
    offsets, floors = np.empty(len(time_us) + 1, np.int64), np.empty_like(floor)
    count = _cut(tracks.offsets, time_us, floor, offsets, floors)
    offsets = offsets[: count + 1]
    first_us, last_us = time_us[offsets[:-1]], time_us[offsets[1:] - 1]
    gap_s = (first_us - np.roll(last_us, 1)) / SECOND_US
    is_first = gap_s > max_silence_s
    is_first[np.searchsorted(offsets, tracks.offsets[tracks.offsets < len(time_us)])] = True
    is_first = positions_in_runs(is_first.cumsum()) % _MOST_STEPS == 0
    x, y = (np.add.reduceat(axis, offsets[:-1]) / np.diff(offsets) for axis in (x, y))
    return Steps(offsets, first_us, last_us, x, y, floors[:count], gap_s * ~is_first, is_first)


@kernel
def _cut(
    track_offsets: np.ndarray,
    time_us: np.ndarray,
    floor: np.ndarray,
    offsets: np.ndarray,
    floors: np.ndarray,
) -> int:
    count = 0
    for track in range(len(track_offsets) - 1):
        start, end = track_offsets[track], track_offsets[track + 1]
        for row in range(start, end):
            if row > start and time_us[row] - time_us[offsets[count - 1]] < _STEP_US:
                continue
            settled = floors[count - 1] if row > start else floor[row]
            if floor[row] != settled:
                votes, ahead = 0, row
                while ahead < end and time_us[ahead] - time_us[row] < _FLOOR_VOTE_US:
                    votes += (floor[ahead] == floor[row]) - (floor[ahead] == settled)
                    ahead += 1
                if votes > 0:
                    settled = floor[row]
            offsets[count], floors[count] = row, settled
            count += 1
    offsets[count] = track_offsets[-1]
    return count
