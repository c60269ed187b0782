"""Spatial-semantic similarity (SSS) between trips: Formulas 1 to 5 of Indoor-WhereNext.

The formulas give distances, and so does this module: 0 for equal trips, and more is less alike.
The recursions are written out because rapidfuzz and dtaidistance together are 95 times slower.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numba
import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import Floats, Integers
from ..compiled import CACHE
from .trips import Paths

LANES = 128
"""Trips of one length are compared side by side, so that the recursions run as SIMD."""
_TILE_ROWS = 1024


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

    def semantic_bounds(self) -> Floats:
        """For each row, a bound on its DTW distance to any trip that is no longer.

        Some warping path takes one step for each of the row's visits.
        """
        farthest = self._costs.max(axis=1)[self._cost_rows].astype(np.float64)
        return np.add.reduceat(farthest, self._rows.offsets[:-1])

    def tiles(self, block: Integers, first_row: int = 0) -> Iterator[tuple[int, Floats, Floats]]:
        """For up to LANES trips x length: each tile's first row, spatial and semantic distances.

        Tiles are rows x trips, and cover the rows from `first_row` on.
        """
        lanes = np.zeros((block.shape[1], LANES), np.int16)
        lanes[:, : len(block)] = block.T
        cells = lanes.ravel()
        costs = self._costs.take(np.minimum(cells, self._centre), axis=1)
        for start in range(first_row, len(self._rows), _TILE_ROWS):
            offsets = self._rows.offsets[start : start + _TILE_ROWS + 1]
            spatial, semantic = np.empty((2, len(offsets) - 1, len(block)), np.float32)
            _fill_tile(offsets, self._rows.shops, self._cost_rows, cells, costs, spatial, semantic)
            yield start, spatial, semantic


@numba.njit(cache=CACHE, error_model="numpy")
def _fill_tile(
    offsets: Integers,
    shops: Integers,
    cost_rows: Integers,
    cells: Integers,
    costs: Floats,
    spatial: Floats,
    semantic: Floats,
) -> None:
    """A row of each recursion's table is flat, with cell j of a lane at `j * LANES + lane`.

    A cell then depends on one a constant distance back, which lets LLVM vectorise the whole row.
    """
    size = len(cells)
    dtw, new_dtw = np.empty(size + LANES, np.float32), np.empty(size + LANES, np.float32)
    lcss, new_lcss = np.empty(size + LANES, np.int16), np.empty(size + LANES, np.int16)
    for row in range(len(offsets) - 1):
        for cell in range(size + LANES):
            dtw[cell], lcss[cell] = np.inf, 0
        for lane in range(LANES):
            dtw[lane], new_lcss[lane] = 0, 0
        for visit in range(offsets[row], offsets[row + 1]):
            shop, cost_row = np.int16(shops[visit]), cost_rows[visit]
            for lane in range(LANES):
                new_dtw[lane] = np.inf
            for cell in range(size):
                diagonal, above, left = dtw[cell], dtw[cell + LANES], new_dtw[cell]
                least = above if above < diagonal else diagonal
                new_dtw[cell + LANES] = costs[cost_row, cell] + (least if least < left else left)
            for cell in range(size):
                matched = np.int16(lcss[cell] + (cells[cell] == shop))
                new_lcss[cell + LANES] = max(matched, lcss[cell + LANES], new_lcss[cell])
            dtw, new_dtw, lcss, new_lcss = new_dtw, dtw, new_lcss, lcss
        shorter = np.float32(min(size // LANES, offsets[row + 1] - offsets[row]))
        for lane in range(spatial.shape[1]):
            spatial[row, lane] = np.float32(1) - np.float32(lcss[size + lane]) / shorter
            semantic[row, lane] = dtw[size + lane]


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
