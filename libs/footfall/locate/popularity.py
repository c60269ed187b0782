"""When each shop is busy, and who has paid there."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Integers, find, offsets_of, ratio, spans
from .observations import NO_USER, Observations

_HALF_HOURS = 48
_TAG_COUNTS = (5, 10, 15)
_RECENT_DAYS = (1, 4)
_NEARBY_HALF_HOURS = [0.05, 0.1, 0.2, 0.3, 0.2, 0.1, 0.05]
_TRADE_DAYS, _FEW_PAYMENTS = 7, 20


@dataclass(frozen=True)
class Popularity:
    payments: Floats
    category: Integers
    """A code for each shop. Shops with no category share one."""
    half_hours: Floats
    """Shops x 48 counts."""
    tags: Integers
    """Shops x 3: the k-means cluster of the half-hour profile, for 5, 10 and 15 clusters."""
    days: Integers
    daily: Floats
    """Days x shops."""

    @classmethod
    def of(
        cls,
        payments: Observations,
        shop: Integers,
        category: Integers,
        has_habits: bool,
        random: np.random.Generator,
    ) -> Popularity:
        """Without `has_habits` the times are a surveyor's schedule, and are left out."""
        shop_count = len(category)
        days, day = np.unique(payments.day, return_inverse=True)
        half_hours, daily = np.zeros((shop_count, _HALF_HOURS)), np.zeros((len(days), shop_count))
        if has_habits:
            np.add.at(half_hours, (shop, (payments.hour * 2).astype(np.int64)), 1)
            np.add.at(daily, (day, shop), 1)
        profiles = ratio(half_hours, half_hours.sum(axis=1, keepdims=True))
        tags = np.column_stack([profile_tags(profiles, count, random) for count in _TAG_COUNTS])
        totals = np.bincount(shop, minlength=shop_count).astype(np.float64)
        return cls(totals, category, half_hours, tags, days, daily)

    def features(
        self, observations: Observations, day: Integers, row: Integers, shop: Integers
    ) -> dict[str, Floats]:
        """`day` is each row's own, brought to within a day of the history."""
        hour = observations.hour
        payments, half_hour = self.payments[shop], (hour[row] * 2).astype(np.int64)

        def around(first: Integers, weights: list[float]) -> Floats:
            columns = (first[:, None] + np.arange(len(weights))) % _HALF_HOURS
            return (self.half_hours[shop[:, None], columns] * weights).sum(axis=1)

        category_totals = np.bincount(self.category, self.payments)
        nearby = around(half_hour - 3, _NEARBY_HALF_HOURS)
        return {
            "popularity/hour_share": around(half_hour // 2 * 2, [1, 1]) / payments,
            **{f"popularity/tag_of_{k}": self.tags[shop, i] for i, k in enumerate(_TAG_COUNTS)},
            "popularity/category_share": payments / category_totals[self.category[shop]],
            "trade/log_share": np.log(payments / self.payments.mean()),
            "trade/log_time_share": np.log(
                (nearby + 0.1) / (self.half_hours.sum(axis=1)[shop] + 3)
            ),
            "trade/hour": hour[row] * self.daily.any(),
            **{
                f"trade/lift_over_{days}_days": self._lift(
                    day, partial(self._nearness, days), row, shop
                )
                for days in _RECENT_DAYS
            },
            "trade/weekend_lift": self._lift(observations.day, self._likeness, row, shop),
        }

    def recent_trade(self) -> Floats:
        """Half hours x shops, all above 0. A shop with few payments keeps the mall's hours."""
        sold = self._nearness(_TRADE_DAYS, self.days[-1]) @ self.daily + 0.5
        shifted = [np.roll(self.half_hours, shift, axis=1) for shift in range(-3, 4)]
        nearby = np.tensordot(_NEARBY_HALF_HOURS, shifted, 1).T
        of_mall = nearby.sum(axis=1, keepdims=True) + 0.1
        hours = nearby + _FEW_PAYMENTS * of_mall / of_mall.sum()
        return sold * hours / hours.sum(axis=0)

    def _lift(
        self, day: Integers, weigh: Callable[[int], NDArray[Any]], row: Integers, shop: Integers
    ) -> Floats:
        """How much more than usual the shop sold on the days that `weigh` favours."""
        query_days, query_day = np.unique(day, return_inverse=True)
        sold = np.array([(weigh(one)[:, None] * self.daily).sum(axis=0) for one in query_days])
        usual = sold.sum(axis=1, keepdims=True) * self.payments / self.payments.sum()
        return np.log((sold + 1) / (usual + 1))[query_day[row], shop]

    def _nearness(self, scale_days: int, day: int) -> Floats:
        apart = np.abs(self.days - day)
        return np.exp((apart.min() - apart) / scale_days)

    def _likeness(self, day: int) -> NDArray[np.bool_]:
        return _is_weekend(self.days) == _is_weekend(np.array(day))


def profile_tags(profiles: Floats, count: int, random: np.random.Generator) -> Integers:
    """k-means clusters, numbered from the earliest in the day so that malls' tags compare."""
    from scipy.cluster.vq import kmeans2

    count = min(count, len(np.unique(profiles, axis=0)))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a cluster may empty
        centres, labels = kmeans2(profiles, count, minit="++", seed=random)
    return np.argsort(np.argsort(centres @ np.arange(_HALF_HOURS), kind="stable"))[labels]


def _is_weekend(day: Integers) -> NDArray[np.bool_]:
    return (day + 3) % 7 >= 5


@dataclass(frozen=True)
class PastShops:
    """Where each user has paid, under the user's keyed hash."""

    users: NDArray[np.uint64]
    offsets: Integers
    shop: Integers
    payments: Integers
    repeat_share: Floats
    """The share of each shop's payments that weren't a customer's first there."""
    key_check: str

    @classmethod
    def of(
        cls, user: NDArray[np.uint64], shop: Integers, shop_count: int, key_check: str
    ) -> PastShops:
        is_known = user != NO_USER
        users, code = np.unique(user[is_known], return_inverse=True)
        keys, payments = np.unique(code * shop_count + shop[is_known], return_counts=True)
        offsets = offsets_of(np.bincount(keys // shop_count))
        paid_at = (keys % shop_count).astype(np.int32)
        repeats, totals = (np.bincount(paid_at, payments - less, shop_count) for less in (1, 0))
        repeat_share = repeats / (totals + 1)
        return cls(users, offsets, paid_at, payments.astype(np.int32), repeat_share, key_check)

    def counts(self, user: NDArray[np.uint64], shop_count: int) -> Floats:
        """Rows x shops: the user's past payments."""
        found = find(self.users, user)
        rows = np.flatnonzero(found >= 0)
        starts = self.offsets[found[rows]]
        lengths = self.offsets[found[rows] + 1] - starts
        entries = spans(starts, lengths)
        counts = np.zeros((len(user), shop_count), np.float32)
        counts[np.repeat(rows, lengths), self.shop[entries]] = self.payments[entries]
        return counts

    def features(self, counts: Floats, row: Integers, shop: Integers) -> dict[str, Floats]:
        here, total = counts[row, shop], counts.sum(axis=1)[row]
        return {
            "user/has_paid_here": here > 0,
            "user/log_payments": np.log1p(here),
            "user/share": ratio(here, total),
            "user/log_total": np.log1p(total),
            "user/shop_repeat_share": self.repeat_share[shop],
            "user/own_shop_repeat_share": self.repeat_share[shop] * (here > 0),
        }
