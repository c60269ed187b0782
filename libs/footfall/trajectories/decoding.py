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
from .steps import Steps, group_into_steps
from .tracks import Stays, Tracks

# A spell in a shop is a visit if it lasts the first of these times. How probable its best step must
# be falls with its length, since a few stray fixes make a short spell but not a long one.
_VISIT_LENGTHS_S, _VISIT_PROBABILITIES = (30.0, 360.0), (0.9, 0.5)
# To walk through a large store, in the time that it takes at this speed, is no visit.
_STROLL_M_PER_S = 0.8
# Spells in one shop are one visit unless the phone was this probably outside all shops in between.
_OUTSIDE_PROBABILITY = 0.98
_SHORTEST_REST_S = 420.0
_SILENCE_INTERVALS, _SHORTEST_SILENCE_S = 3, 60.0
_SHORTEST_TRACK_S, _TRACK_POINTS = 60, (3, 10)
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
        """A track with fewer is someone who was heard in passing."""
        return int(np.clip(_SHORTEST_TRACK_S / self.calibration.interval_s, *_TRACK_POINTS))

    def find_stays(self, tracks: Tracks) -> Stays:
        """Each visit, with its centre inside its shop, and each long rest outside the shops."""
        steps = group_into_steps(tracks, self.max_silence_s)
        silence_s = max(_SILENCE_INTERVALS * self.calibration.interval_s, _SHORTEST_SILENCE_S)
        is_after_silence = steps.gap_s > silence_s
        parameters = step_parameters(steps, is_after_silence, self.cells, self.calibration)
        unit, posterior = likeliest_units(parameters, steps.is_first, self.cells)
        began_us, ended_us = self._time_covered(steps, is_after_silence)
        # Nobody walks through a long silence.
        is_resting = (unit == WALKING) & (ended_us - began_us >= _SHORTEST_REST_S * SECOND_US)
        unit = np.where(is_resting, parameters["floor"], unit)

        first, last = _choose_spells(unit, posterior, began_us, ended_us, steps, self.cells)
        first_row, row_end = steps.offsets[first], steps.offsets[last + 1]
        ends = np.column_stack([first, last + 1]).ravel()
        x, y = (
            np.add.reduceat(np.append(axis * np.diff(steps.offsets), 0), ends)[::2]
            / (row_end - first_row)
            for axis in (steps.x, steps.y)
        )
        floor, shop = steps.floor[first], unit[first] - self.cells.first_shop
        in_shop = shop >= 0
        floor[in_shop] = self.shops["floor"].to_numpy()[shop[in_shop]]
        x[in_shop], y[in_shop] = self._inside(shop[in_shop], x[in_shop], y[in_shop])
        point_count = (row_end - first_row).astype(np.int32)
        return Stays(first_row, began_us[first], ended_us[last], x, y, floor, point_count)

    def _time_covered(
        self, steps: Steps, is_after_silence: NDArray[np.bool_]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """From when until when each step stands for its phone.

        Neighbours share the time between them. A silence belongs to the step before it, until the
        phone must have left to reach the next.
        """
        before_s = np.where(is_after_silence, self.calibration.interval_s, steps.gap_s) / 2
        away_m = np.hypot(steps.x - np.roll(steps.x, 1), steps.y - np.roll(steps.y, 1))
        on_the_way_s = is_after_silence * away_m / self.max_speed_m_per_s
        after_s = np.roll(np.maximum(steps.gap_s - np.maximum(before_s, on_the_way_s), 0), -1)
        return (
            steps.first_us - (before_s * SECOND_US).astype(np.int64),
            steps.last_us + (after_s * SECOND_US).astype(np.int64),
        )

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


def _choose_spells(
    unit: NDArray[np.int64],
    posterior: NDArray[np.float64],
    began_us: NDArray[np.int64],
    ended_us: NDArray[np.int64],
    steps: Steps,
    cells: Cells,
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first and last step of each visit and long rest."""
    starts = steps.is_first | (unit != np.roll(unit, 1))
    first, last = np.flatnonzero(starts), np.flatnonzero(np.roll(starts, -1))
    length_s = (ended_us[last] - began_us[first]) / SECOND_US
    in_shop, best_posterior = unit[first] >= cells.first_shop, np.maximum.reduceat(posterior, first)
    crossing_s = cells.unit_diameter_m[unit[first]] / _STROLL_M_PER_S
    is_visit = in_shop & (length_s >= np.maximum(_VISIT_LENGTHS_S[0], crossing_s))
    is_visit &= best_posterior >= np.interp(length_s, _VISIT_LENGTHS_S, _VISIT_PROBABILITIES)
    is_rest = ~in_shop & (unit[first] != WALKING) & (length_s >= _SHORTEST_REST_S)

    # Doubtful spells are passed over, and so join the visits on either side if these agree.
    is_sure = is_visit | is_rest | (~in_shop & (best_posterior >= _OUTSIDE_PROBABILITY))
    first, last, is_visit, is_rest = (of[is_sure] for of in (first, last, is_visit, is_rest))
    continues = is_visit & (np.diff(unit[first], prepend=WALKING) == 0)
    continues &= np.diff(steps.is_first.cumsum()[first], prepend=0) == 0
    is_stay = is_visit | is_rest
    return first[is_stay & ~continues], last[is_stay & ~np.roll(continues, -1)]
