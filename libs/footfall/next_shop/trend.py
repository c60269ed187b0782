"""Counts that fade with age, and so follow openings, closures and fashion."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats
from .counts import key_of
from .sparse_sums import SparseSums
from .trips import Paths

_HALF_LIFE_SHARES = np.array([[0.04], [0.15]])


@dataclass(frozen=True)
class Trend:
    visits: Floats
    """Half-lives x shops."""
    departures: Floats
    moves: SparseSums
    """With the longer half-life, as are the departures."""

    @classmethod
    def before(cls, trips: Paths, now: int, shop_count: int) -> Self:
        """From the first `now` of `trips`, which are oldest first.

        Age is counted in trips, as a share of all, so that days and decades behave alike.
        """
        past = Paths(trips.offsets[: now + 1], trips.shops[: trips.offsets[now]])
        weights = 0.5 ** ((now - past.owners) / len(trips) / _HALF_LIFE_SHARES)
        origins, targets = past.shops[past.moves], past.shops[past.moves + 1]
        of_moves = weights[-1, past.moves]
        return cls(
            np.array([np.bincount(past.shops, row, shop_count) for row in weights], np.float32),
            np.bincount(origins, of_moves, shop_count).astype(np.float32),
            SparseSums.of(shop_count**2, (key_of(shop_count, origins, targets), of_moves)),
        )
