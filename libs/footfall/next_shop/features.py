"""The ranker's view of a trip so far and a shop that might come next."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..clock import SECOND_US, SiteClock
from .counts import Counts, PairCounts, hours_of
from .places import Places
from .trend import Trend
from .trips import Floats, Integers, Trips

_BLOCK_TRIPS = 256
_RECALLED_VISITS = 12

Feature = tuple[str, Floats]


@dataclass(frozen=True)
class Features:
    counts: Counts
    trend: Trend
    places: Places
    clock: SiteClock

    def blocks(
        self, trips: Trips, candidates: Integers
    ) -> Iterator[tuple[Integers, list[str], Floats]]:
        """Some rows of `trips`, the names `family/feature`, and features x rows x candidates.

        A feature is NaN where it isn't known.
        """
        for rows, visits in trips.blocks(_BLOCK_TRIPS):
            newest_first = visits[:, ::-1]
            history, offered = trips.shops[newest_first].astype(np.int64), candidates[rows]
            arrived_us, dwell_s = trips.arrived_us[newest_first], trips.dwell_s[newest_first]
            named = [
                *self._popularity(offered, arrived_us[:, 0]),
                *self._moves(history, offered),
                *self._company(history, offered),
                *self._returns(history, offered),
                *self._places(history, offered),
                *self._pace(history, arrived_us, dwell_s),
            ]
            values = np.empty((len(named), *offered.shape), np.float32)
            for place, (_, feature) in enumerate(named):
                values[place] = feature
            yield rows, [name for name, _ in named], values

    def _popularity(self, offered: Integers, now_us: Integers) -> Iterator[Feature]:
        counts = self.counts
        overall = counts.popularity
        yield "popularity/overall", np.log(overall)[offered]
        for span, visits in enumerate(self.trend.visits):
            yield f"trend/visits_{span}", _lift(visits, visits.sum() * overall)[offered]
        yield "popularity/opening", np.log(counts.opening_popularity / overall)[offered]
        yield "hour/lift", counts.hour_lift[hours_of(now_us, self.clock)[:, None], offered]

    def _moves(self, history: Integers, offered: Integers) -> Iterator[Feature]:
        counts, current = self.counts, history[:, :1]
        pairs = PairCounts(*counts.pairs.at(current * counts.shop_count + offered))
        departures = counts.of_shops.departures[current]
        expected = departures * counts.popularity[offered]
        yield "moves/departures", np.log1p(departures)
        yield "moves/count", np.log1p(pairs.next)
        recent = self.trend.moves.at(current * counts.shop_count + offered)[0]
        yield (
            "trend/moves",
            _lift(recent, self.trend.departures[current] * counts.popularity[offered]),
        )
        for name in pairs._fields:
            yield f"{name}/from_current", _lift(getattr(pairs, name), expected)
        if history.shape[1] == 1:
            triples = from_previous = skipping = np.float32(np.nan)
        else:
            previous = history[:, 1:2]
            way = previous * counts.shop_count + current
            before = PairCounts(*counts.pairs.at(previous * counts.shop_count + offered))
            usual = counts.of_shops.departures[previous] * counts.popularity[offered]
            from_previous = _lift(before.either_way, 2 * usual)
            skipping = _lift(before.after_next, usual)
            first_order = (pairs.next + counts.popularity[offered]) / (departures + 1)
            triples = _lift(
                counts.triples.at(way * counts.shop_count + offered)[0],
                counts.pairs.at(way, slice(1))[0] * first_order,
            )
        yield "second_order/after_both", triples
        yield "second_order/from_previous", from_previous
        yield "second_order/skipping_current", skipping

    def _company(self, history: Integers, offered: Integers) -> Iterator[Feature]:
        """Whether the shop tends to share trips with those visited."""
        counts, recalled = self.counts, history[:, :_RECALLED_VISITS, None]
        pairs = counts.pairs.at(recalled * counts.shop_count + offered[:, None], slice(3))
        expected = counts.of_shops.visits[recalled] * counts.popularity[offered][:, None]
        lifts = _lift(pairs, expected)
        fading = 0.7 ** np.arange(recalled.shape[1], dtype=np.float32)
        yield "history/next", (fading / fading.sum()) @ lifts[0]
        yield "history/later", (fading / fading.sum()) @ lifts[1]
        yield "history/together", lifts[2].mean(axis=1)
        yield "history/together_most", lifts[2].max(axis=1)

    def _returns(self, history: Integers, offered: Integers) -> Iterator[Feature]:
        shops, length = self.counts.of_shops, history.shape[1]
        is_there = history[:, :, None] == offered[:, None]
        visits = is_there.sum(axis=1, dtype=np.float32)
        steps_back = np.arange(length, dtype=np.float32)[:, None]
        is_visited = visits > 0
        seen = np.sort(history, axis=1)
        is_new = np.diff(seen, axis=1, prepend=-1) != 0
        keys = (
            seen[:, :, None] * self.counts.shop_count
            + np.hstack([history[:, :1], offered])[:, None]
        )
        moves_to_seen = (
            is_new[:, None].astype(np.float32) @ self.counts.pairs.at(keys, slice(3, 4))[0]
        )
        all_moves = (shops.arrivals + shops.departures + 1)[np.hstack([history[:, :1], offered])]
        explored = moves_to_seen[:, 0] / all_moves
        yield "explored/around_current", explored[:, :1]
        yield "explored/around_candidate", explored[:, 1:]
        yield (
            "explored/current_again",
            (history[:, 1:] == history[:, :1]).any(axis=1, keepdims=True),
        )
        yield "visited/already", is_visited
        yield "visited/times", np.log1p(visits)
        yield "visited/recency", (is_there / (1 + steps_back)).max(axis=1)
        yield "visited/just_before", is_there[:, min(1, length - 1)]
        yield "visited/first", is_there[:, -1]
        yield (
            "visited/shop_returns",
            is_visited * ((shops.returns + 1) / (shops.visits + 10))[offered],
        )
        yield "visited/trip_returns", (~is_new).sum(axis=1, keepdims=True) / (length + 2)

    def _places(self, history: Integers, offered: Integers) -> Iterator[Feature]:
        places, recalled = self.places, history[:, :_RECALLED_VISITS, None]
        east_m, north_m, floors, categories = (
            values[offered][:, None] - values[recalled]
            for values in (places.x_m, places.y_m, places.floor, places.category)
        )
        log_distances = 0.5 * np.log(east_m * east_m + north_m * north_m + 25)
        is_same_category = categories == 0
        previous = min(1, history.shape[1] - 1)
        yield "place/distance", log_distances[:, 0]
        yield "place/distance_from_previous", log_distances[:, previous]
        yield "place/mean_distance", log_distances.mean(axis=1)
        yield "place/floors_up", floors[:, 0]
        yield "place/same_floor", floors[:, 0] == 0
        yield "category/as_current", is_same_category[:, 0]
        yield "category/share_of_trip", is_same_category.mean(axis=1, dtype=np.float32)

    def _pace(self, history: Integers, arrived_us: Integers, dwell_s: Floats) -> Iterator[Feature]:
        shops, length = self.counts.of_shops, history.shape[1]
        ago_s = (arrived_us[:, :1] - arrived_us) / SECOND_US
        log_dwell = np.log1p(dwell_s[:, :1])
        usual = (shops.log_dwell / np.maximum(shops.timed_visits, 1))[history[:, :1]]
        walk_s = ago_s[:, 1:2] - np.nan_to_num(dwell_s[:, 1:2]) if length > 1 else np.nan
        yield "pace/visits", np.log(length)
        yield "pace/is_first", np.float32(length == 1)
        yield "pace/elapsed", np.log1p(ago_s[:, -1:])
        yield "pace/last_walk", np.log1p(np.maximum(walk_s, 0))
        yield "dwell/current", log_dwell
        yield "dwell/against_usual", log_dwell - usual


def _lift(seen: Floats, expected: Floats) -> Floats:
    """The log of seen over expected, drawn towards 0 where both are small."""
    return np.log((seen + 0.7) / (expected + 0.7))
