"""Where people truly are: in by the entrance, along the corridors, among the shelves and out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .itineraries import BENCH, Stops
from .mall import CORRIDOR_WIDTH_M, CORRIDOR_Y_M, SHOP_DEPTH_M, Mall

_ENTRANCE_Y_M = -CORRIDOR_Y_M - 12.0
_BENCH_Y_M = 3.0
_ESCALATOR_S_PER_FLOOR = 20.0
_SHELVES_PER_VISIT = 6
_WALL_CLEARANCE_M = 1.0

# The waypoints of a stop, from the door of the one before.
_ESCALATOR_TOP = 3
_DOOR_IN = 6


class Paths(NamedTuple):
    """Everyone's waypoints on one axis of time, one person after another."""

    axis_s: NDArray[np.float64]
    x_m: NDArray[np.float64]
    y_m: NDArray[np.float64]
    floor: NDArray[np.float64]
    person_began_s: NDArray[np.float64]
    """Where on the axis each person enters the mall."""
    person_lasted_s: NDArray[np.float64]
    arrived_s: NDArray[np.float64]
    """For each stop, from its person's entry until they pass the door."""
    left_s: NDArray[np.float64]

    def locate(self, person: np.ndarray, elapsed_s: np.ndarray) -> list[np.ndarray]:
        """x, y and floor of each `person`, some time after they entered."""
        at_s = self.person_began_s[person] + elapsed_s
        x_m, y_m, floor = (np.interp(at_s, self.axis_s, column) for column in self[1:4])
        return [x_m, y_m, floor.round()]


def walk(mall: Mall, stops: Stops, random: np.random.Generator) -> Paths:
    # Leaving is one more stop, at the entrance.
    exits = np.cumsum(np.bincount(stops.person))
    person = np.insert(stops.person, exits, np.arange(len(exits)))
    shop, dwell_s = np.insert(stops.shop, exits, BENCH), np.insert(stops.dwell_s, exits, 0.0)
    is_exit = np.insert(np.zeros(len(stops.shop), np.bool_), exits, True)
    in_shop = shop != BENCH

    x_m = np.where(in_shop, mall.x_m[shop], 0.0)
    y_m = np.select([in_shop, is_exit], [mall.y_m[shop], _ENTRANCE_Y_M], _BENCH_Y_M)
    last_shop = shop[np.maximum.accumulate(np.where(in_shop, np.arange(len(shop)), 0))]
    floor = np.where(is_exit, 1, mall.floor[last_shop]).astype(np.float64)
    corridor_y_m = np.sign(y_m) * CORRIDOR_Y_M
    door_y_m = corridor_y_m + np.sign(y_m - corridor_y_m) * CORRIDOR_WIDTH_M / 2
    door_y_m = np.where(in_shop, door_y_m, y_m)

    # The stop before a person's first is the exit of the person before: the entrance again.
    from_x_m, from_y_m, from_floor = (np.roll(column, 1) for column in (x_m, corridor_y_m, floor))
    crosses = (from_floor != floor) | (from_y_m != corridor_y_m)
    via_x_m, via_y_m = np.where(crosses, 0.0, from_x_m), np.where(crosses, 0.0, from_y_m)
    reach_x_m = np.where(in_shop, mall.width_m[shop] / 2 - _WALL_CLEARANCE_M, 0.0)
    reach_y_m = np.where(in_shop, SHOP_DEPTH_M / 2 - _WALL_CLEARANCE_M, 0.0)
    # Each shelf is two waypoints: coming to it and leaving it.
    shelves = random.uniform(-1, 1, (2, _SHELVES_PER_VISIT, len(shop))).repeat(2, axis=1)
    shelves_x_m, shelves_y_m = x_m + reach_x_m * shelves[0], y_m + reach_y_m * shelves[1]
    way_x_m = np.column_stack([from_x_m, *[via_x_m] * 4, x_m, x_m, *shelves_x_m, x_m])
    approach_y_m = [from_y_m, from_y_m, via_y_m, via_y_m, corridor_y_m, corridor_y_m, door_y_m]
    way_y_m = np.column_stack([*approach_y_m, *shelves_y_m, door_y_m])
    before_top = np.arange(way_x_m.shape[1]) < _ESCALATOR_TOP
    way_floor = np.where(before_top, from_floor[:, None], floor[:, None])

    steps_m = np.hypot(
        np.diff(way_x_m.ravel(), prepend=0.0), np.diff(way_y_m.ravel(), prepend=_ENTRANCE_Y_M)
    )
    speed_m_per_s = random.uniform(0.9, 1.4, len(exits))[person]
    steps_s = steps_m.reshape(way_x_m.shape) / speed_m_per_s[:, None]
    steps_s[:, _ESCALATOR_TOP] += _ESCALATOR_S_PER_FLOOR * np.abs(floor - from_floor)
    shares = random.dirichlet(np.ones(_SHELVES_PER_VISIT), len(shop))
    steps_s[:, _DOOR_IN + 2 :: 2] += shares * dwell_s[:, None]
    axis_s = steps_s.cumsum().reshape(steps_s.shape)

    ended_s = axis_s[is_exit, -1]
    began_s = np.append(0.0, ended_s)[:-1]
    arrived_s, left_s = (axis_s[~is_exit, way] - began_s[stops.person] for way in (_DOOR_IN, -1))
    return Paths(
        np.append(0.0, axis_s),
        np.append(0.0, way_x_m),
        np.append(_ENTRANCE_Y_M, way_y_m),
        np.append(1.0, way_floor),
        began_s,
        ended_s - began_s,
        arrived_s,
        left_s,
    )
