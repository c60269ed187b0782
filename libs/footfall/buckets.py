"""A stable bucket for each visitor, so that a task can hold whole tracks without a shuffle."""

import numba
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .compiled import CACHE

BUCKET_COUNT = 256


def buckets_of(user_ids: pa.StringArray) -> NDArray[np.uint8]:
    """Part of the lake's format: files written years apart must agree on it."""
    _, offsets, text = user_ids.buffers()
    ends = np.frombuffer(offsets, np.int32, len(user_ids) + 1, user_ids.offset * 4)
    return _top_byte_of_fnv1a(np.frombuffer(text, np.uint8), ends)


@numba.njit(cache=CACHE)
def _top_byte_of_fnv1a(text: NDArray[np.uint8], offsets: NDArray[np.int32]) -> NDArray[np.uint8]:
    buckets = np.empty(len(offsets) - 1, np.uint8)
    for row in range(len(buckets)):
        state = np.uint64(0xCBF29CE484222325)
        for position in range(offsets[row], offsets[row + 1]):
            state = (state ^ np.uint64(text[position])) * np.uint64(0x100000001B3)
        # FNV leaves the last bytes out of its top bits, and ids often differ only there.
        buckets[row] = (state * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(56)
    return buckets
