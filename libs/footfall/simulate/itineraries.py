"""Who comes to the simulated mall, and where each of them stops."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .mall import CATEGORIES, Mall
from .regulars import TASTE_COUNT, Regulars

BROWSING, SEATED, WINDOW, BENCH = range(4)
"""What a person does at a stop. The last two are outside the shop, and are no visit."""

_BRIEF_SHARE, _BENCH_SHARE, _WINDOW_SHARE = 0.2, 0.06, 0.25
_MOST_STOPS = 16
# What each of these takes from the log-odds of a shop being the next one.
_PER_METRE, _PER_FLOOR, _ALREADY_SEEN = 1 / 50, 1.0, 3.0
# What being a regular's favourite adds.
_FAVOURITE = 4.0


class Stops(NamedTuple):
    """An entry for each stop, by person and then in order."""

    person: NDArray[np.int64]
    shop: NDArray[np.int64]
    dwell_s: NDArray[np.float64]
    activity: NDArray[np.int64]

    @property
    def is_visit(self) -> NDArray[np.bool_]:
        return self.activity < WINDOW


def shoppers_stops(
    mall: Mall, count: int, random: np.random.Generator, regulars: Regulars | None = None
) -> Stops:
    """About six visits each. On the way to one they may look in a window, or rest on a bench.

    The first of them are the `regulars`.
    """
    lengths = np.minimum(2 + random.negative_binomial(4, 0.5, count), _MOST_STOPS)
    person, shop = _choose_shops(mall, lengths, regulars, random)
    is_meal = (mall.category[shop] == CATEGORIES.index("food")) & ~mall.is_anchor[shop]
    median_s = np.where(is_meal | mall.is_anchor[shop], 900, 510)
    dwell_s = random.lognormal(np.log(median_s), 0.6).clip(30, 3600)
    is_brief = random.random(len(shop)) < _BRIEF_SHARE
    dwell_s[is_brief] = random.uniform(60, 180, is_brief.sum())
    visits = Stops(person, shop, dwell_s, np.where(is_meal, SEATED, BROWSING))

    draw = random.random(len(shop))
    before = np.flatnonzero(draw < _BENCH_SHARE + _WINDOW_SHARE)
    is_rest = draw[before] < _BENCH_SHARE
    # In front of any shop on the floor of the coming visit.
    first, end = (
        np.searchsorted(mall.floor, mall.floor[shop[before]], side) for side in ("left", "right")
    )
    pauses = Stops(
        person[before],
        random.integers(first, end),
        random.uniform(np.where(is_rest, 180, 10), np.where(is_rest, 1200, 60)),
        np.where(is_rest, BENCH, WINDOW),
    )
    return Stops._make(np.insert(of, before, new) for of, new in zip(visits, pauses, strict=True))


def strollers_stops(mall: Mall, count: int, random: np.random.Generator) -> Stops:
    """People who look into one shop on the lowest two floors, and leave."""
    odds = mall.popularity * (mall.floor <= 2)
    shop = random.choice(len(odds), count, p=odds / odds.sum())
    return Stops(np.arange(count), shop, random.uniform(15, 120, count), np.full(count, BROWSING))


def staff_stops(mall: Mall, count: int, random: np.random.Generator) -> Stops:
    """Four hours in their own shop, half an hour elsewhere, and four more."""
    own, lunch = random.integers(0, len(mall.shop_ids), (2, count))
    return Stops(
        np.arange(count).repeat(3),
        np.column_stack([own, lunch, own]).ravel(),
        np.tile([14_400.0, 1800.0, 14_400.0], count),
        np.tile([BROWSING, SEATED, BROWSING], count),
    )


def _choose_shops(
    mall: Mall, lengths: NDArray[np.int64], regulars: Regulars | None, random: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each next shop depends on the person's taste, the way there and the shops already seen."""
    liking, onward = _habits(mall)
    taste = random.integers(0, TASTE_COUNT, len(lengths))
    if regulars:
        taste[: len(regulars.taste)] = regulars.taste
    chosen = np.zeros((len(lengths), lengths.max(initial=0)), np.int64)
    for step in range(chosen.shape[1]):
        going = np.flatnonzero(lengths > step)
        odds = liking[taste[going]]
        if regulars:
            own = regulars.favourites[going[going < len(regulars.taste)]]
            odds[np.arange(len(own))[:, None], own] *= np.exp(_FAVOURITE)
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
    for_category = random.normal(0, 1.3, (TASTE_COUNT, len(CATEGORIES)))
    for_price = random.normal(0, 0.04, (TASTE_COUNT, 1))
    liking = for_category[:, mall.category] + for_price * (mall.price - mall.price.mean())

    way_m = np.abs(mall.x_m[:, None] - mall.x_m) + np.abs(mall.y_m[:, None] - mall.y_m)
    onward = -_PER_METRE * way_m - _PER_FLOOR * np.abs(mall.floor[:, None] - mall.floor)
    # A few shops go with each shop, as a cinema does with a snack bar.
    partners = np.argsort(-(onward + random.gumbel(size=onward.shape)), axis=1)[:, :3]
    onward[np.arange(shop_count)[:, None], partners] += 2.0
    np.fill_diagonal(onward, -np.inf)
    return mall.popularity * np.exp(liking), np.exp(onward)
