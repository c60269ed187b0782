"""A stable bucket for each visitor, so that a task can hold whole tracks without a shuffle."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .hashes import Hashes, hash_texts

BUCKET_COUNT = 256


def buckets_of(user_ids: pa.StringArray) -> NDArray[np.uint8]:
    return buckets_of_hashes(hash_texts(user_ids))


def buckets_of_hashes(visitors: Hashes) -> NDArray[np.uint8]:
    return (visitors >> np.uint64(56)).astype(np.uint8)
