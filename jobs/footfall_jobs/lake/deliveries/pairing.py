"""Finding the same rows in two sets of pieces, by their hashes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from footfall.clock import microseconds
from footfall.hashes import Hashes, hash_rows
from footfall.reading.ids import with_one_id_each
from footfall.reading.kinds import SOURCES

from ..store import Lake
from .ledger import Piece
from .pieces import read_piece
from .restating import Mask, Times


class Pairing(NamedTuple):
    is_equal: Mask
    is_paired: Mask
    """The other side has a row of the same visitor and time, equal or not."""

    @property
    def is_changed(self) -> Mask:
        return self.is_paired & ~self.is_equal


@dataclass(frozen=True)
class HashedRows:
    """In the order of their pieces."""

    time_us: Times
    end_us: Times
    visitor: Hashes
    key: Hashes
    row: Hashes

    @classmethod
    def load(cls, lake: Lake, table: str, pieces: list[Piece]) -> Self:
        kind, parts = SOURCES[table], []
        for piece in pieces:
            rows = with_one_id_each(read_piece(lake, table, piece).select(kind.schema.names))
            times = rows[kind.time_column]
            ends = pc.coalesce(rows["left_at"], times) if "left_at" in rows.column_names else times
            parts.append((*map(microseconds, (times, ends)), *hash_rows(rows, kind.time_column)))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def __len__(self) -> int:
        return len(self.row)

    def paired_with(self, other: HashedRows) -> Pairing:
        """Each of theirs pairs with one of ours at most, and with an equal one if it can."""
        is_equal = _has_partner(self.row, other._sorted_rows, taken=self.row[:0])
        is_paired, taken = is_equal.copy(), np.sort(self.key[is_equal])
        is_paired[~is_equal] = _has_partner(self.key[~is_equal], other._sorted_keys, taken)
        return Pairing(is_equal, is_paired)

    @cached_property
    def _sorted_rows(self) -> Hashes:
        return np.sort(self.row)

    @cached_property
    def _sorted_keys(self) -> Hashes:
        return np.sort(self.key)


def is_among(hashes: Hashes, ordered: Hashes) -> Mask:
    found = np.zeros(len(hashes), np.bool_)
    if len(ordered):
        # Searches in ascending order stay in the cache.
        order = np.argsort(hashes)
        found[order] = _counts(hashes[order], ordered) > 0
    return found


def _has_partner(ours: Hashes, theirs: Hashes, taken: Hashes) -> Mask:
    """A value that they have twice serves two of ours, less those `taken`. Theirs are sorted."""
    order = np.argsort(ours)
    ours = ours[order]
    turn = np.arange(len(ours)) - np.searchsorted(ours, ours)
    has_partner = np.empty(len(ours), np.bool_)
    has_partner[order] = turn < _counts(ours, theirs) - _counts(ours, taken)
    return has_partner


def _counts(hashes: Hashes, ordered: Hashes) -> NDArray[np.intp]:
    return np.searchsorted(ordered, hashes, "right") - np.searchsorted(ordered, hashes)
