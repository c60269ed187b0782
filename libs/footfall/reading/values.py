"""Text and numbers as files spell them. What can't be read comes back null."""

import json
from collections.abc import Callable
from contextlib import suppress
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from ..clock import Column
from ..errors import FootfallError

NULL_MARKERS = (
    *("", "-", "na", "n/a", "<na>", "nan", "nat", "null", "(null)", "<null>", "[null]", "\\n"),
    *("none", "nil", "<nil>", "undefined", "#n/a", "#value!", "#ref!", "#name?", "#null!"),
    *("#div/0!", "#num!", "#nv", "#n/d", "0000-00-00", "0000-00-00 00:00:00"),
    *("--", "?", ".", "''", "n.a.", "(blank)", "(empty)", "(none)", "<none>", "(not set)"),
)
"""What databases, spreadsheets and programs write for "no value", in lower case."""
# So spelt, these are names, and no program's word for "no value".
_NAMES = pa.array(["Na", "Nan", "Nat", "Nil"])
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type)


def is_list(data_type: pa.DataType) -> bool:
    return isinstance(data_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and (
        not pa.types.is_map(data_type)
    )


def has_byte(text: pa.Array, byte: bytes) -> bool:
    """A quick look, to spare clean text the patterns. It may also see a slice's neighbours."""
    content = memoryview(text.buffers()[2] or b"")
    # Small copies stay in the processor's cache.
    return any(byte in bytes(content[at : at + 65536]) for at in range(0, len(content), 65536))


def nulled(column: pa.Array, is_null: pa.Array) -> pa.Array:
    return pc.if_else(is_null, None, column) if is_null.true_count else column


def on_distinct(column: Column, parse: Callable[[pa.Array], pa.Array]) -> pa.Array:
    encoded = _encoded(column)
    return parse(encoded.dictionary).take(encoded.indices)


def _encoded(column: Column) -> pa.DictionaryArray:
    return _in_one_piece(column).dictionary_encode()


def _in_one_piece(column: Column) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def unwrap(column: Column) -> pa.Array:
    """One plain array, with text trimmed and empty text as null."""
    column = _in_one_piece(column)
    if isinstance(column, pa.UuidArray):
        column = pa.array([each and str(each) for each in column.to_pylist()], pa.string())
    elif isinstance(column, pa.ExtensionArray):
        column = column.storage
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.large_string(), pa.string_view(), pa.null()):
        column = column.cast(pa.string())
    if not is_text(column):
        return column
    column = pc.utf8_trim_whitespace(column)
    return nulled(column, pc.equal(pc.binary_length(column), 0))


def unwrap_distinct(column: Column) -> pa.Array:
    """The same as a dictionary, for ids and labels, which repeat too often to trim each."""
    encoded = _encoded(column)
    distinct, indices = unwrap(encoded.dictionary), encoded.indices
    if distinct.null_count:
        indices = nulled(indices, distinct.is_null().take(indices))
    return pa.DictionaryArray.from_arrays(indices, distinct, safe=False)


def as_plain_values(column: pa.Array) -> pa.Array:
    """Bytes as text, a list of values joined by semicolons, and any other nesting as JSON."""
    if is_list(column.type) and not pa.types.is_nested(column.type.value_type):
        return unwrap(pc.binary_join(column.cast(pa.list_(pa.string())), ";"))
    if pa.types.is_nested(column.type):
        cells = column.to_pylist()
        texts = (cell and json.dumps(cell, default=str, ensure_ascii=False) for cell in cells)
        return pa.array([text or None for text in texts], pa.string())
    if isinstance(column, pa.BinaryArray | pa.LargeBinaryArray | pa.FixedSizeBinaryArray):
        if pa.types.is_decimal(column.type):
            return column
        with suppress(pa.ArrowInvalid):
            return unwrap(column.cast(pa.string()))
        return pa.array(map(_spell_bytes, column.to_pylist()), pa.string())
    return column


def _spell_bytes(content: bytes | None) -> str | None:
    """A UUID, a MAC address or a hash."""
    if content is None:
        return None
    if len(content) == 16:
        return str(UUID(bytes=content))
    return content.hex(":") if len(content) == 6 else content.hex()


def is_absent(column: pa.Array) -> pa.Array:
    """Where a value says that there is none, as opposed to being unreadable."""
    if pa.types.is_dictionary(column.type):
        return on_distinct(column, is_absent).fill_null(True)
    if is_text(column):
        is_marker = pc.is_in(pc.ascii_lower(column.fill_null("")), pa.array(NULL_MARKERS))
        return (
            pc.and_not(is_marker, pc.is_in(column, _NAMES)) if is_marker.true_count else is_marker
        )
    return column.is_null(nan_is_null=True)


def parse_text(column: pa.Array) -> pa.Array:
    # pandas turns whole numbers into floats when one is missing, and databases into decimals.
    column = nulled(column, is_absent(column))
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        with suppress(pa.ArrowInvalid):
            whole = pa.int64() if pa.types.is_floating(column.type) else pa.decimal128(38, 0)
            column = column.cast(whole)
    return column.cast(pa.string())


def cast_if_plain(column: pa.ChunkedArray, target: pa.DataType) -> pa.Array | None:
    """Text that is all plain numbers or ISO times, as most is, needs no tidying first."""
    if column.type == pa.string() and pc.min(pc.binary_length(column)).as_py():
        # A cast that fails is slow, so a few rows try first.
        with suppress(pa.ArrowInvalid):
            column.slice(0, 8).cast(target)
            return _in_one_piece(column.cast(target))
    return None


def parse_numbers(column: pa.Array, decimal_comma: bool | None, delimiter: str) -> pa.Array:
    try:
        if is_text(column) and decimal_comma:
            raise pa.ArrowInvalid
        numbers = column.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        text = pc.replace_substring(pc.utf8_normalize(column, "NFKC"), "\u2212", "-")
        text = pc.replace_substring_regex(text, r"^\p{Sc} ?| ?[\p{Sc}元]$", "")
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
    return nulled(numbers, pc.invert(pc.is_finite(numbers)))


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
