"""Hashes of visitors and rows. They are stored, so files written years apart must agree on them."""

from collections.abc import Iterable
from typing import NamedTuple

import numba
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .compiled import CACHE

Hashes = NDArray[np.uint64]
# What each byte counts as, or -1 if it is passed over.
_EVERY_BYTE = np.arange(256, dtype=np.int16)
_TELLING_BYTES = np.array(
    [
        ord(byte.lower()) if (byte.isalnum() and byte != b"0") or not byte.isascii() else -1
        for byte in (bytes([value]) for value in range(256))
    ],
    np.int16,
)


class RowHashes(NamedTuple):
    visitor: Hashes
    key: Hashes
    """Of the visitor and the time, which a corrected row keeps."""
    row: Hashes


def hash_rows(rows: pa.Table, time_column: str) -> RowHashes:
    visitor = hash_texts(rows["user_id"].combine_chunks())
    key = _combined(visitor, _as_words(rows[time_column].combine_chunks()))
    row = key
    for name in sorted({*rows.column_names} - {"user_id", time_column}):
        row = _combined(row, _as_words(rows[name].combine_chunks()))
    return RowHashes(visitor, key, row)


def sum_of_hashes(sums: Iterable[int | np.uint64]) -> int:
    """Sums of the parts of a file add up to the file's, in any order."""
    return sum(map(int, sums)) % 2**64


def hash_texts(texts: pa.StringArray) -> Hashes:
    return _fnv1a(*_bytes_and_offsets(texts), _EVERY_BYTE)


def hash_loosely(ids: pa.StringArray) -> Hashes:
    """Blind to letter case, punctuation and zeros, in which the spellings of one id differ."""
    return _fnv1a(*_bytes_and_offsets(ids), _TELLING_BYTES)


def _bytes_and_offsets(texts: pa.StringArray) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    # pandas makes large strings, whose offsets are twice as wide.
    texts = texts.cast(pa.string())
    if texts.null_count:
        texts = texts.fill_null("")
    _, offsets, text = texts.buffers()
    ends = np.frombuffer(offsets, np.int32, len(texts) + 1, texts.offset * 4)
    return np.frombuffer(text, np.uint8), ends


def _as_words(column: pa.Array) -> Hashes:
    if pa.types.is_string(column.type):
        return hash_texts(column)
    wide = column.view(pa.int64()) if column.type.bit_width == 64 else column.cast(pa.int64())
    return (wide.fill_null(-1 << 63) if wide.null_count else wide).to_numpy().view(np.uint64)


@numba.njit(cache=CACHE, nogil=True)
def _fnv1a(
    text: NDArray[np.uint8], offsets: NDArray[np.int32], read_as: NDArray[np.int16]
) -> Hashes:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        state = np.uint64(0xCBF29CE484222325)
        for position in range(offsets[row], offsets[row + 1]):
            byte = read_as[text[position]]
            mixed = (state ^ np.uint64(byte)) * np.uint64(0x100000001B3)
            state = mixed if byte >= 0 else state
        # FNV leaves the last bytes out of its top bits, and ids often differ only there.
        hashes[row] = state * np.uint64(0x9E3779B97F4A7C15)
    return hashes


@numba.njit(cache=CACHE)
def _combined(hashes: Hashes, words: Hashes) -> Hashes:
    """By SplitMix64's mixing, so that sums of hashes are as good as random."""
    combined = np.empty(len(hashes), np.uint64)
    for row in range(len(hashes)):
        state = hashes[row] + words[row]
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        combined[row] = state ^ (state >> np.uint64(31))
    return combined
