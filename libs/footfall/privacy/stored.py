"""Finding visitors in the files of a training or a model, whatever their format."""

import io
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..hashes import Hashes
from .pseudonyms import hash_as_spelt, hash_visitors
from .visitors import Visitors

_ARROW_STREAM, _PARQUET, _NPZ = b"\xff\xff\xff\xff", b"PAR1", b"PK\x03\x04"


def history_hashes(ids: list[str], key: bytes) -> Hashes:
    """Under which a model may know these visitors. Version 0.1.0 hashed an address as spelt."""
    bare = {re.sub(":", "", each) for each in ids}
    spellings = [case(each).encode() for each in {*ids, *bare} for case in (str.lower, str.upper)]
    as_spelt = hash_as_spelt(pa.array(spellings, pa.binary()), key)
    return np.union1d(hash_visitors(pa.array(ids, pa.string()), key), as_spelt)


def count_in_file(content: bytes, visitors: Visitors, hashes: Hashes) -> int:
    """Their rows in a table, or their histories in a record of arrays.

    A record keeps visitors' hashes in a field named `users`.
    """
    if content.startswith(_NPZ):
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            users = (arrays[name] for name in arrays if name.endswith(".users"))
            return sum(int(np.isin(each, hashes).sum()) for each in users)
    if content.startswith(_PARQUET):
        rows = pq.read_table(pa.BufferReader(content))
    elif content.startswith(_ARROW_STREAM):
        rows = pa.ipc.open_stream(content).read_all()
    else:
        return 0
    return int(visitors.among(rows["user_id"]).sum()) if "user_id" in rows.column_names else 0
