"""Where people truly are: in by the entrance, along the corridors, among the shelves and out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import offsets_of, positions_in_runs
from .itineraries import BENCH, BROWSING, WINDOW, Stops
from .mall import Mall

_ENTRANCE_FROM_CORRIDOR_M = 12.0
_ESCALATOR_S_PER_FLOOR = 20.0
_SECONDS_PER_SHELF = 60.0
_WALL_CLEARANCE_M = 0.5
_WINDOW_DISTANCES_M, _BENCH_DISTANCE_M = (0.5, 1.5), 1.5

# The waypoints of a stop, from the door of the one before. Its spots follow, then its door again.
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
    is_exit = np.insert(np.zeros(len(stops.shop), np.bool_), exits, True)
    leaving: tuple = np.arange(len(exits)), 0, 0.0, BENCH
    every = Stops._make(np.insert(of, exits, new) for of, new in zip(stops, leaving, strict=True))
    entrance_y_m = -mall.layout.corridor_y_m - _ENTRANCE_FROM_CORRIDOR_M
    door_x_m, door_y_m = _doors(mall, every, random)
    door_x_m[is_exit], door_y_m[is_exit] = 0.0, entrance_y_m
    floor = np.where(is_exit, 1.0, mall.floor[every.shop])

    # Each stop is reached along a lane of its own, not along the corridor's centre line.
    side = np.sign(door_y_m)
    lanes_m = random.uniform(-1, 1, len(side)) * (mall.layout.corridor_width_m / 2 - 1)
    to_y_m = side * mall.layout.corridor_y_m + lanes_m
    # The stop before a person's first is the exit of the person before: the entrance again.
    from_x_m, from_side, from_floor = (np.roll(column, 1) for column in (door_x_m, side, floor))
    from_y_m = from_side * mall.layout.corridor_y_m + lanes_m
    crosses = (from_floor != floor) | (from_side != side)
    via_x_m, via_y_m = np.where(crosses, 0.0, from_x_m), np.where(crosses, 0.0, from_y_m)
    approach_x_m = [from_x_m, *[via_x_m] * 4, door_x_m, door_x_m]
    approach_y_m = [from_y_m, from_y_m, via_y_m, via_y_m, to_y_m, to_y_m, door_y_m]

    # Each spot is two waypoints: coming to it and leaving it.
    browsing_s = np.where(every.activity == BROWSING, every.dwell_s, 0)
    spot_counts = 1 + random.poisson(browsing_s / _SECONDS_PER_SHELF)
    sizes = _DOOR_IN + 2 + 2 * spot_counts
    first = offsets_of(sizes)[:-1]
    x_m, y_m, way_floor = (column.repeat(sizes) for column in (door_x_m, door_y_m, floor))
    approach = first + np.arange(_DOOR_IN + 1)[:, None]
    x_m[approach], y_m[approach] = approach_x_m, approach_y_m
    way_floor[approach[:_ESCALATOR_TOP]] = from_floor
    stop = np.arange(len(sizes)).repeat(spot_counts)
    spot = first[stop] + _DOOR_IN + 1 + 2 * positions_in_runs(stop)
    inside = every.is_visit[stop]
    shop = every.shop[stop[inside]]
    for way_m, centre_m, size_m in ((x_m, mall.x_m, mall.width_m), (y_m, mall.y_m, mall.depth_m)):
        reach_m = size_m[shop] / 2 - _WALL_CLEARANCE_M
        way_m[spot[inside]] = centre_m[shop] + random.uniform(-reach_m, reach_m)
        way_m[spot + 1] = way_m[spot]

    steps_m = np.hypot(np.diff(x_m, prepend=0.0), np.diff(y_m, prepend=entrance_y_m))
    steps_s = steps_m / random.uniform(0.9, 1.4, len(exits))[every.person].repeat(sizes)
    steps_s[first + _ESCALATOR_TOP] += _ESCALATOR_S_PER_FLOOR * np.abs(floor - from_floor)
    shares = random.exponential(size=len(stop))
    steps_s[spot + 1] = every.dwell_s[stop] * shares / np.bincount(stop, shares)[stop]
    axis_s = steps_s.cumsum()

    door_in_s, door_out_s = axis_s[first + _DOOR_IN], axis_s[first + sizes - 1]
    ended_s = door_out_s[is_exit]
    began_s = np.append(0.0, ended_s)[:-1]
    return Paths(
        np.append(0.0, axis_s),
        np.append(0.0, x_m),
        np.append(entrance_y_m, y_m),
        np.append(1.0, way_floor),
        began_s,
        ended_s - began_s,
        door_in_s[~is_exit] - began_s[stops.person],
        door_out_s[~is_exit] - began_s[stops.person],
    )


def _doors(mall: Mall, stops: Stops, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each shop's front or, for a window or a bench, the place in front of it."""
    shop, count = stops.shop, len(stops.shop)
    corridor_y_m = np.sign(mall.y_m[shop]) * mall.layout.corridor_y_m
    half_width_m = mall.layout.corridor_width_m / 2
    from_front_m = np.select(
        [stops.activity == WINDOW, stops.activity == BENCH],
        [
            random.uniform(*_WINDOW_DISTANCES_M, count),
            random.uniform(_BENCH_DISTANCE_M, half_width_m, count),
        ],
    )
    along_m = ~stops.is_visit * random.uniform(-0.5, 0.5, count) * mall.width_m[shop]
    towards_shop = np.sign(mall.y_m[shop] - corridor_y_m)
    return mall.x_m[shop] + along_m, corridor_y_m + towards_shop * (half_width_m - from_front_m)
