"""Small tools for rows of unequal length."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Texts = NDArray[np.str_]


def offsets_of(lengths: Integers | Flags) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spans(starts: Integers, lengths: Integers) -> NDArray[np.int64]:
    """The ranges `start .. start + length`, one after another."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def positions_in_runs(sorted_groups: Integers) -> Integers:
    """0, 1, 2... within each run of equal values."""
    return np.arange(len(sorted_groups)) - np.searchsorted(sorted_groups, sorted_groups)


def sample_by_group(groups: Integers, limit: int, random: np.random.Generator) -> Integers:
    """Up to `limit` random members of each group, group after group."""
    order = np.lexsort((random.random(len(groups)), groups))
    return order[positions_in_runs(groups[order]) < limit]


def find(sorted_keys: NDArray[Any], keys: NDArray[Any]) -> Integers:
    """Each key's position, or -1, so that a table's extra last row can answer for the absent."""
    if not len(sorted_keys):
        return np.full(keys.shape, -1)
    positions = np.minimum(np.searchsorted(sorted_keys, keys), len(sorted_keys) - 1)
    return np.where(sorted_keys[positions] == keys, positions, -1)


def ratio(numerators: NDArray[Any], denominators: NDArray[Any] | np.number) -> Floats:
    """A quotient that is 0 where the denominator is."""
    return numerators / np.where(denominators == 0, np.inf, denominators)


@dataclass(frozen=True)
class Groups:
    """Which row each (row, shop) pair belongs to. Pairs are in the order of their rows."""

    row: Integers
    row_count: int

    @classmethod
    def of_sizes(cls, sizes: Integers) -> Groups:
        return cls(np.repeat(np.arange(len(sizes)), sizes), len(sizes))

    def sum(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.row, values, self.row_count).astype(np.float64, copy=False)

    def max(self, values: Floats, at_least: float = -np.inf) -> Floats:
        highest = np.full(self.row_count, at_least, values.dtype)
        np.maximum.at(highest, self.row, values)
        return highest

    def share(self, values: NDArray[Any]) -> Floats:
        """Each value's share of its row's total."""
        return ratio(values, self.sum(values)[self.row])

    def gap(self, values: Floats) -> Floats:
        """How far each value is below its row's highest."""
        return values - self.max(values)[self.row]

    def ranks(self, scores: Floats) -> Integers:
        """Each pair's rank in its row, from 1 for the highest score. Ties keep their order."""
        ranks = np.empty(len(scores), np.int32)
        ranks[np.lexsort((-scores, self.row))] = positions_in_runs(self.row) + 1
        return ranks

    def softmax(self, scores: Floats) -> Floats:
        """Probabilities beside one more option, "none of these", whose score is 0."""
        highest = self.max(scores, at_least=0)
        weights = np.exp(scores - highest[self.row])
        return weights / (self.sum(weights) + np.exp(-highest))[self.row]
