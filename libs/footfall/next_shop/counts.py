"""What training trips say about shops and pairs of shops."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..clock import SiteClock
from .trips import Floats, Integers, Trips, spans

_DENSE_CELLS = 16_000_000
_HOURS = 24


@dataclass(frozen=True)
class Tally:
    """Sparse sums under whole-number keys below `key_count`."""

    keys: Integers
    sums: Floats
    """Columns x keys."""
    key_count: int

    @classmethod
    def of(cls, key_count: int, *columns: tuple[Integers, Floats | float]) -> Self:
        """Each column is its keys and the amounts to add under them."""
        every_key = np.concatenate([keys for keys, _ in columns])
        if key_count <= 10 * len(every_key):
            is_used = np.bincount(every_key, minlength=key_count) > 0
            keys, places = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[every_key]
        else:
            keys, places = np.unique(every_key, return_inverse=True)
        by_column = np.split(places, np.cumsum([len(keys) for keys, _ in columns])[:-1])
        sums = [
            np.bincount(own, np.broadcast_to(amounts, own.shape), len(keys))
            for own, (_, amounts) in zip(by_column, columns, strict=True)
        ]
        return cls(keys, np.array(sums, np.float32), key_count)

    def without(self, part: Self) -> Self:
        sums = self.sums.copy()
        sums[:, np.searchsorted(self.keys, part.keys)] -= part.sums
        return type(self)(self.keys, np.maximum(sums, 0), self.key_count)

    def at(self, keys: Integers, columns: slice = slice(None)) -> Floats:
        """Columns x the shape of `keys`; 0 for a key that was never seen."""
        if self._dense is not None:
            return self._dense[columns].take(keys, axis=1)
        if not len(self.keys):
            return np.zeros((len(self.sums[columns]), *keys.shape), np.float32)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return self.sums[columns].take(places, axis=1) * (self.keys[places] == keys)

    def rows(self, rows: Integers, width: int, column: int) -> Floats:
        """One column as whole rows of a matrix, whose cell's key is `row * width + place`."""
        if self._dense is not None:
            return self._dense[column].reshape(-1, width)[rows]
        starts, ends = np.searchsorted(self.keys, [rows * width, (rows + 1) * width])
        cells = spans(starts, ends - starts)
        matrix = np.zeros((len(rows), width), np.float32)
        owners = np.repeat(np.arange(len(rows)), ends - starts)
        matrix[owners, self.keys[cells] % width] = self.sums[column, cells]
        return matrix

    @cached_property
    def _dense(self) -> Floats | None:
        if self.key_count * len(self.sums) > _DENSE_CELLS:
            return None
        dense = np.zeros((len(self.sums), self.key_count), np.float32)
        dense[:, self.keys] = self.sums
        return dense


class ShopCounts(NamedTuple):
    visits: Floats
    arrivals: Floats
    """Visits that follow another."""
    departures: Floats
    returns: Floats
    """Visits to a shop that the trip had been to."""
    timed_visits: Floats
    log_dwell: Floats


class PairCounts(NamedTuple):
    """From a first shop to a second."""

    next: Floats
    later: Floats
    """Trips with the second anywhere after the first, a visit k steps on counting 1 / k."""
    together: Floats
    """Trips with both, a trip of n visits counting 1 / n."""
    either_way: Floats
    after_next: Floats
    quick: Floats
    """Moves either way, weighted by how short the walk was."""
    earlier: Floats


@dataclass(frozen=True)
class Counts:
    shops: Tally
    hours: Tally
    pairs: Tally
    triples: Tally

    @property
    def shop_count(self) -> int:
        return self.shops.key_count

    @cached_property
    def of_shops(self) -> ShopCounts:
        return ShopCounts(*self.shops.at(np.arange(self.shop_count)))

    @cached_property
    def popularity(self) -> Floats:
        """Each shop's share of the arrivals."""
        return shares(self.of_shops.arrivals)

    @cached_property
    def opening_popularity(self) -> Floats:
        """Each shop's share of the trips' first visits."""
        return shares(self.of_shops.visits - self.of_shops.arrivals)

    @cached_property
    def hour_lift(self) -> Floats:
        """Hours x shops: the log of how much likelier a move to the shop is around that hour."""
        moves = self.hours.rows(np.arange(_HOURS), self.shop_count, 0)
        moves = moves + 0.5 * (np.roll(moves, 1, axis=0) + np.roll(moves, -1, axis=0))
        return np.log((moves + 10) / (moves.sum(axis=1, keepdims=True) * self.popularity + 10))

    def markov(self, shops: Integers) -> Floats:
        """Moves from each of `shops` to every shop, with popularity to fill in and break ties."""
        moves = self.pairs.rows(shops.astype(np.int64), self.shop_count, 0)
        return moves + np.float32(self.shop_count**0.5) * self.popularity

    def without(self, part: Self) -> Self:
        names = [field.name for field in fields(self)]
        return type(self)(*(getattr(self, name).without(getattr(part, name)) for name in names))


def shares(counts: Floats) -> Floats:
    return (counts + 0.5) / (counts + 0.5).sum()


def hours_of(instants_us: Integers, clock: SiteClock) -> Integers:
    return clock.seconds_of_day(instants_us) // 3600


def count_trips(trips: Trips, shop_count: int, clock: SiteClock) -> Counts:
    shops, moves = trips.shops.astype(np.int64), trips.moves
    origins, targets = shops[moves], shops[moves + 1]
    walk_s = np.diff(trips.arrived_us)[moves] / 1e6 - np.nan_to_num(trips.dwell_s[moves])
    quickness = 1 / np.log(np.e + np.maximum(walk_s, 0))
    is_timed = ~np.isnan(trips.dwell_s)

    following = trips.offsets[trips.owners + 1] - np.arange(len(shops)) - 1
    first = np.repeat(np.arange(len(shops)), following)
    second = spans(np.arange(len(shops)) + 1, following)
    onward, backward = (
        shops[a] * shop_count + shops[b] for a, b in ((first, second), (second, first))
    )
    is_next, is_after_next = second - first == 1, second - first == 2
    trip_share = 1 / trips.lengths[trips.owners[first]]
    returns = np.unique(second[shops[first] == shops[second]])
    triples = (shops[first] * shop_count + shops[first + 1])[is_after_next] * shop_count
    return Counts(
        shops=Tally.of(
            shop_count,
            (shops, 1),
            (targets, 1),
            (origins, 1),
            (shops[returns], 1),
            (shops[is_timed], 1),
            (shops[is_timed], np.log1p(trips.dwell_s[is_timed])),
        ),
        hours=Tally.of(
            _HOURS * shop_count,
            (hours_of(trips.arrived_us[moves], clock) * shop_count + targets, 1),
        ),
        pairs=Tally.of(
            shop_count**2,
            (onward[is_next], 1),
            (onward, 1 / (second - first)),
            (np.concatenate([onward, backward]), np.tile(trip_share, 2)),
            (np.concatenate([onward[is_next], backward[is_next]]), 1),
            (onward[is_after_next], 1),
            (np.concatenate([onward[is_next], backward[is_next]]), np.tile(quickness, 2)),
            (backward, 1 / (second - first)),
        ),
        triples=Tally.of(shop_count**3, (triples + shops[second[is_after_next]], 1)),
    )
