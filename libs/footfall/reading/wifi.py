"""How the `wifi_infos` column is spelt: `bssid|rssi|connected;...`."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import FootfallError

MAX_APS_IN_SCAN = 1000
MAX_NAME_BYTES = 100
WEAKEST_DBM = -127

_NUMBER = re.compile(r"[-+]?[0-9]{1,3}([.,][0-9]*)?")
_CONNECTED = ["true", "1", "t", "yes"]
_NO_SCAN = ["", "null", "none", "nan", "na", "n/a", "\\n", "[]"]
_WHITESPACE = " \t\r\n"


class Entries(NamedTuple):
    """The readable entries of a column of scans, in the order written."""

    row: NDArray[np.int64]
    names: pa.StringArray
    """The sorted, lower-case bssids that `ap` counts through."""
    ap: NDArray[np.int32]
    rssi_dbm: NDArray[np.float32]
    is_connected: NDArray[np.bool_]


def parse_entries(column: pa.Array | pa.ChunkedArray) -> Entries:
    """An entry is junk unless it has a name of up to 100 bytes and a strength of -127 to 0 dBm."""
    text = _as_text(column)
    if _is_oversized(text).any():
        raise FootfallError(f"wifi_infos has a scan of more than {MAX_APS_IN_SCAN} access points")
    return _entries(text)


def wifi_problems(column: pa.Array | pa.ChunkedArray) -> dict[str, NDArray[np.bool_]]:
    """For each reason to reject a row, which rows have it. An empty scan is no problem."""
    text = _as_text(column)
    is_oversized = _is_oversized(text)
    content = pc.utf8_trim(text, _WHITESPACE + ";")
    is_blank = pc.is_in(pc.ascii_lower(content), pa.array(_NO_SCAN, text.type))
    # One well-formed first entry settles a row, which spares nearly all rows the full parse.
    is_plain = pc.match_substring_regex(content, r"^[\w:.-]{1,32}\|-[0-9]{1,2}\|\w*(;|$)")
    is_settled = pc.or_(is_blank, is_plain).to_numpy(zero_copy_only=False)
    is_unreadable = ~is_settled & ~is_oversized
    doubtful = np.flatnonzero(is_unreadable)
    is_unreadable[doubtful[_entries(text.take(doubtful)).row]] = False
    return {"wifi_unreadable": is_unreadable, "wifi_oversized": is_oversized}


def _as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    text = column.cast(pa.large_string()).fill_null("")
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def _is_oversized(text: pa.Array) -> NDArray[np.bool_]:
    return pc.count_substring(pc.utf8_rtrim(text, ";"), ";").to_numpy() >= MAX_APS_IN_SCAN


def _entries(text: pa.Array) -> Entries:
    entries = pc.split_pattern(text, ";")
    fields = pc.split_pattern(entries.flatten(), "|", max_splits=3)
    field_counts = np.diff(fields.offsets.to_numpy())
    complete = np.flatnonzero(field_counts >= 2)
    first = fields.offsets.to_numpy()[complete]
    has_flag = field_counts[complete] >= 3

    def distinct(positions: NDArray[np.integer]) -> tuple[pa.Array, NDArray[np.int32]]:
        """Values repeat a lot, so only the distinct ones are tidied and read."""
        encoded = fields.values.take(positions).dictionary_encode()
        tidy = pc.ascii_lower(pc.utf8_trim(encoded.dictionary, _WHITESPACE))
        return tidy.cast(pa.string()), encoded.indices.to_numpy()

    spellings, spelling = distinct(first)
    lengths = pc.binary_length(spellings).to_numpy()
    names = spellings.filter((lengths > 0) & (lengths <= MAX_NAME_BYTES)).unique().sort()
    ap = pc.index_in(spellings, names).fill_null(-1).to_numpy()[spelling]

    strengths, strength = distinct(first + 1)
    rssi_dbm = np.array([_dbm(value) for value in strengths.to_pylist()], np.float32)[strength]

    flags, flag = distinct(first[has_flag] + 2)
    is_connected = np.zeros(len(first), np.bool_)
    is_connected[has_flag] = pc.is_in(flags, pa.array(_CONNECTED)).to_numpy(False)[flag]

    kept = (ap >= 0) & (rssi_dbm >= WEAKEST_DBM) & (rssi_dbm <= 0)
    row = pc.list_parent_indices(entries).to_numpy()[complete]
    return Entries(row[kept], names, ap[kept], rssi_dbm[kept], is_connected[kept])


def _dbm(value: str) -> float:
    return float(value.replace(",", ".")) if _NUMBER.fullmatch(value) else np.nan
