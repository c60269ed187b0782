"""Each visitor's earlier visits, under a keyed hash of their id."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import Flags, Floats, Integers, find, offsets_of, spans
from ..hashes import Hashes
from .trips import NO_VISITOR, VisitorTrips

MAX_PAST_VISITS = 256
"""How far back a visitor is remembered."""
_HALF_LIFE_VISITS = 60
_HOUR_BITS = 21  # local hours since 1970, up to the year 2209


@dataclass(frozen=True)
class Recalled:
    """For each of some trips, its visitor's earlier visits and then its own, oldest first."""

    offsets: Integers
    shops: Integers
    local_hours: Integers
    starts_trip: Flags
    is_earlier: Flags
    """Whether the visit is from the history."""

    @cached_property
    def rows(self) -> Integers:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @cached_property
    def visits_ago(self) -> Integers:
        """0 for a row's newest visit."""
        return self.offsets[1:][self.rows] - 1 - np.arange(len(self.shops))

    def before(self, values: Integers, steps: int = 1) -> Integers:
        """Each visit's value from so many visits earlier in its trip, or -1."""
        visits = np.arange(len(values))
        first = np.maximum.accumulate(np.where(self.starts_trip, visits, 0))
        return np.where(visits - steps >= first, values[np.maximum(visits - steps, 0)], -1)

    @cached_property
    def fading(self) -> Floats:
        """A visit's weight, by how many the visitor has made since."""
        return np.exp2(self.visits_ago / -_HALF_LIFE_VISITS)

    def summing_at(self, candidates: Integers, shop_count: int) -> Callable[[NDArray], Floats]:
        """From a weight for each visit to their sums, rows x candidates."""
        visits, cells = self.among(candidates, shop_count)
        return lambda weights: np.bincount(cells, weights[visits], candidates.size).reshape(
            candidates.shape
        )

    def among(self, candidates: Integers, shop_count: int) -> tuple[Integers, Integers]:
        """The visits that are to one of their row's candidates, and its flat place among those."""
        places = np.full((len(candidates), shop_count), -1, np.int32)
        cells = np.arange(candidates.size).reshape(candidates.shape)
        np.put_along_axis(places, candidates, cells, axis=1)
        of_visits = places[self.rows, self.shops]
        return (visits := np.flatnonzero(of_visits >= 0)), of_visits[visits]

    def total(self, weights: NDArray) -> NDArray[np.float64]:
        """Rows x 1."""
        return np.bincount(self.rows, weights, len(self.offsets) - 1)[:, None]


@dataclass(frozen=True)
class Histories:
    """Visitor `users[i]` made visits `offsets[i]:offsets[i + 1]`. Times are kept to the hour."""

    users: Hashes
    offsets: Integers
    shops: NDArray[np.int16]
    local_hours: NDArray[np.int32]
    starts_trip: Flags

    @classmethod
    def of(cls, trips: VisitorTrips) -> Self:
        known = np.flatnonzero(trips.visitors != NO_VISITOR)
        visits = known[np.lexsort((trips.arrived_us[known], trips.visitors[known]))]
        users, counts = np.unique(trips.visitors[visits], return_counts=True)
        owners = np.repeat(np.arange(len(users)), counts) << _HOUR_BITS
        # The hour that a clock change repeats must not turn the order round.
        hours = np.maximum.accumulate(owners + trips.local_hours[visits]) - owners
        starts_trip = np.diff(trips.owners[visits], prepend=-1) != 0
        shops = trips.shops[visits].astype(np.int16)
        return cls(users, offsets_of(counts), shops, hours.astype(np.int32), starts_trip)

    @property
    def has_regulars(self) -> bool:
        return bool(self.starts_trip.sum() > len(self.users))

    def of_most_regular(self, most_visitors: int) -> Self:
        """Those with the most trips, and of equals the latest seen, with their newest visits."""
        trips_before, ends = offsets_of(self.starts_trip), self.offsets[1:]
        trip_counts = np.diff(trips_before[self.offsets])
        kept = np.sort(np.lexsort((-self.local_hours[ends - 1], -trip_counts))[:most_visitors])
        lengths = np.minimum(np.diff(self.offsets)[kept], MAX_PAST_VISITS)
        visits = spans(ends[kept] - lengths, lengths)
        columns = self.shops[visits], self.local_hours[visits], self.starts_trip[visits]
        return type(self)(self.users[kept], offsets_of(lengths), *columns)

    def until(self, local_hour: int) -> Self:
        """As they were before that hour."""
        visits = np.flatnonzero(self.local_hours < local_hour)
        columns = self.shops[visits], self.local_hours[visits], self.starts_trip[visits]
        return type(self)(self.users, np.searchsorted(visits, self.offsets), *columns)

    def earlier(self, visitors: Hashes, local_hours: Integers) -> tuple[Integers, Integers]:
        """The start and number of each visitor's last visits before that hour."""
        places = find(self.users, visitors)
        ends = np.searchsorted(self._order, (places << _HOUR_BITS) + local_hours)
        counts = np.where(places < 0, 0, np.minimum(ends - self.offsets[places], MAX_PAST_VISITS))
        return ends - counts, counts

    def recall(self, trips: VisitorTrips) -> Recalled:
        """No trip may be empty. What its visitor did in the hour that it began isn't earlier."""
        firsts = trips.offsets[:-1]
        earlier = self.recall_before(trips.visitors[firsts], trips.local_hours[firsts])
        places = earlier.offsets[1:][trips.owners]
        own = trips.shops, trips.local_hours, np.diff(trips.owners, prepend=-1) != 0, False
        past = earlier.shops, earlier.local_hours, earlier.starts_trip, earlier.is_earlier
        columns = (np.insert(old, places, new) for old, new in zip(past, own, strict=True))
        return Recalled(earlier.offsets + trips.offsets, *columns)

    def recall_before(self, visitors: Hashes, local_hours: Integers) -> Recalled:
        starts, counts = self.earlier(visitors, local_hours)
        visits, offsets = spans(starts, counts), offsets_of(counts)
        starts_trip = self.starts_trip[visits]
        starts_trip[offsets[:-1][counts > 0]] = True
        is_earlier = np.ones(len(visits), np.bool_)
        return Recalled(
            offsets, self.shops[visits], self.local_hours[visits], starts_trip, is_earlier
        )

    @cached_property
    def _order(self) -> Integers:
        """A rising number for each visit, by visitor and then hour."""
        owners = np.repeat(np.arange(len(self.users)), np.diff(self.offsets))
        return (owners << _HOUR_BITS) + self.local_hours
