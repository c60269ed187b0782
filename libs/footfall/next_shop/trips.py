"""Trips as flat arrays, and the one way that a visits table becomes them."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Floats, Integers, offsets_of, spans
from ..clock import SECOND_US, Column, SiteClock, microseconds
from ..hashes import Hashes
from ..privacy.pseudonyms import hash_visitors

MAX_VISITS = 64
"""How far back in a trip any method looks."""
NO_VISITOR = 0
"""The hash of a missing id."""
_HOUR_US = 3600 * SECOND_US


@dataclass(frozen=True)
class Paths:
    """Sequences of shop numbers: path `i` is `shops[offsets[i]:offsets[i + 1]]`."""

    offsets: Integers
    shops: Integers

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Integers:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> Integers:
        """The path that each visit belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def moves(self) -> Integers:
        """The visits that another follows. Each is a query, and the next visit its target."""
        return np.flatnonzero(self.owners[:-1] == self.owners[1:])

    @property
    def last_shops(self) -> Integers:
        return self.shops[self.offsets[1:] - 1]

    def cut(self, starts: Integers, lengths: Integers) -> Self:
        visits = spans(starts, lengths)
        columns = (getattr(self, field.name)[visits] for field in fields(self)[1:])
        return type(self)(offsets_of(lengths), *columns)

    def take(self, rows: Integers) -> Self:
        return self.cut(self.offsets[rows], self.lengths[rows])

    def prefixes(self, visits: Integers) -> Self:
        """For each of `visits`, its path up to and including it."""
        starts = self.offsets[self.owners[visits]]
        return self.cut(starts, visits + 1 - starts)

    def blocks(self, size: int) -> Iterator[tuple[Integers, Integers]]:
        """Up to `size` paths of one length at a time: their rows, and rows x length visits."""
        for length in np.unique(self.lengths):
            alike = np.flatnonzero(self.lengths == length)
            for start in range(0, len(alike), size):
                rows = alike[start : start + size]
                yield rows, self.offsets[rows, None] + np.arange(length)


@dataclass(frozen=True)
class Trips(Paths):
    """Paths with the time of each visit."""

    arrived_us: Integers
    dwell_s: Floats
    """NaN where the visit's end isn't known."""

    @classmethod
    def of(cls, visits: pa.Table, offsets: Integers, shop_ids: pa.Array) -> Self:
        """From ordered visits, all of them to `shop_ids`."""
        arrived_us = microseconds(visits["arrived_at"])
        dwell_us = pc.subtract(visits["left_at"].cast(pa.int64()), pa.array(arrived_us))
        shops = pc.index_in(visits["shop_id"], shop_ids).to_numpy().astype(np.int32)
        return cls(offsets, shops, arrived_us, np.maximum(dwell_us.to_numpy() / SECOND_US, 0))


@dataclass(frozen=True)
class VisitorTrips(Trips):
    """Trips with what a visitor's habits are looked up by, for each visit."""

    local_hours: Integers
    visitors: Hashes


@dataclass(frozen=True)
class Recogniser:
    """Tells who came when. Without the key, everyone is a stranger."""

    clock: SiteClock
    key: bytes | None

    def trips(self, trips: Trips, visitors: Hashes) -> VisitorTrips:
        """There is one of `visitors` for each trip."""
        columns = trips.offsets, trips.shops, trips.arrived_us, trips.dwell_s
        return VisitorTrips(*columns, self.local_hours(trips.arrived_us), visitors[trips.owners])

    def hashes(self, user_ids: Column) -> Hashes:
        if self.key is None:
            return np.full(len(user_ids), NO_VISITOR, np.uint64)
        distinct = pc.unique(user_ids)
        return hash_visitors(distinct, self.key)[np.asarray(pc.index_in(user_ids, distinct))]

    def local_hours(self, instants_us: Integers) -> Integers:
        """Since 1970, on the site's wall clock."""
        return self.clock.local_us(instants_us.astype(np.int64, copy=False)) // _HOUR_US


def sort_visits(visits: pa.Table) -> pa.Table:
    """Trip by trip; within one by arrival, then departure (unknown last), then shop id."""
    order = ("user_id", "trip_id", "arrived_at", "left_at", "shop_id")
    return visits.sort_by([(name, "ascending") for name in order]).combine_chunks()


def run_offsets(table: pa.Table, *names: str) -> Integers:
    """Where each run of rows that agree in the named columns starts, and where the last ends."""
    is_edge = np.ones(len(table) + 1, np.bool_)
    if len(table) > 1:
        changes = [pc.not_equal(table[name][1:], table[name][:-1]).to_numpy() for name in names]
        is_edge[1:-1] = np.any(changes, axis=0)
    return np.flatnonzero(is_edge)


def merge_repeats(visits: pa.Table) -> pa.Table:
    """Sorted visits, with each run in one shop as one visit that ends at its latest known end."""
    starts = run_offsets(visits, "user_id", "trip_id", "shop_id")[:-1]
    if len(starts) == len(visits):
        return visits
    unknown = np.iinfo(np.int64).min
    left_us = visits["left_at"].cast(pa.int64()).fill_null(unknown).to_numpy()
    left_us = np.maximum.reduceat(left_us, starts)
    left_at = pa.array(left_us, visits["left_at"].type, mask=left_us == unknown)
    return visits.take(starts).set_column(visits.column_names.index("left_at"), "left_at", left_at)
