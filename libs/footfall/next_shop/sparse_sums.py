"""Sparse sums under whole-number keys, such as a pair of shops."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Floats, Integers, spans

_DENSE_CELLS = 16_000_000


@dataclass(frozen=True)
class SparseSums:
    keys: Integers
    sums: Floats
    """Columns x keys."""
    key_count: int
    """Every key is below this. While it is small, look-ups go to a dense copy."""

    @classmethod
    def of(cls, key_count: int, *columns: tuple[Integers, Floats | float]) -> Self:
        """Each column is its keys and the amounts to add under them."""
        every_key = np.concatenate([keys for keys, _ in columns])
        if key_count <= 10 * len(every_key):
            is_used = np.bincount(every_key, minlength=key_count) > 0
            keys, places = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[every_key]
        else:
            keys, places = np.unique(every_key, return_inverse=True)
        by_column = np.split(places, np.cumsum([len(keys) for keys, _ in columns])[:-1])
        sums = [
            np.bincount(own, np.broadcast_to(amounts, own.shape), len(keys))
            for own, (_, amounts) in zip(by_column, columns, strict=True)
        ]
        return cls(keys, np.array(sums, np.float32), key_count)

    def plus(self, other: Self, sign: int = 1) -> Self:
        keys, places = np.unique(np.concatenate([self.keys, other.keys]), return_inverse=True)
        sums = np.zeros((len(self.sums), len(keys)), np.float32)
        sums[:, places[: len(self.keys)]] = self.sums
        sums[:, places[len(self.keys) :]] += sign * other.sums
        return type(self)(keys, np.maximum(sums, 0), self.key_count)

    def at(self, keys: Integers, columns: Sequence[int] = (0,)) -> list[Floats]:
        """Each column in the shape of `keys`; 0 for a key that was never seen."""
        if self._dense is not None:
            return [self._dense[column].take(keys) for column in columns]
        if not len(self.keys):
            return [np.zeros(keys.shape, np.float32) for _ in columns]
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        is_seen = self.keys[places] == keys
        return [self.sums[column].take(places) * is_seen for column in columns]

    def rows(self, rows: Integers, width: int) -> Floats:
        """The first column as whole rows of a matrix, whose cell's key is `row * width + place`."""
        if self._dense is not None:
            return self._dense[0].reshape(-1, width)[rows]
        starts, ends = np.searchsorted(self.keys, [rows * width, (rows + 1) * width])
        cells = spans(starts, ends - starts)
        matrix = np.zeros((len(rows), width), np.float32)
        owners = np.repeat(np.arange(len(rows)), ends - starts)
        matrix[owners, self.keys[cells] % width] = self.sums[0, cells]
        return matrix

    @cached_property
    def _dense(self) -> Floats | None:
        if self.key_count * len(self.sums) > _DENSE_CELLS:
            return None
        dense = np.zeros((len(self.sums), self.key_count), np.float32)
        dense[:, self.keys] = self.sums
        return dense
