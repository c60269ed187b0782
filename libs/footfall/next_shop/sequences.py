"""The trips to learn from, split in time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Integers, spans
from ..clock import microseconds
from ..errors import FootfallError
from ..tables import SEQUENCES, VISITS
from .settings import SequenceSettings
from .trips import MAX_VISITS, Trips, merge_repeats, run_offsets, sort_visits

MIN_TRIPS = 5
MAX_SHOPS = 10_000

Part = Literal["train", "validation", "test"]
PARTS: tuple[Part, ...] = get_args(Part)


@dataclass(frozen=True)
class Sequences:
    """A SEQUENCES table, oldest trip first, with its shops numbered."""

    table: pa.Table

    @cached_property
    def shop_ids(self) -> pa.Array:
        """In order of first appearance, so that later trips never renumber a shop."""
        return pc.unique(self.table["shop_id"])

    @cached_property
    def trips(self) -> Trips:
        return Trips.of(self.table, run_offsets(self.table, "sequence"), self.shop_ids)

    @cached_property
    def visitors(self) -> Integers:
        """A number for each trip's visitor."""
        return pc.index_in(self.user_ids, pc.unique(self.user_ids)).to_numpy()

    @cached_property
    def user_ids(self) -> pa.ChunkedArray:
        return self._of_trips("user_id")

    def rows(self, part: Part) -> Integers:
        return np.flatnonzero(pc.equal(self._of_trips("part"), part).to_numpy())

    def part(self, part: Part) -> Trips:
        return self.trips.take(self.rows(part))

    def _of_trips(self, name: str) -> pa.ChunkedArray:
        return self.table[name].take(self.trips.offsets[:-1])


def make_sequences(visits: pa.Table, settings: SequenceSettings) -> Sequences:
    """Orders and splits, by their start, the trips that move between shops.

    A trip of over MAX_VISITS visits counts as several, each starting where the last ended.
    """
    visits, starts, lengths = _trips_in_order(visits)
    if len(starts) < MIN_TRIPS:
        raise FootfallError(
            f"next-shop needs at least {MIN_TRIPS} trips that visit two shops or more, and the "
            f"data has {len(starts)}. Add days of data or, for points, see `footfall check`."
        )
    held_out = [
        int(np.clip(share * len(starts), 1, settings.max_held_out_trips))
        for share in (settings.validation_share, settings.test_share)
    ]
    parts = np.repeat(np.arange(len(PARTS)), [len(starts) - sum(held_out), *held_out])
    sequences = _numbered(visits, starts, lengths, parts)
    if len(sequences.shop_ids) > MAX_SHOPS:
        raise FootfallError(
            f"the visits name {len(sequences.shop_ids):,} shops, and next-shop takes at most "
            f"{MAX_SHOPS:,}. Check the shop_id column, or make each mall a site of its own."
        )
    return sequences


def sequences_to_test(visits: pa.Table) -> Sequences:
    """The same trips, however few, all in the test part."""
    visits, starts, lengths = _trips_in_order(visits)
    return _numbered(visits, starts, lengths, np.full(len(starts), PARTS.index("test")))


def _trips_in_order(visits: pa.Table) -> tuple[pa.Table, Integers, Integers]:
    """The sorted visits, and each trip's start and length in them, oldest trip first."""
    visits = merge_repeats(sort_visits(visits.select(VISITS.names)))
    starts, lengths = _pieces(run_offsets(visits, "user_id", "trip_id"))
    oldest_first = np.argsort(microseconds(visits["arrived_at"])[starts], kind="stable")
    return visits, starts[oldest_first], lengths[oldest_first]


def _numbered(visits: pa.Table, starts: Integers, lengths: Integers, parts: Integers) -> Sequences:
    numbers = np.repeat(np.arange(len(starts), dtype=np.int32), lengths)
    columns = *visits.take(spans(starts, lengths)).columns, numbers
    return Sequences(pa.table([*columns, pa.array(PARTS).take(parts[numbers])], schema=SEQUENCES))


def _pieces(offsets: Integers) -> tuple[Integers, Integers]:
    """The start and length of each piece. Pieces share a visit, so that no move is lost."""
    stride = MAX_VISITS - 1
    piece_counts = -(-(np.diff(offsets) - 1) // stride)
    trips = np.repeat(np.arange(len(piece_counts)), piece_counts)
    starts = offsets[trips] + stride * spans(np.zeros_like(piece_counts), piece_counts)
    return starts, np.minimum(offsets[trips + 1] - starts, MAX_VISITS)
