"""The plan method: stays from the unit that each step of a track is likeliest to be in."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from ..clock import SECOND_US
from .calibration import Calibration
from .cells import Cells
from .posterior import likeliest_units
from .shopper import WALKING, step_parameters
from .spells import SHORTEST_REST_S, choose_spells, follows_silence, least_points, time_covered
from .steps import group_into_steps
from .tracks import Stays, Tracks

_SHORT_VISIT_PROBABILITY = 0.9
# To walk through a large store, in the time that it takes at this speed, is no visit.
_STROLL_M_PER_S = 0.8
_WALL_CLEARANCE_M = 0.05


@dataclass(frozen=True)
class Decoder:
    shops: pa.Table
    """From `shop_areas`."""
    cells: Cells
    calibration: Calibration
    max_silence_s: float
    max_speed_m_per_s: float

    @property
    def min_points(self) -> int:
        return int(least_points(self.calibration.interval_s))

    def find_stays(self, tracks: Tracks, may_go_on: bool = False) -> Stays:
        """Each visit, with its centre inside its shop, and each long rest outside the shops."""
        steps = group_into_steps(tracks, self.max_silence_s)
        is_after_silence = follows_silence(steps, self.calibration.interval_s)
        parameters = step_parameters(steps, is_after_silence, self.cells, self.calibration)
        unit, posterior = likeliest_units(parameters, steps.is_first, self.cells)
        away_m = np.hypot(steps.x - np.roll(steps.x, 1), steps.y - np.roll(steps.y, 1))
        spans = time_covered(steps, self.calibration.interval_s, away_m / self.max_speed_m_per_s)
        began_us, ended_us = spans
        # Nobody walks through a long silence.
        is_resting = (unit == WALKING) & (ended_us - began_us >= SHORTEST_REST_S * SECOND_US)
        unit = np.where(is_resting, parameters["floor"], unit)

        first_shop, crossing_s = self.cells.first_shop, self.cells.unit_diameter_m / _STROLL_M_PER_S
        first, last = choose_spells(
            unit,
            posterior,
            spans,
            steps,
            first_shop,
            crossing_s,
            _SHORT_VISIT_PROBABILITY,
            may_go_on,
        )
        first_row, row_end = steps.offsets[first], steps.offsets[last + 1]
        ends = np.column_stack([first, last + 1]).ravel()
        x, y = (
            np.add.reduceat(np.append(axis * np.diff(steps.offsets), 0), ends)[::2]
            / (row_end - first_row)
            for axis in (steps.x, steps.y)
        )
        floor, shop = steps.floor[first], unit[first] - first_shop
        in_shop = shop >= 0
        floor[in_shop] = self.shops["floor"].to_numpy()[shop[in_shop]]
        x[in_shop], y[in_shop] = self._inside(shop[in_shop], x[in_shop], y[in_shop])
        point_count = (row_end - first_row).astype(np.int32)
        return Stays(first_row, began_us[first], ended_us[last], x, y, floor, point_count)

    def _inside(self, shop: NDArray[np.int64], x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """`x` and `y`, moved into the shop where error, or its shape, has left them outside it."""
        distinct, position = np.unique(shop, return_inverse=True)
        outlines = shapely.from_wkb(self.shops["geometry"].take(distinct).to_numpy())
        places = np.column_stack([x, y])
        is_outside = ~shapely.contains_xy(outlines[position], x, y)
        outlines = outlines[position[is_outside]]
        cores = shapely.buffer(outlines, -_WALL_CLEARANCE_M)
        cores = np.where(shapely.is_empty(cores), shapely.point_on_surface(outlines), cores)
        ways_in = shapely.shortest_line(cores, shapely.points(places[is_outside]))
        places[is_outside] = shapely.get_coordinates(ways_in)[::2]
        return places.T
