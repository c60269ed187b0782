"""A set of visitors that can be stored without their ids, and found among millions of rows.

A keyed hash of every row would take longer than reading it. So each visitor also has a hint, a
few bits of a quick hash, and only rows with a known hint get the keyed one.
"""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Flags, Integers
from ..clock import Column
from ..hashes import hash_loosely
from .pseudonyms import pseudonyms_of

_HINT_BITS = 20


@dataclass(frozen=True)
class Visitors:
    key: bytes
    hints: Mapping[str, int]
    """By pseudonym. Each is enciphered, so without the key it says nothing of its id."""

    @classmethod
    def of(cls, ids: Collection[str], key: bytes) -> Self:
        """`ids` may be real ones or pseudonyms."""
        given = pa.array(list(ids), pa.string())
        pairs = zip(pseudonyms_of(given, key).to_pylist(), _hints_of(given).tolist(), strict=True)
        return cls(key, {pseudonym: hint ^ _pad(pseudonym, key) for pseudonym, hint in pairs})

    def __bool__(self) -> bool:
        return bool(self.hints)

    def __or__(self, other: Self) -> Self:
        return type(self)(self.key, {**self.hints, **other.hints})

    def without(self, pseudonyms: Collection[str]) -> Self:
        others = self.hints.keys() - set(pseudonyms)
        return type(self)(self.key, {pseudonym: self.hints[pseudonym] for pseudonym in others})

    def among(self, ids: Column) -> Flags:
        """Whether each id, or pseudonym, is one of them."""
        is_found = np.zeros(len(ids), np.bool_)
        if self and len(ids):
            chunks = ids.chunks if isinstance(ids, pa.ChunkedArray) else [ids]
            rows = np.flatnonzero(np.concatenate([self._is_hint[_hints_of(c)] for c in chunks]))
            likely = pseudonyms_of(ids.take(rows), self.key)
            is_found[rows] = pc.is_in(likely, self.pseudonyms).to_numpy(zero_copy_only=False)
        return is_found

    @cached_property
    def pseudonyms(self) -> pa.Array:
        return pa.array(sorted(self.hints), pa.string())

    @cached_property
    def _is_hint(self) -> Flags:
        is_hint = np.zeros(1 << _HINT_BITS, np.bool_)
        is_hint[[hint ^ _pad(pseudonym, self.key) for pseudonym, hint in self.hints.items()]] = True
        is_hint[_hints_of(self.pseudonyms)] = True
        return is_hint


def _hints_of(ids: pa.Array) -> Integers:
    if not len(ids):
        return np.zeros(0, np.int64)
    return (hash_loosely(ids) >> np.uint64(64 - _HINT_BITS)).view(np.int64)


def _pad(pseudonym: str, key: bytes) -> int:
    digest = hashlib.blake2b(pseudonym.encode(), key=key, digest_size=4, person=b"hint").digest()
    return int.from_bytes(digest) % (1 << _HINT_BITS)
