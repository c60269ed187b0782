"""How the `wifi_infos` column is spelt: `bssid|rssi|connected;...`."""

import ast
import json
import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..arrays import offsets_of
from ..errors import FootfallError
from .ids import PLACEHOLDERS, address_keys
from .kinds import AP_READING, PAYMENTS
from .values import NULL_MARKERS, has_byte, nulled

MAX_APS_IN_SCAN = 1000
MAX_NAME_BYTES = 100
WEAKEST_DBM = -127

_NUMBER = re.compile(r"[-+]?[0-9]{1,3}([.,][0-9]*)?")
_CONNECTED = ["true", "1", "t", "yes"]
_NO_SCAN = [*NULL_MARKERS, "[]", "{}"]
_MEMBERS = [
    [re.sub(r"\W", "", name) for name in (part, *PAYMENTS.aliases[part], *more)]
    for part, more in zip(AP_READING, (("mac", "mac address"), (), ()), strict=True)
]
_WHITESPACE = " \t\r\n"
# A name that is an address in the one spelling, or that can't be an address at all.
_TIDY_NAME = r"[0-9a-f]{2}(:[0-9a-f]{2}){5}|[^;|]{1,10}|[^;|]*[g-zG-Z][^;|]*|[^;|_]*_[^;|_]*"
_TIDY_SCAN = rf"^(({_TIDY_NAME})\|-([1-9]\d?|1[01]\d)(\.\d*)?(\|[^;]*)?(;|$))*$"


class Entries(NamedTuple):
    """The readable entries of a column of scans, in the order written."""

    row: NDArray[np.int64]
    names: pa.StringArray
    """The sorted bssids that `ap` counts through, in lower case and as `02:0a:5c:01:7e:04`."""
    ap: NDArray[np.int32]
    rssi_dbm: NDArray[np.float32]
    is_connected: NDArray[np.bool_]


def parse_entries(column: pa.Array | pa.ChunkedArray) -> Entries:
    """Those with a name of up to 100 bytes, and a strength from -127 dBm up to below 0."""
    text = _as_text(column)
    if _is_oversized(text).any():
        raise FootfallError(f"wifi_infos has a scan of more than {MAX_APS_IN_SCAN} access points")
    row, names, ap, rssi_dbm, is_connected = _entries(text)
    is_named = ~pc.is_in(names, PLACEHOLDERS).to_numpy(zero_copy_only=False)
    kept = is_named[ap] & (rssi_dbm < 0)
    return Entries(row[kept], names, ap[kept], rssi_dbm[kept], is_connected[kept])


def tidy_scans(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """With one spelling for each AP, and no readings of 0 dBm or more, which mean "unknown"."""
    return pa.chunked_array(map(_tidy, column.chunks), column.type)


def _tidy(text: pa.Array) -> pa.Array:
    is_tidy = pc.match_substring_regex(text, _TIDY_SCAN).fill_null(True)
    untidy = text.filter(pc.invert(is_tidy))
    row, names, ap, rssi_dbm, is_connected = parse_entries(untidy)
    fields = names.take(ap), pa.array(rssi_dbm), pa.array(is_connected)
    entries = pc.binary_join_element_wise(
        *(field.cast(text.type) for field in fields), pa.scalar("|", text.type)
    )
    offsets = offsets_of(np.bincount(row, minlength=len(untidy)))
    scans = pc.binary_join(pa.ListArray.from_arrays(offsets, entries), pa.scalar(";", text.type))
    scans = nulled(scans, pc.equal(pc.binary_length(scans), 0))
    return pc.replace_with_mask(text, pc.invert(is_tidy), scans)


def in_usual_form(column: pa.Array) -> pa.Array:
    """Of scans with commas between readings, a list of objects, or an object of strengths."""
    text = column.cast(pa.string())
    if has_byte(text, b","):
        text = pc.replace_substring_regex(text, r"(\|[a-zA-Z01]+), ?", r"\1;")
    is_json = pc.or_(pc.starts_with(text, "["), pc.starts_with(text, "{")).fill_null(False)
    if not is_json.true_count:
        return text
    scans = map(_from_json, text.filter(is_json).to_pylist())
    return pc.replace_with_mask(text, is_json, pa.array(scans, pa.string()))


def _from_json(text: str) -> str:
    try:
        # pandas saves a column of lists as Python spells them.
        scan = ast.literal_eval(text) if "'" in text[:3] else json.loads(text)
        entries = scan.items() if isinstance(scan, dict) else scan
        return ";".join(map(_json_entry, entries))
    except ValueError, TypeError, SyntaxError, RecursionError:
        return text


def _json_entry(entry: Any) -> str:
    if isinstance(entry, dict):
        members = {re.sub(r"[\W_]", "", name).lower(): value for name, value in entry.items()}
        entry = [next((members[n] for n in names if n in members), "") for names in _MEMBERS]
    return entry if isinstance(entry, str) else "|".join(map(str, entry))


def wifi_problems(column: pa.Array | pa.ChunkedArray) -> dict[str, NDArray[np.bool_]]:
    """For each reason to reject a row, which rows have it. An empty scan is no problem."""
    text = _as_text(column)
    is_oversized = _is_oversized(text)
    # One well-formed first entry settles a row, which spares nearly all rows the full parse.
    is_plain = pc.match_substring_regex(text, r"^[\w:.-]{1,32}\|-[0-9]{1,2}(\|\w*)?(;|$)")
    is_unreadable = ~is_plain.to_numpy(zero_copy_only=False) & ~is_oversized
    content = pc.ascii_lower(pc.utf8_trim(text.filter(is_unreadable), _WHITESPACE + ";"))
    is_blank = pc.is_in(content, pa.array(_NO_SCAN, text.type)).to_numpy(zero_copy_only=False)
    is_unreadable[is_unreadable] = ~is_blank
    doubtful = np.flatnonzero(is_unreadable)
    is_unreadable[doubtful[_entries(text.take(doubtful)).row]] = False
    return {"wifi_unreadable": is_unreadable, "wifi_oversized": is_oversized}


def _as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    text = column.cast(pa.large_string()).fill_null("")
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def _is_oversized(text: pa.Array) -> NDArray[np.bool_]:
    is_long = pc.binary_length(text).to_numpy() >= MAX_APS_IN_SCAN
    separators = pc.count_substring(pc.utf8_rtrim(text.filter(is_long), ";"), ";")
    is_long[is_long] = separators.to_numpy() >= MAX_APS_IN_SCAN
    return is_long


def _entries(text: pa.Array) -> Entries:
    """The well-formed ones, also those whose strength is unknown."""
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
    spellings = address_keys(spellings)
    lengths = pc.binary_length(spellings).to_numpy()
    names = spellings.filter((lengths > 0) & (lengths <= MAX_NAME_BYTES)).unique().sort()
    ap = pc.index_in(spellings, names).fill_null(-1).to_numpy()[spelling]

    strengths, strength = distinct(first + 1)
    rssi_dbm = np.array([_dbm(value) for value in strengths.to_pylist()], np.float32)[strength]

    flags, flag = distinct(first[has_flag] + 2)
    is_connected = np.zeros(len(first), np.bool_)
    is_connected[has_flag] = pc.is_in(flags, pa.array(_CONNECTED)).to_numpy(False)[flag]

    kept = (ap >= 0) & (rssi_dbm >= WEAKEST_DBM)
    row = pc.list_parent_indices(entries).to_numpy()[complete]
    return Entries(row[kept], names, ap[kept], rssi_dbm[kept], is_connected[kept])


def _dbm(value: str) -> float:
    value = value.removesuffix("dbm").rstrip()
    return float(value.replace(",", ".")) if _NUMBER.fullmatch(value) else np.nan
