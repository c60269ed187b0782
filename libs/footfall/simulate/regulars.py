"""Shoppers who come back, each with their own shops, weekday and hour."""

from datetime import date
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .mall import Mall

TASTE_COUNT = 6
_FAVOURITES = 4
# The chance of coming on their own weekday, and on another.
_ON_THEIR_DAY, _ON_OTHER_DAYS = 0.7, 0.2
_KEEPS_ID_SHARE = 0.7


class Regulars(NamedTuple):
    """An entry for each."""

    number: NDArray[np.int64]
    taste: NDArray[np.int64]
    favourites: NDArray[np.int64]
    """Regulars x shops' numbers."""
    time_of_day: NDArray[np.float64]
    """From 0, as the mall opens, to 1, in time to leave as it closes."""
    keeps_id: NDArray[np.bool_]
    """The others' phones have a new id each day."""

    @classmethod
    def coming(cls, mall: Mall, day: date, count: int, most: int, seed: int) -> Self:
        """Up to `most` of the `count` who are the same on every day of a `seed`."""
        lasting = np.random.default_rng([seed, count])
        everyone = cls(
            np.arange(count),
            lasting.integers(TASTE_COUNT, size=count),
            lasting.integers(len(mall.shop_ids), size=(count, _FAVOURITES)),
            lasting.beta(2, 2, count),
            lasting.random(count) < _KEEPS_ID_SHARE,
        )
        is_their_day = lasting.integers(7, size=count) == day.weekday()
        today = np.random.default_rng([seed, count, day.toordinal()])
        comes = today.random(count) < np.where(is_their_day, _ON_THEIR_DAY, _ON_OTHER_DAYS)
        chosen = np.flatnonzero(comes)[:most]
        present = cls._make(column[chosen] for column in everyone)
        time_of_day = today.normal(present.time_of_day, 0.05).clip(0, 1)
        return present._replace(time_of_day=time_of_day)
