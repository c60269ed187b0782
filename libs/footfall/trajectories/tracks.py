"""Points grouped by track and ordered in time, in the layout that the kernels read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .kernel import kernel


class Fixes(NamedTuple):
    """The columns of some points."""

    time_us: NDArray[np.int64]
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    floor: NDArray[np.int16]


class Tracks(NamedTuple):
    """Track `k` is the rows from `offsets[k]` up to `offsets[k + 1]`."""

    offsets: NDArray[np.int64]
    fixes: Fixes


class Clusters(NamedTuple):
    """The stays that the paper's method found in some `Tracks`, in the order of their rows."""

    first_row: NDArray[np.int64]
    last_row: NDArray[np.int64]
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    point_count: NDArray[np.int32]

    @classmethod
    def with_room_for(cls, count: int) -> Clusters:
        first_row, last_row = np.empty((2, count), np.int64)
        x, y = np.empty((2, count))
        return cls(first_row, last_row, x, y, np.empty(count, np.int32))

    def head(self, count: int) -> Clusters:
        return Clusters._make(column[:count] for column in self)


class Stays(NamedTuple):
    """What either method found in some `Tracks`."""

    first_row: NDArray[np.int64]
    arrived_us: NDArray[np.int64]
    left_us: NDArray[np.int64]
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    floor: NDArray[np.int16]
    point_count: NDArray[np.int32]

    @classmethod
    def of_clusters(cls, clusters: Clusters, fixes: Fixes) -> Stays:
        first, last, x, y, point_count = clusters
        times_us = fixes.time_us[first], fixes.time_us[last]
        return cls(first, *times_us, x, y, fixes.floor[first], point_count)


def group_into_tracks(
    fixes: Fixes, rows: NDArray[np.int64], track_of_row: NDArray[np.int32], track_count: int
) -> Tracks:
    """A copy of the chosen `rows`, by track and then time. Equal times are in no set order."""
    offsets = np.zeros(track_count + 1, np.int64)
    np.cumsum(np.bincount(track_of_row[rows], minlength=track_count), out=offsets[1:])
    grouped = Fixes._make(np.empty(len(rows), column.dtype) for column in fixes)
    # One signature, so one compilation, whether or not Arrow lent its buffers.
    columns = [_read_only(column) for column in (track_of_row, *fixes)]
    # Feeds come in order of time, or of visitor and time, and then need no sort.
    if not _scatter(rows, *columns, offsets, offsets.copy(), *grouped):
        # The stable sort is the quick one on a feed that is only a little out of order.
        rows = rows[np.argsort(fixes.time_us[rows], kind="stable")]
        _scatter(rows, *columns, offsets, offsets.copy(), *grouped)
    return Tracks(offsets, grouped)


def _read_only(column: np.ndarray) -> np.ndarray:
    view = column.view()
    view.flags.writeable = False
    return view


@kernel
def _scatter(
    rows: np.ndarray,
    track_of_row: np.ndarray,
    time_us: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    floor: np.ndarray,
    offsets: np.ndarray,
    next_free: np.ndarray,
    grouped_time_us: np.ndarray,
    grouped_x: np.ndarray,
    grouped_y: np.ndarray,
    grouped_floor: np.ndarray,
) -> bool:
    """A stable counting sort. Gives up, returning False, when a track's time runs backwards."""
    for position in range(len(rows)):
        row = rows[position]
        track = track_of_row[row]
        target = next_free[track]
        if target > offsets[track] and time_us[row] < grouped_time_us[target - 1]:
            return False
        next_free[track] = target + 1
        grouped_time_us[target] = time_us[row]
        grouped_x[target] = x[row]
        grouped_y[target] = y[row]
        grouped_floor[target] = floor[row]
    return True
