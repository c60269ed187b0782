"""What training trips say about shops, pairs of shops and runs of three."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Literal, NamedTuple, Self, get_args

import numpy as np

from ..arrays import Floats, Integers, spans
from .sparse_sums import SparseSums
from .trips import Paths

_PAIRS_AT_ONCE = 2_000_000

Relation = Literal["next", "after_next", "either_way", "later", "earlier", "together"]
"""How a second shop stands to a first. In `later` and `earlier` a visit k steps away counts 1 / k;
in `together` a trip of n visits counts 1 / n."""
RELATIONS: tuple[Relation, ...] = get_args(Relation)


class ShopCounts(NamedTuple):
    visits: Floats
    arrivals: Floats
    """Visits that follow another."""
    departures: Floats
    returns: Floats
    """Visits to a shop that the trip had been to."""

    @property
    def return_rates(self) -> Floats:
        return (self.returns + 1) / (self.visits + 10)


@dataclass(frozen=True)
class Counts:
    shops: SparseSums
    pairs: SparseSums
    triples: SparseSums

    @property
    def shop_count(self) -> int:
        return self.shops.key_count

    @cached_property
    def of_shops(self) -> ShopCounts:
        return ShopCounts(*self.shops.at(np.arange(self.shop_count), range(len(self.shops.sums))))

    def of_pairs(self, first: Integers, second: Integers, *relations: Relation) -> list[Floats]:
        columns = [RELATIONS.index(relation) for relation in relations]
        return self.pairs.at(key_of(self.shop_count, first, second), columns)

    def of_triples(self, first: Integers, second: Integers, third: Integers) -> Floats:
        return self.triples.at(key_of(self.shop_count, first, second, third))[0]

    @cached_property
    def popularity(self) -> Floats:
        """Each shop's share of the arrivals."""
        return shares(self.of_shops.arrivals)

    @cached_property
    def opening_popularity(self) -> Floats:
        """Each shop's share of the trips' first visits."""
        return shares(self.of_shops.visits - self.of_shops.arrivals)

    def markov(self, shops: Integers) -> Floats:
        """Moves from each of `shops` to every shop, with popularity to fill in and break ties."""
        moves = self.pairs.rows(shops.astype(np.int64), self.shop_count)
        return moves + np.float32(self.shop_count**0.5) * self.popularity

    def after_next(self, shops: Integers) -> Floats:
        """Like `markov`, for the shop that is two moves on."""
        [moves] = self.of_pairs(shops[:, None], np.arange(self.shop_count)[None], "after_next")
        return moves + np.float32(self.shop_count**0.5) * self.popularity

    def plus(self, other: Self, sign: int = 1) -> Self:
        return type(self)(
            self.shops.plus(other.shops, sign),
            self.pairs.plus(other.pairs, sign),
            self.triples.plus(other.triples, sign),
        )


def key_of(shop_count: int, *shops: Integers) -> Integers:
    """The shops as the digits of one number."""
    return reduce(lambda key, shop: key * np.int64(shop_count) + shop, shops)


def shares(counts: Floats) -> Floats:
    return (counts + 0.5) / (counts + 0.5).sum()


def count_trips(trips: Paths, shop_count: int) -> Counts:
    part_count = (trips.lengths**2).sum() // (2 * _PAIRS_AT_ONCE) + 1
    parts = np.array_split(np.arange(len(trips)), part_count)
    return reduce(Counts.plus, (_count(trips.take(rows), shop_count) for rows in parts))


def _count(trips: Paths, shop_count: int) -> Counts:
    shops, visits = trips.shops, np.arange(len(trips.shops))
    following = trips.offsets[trips.owners + 1] - visits - 1
    first, second = np.repeat(visits, following), spans(visits + 1, following)
    onward = key_of(shop_count, shops[first], shops[second])
    backward = key_of(shop_count, shops[second], shops[first])
    steps, trip_share = second - first, 1 / trips.lengths[trips.owners[first]]
    pairs: dict[Relation, tuple[Integers, Floats | float]] = {
        "next": (onward[steps == 1], 1),
        "after_next": (onward[steps == 2], 1),
        "either_way": (np.concatenate([onward[steps == 1], backward[steps == 1]]), 1),
        "later": (onward, 1 / steps),
        "earlier": (backward, 1 / steps),
        "together": (np.concatenate([onward, backward]), np.tile(trip_share, 2)),
    }
    returns = np.unique(second[onward == backward])
    of_shops = visits, trips.moves + 1, trips.moves, returns
    triples = key_of(shop_count, *(shops[first[steps == 2] + step] for step in range(3)))
    return Counts(
        SparseSums.of(shop_count, *((shops[counted], 1) for counted in of_shops)),
        SparseSums.of(shop_count**2, *(pairs[relation] for relation in RELATIONS)),
        SparseSums.of(shop_count**3, (triples, 1)),
    )
