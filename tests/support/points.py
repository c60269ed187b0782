"""Tracks made of a few placed points."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import shapely

from footfall.clock import SECOND_US, SiteClock, microseconds
from footfall.tables import POINTS, SHOPS
from footfall.trajectories.detection import detect_stays, measure_tracks
from footfall.trajectories.finder import VisitFinder
from footfall.trajectories.settings import (
    CleaningSettings,
    MatchingSettings,
    StaySettings,
    VisitSettings,
)

START_S = int(datetime(2026, 3, 2, 10, tzinfo=UTC).timestamp())
UTC_CLOCK = SiteClock("UTC")


def points(seconds, x=0.0, y=0.0, floor=1, user="u"):
    """`seconds` count from 10:00 UTC. Every argument is a value or a column."""
    seconds, x, y, floor, user = map(np.atleast_1d, np.broadcast_arrays(seconds, x, y, floor, user))
    time_us = START_S * SECOND_US + (seconds * SECOND_US).round().astype(np.int64)
    return pa.table([user, time_us, x, y, floor], POINTS.names).cast(POINTS)


def stand(first_s, last_s, every_s=5, **where):
    return points(np.arange(first_s, last_s + every_s / 2, every_s), **where)


def join(*tables):
    return pa.concat_tables(tables)


def with_noise(table, error_m, seed):
    random = np.random.default_rng(seed)
    for name in ("x", "y"):
        noisy = random.normal(table[name].to_numpy(), error_m)
        table = table.set_column(POINTS.get_field_index(name), name, [noisy])
    return table


def shuffled(table, seed=0):
    return table.take(np.random.default_rng(seed).permutation(len(table)))


def detect(table, cleaning=None, stays=None, clock=UTC_CLOCK, **options):
    cleaning = CleaningSettings(**{"min_points": 1} | (cleaning or {}))
    return detect_stays(table, clock, cleaning, StaySettings(**stays or {}), **options)


def spans(table):
    """Arrival and departure of each stay or visit, in seconds from 10:00."""
    ends = (microseconds(table[name]) / SECOND_US - START_S for name in ("arrived_at", "left_at"))
    return list(zip(*(column.tolist() for column in ends), strict=True))


def plan(*units, **columns):
    """SHOPS from an id, a floor and an outline each. `columns` map some ids to a value."""
    rows = [
        {"shop_id": shop_id, "floor": floor, "geometry": shapely.to_wkb(outline)}
        | {name: values.get(shop_id) for name, values in columns.items()}
        for shop_id, floor, outline in units
    ]
    return pa.Table.from_pylist(rows, SHOPS)


def finder_of(units, clock=UTC_CLOCK, visits=None, matching=None, cleaning=None):
    return VisitFinder(
        units,
        clock,
        CleaningSettings(**cleaning or {}),
        VisitSettings(**visits or {}),
        StaySettings(),
        MatchingSettings(**matching or {}),
    )


def measured(table, clock=UTC_CLOCK):
    return measure_tracks(table, clock, CleaningSettings())[1]
