"""The plan as the decoder looks it up: square cells, each split among the units that share it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from ..arrays import offsets_of

FURTHEST_CELL = 2**26
"""From the origin, on either axis."""
_SAMPLES_PER_SIDE = 4
_MOST_CELLS = 500_000
# Few sizes, so that days with about the same error share their cells.
_SIDES_M = 2 ** (np.arange(40) / 2)


class Cells(NamedTuple):
    """The parts of the cells that touch a shop, by floor, row and column. Other cells are public.

    Units are numbered with the public area of each of `floors` first, then that of any other floor,
    then the shops.
    """

    side_m: float
    origin_m: tuple[float, float]
    floors: NDArray[np.int16]
    row_count: int
    rows: NDArray[np.int64]
    """Those that have parts, numbered on from floor to floor."""
    row_offsets: NDArray[np.int64]
    """Where the parts of each of `rows` begin."""
    column: NDArray[np.int64]
    unit: NDArray[np.int64]
    area_m2: NDArray[np.float64]
    x: NDArray[np.float64]
    """Each part's centroid, from the origin."""
    y: NDArray[np.float64]
    unit_area_m2: NDArray[np.float64]
    unit_diameter_m: NDArray[np.float64]
    most_parts: int
    """In any one cell."""

    @property
    def first_shop(self) -> int:
        return len(self.floors) + 1


def cell_side_m(shops: pa.Table, error_m: float) -> float:
    """About the positioning error, as finer cells would cost time and tell no more."""
    bounds = shapely.bounds(shapely.from_wkb(shops["geometry"].to_numpy()))
    covered_m2 = np.prod(bounds[:, 2:] - bounds[:, :2], axis=1).sum()
    least_m = max(error_m, np.sqrt(covered_m2 / _MOST_CELLS))
    return float(_SIDES_M[min(np.searchsorted(_SIDES_M, least_m), len(_SIDES_M) - 1)])


def split_into_cells(shops: pa.Table, side_m: float) -> Cells:
    """`shops` don't overlap. A part's area and centroid are measured on a lattice in its cell."""
    outlines = shapely.from_wkb(shops["geometry"].to_numpy())
    shapely.prepare(outlines)
    floors, floor_of_shop = np.unique(shops["floor"].to_numpy(), return_inverse=True)
    corners = shapely.total_bounds(outlines) if len(outlines) else np.zeros(4)
    origin_m = float(corners[0]), float(corners[1])
    column_count, row_count = ((corners[2:] - corners[:2]) // side_m).astype(int) + 1

    # A part is its row among all floors' rows, its column, its unit, and its samples' sums.
    found = [np.empty((6, 0))]
    for shop, outline in enumerate(outlines):
        row, column, *sums = _sample(outline, origin_m, side_m)
        unit = np.full(len(row), len(floors) + 1 + shop)
        found.append(np.array([floor_of_shop[shop] * row_count + row, column, unit, *sums]))
    in_shops = np.hstack(found)
    keys = in_shops[0].astype(np.int64) * column_count + in_shops[1].astype(np.int64)
    cell, of_part = np.unique(keys, return_inverse=True)
    # Offsets from a cell's centre add up to zero, so the public part's sums are what is left.
    taken = np.array([np.bincount(of_part, sums, len(cell)) for sums in in_shops[3:]])
    row, column = np.divmod(cell, column_count)
    public = np.array([row, column, row // row_count, _SAMPLES_PER_SIDE**2 - taken[0], *-taken[1:]])
    parts = np.hstack([public[:, public[3] > 0], in_shops])
    row, column, unit, samples, sum_x, sum_y = parts[:, np.lexsort(parts[2::-1])]
    rows, part_counts = np.unique(row, return_counts=True)
    return Cells(
        side_m,
        origin_m,
        floors.astype(np.int16),
        int(row_count),
        rows.astype(np.int64),
        offsets_of(part_counts),
        column.astype(np.int64),
        unit.astype(np.int64),
        samples * (side_m / _SAMPLES_PER_SIDE) ** 2,
        (column + 0.5 + sum_x / samples) * side_m,
        (row % row_count + 0.5 + sum_y / samples) * side_m,
        np.append(np.full(len(floors) + 1, np.inf), shapely.area(outlines)),
        np.append(np.zeros(len(floors) + 1), _diameters_m(outlines)),
        int(np.bincount(of_part).max(initial=0)) + 1,
    )


def _diameters_m(outlines: NDArray[np.object_]) -> NDArray[np.float64]:
    """Of each shop's widest part, since its parts may lie far apart."""
    parts, shop = shapely.get_parts(outlines, return_index=True)
    diameters_m = np.zeros(len(outlines))
    np.maximum.at(diameters_m, shop, 2 * shapely.minimum_bounding_radius(parts))
    return diameters_m


def _sample(
    outline: shapely.Geometry, origin_m: tuple[float, float], side_m: float
) -> list[np.ndarray]:
    """Of each cell that it touches: row, column, samples inside, and their summed offsets."""
    low, high = ((shapely.bounds(outline).reshape(2, 2) - origin_m) // side_m).astype(int)
    row, column = np.mgrid[low[1] : high[1] + 1, low[0] : high[0] + 1].reshape(2, -1)
    grid = np.mgrid[:_SAMPLES_PER_SIDE, :_SAMPLES_PER_SIDE].reshape(2, -1)
    across, up = (grid + 0.5) / _SAMPLES_PER_SIDE - 0.5
    is_inside = shapely.contains_xy(
        outline,
        origin_m[0] + (column[:, None] + 0.5 + across) * side_m,
        origin_m[1] + (row[:, None] + 0.5 + up) * side_m,
    )
    columns = row, column, is_inside.sum(axis=1), is_inside @ across, is_inside @ up
    return [values[is_inside.any(axis=1)] for values in columns]
