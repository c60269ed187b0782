"""Small trips for the next-shop tests."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
from hypothesis import strategies as st

from footfall.arrays import offsets_of
from footfall.clock import SiteClock
from footfall.next_shop.experiments import Study
from footfall.next_shop.sequences import make_sequences
from footfall.next_shop.settings import NextShopSettings
from footfall.next_shop.site import Site
from footfall.next_shop.training import train_next_shop
from footfall.next_shop.trips import Paths, Recogniser
from footfall.tables import SHOPS, VISITS

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
KEY = b"k" * 32
RECOGNISER = Recogniser(SiteClock("UTC"), KEY)
SMALL = NextShopSettings(
    groups={"max_groups": 2, "min_trips": 20},
    lstm={"hidden_units": 16, "max_epochs": 4},
    ranker={"members": 2, "hidden_units": 8, "max_epochs": 3, "candidates": 8},
)

shop_lists = st.lists(st.lists(st.integers(0, 5), min_size=1, max_size=6), min_size=1, max_size=12)


def paths_of(lists):
    shops = np.array([shop for shops in lists for shop in shops], np.int32)
    return Paths(offsets_of(np.array([len(shops) for shops in lists], np.int64)), shops)


def lists_of(paths):
    return [part.tolist() for part in np.split(paths.shops, paths.offsets[1:-1])]


def visit(trip, shop, minute, minutes=5, user=None):
    arrived_at = START + timedelta(minutes=minute)
    left_at = None if minutes is None else arrived_at + timedelta(minutes=minutes)
    return dict(
        zip(VISITS.names, (trip, user or f"u-{trip}", shop, arrived_at, left_at), strict=True)
    )


def table_of(rows):
    return pa.Table.from_pylist(rows, VISITS)


def visits_of(trips, start_minute=0):
    """A trip starts each minute, and a visit every ten. A string is a trip of one-letter shops."""
    return table_of(
        [
            visit(f"t{number:04}", shop, start_minute + number + 10 * step)
            for number, shops in enumerate(trips)
            for step, shop in enumerate(shops)
        ]
    )


def shops_of(*rows):
    return pa.Table.from_pylist(list(rows), SHOPS)


def shuffled(table, seed=0):
    return table.take(np.random.default_rng(seed).permutation(len(table)))


def ring_trips(count, seed=0):
    """Walks round a ring of 12 shops, half of them clockwise, with a few jumps.

    The current shop leaves two likely next shops; the one before says which.
    """
    random = np.random.default_rng(seed)
    steps = np.repeat(random.choice([-1, 1], (count, 1)), 5, axis=1)
    steps = np.where(random.random(steps.shape) < 0.05, random.integers(2, 11, steps.shape), steps)
    steps[:, 0] = random.integers(12, size=count)
    return ["".join("abcdefghijkl"[shop] for shop in row) for row in steps.cumsum(axis=1) % 12]


def train_on(visits, shops=None, settings=SMALL, seed=0, **of_site):
    sequences = make_sequences(visits, settings.sequences)
    groups = Study(sequences, settings, seed).groups()
    shops = shops_of() if shops is None else shops
    site = Site(shops, RECOGNISER, visits, **of_site)
    return train_next_shop(sequences, groups, site, settings, seed)
