"""Histograms of raw tracks, on fixed bins so that those of different tasks and days add up."""

import numpy as np

from ..clock import SECOND_US
from .kernel import kernel
from .tracks import Tracks

BIN_TOPS = {
    "sampling_interval_s": (0, 1, 2, 3, 4, 5, 10, 30, 60, 300),
    "track_points": (1, 3, 7, 19, 49, 99, 299, 999, 2999),
}
"""The greatest value in each bin. One more bin holds all that is greater."""


def track_histograms(tracks: Tracks) -> dict[str, list[int]]:
    interval_tops, length_tops = BIN_TOPS.values()
    by_second = np.zeros(interval_tops[-1] + 2, np.int64)
    _count_intervals(tracks.offsets, tracks.fixes.time_us, by_second)
    by_length = np.bincount(
        np.minimum(np.diff(tracks.offsets), length_tops[-1] + 1), minlength=length_tops[-1] + 2
    )
    by_length[0] = 0
    return {
        name: np.add.reduceat(counts, [0, *(top + 1 for top in tops)]).tolist()
        for (name, tops), counts in zip(BIN_TOPS.items(), (by_second, by_length), strict=True)
    }


@kernel
def _count_intervals(offsets: np.ndarray, time_us: np.ndarray, by_second: np.ndarray) -> None:
    """Seconds are rounded up, and the last entry takes all longer intervals."""
    for track in range(len(offsets) - 1):
        for row in range(offsets[track] + 1, offsets[track + 1]):
            seconds = (time_us[row] - time_us[row - 1] + SECOND_US - 1) // SECOND_US
            by_second[min(seconds, len(by_second) - 1)] += 1
