"""What a visitor's own visits, earlier and in this trip, say of the shops that may come next."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Floats, Integers
from .counts import ShopCounts
from .histories import MAX_PAST_VISITS, Histories, Recalled
from .places import Places
from .trips import MAX_VISITS, VisitorTrips

Feature = tuple[str, ArrayLike]

_DAY_H, _WEEK_H = 24, 168
_HOURS_OF_DAY = np.arange(_DAY_H)
# By the hours from now until a visit's time of day.
SAME_HOUR = np.exp(-0.5 * (np.minimum(_HOURS_OF_DAY, _DAY_H - _HOURS_OF_DAY) / 1.5) ** 2)
_COMING_HOURS = np.exp(-_HOURS_OF_DAY / 4)
_COMING_DAYS = np.exp(-np.arange(_WEEK_H) / 24)
_MOST_OWN_SHARE = 0.9
_FEW_MOVES, _MOVES_MEASURED = 20, 10_000


def _is_weekend(local_hours: Integers) -> NDArray[np.bool_]:
    # 1970 began on a Thursday.
    return (local_hours // _DAY_H + 3) % 7 >= 5


@dataclass(frozen=True)
class Habits:
    """No row of `recalled` may be empty."""

    recalled: Recalled
    shop_count: int

    @cached_property
    def _current(self) -> Integers:
        """The newest visit of each visit's row."""
        return self.recalled.offsets[1:][self.recalled.rows] - 1

    @cached_property
    def _follows_current(self) -> NDArray[np.bool_]:
        shops = self.recalled.shops
        return self.recalled.before(shops) == shops[self._current]

    @cached_property
    def _hours_ago(self) -> Integers:
        hours = self.recalled.local_hours
        return np.maximum(hours[self._current] - hours, 0)

    def own_odds(self) -> Floats:
        """Rows x shops: the visitor's own shops, the more if they came after the current one."""
        recalled, row_count = self.recalled, len(self.recalled.offsets) - 1
        weights = recalled.fading * (1 + 4 * self._follows_current)
        cells = recalled.rows * self.shop_count + recalled.shops
        odds = np.bincount(cells, weights, row_count * self.shop_count)
        return odds.astype(np.float32).reshape(row_count, self.shop_count)

    def features(
        self, candidates: Integers, shops: ShopCounts, places: Places
    ) -> Iterator[Feature]:
        recalled = self.recalled
        summed = recalled.summing_at(candidates, self.shop_count)
        is_other = recalled.shops != recalled.shops[self._current]
        for name, weights in self._evidence(places):
            sums, total = summed(weights * is_other), recalled.total(weights * is_other)
            # Its log tells a few visits from none, and its share a habit from a busy visitor.
            yield name, np.log1p(4 * sums)
            yield f"{name}_share", np.sqrt(sums / (total + 1))
        of_others = np.maximum(shops.visits[candidates] - summed(recalled.is_earlier), 0)
        is_own = summed(recalled.fading) > 0
        yield "favourites/of_others", np.log1p(of_others)
        yield "favourites/return_rate", is_own * shops.return_rates[candidates]
        yield "favourites/earlier_visits", np.log1p(recalled.total(recalled.is_earlier))
        yield "own_moves/departures", np.log1p(recalled.total(self._follows_current))
        yield from self._recency(candidates)
        now = recalled.local_hours[recalled.offsets[1:, None] - 1]
        yield "routine/morning", np.sin(now * 2 * np.pi / _DAY_H)
        yield "routine/night", np.cos(now * 2 * np.pi / _DAY_H)
        yield "routine/weekend", _is_weekend(now)

    def _evidence(self, places: Places) -> Iterator[tuple[str, NDArray]]:
        """Ways to weigh each visit in favour of its shop."""
        recalled, current, hours_ago = self.recalled, self._current, self._hours_ago
        shops, hours, follows = recalled.shops, recalled.local_hours, self._follows_current
        slowly, fast = recalled.fading, recalled.fading**6
        yield "favourites/earlier", recalled.is_earlier
        yield "favourites/recent", slowly
        yield "favourites/newest", fast
        yield "favourites/this_trip", ~recalled.is_earlier

        previous, two_before = recalled.before(shops), recalled.before(shops, 2)
        here, is_move = shops[current], previous >= 0
        from_here_m = np.hypot(*(axis[previous] - axis[here] for axis in (places.x_m, places.y_m)))
        from_nearby = is_move * np.nan_to_num(np.exp(-from_here_m / places.nearby_m))
        left_at_this_hour = is_move * SAME_HOUR[(recalled.before(hours) - hours[current]) % _DAY_H]
        yield "own_moves/next", follows * slowly
        yield "own_moves/newest_next", follows * fast
        yield "own_moves/after_next", (two_before == here) * slowly
        yield "own_moves/after_both", follows * (two_before == previous[current]) * slowly
        yield "own_moves/before", np.append((is_move & (shops == here))[1:], False) * slowly
        yield "own_moves/at_this_hour", follows * left_at_this_hour * slowly
        yield "own_moves/from_nearby", from_nearby * slowly

        is_like_day = _is_weekend(hours) == _is_weekend(hours[current])
        on_other_day, in_coming_hours = hours_ago >= _DAY_H / 2, _COMING_HOURS[-hours_ago % _DAY_H]
        yield "routine/after_this_hour", left_at_this_hour * slowly
        yield "routine/on_like_days", left_at_this_hour * is_like_day * slowly
        yield "routine/at_this_hour", SAME_HOUR[hours_ago % _DAY_H] * on_other_day * slowly
        yield "routine/coming_hours", in_coming_hours * slowly
        yield "routine/coming_hours_lately", in_coming_hours * on_other_day * (hours_ago < _WEEK_H)
        yield "routine/coming_days", _COMING_DAYS[-hours_ago % _WEEK_H] * (hours_ago > _DAY_H)

    def _recency(self, candidates: Integers) -> Iterator[Feature]:
        recalled, hours_ago = self.recalled, self._hours_ago
        visits, cells = recalled.among(candidates, self.shop_count)
        oldest = np.full(candidates.shape, len(hours_ago) - 1)
        newest = np.full(candidates.shape, -1)
        np.minimum.at(oldest.ravel(), cells, visits)
        np.maximum.at(newest.ravel(), cells, visits)
        is_own = newest >= 0
        yield "recency/never", ~is_own
        yield "recency/visits_ago", np.where(is_own, np.log1p(recalled.visits_ago[newest]), np.nan)
        yield "recency/lately", is_own * np.exp(-hours_ago[newest] / 8)
        yield "recency/this_week", is_own * np.exp(-hours_ago[newest] / _WEEK_H)
        customer_h = is_own * (hours_ago[oldest] - hours_ago[newest])
        yield "recency/days_a_customer", np.log1p(customer_h / _DAY_H)
        today = np.bincount(cells, hours_ago[visits] < _DAY_H / 2, candidates.size)
        yield "recency/visits_today", np.log1p(today.reshape(candidates.shape))
        earlier_count = recalled.total(recalled.is_earlier).astype(np.int64)
        last_seen = recalled.offsets[:-1, None] + earlier_count - 1
        yield "recency/away", np.where(earlier_count, np.log1p(hours_ago[last_seen]), np.nan)


@dataclass(frozen=True)
class Loyalty:
    """How much more often than by chance visitors go on to a shop that they have been to."""

    shares: Floats
    """By the number of binary digits in the count of their visits."""

    @classmethod
    def of(cls, trips: VisitorTrips, histories: Histories, popularity: Floats) -> Self:
        moves = trips.moves[:: len(trips.moves) // _MOVES_MEASURED + 1]
        recalled, shop_count = histories.recall(trips.prefixes(moves)), len(popularity)
        rows, shops = np.divmod(np.unique(recalled.rows * shop_count + recalled.shops), shop_count)
        here = popularity[trips.shops[moves]]
        by_chance = (np.bincount(rows, popularity[shops]) - here) / (1 - here)
        beyond = np.bincount(rows, shops == trips.shops[moves + 1][rows]) - by_chance
        bands, band_count = _bands(recalled), (MAX_PAST_VISITS + MAX_VISITS).bit_length() + 1
        sums, most = (np.bincount(bands, each, band_count) for each in (beyond, 1 - by_chance))
        overall = sums.sum() / (most.sum() + _FEW_MOVES)
        shares = (sums + _FEW_MOVES * overall) / (most + _FEW_MOVES)
        return cls(shares.clip(0, _MOST_OWN_SHARE).astype(np.float32))

    def mixed(self, probabilities: Floats, recalled: Recalled, allowed: NDArray) -> Floats:
        """A stranger's probabilities, with that share moved to the visitor's own shops."""
        own = Habits(recalled, probabilities.shape[1]).own_odds() * allowed
        totals = own.sum(axis=1, keepdims=True)
        shares = self.shares[_bands(recalled), None] * (totals > 0)
        own *= shares / np.maximum(totals, 1e-12)
        return own + (1 - shares) * probabilities


def _bands(recalled: Recalled) -> Integers:
    return np.frexp(np.diff(recalled.offsets))[1]
