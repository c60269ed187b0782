"""Knowing a file by its rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from footfall.hashes import Hashes, RowHashes

from .catalog import Content

_SAMPLE_SIZE = 8
# Too few bits to tell whose row it was.
_SAMPLE_MASK = (1 << 24) - 1
MIN_SHARED_SAMPLES = 3
"""Files with this many samples in common share a good part of their rows."""


@dataclass(frozen=True)
class ContentSum:
    """Of some of a file's rows. The sums of its parts add up in any order."""

    digest: int = 0
    lowest_keys: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))

    @classmethod
    def of_rows(cls, hashes: RowHashes) -> "ContentSum":
        return cls(int(hashes.row.sum()), _lowest(hashes.key))

    @classmethod
    def of_parts(cls, parts: Iterable["ContentSum"]) -> "ContentSum":
        parts = [cls(), *parts]
        keys = np.concatenate([part.lowest_keys for part in parts])
        return cls(sum(part.digest for part in parts) % 2**64, _lowest(keys))

    @property
    def content(self) -> Content:
        sample = sorted({key & _SAMPLE_MASK for key in self.lowest_keys.tolist()})
        return Content(digest=self.digest, sample=sample)


def _lowest(keys: Hashes) -> Hashes:
    if len(keys) <= _SAMPLE_SIZE:
        return keys
    return np.partition(keys, _SAMPLE_SIZE)[:_SAMPLE_SIZE].copy()
