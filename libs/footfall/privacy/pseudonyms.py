"""A visitor's keyed hash, and its spelling as an id.

A pseudonym stands for itself, so converting twice does no harm, and a model finds the same
history for a real id as for its pseudonym in the lake.
"""

import hashlib
import os
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..clock import Column
from ..hashes import Hashes
from ..reading.ids import address_keys
from ..reading.values import on_distinct

PREFIX = "pseudo-"
_HASH_BYTES = 8
_PSEUDONYM = f"^{PREFIX}[0-9a-f]{{{2 * _HASH_BYTES}}}$"
_DEFAULT_TRIP_ID = r"(?s)^(?P<visitor>.+?)(?P<day>/\d{4}-\d\d-\d\d)?$"


def key_check_of(key: bytes | None) -> str:
    """Tells keys apart, and says no more of one than a visitor's hash does."""
    return hashlib.blake2b(key, digest_size=8, person=b"key check").hexdigest() if key else ""


def hash_visitors(ids: pa.Array, key: bytes) -> Hashes:
    """64-bit keyed BLAKE2, the same for every spelling of a MAC address. 0 for a missing id."""
    ids = ids.fill_null("")
    is_pseudonym = pc.match_substring_regex(ids, _PSEUDONYM).to_numpy(zero_copy_only=False)
    is_real = ~is_pseudonym & (pc.binary_length(ids).to_numpy() > 0)
    digits = pc.utf8_slice_codeunits(ids.filter(is_pseudonym), len(PREFIX)).to_pylist()
    hashes = np.zeros(len(ids), "<u8")
    hashes[is_pseudonym] = np.frombuffer(bytes.fromhex("".join(digits)), "<u8")
    hashes[is_real] = hash_as_spelt(address_keys(ids.filter(is_real)).cast(pa.binary()), key)
    return hashes


def hash_as_spelt(ids: pa.BinaryArray, key: bytes) -> Hashes:
    # BLAKE2 takes keys of at most 64 bytes. A copy of its state spares hashing the key again.
    keyed = hashlib.blake2b(key=hashlib.blake2b(key).digest(), digest_size=_HASH_BYTES)

    def digests(texts: list[bytes]) -> Iterable[bytes]:
        for text in texts:
            state = keyed.copy()
            state.update(text)
            yield state.digest()

    return np.frombuffer(b"".join(digests(ids.to_numpy(zero_copy_only=False).tolist())), "<u8")


def pseudonyms_of(ids: Column, key: bytes) -> pa.Array:
    """A missing id stays missing."""

    def of_distinct(distinct: pa.Array) -> pa.Array:
        text = pa.py_buffer(hash_visitors(distinct, key).tobytes().hex().encode())
        digits = pa.Array.from_buffers(pa.binary(2 * _HASH_BYTES), len(distinct), [None, text])
        return pc.binary_join_element_wise(PREFIX, digits.cast(pa.string()), "")

    return on_distinct(ids, of_distinct)


def masked(text: str, key: bytes) -> str:
    """Like a pseudonym, but another for each spelling, as the names of two files must be."""
    if re.match(_PSEUDONYM, text):
        return text
    return PREFIX + hash_as_spelt(pa.array([os.fsencode(text)]), key).tobytes().hex()


def pseudonymised(rows: pa.Table, key: bytes) -> pa.Table:
    """A trip's id may hold its visitor's, so it is hashed too, but for a date at its end."""

    def of_trips(trip_ids: pa.Array) -> pa.Array:
        visitor, day = pc.extract_regex(trip_ids, _DEFAULT_TRIP_ID).flatten()
        return pc.binary_join_element_wise(pseudonyms_of(visitor, key), day, "")

    rows = _replaced(rows, "user_id", pseudonyms_of(rows["user_id"], key))
    if "trip_id" in rows.column_names:
        rows = _replaced(rows, "trip_id", on_distinct(rows["trip_id"], of_trips))
    return rows


def _replaced(rows: pa.Table, name: str, column: pa.Array) -> pa.Table:
    return rows.set_column(rows.column_names.index(name), name, column)
