"""Who comes to the simulated mall, and where each of them stops."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .mall import CATEGORIES, Mall

BENCH = -1
"""In place of a shop: a rest in the atrium, which is no visit."""

_TASTE_COUNT = 6
_BENCH_SHARE = 0.04
_MOST_STOPS = 16
# What each of these takes from the log-odds of a shop being the next one.
_PER_METRE, _PER_FLOOR, _ALREADY_SEEN = 1 / 25, 1.0, 3.0


class Stops(NamedTuple):
    """An entry for each stop, by person and then in order."""

    person: NDArray[np.int64]
    shop: NDArray[np.int64]
    dwell_s: NDArray[np.float64]


def shoppers_stops(mall: Mall, count: int, random: np.random.Generator) -> Stops:
    """About seven stops each. Dwell is log-normal, so a third are under seven minutes."""
    lengths = np.minimum(2 + random.negative_binomial(4, 0.47, count), _MOST_STOPS)
    person, shop = _choose_shops(mall, lengths, random)
    is_meal = mall.category[shop] == CATEGORIES.index("food")
    dwell_s = random.lognormal(np.log(np.where(is_meal, 900, 510)), 0.6).clip(30, 3600)
    is_rest = (random.random(len(shop)) < _BENCH_SHARE) & (np.diff(person, prepend=-1) == 0)
    return Stops(person, np.where(is_rest, BENCH, shop), dwell_s)


def strollers_stops(mall: Mall, count: int, random: np.random.Generator) -> Stops:
    """People who look into one shop on the lowest two floors, and leave."""
    odds = mall.popularity * (mall.floor <= 2)
    shop = random.choice(len(odds), count, p=odds / odds.sum())
    return Stops(np.arange(count), shop, random.uniform(15, 120, count))


def staff_stops(mall: Mall, count: int, random: np.random.Generator) -> Stops:
    """Four hours in their own shop, half an hour elsewhere, and four more."""
    own, lunch = random.integers(0, len(mall.shop_ids), (2, count))
    shop = np.column_stack([own, lunch, own]).ravel()
    return Stops(np.arange(count).repeat(3), shop, np.tile([14_400.0, 1800.0, 14_400.0], count))


def _choose_shops(
    mall: Mall, lengths: NDArray[np.int64], random: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each next shop depends on the person's taste, the way there and the shops already seen."""
    liking, onward = _habits(mall)
    taste = random.integers(0, _TASTE_COUNT, len(lengths))
    chosen = np.zeros((len(lengths), lengths.max(initial=0)), np.int64)
    for step in range(chosen.shape[1]):
        going = np.flatnonzero(lengths > step)
        odds = liking[taste[going]]
        if step:
            odds *= onward[chosen[going, step - 1]]
            odds[np.arange(len(going))[:, None], chosen[going, :step]] *= np.exp(-_ALREADY_SEEN)
        totals = odds.cumsum(axis=1)
        drawn = random.random(len(going)) * totals[:, -1]
        chosen[going, step] = (totals > drawn[:, None]).argmax(axis=1)
    person, step_of_stop = np.nonzero(np.arange(chosen.shape[1]) < lengths[:, None])
    return person, chosen[person, step_of_stop]


def _habits(mall: Mall) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The odds of each shop for each taste, and their factor from each shop, on every day alike."""
    shop_count = len(mall.shop_ids)
    random = np.random.default_rng(mall.price.astype(np.int64))
    for_category = random.normal(0, 1.3, (_TASTE_COUNT, len(CATEGORIES)))
    for_price = random.normal(0, 0.04, (_TASTE_COUNT, 1))
    liking = for_category[:, mall.category] + for_price * (mall.price - mall.price.mean())

    way_m = np.abs(mall.x_m[:, None] - mall.x_m) + np.abs(mall.y_m[:, None] - mall.y_m)
    onward = -_PER_METRE * way_m - _PER_FLOOR * np.abs(mall.floor[:, None] - mall.floor)
    # A few shops go with each shop, as a cinema does with a snack bar.
    partners = np.argsort(-(onward + random.gumbel(size=onward.shape)), axis=1)[:, :3]
    onward[np.arange(shop_count)[:, None], partners] += 2.0
    np.fill_diagonal(onward, -np.inf)
    return mall.popularity * np.exp(liking), np.exp(onward)
