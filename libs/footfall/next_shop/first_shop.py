"""Where a visitor who has just come in goes first, by their history, the entrance and the hour."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pyarrow as pa

from ..arrays import Floats, Groups, Integers, find
from ..hashes import Hashes
from ..logit import fit_logit
from .counts import shares
from .habits import SAME_HOUR
from .histories import Histories
from .places import Places

_ENTRANCE_SIDE_M = 20
_CELL_BITS, _MOST_CELLS = 24, 200
_FITTED_SHARE, _MOST_FITTED, _NEGATIVES = 1 / 3, 5000, 31
_FEW_TRIPS, _FEW_OWN_VISITS = 5, 2
_USUAL_WEIGHTS = {
    "popularity": 1.0,
    "hour": 0.5,
    "entrance": 0.5,
    "distance": 0.0,
    "floors_apart": 0.0,
    "own_first_shops": 0.3,
    "own_favourites": 0.3,
    "own_at_this_hour": 0.0,
}
_PENALTY = 3


@dataclass(frozen=True)
class Arrivals:
    """An entry for each trip."""

    visitors: Hashes
    local_hours: Integers
    entrances: Floats
    """Trips x (x, y, floor), in metres: where the phone was first seen, or NaN."""

    def take(self, rows: Integers) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def cells(self) -> Integers:
        """A number for the square that each entrance is in, or -1."""
        scaled = np.nan_to_num(self.entrances / [_ENTRANCE_SIDE_M, _ENTRANCE_SIDE_M, 1])
        x, y, floor = np.floor(scaled.clip(-1e9, 1e9)).astype(np.int64).T
        bits = (x % 2**_CELL_BITS) | (y % 2**_CELL_BITS) << _CELL_BITS
        bits |= (floor % 1024) << 2 * _CELL_BITS
        return np.where(np.isnan(self.entrances).any(axis=1), -1, bits)


def entrances_of(trips: pa.Table, starts: pa.Table) -> Floats:
    """For each `user_id, trip_id`, the place of its first row in TRIP_STARTS."""
    entrances = np.full((len(trips), 3), np.nan)
    if len(starts):
        numbered = trips.append_column("row", pa.array(np.arange(len(trips))))
        placed = starts.drop_null()
        found = numbered.join(placed, ["user_id", "trip_id"], join_type="inner").sort_by("time")
        rows, firsts = np.unique(found["row"], return_index=True)
        entrances[rows] = np.column_stack([found[name] for name in ("x", "y", "floor")])[firsts]
    return entrances


@dataclass(frozen=True)
class FirstShops:
    """A conditional logit on the counts of trips' first shops."""

    by_hour: Floats
    """Hours of the day x shops."""
    cells: Integers
    by_cell: Floats
    """The busiest `cells` x shops, and a last row of zeros for any other place."""
    weights: Floats

    @classmethod
    def fit(
        cls, arrivals: Arrivals, shops: Integers, histories: Histories, places: Places, seed: int
    ) -> Self:
        """Trips are oldest first. The weights are learnt on the newest, with the others' counts."""
        random, shop_count = np.random.default_rng(seed), len(places.x_m)
        start = len(shops) - min(int(_FITTED_SHARE * len(shops)), _MOST_FITTED)
        earlier = cls._counted(arrivals.take(np.arange(start)), shops[:start], shop_count)
        # Evenly drawn negatives leave the weights of a conditional logit as they are.
        width = min(_NEGATIVES, shop_count - 1)
        others = random.permutation(shop_count - 1)
        places_in_turn = random.integers(len(others), size=(len(shops) - start, 1))
        steps = 1 + others[(places_in_turn + np.arange(width)) % len(others)]
        candidates = (shops[start:, None] + np.pad(steps, [(0, 0), (1, 0)])) % shop_count
        newest = arrivals.take(np.arange(start, len(shops)))
        values = earlier._features(newest, candidates, histories, places)
        groups = Groups.of_sizes(np.full(len(candidates), width + 1))
        is_right = np.arange(candidates.size) % (width + 1) == 0
        pairs = values.reshape(len(values), -1).T
        weights = fit_logit(pairs, groups, is_right, earlier.weights, _PENALTY)[:-1]
        return replace(cls._counted(arrivals, shops, shop_count), weights=weights)

    @classmethod
    def _counted(cls, arrivals: Arrivals, shops: Integers, shop_count: int) -> Self:
        def table(rows: Integers, row_count: int) -> Floats:
            counts = np.zeros((row_count, shop_count), np.float32)
            np.add.at(counts, (rows[rows >= 0], shops[rows >= 0]), 1)
            return counts

        seen = arrivals.cells
        cells, trips = np.unique(seen[seen >= 0], return_counts=True)
        cells = np.sort(cells[np.argsort(-trips, kind="stable")[:_MOST_CELLS]])
        by_cell = table(find(cells, seen), len(cells) + 1)
        weights = np.array(list(_USUAL_WEIGHTS.values()))
        return cls(table(arrivals.local_hours % 24, 24), cells, by_cell, weights)

    def odds(self, arrivals: Arrivals, histories: Histories, places: Places) -> Floats:
        """Trips x shops, the likeliest at 1."""
        every_shop = np.tile(np.arange(len(places.x_m)), (len(arrivals.visitors), 1))
        values = self._features(arrivals, every_shop, histories, places)
        logits = np.einsum("f,fts->ts", self.weights.astype(np.float32), values)
        return np.exp(logits - logits.max(axis=1, keepdims=True))

    def _features(
        self, arrivals: Arrivals, candidates: Integers, histories: Histories, places: Places
    ) -> Floats:
        """`_USUAL_WEIGHTS` x trips x candidates."""
        popularity = shares(self.by_hour.sum(axis=0))[candidates]

        def lift(counts: Floats, rows: Integers) -> Floats:
            expected = counts.sum(axis=1)[rows, None] * popularity
            seen = counts[rows[:, None], candidates]
            return np.log((seen + _FEW_TRIPS) / (expected + _FEW_TRIPS))

        past = histories.recall_before(arrivals.visitors, arrivals.local_hours)

        own_sums = past.summing_at(candidates, len(places.x_m))

        def own_lift(weights: Floats) -> Floats:
            return np.log1p(own_sums(weights) / (_FEW_OWN_VISITS * popularity))

        around_hours = SAME_HOUR[(np.arange(24) - np.arange(24)[:, None]) % 24] @ self.by_hour
        hours_apart = (past.local_hours - arrivals.local_hours[past.rows]) % 24
        x_m, y_m, floor = (arrivals.entrances - [*places.origin_m, 0]).T[:, :, None]
        way_m = np.hypot(places.x_m[candidates] - x_m, places.y_m[candidates] - y_m)
        features = (
            np.log(popularity),
            lift(around_hours, arrivals.local_hours % 24),
            lift(self.by_cell, find(self.cells, arrivals.cells)),
            _or_usual(np.log1p(way_m / _ENTRANCE_SIDE_M)),
            _or_usual(np.abs(places.floor[candidates] - floor)),
            own_lift(past.starts_trip * past.fading),
            own_lift(past.fading),
            own_lift(SAME_HOUR[hours_apart] * past.fading),
        )
        return np.array(features, np.float32)


def _or_usual(values: Floats) -> Floats:
    """Each row less its mean, so that what is unknown counts as usual."""
    known = np.isfinite(values).sum(axis=1, keepdims=True)
    return np.nan_to_num(values - np.nansum(values, axis=1, keepdims=True) / np.maximum(known, 1))
