"""Ids, numbers and floors as files spell them. What can't be read comes back null."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ..errors import FootfallError

MAX_ID_BYTES = 256
_ABSENT = pa.array(["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-"])
_LOST_DIGITS = "ids were saved as floating-point numbers, and lost digits. Export them as text"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_MAC_ADDRESS = r"^[0-9A-Fa-f]{2}([:-][0-9A-Fa-f]{2}){5}$"
_FLOOR = re.compile(r"(?:(B|F|L|FLOOR|LEVEL)[ _]?)?([+-]?\d{1,3})(?:[.,]0*)?(?:F|层|楼)?")


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type)


def unwrap(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One plain array, with text trimmed and empty text as null."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.large_string(), pa.string_view(), pa.null()):
        column = column.cast(pa.string())
    if not is_text(column):
        return column
    column = pc.utf8_trim_whitespace(column)
    is_empty = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(is_empty, None, column) if is_empty.true_count else column


def is_absent(column: pa.Array) -> pa.Array:
    """Where a value says that there is none, as opposed to being unreadable."""
    if is_text(column):
        return pc.is_in(pc.utf8_lower(column.fill_null("")), _ABSENT)
    return column.is_null(nan_is_null=True)


def on_distinct(column: pa.Array, parse: Callable[[pa.Array], pa.Array]) -> pa.Array:
    encoded = column.dictionary_encode()
    return parse(encoded.dictionary).take(encoded.indices)


def parse_text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        # pandas turns whole-number ids into floats when one is missing.
        column = pc.if_else(pc.is_nan(column), None, column)
        if (pc.max(pc.abs(column)).as_py() or 0) > 2**53:
            raise FootfallError(_LOST_DIGITS)
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    return column.cast(pa.string())


def parse_ids(column: pa.Array) -> pa.Array:
    ids = parse_text(column)
    if len(ids) > ids.null_count and b"." in ids.buffers()[2].to_pybytes():
        if pc.match_substring_regex(ids, r"^\d\.\d+E\+\d\d$").true_count:
            raise FootfallError(_LOST_DIGITS)
        ids = pc.replace_substring_regex(ids, r"^(\d+)\.0$", r"\1")
    is_too_long = pc.greater(pc.binary_length(ids), MAX_ID_BYTES)
    return pc.if_else(is_too_long, None, ids) if is_too_long.true_count else ids


def normalise_visitors(ids: pa.Array) -> pa.Array:
    """MAC addresses in lower case, so that a phone is one visitor however it is spelt."""
    if not pc.equal(pc.binary_length(ids), 17).true_count:
        return ids
    lowered = pc.ascii_lower(ids)
    if lowered.equals(ids):
        return ids
    is_address = on_distinct(ids, lambda text: pc.match_substring_regex(text, _MAC_ADDRESS))
    return pc.if_else(is_address, lowered, ids)


def parse_numbers(column: pa.Array, decimal_comma: bool | None, delimiter: str) -> pa.Array:
    try:
        if is_text(column) and decimal_comma:
            raise pa.ArrowInvalid
        numbers = column.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        text = pc.replace_substring(pc.utf8_normalize(column, "NFKC"), "\u2212", "-")
        if pc.match_substring_regex(text, r"\d[ '\x{2019}]\d").true_count:
            text = pc.replace_substring_regex(text, r"[ '\x{2019}](\d{3})", r"\1")
        if decimal_comma is None:
            decimal_comma = _has_decimal_commas(text, delimiter)
        grouping = r"\." if decimal_comma else ","
        is_grouped = pc.match_substring_regex(
            text, rf"^[+-]?[1-9]\d{{0,2}}({grouping}\d{{3}})+(\D|$)"
        )
        if is_grouped.true_count:
            text = pc.if_else(is_grouped, pc.replace_substring(text, grouping[-1], ""), text)
        if decimal_comma:
            text = pc.replace_substring(text, ",", ".")
        numbers = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None).cast(pa.float64())
    is_finite = pc.is_finite(numbers)
    return pc.if_else(is_finite, numbers, None) if is_finite.false_count else numbers


def _has_decimal_commas(text: pa.Array, delimiter: str) -> bool:
    open_pattern = r"^[+-]?[1-9]\d{0,2},\d{3}$"
    is_open = pc.match_substring_regex(text, open_pattern)
    with_comma = (
        pc.match_substring_regex(text, r"^[+-]?[\d.]*,\d+$").true_count - is_open.true_count
    )
    with_point = pc.match_substring_regex(text, r"^[+-]?[\d,]*\.\d+$|,\d{3},\d{3}$").true_count
    if with_comma or with_point or not is_open.true_count:
        return with_comma > with_point
    if delimiter == ";":
        return True
    raise FootfallError(
        f"the comma in '{text.filter(is_open)[0]}' may be a decimal mark or group thousands. "
        "Set input.decimal_comma"
    )


def parse_floors(column: pa.Array, labels: Mapping[str, int]) -> pa.Array:
    """`1`, `1.0`, `F1`, `1F` and `L1` are 1; `G` is 0; `B1` is -1."""
    known = {"G": 0, "GF": 0} | {label.upper(): number for label, number in labels.items()}

    def number_of(label: str) -> int | None:
        if label in known:
            return known[label]
        match = _FLOOR.fullmatch(label)
        if match is None:
            return None
        number = -int(match[2]) if match[1] == "B" else int(match[2])
        return known.get(str(number), number)

    def parse(distinct: pa.Array) -> pa.Array:
        spellings = distinct.cast(pa.string()).to_pylist()
        return pa.array([number_of(label.upper()) for label in spellings], pa.int16())

    return on_distinct(column, parse)


def parse_geometries(column: pa.Array) -> pa.Array:
    """WKB in two dimensions."""
    parse = shapely.from_wkt if is_text(column) else shapely.from_wkb
    geometries = parse(column.to_numpy(zero_copy_only=False), on_invalid="fix")
    return pa.array(shapely.to_wkb(geometries, output_dimension=2), pa.binary())
