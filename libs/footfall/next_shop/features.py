"""The ranker's view of a trip so far and a shop that might come next."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from ..arrays import Floats, Integers
from ..clock import SECOND_US
from .counts import RELATIONS, Counts, count_trips, key_of
from .habits import Feature, Habits, Loyalty
from .histories import Histories
from .places import Places
from .trend import Trend
from .trips import VisitorTrips

_BLOCK_TRIPS = 256
_RECENT_VISITS = 12
_NEXT_DOOR_M = 5


@dataclass(frozen=True)
class Features:
    """Throughout, `history` is trips x visits, newest first, and `candidates` trips x shops."""

    counts: Counts
    trend: Trend
    places: Places
    histories: Histories
    loyalty: Loyalty

    @classmethod
    def of(
        cls, trips: VisitorTrips, histories: Histories, shops: pa.Table, shop_ids: pa.Array
    ) -> Self:
        """From training trips, oldest first, their visitors' histories and the shop list."""
        trend = Trend.before(trips, len(trips), len(shop_ids))
        counts = count_trips(trips, len(shop_ids))
        loyalty = Loyalty.of(trips, histories, counts.popularity)
        return cls(counts, trend, Places.of(shops, shop_ids), histories, loyalty)

    def blocks(
        self, trips: VisitorTrips, candidates: Integers
    ) -> Iterator[tuple[Integers, list[str], Floats]]:
        """Some rows of `trips`, the names `family/feature`, and features x rows x candidates.

        A feature is NaN where it isn't known.
        """
        for rows, visits in trips.blocks(_BLOCK_TRIPS):
            newest_first = visits[:, ::-1]
            history, shops = trips.shops[newest_first], candidates[rows]
            dwell_s = trips.dwell_s[newest_first]
            named = [
                *self._moves(history[:, :1], shops),
                *self._trend(history[:, :1], shops),
                *self._second_order(history, shops),
                *self._co_occurrence(history, shops),
                *self._explored(history, shops),
                *self._visited(history, shops),
                *self._places(history, shops),
                *_pace(trips.arrived_us[newest_first], dwell_s),
                *_dwell(history, shops, dwell_s),
                *self._habits(trips.take(rows), shops),
            ]
            values = np.empty((len(named), *shops.shape), np.float32)
            for place, (_, feature) in enumerate(named):
                values[place] = feature
            yield rows, [name for name, _ in named], values

    def _habits(self, trips: VisitorTrips, candidates: Integers) -> Iterator[Feature]:
        if len(self.histories.users):
            habits = Habits(self.histories.recall(trips), self.counts.shop_count)
            yield from habits.features(candidates, self.counts.of_shops, self.places)

    def _moves(self, current: Integers, candidates: Integers) -> Iterator[Feature]:
        counts = self.counts
        popularity, departures = counts.popularity[candidates], counts.of_shops.departures[current]
        pairs = counts.of_pairs(current, candidates, *RELATIONS)
        yield "popularity/overall", np.log(popularity)
        yield "popularity/as_first", np.log(counts.opening_popularity[candidates] / popularity)
        yield "moves/departures", np.log1p(departures)
        yield "moves/count", np.log1p(pairs[RELATIONS.index("next")])
        for relation, seen in zip(RELATIONS, pairs, strict=True):
            yield f"moves/{relation}", _lift(seen, departures * popularity)

    def _trend(self, current: Integers, candidates: Integers) -> Iterator[Feature]:
        trend, popularity = self.trend, self.counts.popularity
        for span, visits in zip(("newest", "recent"), trend.visits, strict=True):
            yield f"trend/{span}_visits", _lift(visits, visits.sum() * popularity)[candidates]
        (moves,) = trend.moves.at(key_of(len(popularity), current, candidates))
        yield "trend/recent_moves", _lift(moves, trend.departures[current] * popularity[candidates])

    def _second_order(self, history: Integers, candidates: Integers) -> Iterator[Feature]:
        counts, current = self.counts, history[:, :1]
        previous = history[:, 1:2] if history.shape[1] > 1 else current
        popularity, departures = counts.popularity[candidates], counts.of_shops.departures
        (way_here,) = counts.of_pairs(previous, current, "next")
        (onward,) = counts.of_pairs(current, candidates, "next")
        beside, skipping = counts.of_pairs(previous, candidates, "either_way", "after_next")
        by_markov = way_here * (onward + popularity) / (departures[current] + 1)
        lifts = {
            "after_both": _lift(counts.of_triples(previous, current, candidates), by_markov),
            "beside_previous": _lift(beside, 2 * departures[previous] * popularity),
            "two_after_previous": _lift(skipping, departures[previous] * popularity),
        }
        for name, lift in lifts.items():
            yield f"second_order/{name}", lift if history.shape[1] > 1 else np.nan

    def _co_occurrence(self, history: Integers, candidates: Integers) -> Iterator[Feature]:
        """Whether the shop tends to share trips with those visited."""
        counts, recent = self.counts, history[:, :_RECENT_VISITS, None]
        pairs = counts.of_pairs(recent, candidates[:, None], "next", "later", "together")
        expected = counts.of_shops.visits[recent] * counts.popularity[candidates][:, None]
        following, later, together = (_lift(seen, expected) for seen in pairs)
        fading = 0.7 ** np.arange(recent.shape[1], dtype=np.float32)
        yield "history/next", (fading / fading.sum()) @ following
        yield "history/later", (fading / fading.sum()) @ later
        yield "history/together", together.mean(axis=1)
        yield "history/most_together", together.max(axis=1)

    def _explored(self, history: Integers, candidates: Integers) -> Iterator[Feature]:
        """The share of a shop's moves that lead to or from shops that the trip has seen."""
        shops, seen = self.counts.of_shops, np.sort(history, axis=1)
        is_distinct = (np.diff(seen, axis=1, prepend=-1) != 0).astype(np.float32)
        compared = np.hstack([history[:, :1], candidates])
        (moves,) = self.counts.of_pairs(seen[:, :, None], compared[:, None], "either_way")
        all_moves = shops.arrivals[compared] + shops.departures[compared] + 1
        explored = (is_distinct[:, None] @ moves)[:, 0] / all_moves
        is_back = (history[:, 1:] == history[:, :1]).any(axis=1, keepdims=True)
        returns = (1 - is_distinct).sum(axis=1, keepdims=True)
        yield "explored/around_current", explored[:, :1]
        yield "explored/around_candidate", explored[:, 1:]
        yield "explored/current_again", is_back
        yield "explored/returns", returns / (history.shape[1] + 2)

    def _visited(self, history: Integers, candidates: Integers) -> Iterator[Feature]:
        shops, length = self.counts.of_shops, history.shape[1]
        is_there = history[:, :, None] == candidates[:, None]
        visits = is_there.sum(axis=1, dtype=np.float32)
        yield "visited/already", visits > 0
        yield "visited/times", np.log1p(visits)
        yield "visited/recency", (visits > 0) / (1 + is_there.argmax(axis=1))
        yield "visited/just_before", is_there[:, min(1, length - 1)]
        yield "visited/first", is_there[:, -1]
        yield "visited/return_rate", (visits > 0) * shops.return_rates[candidates]

    def _places(self, history: Integers, candidates: Integers) -> Iterator[Feature]:
        places, recent = self.places, history[:, :_RECENT_VISITS, None]
        east_m, north_m, floors, categories = (
            values[candidates][:, None] - values[recent]
            for values in (places.x_m, places.y_m, places.floor, places.category)
        )
        log_distances = 0.5 * np.log(east_m * east_m + north_m * north_m + _NEXT_DOOR_M**2)
        is_same_category = categories == 0
        previous = min(1, history.shape[1] - 1)
        yield "place/distance", log_distances[:, 0]
        yield "place/distance_from_previous", log_distances[:, previous]
        yield "place/mean_distance", log_distances.mean(axis=1)
        yield "place/floors_up", floors[:, 0]
        yield "place/same_floor", floors[:, 0] == 0
        yield "category/as_current", is_same_category[:, 0]
        yield "category/share_of_trip", is_same_category.mean(axis=1, dtype=np.float32)


def _pace(arrived_us: Integers, dwell_s: Floats) -> Iterator[Feature]:
    length = arrived_us.shape[1]
    ago_s = (arrived_us[:, :1] - arrived_us) / SECOND_US
    walk_s = ago_s[:, 1:2] - np.nan_to_num(dwell_s[:, 1:2]) if length > 1 else np.nan
    yield "pace/visits", np.log(length)
    yield "pace/is_first", length == 1
    yield "pace/elapsed", np.log1p(ago_s[:, -1:])
    yield "pace/last_walk", np.log1p(np.maximum(walk_s, 0))


def _dwell(history: Integers, candidates: Integers, dwell_s: Floats) -> Iterator[Feature]:
    log_dwell = np.log1p(dwell_s)
    is_there = history[:, :, None] == candidates[:, None]
    there = np.take_along_axis(log_dwell, is_there.argmax(axis=1), axis=1)
    yield "dwell/current", log_dwell[:, :1]
    yield "dwell/previous", log_dwell[:, 1:2] if history.shape[1] > 1 else np.nan
    yield "dwell/mean", log_dwell.mean(axis=1, keepdims=True)
    yield "dwell/last_time_there", np.where(is_there.any(axis=1), there, np.nan)


def _lift(seen: Floats, expected: Floats) -> Floats:
    """The log of seen over expected, drawn towards 0 where both are small."""
    return np.log((seen + 0.7) / (expected + 0.7))
