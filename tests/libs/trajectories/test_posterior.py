"""The kernel against the textbook algorithm, on a matrix of every state by every state."""

import itertools

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_t

from footfall.trajectories.calibration import Calibration
from footfall.trajectories.cells import split_into_cells
from footfall.trajectories.posterior import likeliest_units
from footfall.trajectories.shopper import WALKING, entry_weights, step_parameters
from footfall.trajectories.steps import group_into_steps
from footfall.trajectories.tracks import Fixes, Tracks
from support.points import plan

OUTLINES = [shapely.box(0, 0, 7, 9), shapely.box(7, 0, 12, 9), shapely.Point(5, 15).buffer(3)]
SHOPS = plan(*zip("abc", (1, 1, 2), OUTLINES, strict=True))
CELLS = split_into_cells(SHOPS, 4.0)


def listed_parts():
    """Floor, row and column, to the unit, area and centroid of each part of that cell."""
    parts = {}
    for at, row in enumerate(CELLS.rows.repeat(np.diff(CELLS.row_offsets))):
        part = CELLS.unit[at], CELLS.area_m2[at], CELLS.x[at], CELLS.y[at]
        parts.setdefault((*divmod(row, CELLS.row_count), CELLS.column[at]), []).append(part)
    return parts


def density(x, y, variance):
    return multivariate_t([0, 0], variance, df=14).pdf(np.stack([x, y], axis=-1))


def spots_near(step):
    parts, spots = listed_parts(), []
    for row, column in itertools.product(range(-12, 18), repeat=2):
        x, y = 4 * column + 2, 4 * row + 2
        if np.hypot(x - step["x"], y - step["y"]) < step["reach_m"]:
            spots += parts.get((step["floor"], row, column), [(step["floor"], 16, x, y)])
    return spots


def oracle(steps):
    """Each step's posterior by unit. The states are walking, each unit at no spot, and spots."""
    nowhere = [(unit, 0, np.nan, np.nan) for unit in range(WALKING, len(CELLS.unit_area_m2))]
    layers = [np.array(nowhere + spots_near(step)).T for step in steps]
    moves = []
    for at, step in enumerate(steps):
        unit, area, x, y = layers[at]
        old_unit, _, old_x, old_y = (layers[at - 1] if at else layers[0][:, :1])[:, :, None]
        unit, in_shop = unit.astype(int), (old_unit >= CELLS.first_shop).astype(int)
        share = np.nan_to_num(area * density(step["x"] - x, step["y"] - y, step["variance_m2"]))
        keeps_unit, keeps_spot = step["keeps_unit"][in_shop], step["keeps_spot"][in_shop]
        reachable, stray = step["reachable_m2"], step["stray_per_m2"]

        goes = np.where(old_unit == WALKING, step["walker_weight"], 1 - keeps_unit)
        stops = (1 - step["keeps_walking"]) * entry_weights(CELLS)[unit] * share / reachable
        walks = step["keeps_walking"] * (share[unit < CELLS.first_shop].sum() / reachable + stray)
        move = goes * step["mover_weight"] * np.where(unit == WALKING, walks, stops)

        last, shared = steps[at - 1], step["shared_error"]
        new_x, new_y = (step[a] - of - shared * (last[a] - of) for a, of in (("x", x), ("y", y)))
        stays = np.nan_to_num(keeps_spot * density(new_x, new_y, step["new_variance_m2"]))
        within = (1 - keeps_spot) * share / np.minimum(CELLS.unit_area_m2[unit], reachable)
        within += stays * (old_x == x) * (old_y == y) + stray * np.isnan(x)
        moves.append(move + (old_unit == unit) * (unit != WALKING) * keeps_unit * within)

    forward, backward = [moves[0][0]], [np.ones(moves[-1].shape[1])]
    for move, later_move in zip(moves[1:], moves[:0:-1], strict=True):
        forward.append(forward[-1] @ move)
        backward.insert(0, later_move @ backward[0])
    for layer, before, after in zip(layers, forward, backward, strict=True):
        yield np.bincount(layer[0].astype(int) + 1, before * after / (before @ after))


@settings(max_examples=25)
@given(st.integers(0, 10_000))
def test_posteriors_equal_the_textbook_algorithms(seed):
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 9, 2)
    count = lengths.sum()
    time_us = random.choice([4, 15, 40, 200], count).cumsum() * 1_000_000
    places = random.uniform(-2, 16, (count, 2))[np.sort(random.integers(count, size=count))]
    x, y = random.normal(places, 1.5).T.copy()
    floor = random.choice(np.int16([1, 2, 7]), count, p=[0.8, 0.15, 0.05])
    tracks = Tracks(np.append(0, lengths.cumsum()), Fixes(time_us, x, y, floor))
    steps = group_into_steps(tracks, 1800)
    system = Calibration(error_m=random.uniform(1, 4), floor_flicker_share=0.04)
    chances = step_parameters(steps, steps.gap_s > 60, CELLS, system)

    units, found = likeliest_units(chances, steps.is_first, CELLS)

    each_track = np.split(chances, np.flatnonzero(steps.is_first)[1:])
    posteriors = [posterior for track in each_track for posterior in oracle(track)]
    for unit, chance, posterior in zip(units, found, posteriors, strict=True):
        public, shops = np.split(posterior, [CELLS.first_shop + 1])
        assert chance == pytest.approx(max(public.sum(), shops.max()), abs=1e-3)
        if abs(public.sum() - shops.max()) > 0.01:
            is_in_shop = shops.max() > public.sum()
            assert unit + 1 == (len(public) + shops.argmax() if is_in_shop else public.argmax())


def test_parts_have_the_area_and_centroid_of_what_a_cell_and_a_shop_share():
    for (floor, row, column), parts in listed_parts().items():
        cell = shapely.box(4 * column, 4 * row, 4 * column + 4, 4 * row + 4)
        assert sum(area for _, area, _, _ in parts) == 16
        on_floor = OUTLINES[:2] if floor == 0 else OUTLINES[2:]
        for unit, area, x, y in parts:
            shop = unit - CELLS.first_shop
            exact = cell & OUTLINES[shop] if shop >= 0 else cell - shapely.union_all(on_floor)
            assert area == pytest.approx(exact.area, abs=1.5)
            assert exact.centroid.distance(shapely.Point(x, y)) < 1
