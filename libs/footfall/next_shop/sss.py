"""Spatial-semantic similarity (SSS) between trips: Formulas 1 to 5 of Indoor-WhereNext.

The formulas give distances, and so does this module: 0 for equal trips, and more is less alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numba
import numpy as np
from scipy.spatial.distance import cdist

from .trips import Floats, Integers, Paths

LANES = 256
"""Trips of one length are compared side by side, so that the recursions run as SIMD."""
_TILE_ROWS = 512


class Comparer:
    """Compares other trips with `rows`, a tile at a time. No trip may be empty."""

    def __init__(self, rows: Paths, vectors: Floats) -> None:
        self._rows = rows
        row_shops, self._cost_rows = np.unique(rows.shops, return_inverse=True)
        # A shop that is newer than the vectors sits at their centre.
        vectors = np.vstack([vectors, vectors.mean(axis=0)])
        self._centre = len(vectors) - 1
        self._costs = np.empty((len(row_shops), len(vectors)), np.float32)
        for start in range(0, len(row_shops), LANES):
            shops = np.minimum(row_shops[start : start + LANES], self._centre)
            self._costs[start : start + LANES] = cdist(vectors[shops], vectors)

    def tiles(self, block: Integers, first_row: int = 0) -> Iterator[tuple[int, Floats, Floats]]:
        """For a trips x length block of shops: a tile's first row, spatial and semantic distances.

        Tiles are rows x trips, and cover the rows from `first_row` on.
        """
        lanes = np.ascontiguousarray(block.T, np.int32)
        costs = self._costs.take(np.minimum(lanes, self._centre), axis=1)
        for start in range(first_row, len(self._rows), _TILE_ROWS):
            offsets = self._rows.offsets[start : start + _TILE_ROWS + 1]
            spatial, semantic = np.empty((2, len(offsets) - 1, len(block)), np.float32)
            lcss = np.zeros((2, len(lanes) + 1, len(block)), np.int32)
            dtw = np.empty(lcss.shape, np.float32)
            _fill_tile(
                offsets,
                self._rows.shops,
                self._cost_rows,
                lanes,
                costs,
                lcss,
                dtw,
                spatial,
                semantic,
            )
            yield start, spatial, semantic


@numba.njit(cache=True, fastmath={"nnan", "nsz"}, error_model="numpy")
def _fill_tile(
    offsets: Integers,
    shops: Integers,
    cost_rows: Integers,
    lanes: Integers,
    costs: Floats,
    lcss: Integers,
    dtw: Floats,
    spatial: Floats,
    semantic: Floats,
) -> None:
    """`lcss` and `dtw` are room for two rows of each recursion's table."""
    length, lane_count = lanes.shape
    for row in range(len(offsets) - 1):
        old, new = 0, 1
        for column in range(length + 1):
            for lane in range(lane_count):
                lcss[old, column, lane] = 0
                dtw[old, column, lane] = np.inf if column else 0
        for visit in range(offsets[row], offsets[row + 1]):
            shop, cost = shops[visit], costs[cost_rows[visit]]
            for lane in range(lane_count):
                dtw[new, 0, lane] = np.inf
            for column in range(length):
                diagonal, above = dtw[old, column], dtw[old, column + 1]
                left, cell = dtw[new, column], dtw[new, column + 1]
                for lane in range(lane_count):
                    cell[lane] = cost[column, lane] + min(diagonal[lane], above[lane], left[lane])
                before, upper = lcss[old, column], lcss[old, column + 1]
                beside, common = lcss[new, column], lcss[new, column + 1]
                for lane in range(lane_count):
                    matched = np.int32(before[lane] + (lanes[column, lane] == shop))
                    common[lane] = max(matched, upper[lane], beside[lane])
            old, new = new, old
        shorter = np.float32(min(length, offsets[row + 1] - offsets[row]))
        for lane in range(lane_count):
            spatial[row, lane] = np.float32(1) - np.float32(lcss[old, length, lane]) / shorter
            semantic[row, lane] = dtw[old, length, lane]


@dataclass(frozen=True)
class Metric:
    """Formula 5, with the scale that it had on the training trips.

    Both minima are 0, a trip's distance to itself, so only the maxima are kept.
    """

    vectors: Floats
    alpha: float
    max_spatial: float
    max_semantic: float

    def combine(self, spatial: Floats, semantic: Floats) -> Floats:
        spatial_weight = np.float32(self.alpha / (self.max_spatial or 1))
        semantic_weight = np.float32((1 - self.alpha) / (self.max_semantic or 1))
        return spatial_weight * spatial + semantic_weight * semantic

    def between(self, trips: Paths, few: Paths) -> Floats:
        """The distances `trips` x `few`."""
        comparer = Comparer(few, self.vectors)
        distances = np.empty((len(trips), len(few)), np.float32)
        for rows, visits in trips.blocks(LANES):
            for start, spatial, semantic in comparer.tiles(trips.shops[visits]):
                distances[rows, start : start + len(spatial)] = self.combine(spatial, semantic).T
        return distances


@dataclass(frozen=True)
class Groups:
    """Each group's exemplar trip."""

    metric: Metric
    exemplars: Paths

    def __len__(self) -> int:
        return len(self.exemplars)

    def route(self, trips: Paths) -> Integers:
        """Algorithm 3: the group of each trip's nearest exemplar, the first of equals."""
        return self.metric.between(trips, self.exemplars).argmin(axis=1)
