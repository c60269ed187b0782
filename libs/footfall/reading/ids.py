"""Ids as files spell them, and the one spelling of MAC addresses."""

import re
from collections.abc import Iterable
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from ..clock import Column
from ..errors import FootfallError
from .values import has_byte, nulled, parse_text, unwrap

MAX_ID_BYTES = 256
_LOST_DIGITS = (
    "ids were rounded to floating-point numbers or E-notation, and lost digits. Export them as text"
)
# Java writes no plus, and only from 1.0E7 up. So `1.1E2` is a unit's number, and `2e10` a hash.
_E_NOTATION = r"^\d(([.,]\d+)?[eE]\+0?\d\d?|[.,]\d+[eE](0?[7-9]|[1-9]\d))$"
_COMMENT = r"(^|\s)#(\s.*|$)"
_UUID = r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"

_OCTETS = r"H{1,2}(:H{1,2}){5}|H{2}([-._ ]H{2}){5}|H{4}(\.H{4}){2}"
_GROUPS = r"H{1,2}(-H{1,2}){5}|H{4}([-:]H{4}){2}|H{6}[-:]H{6}"
_ANY_ADDRESS = f"^({_OCTETS}|{_GROUPS}|H{{12}})$".replace("H", "[0-9a-fA-F]")
_SURE_ADDRESS = f"^({_OCTETS})$|[a-fA-F].*[-:]|[-:].*[a-fA-F]".replace("H", "[0-9a-fA-F]")
# What is reported where a phone withholds its address or its advertising id.
PLACEHOLDERS = pa.array(
    [
        *("00:00:00:00:00:00", "02:00:00:00:00:00", "ff:ff:ff:ff:ff:ff"),
        *("000000000000", "020000000000", "ffffffffffff", "00000000-0000-0000-0000-000000000000"),
        *("unknown", "<unknown>", "(unknown)", "anonymous", "missing", "-1"),
    ]
)


def parse_ids(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        largest_exact = 2**53 if column.type == pa.float64() else 2**24
        if (pc.max(pc.abs(column)).as_py() or 0) > largest_exact:
            raise FootfallError(_LOST_DIGITS)
    ids = parse_text(column)
    if any(has_byte(ids, mark) for mark in (b".", b",", b"+")):
        is_number = pc.match_substring_regex(ids, _E_NOTATION).fill_null(False)
        if is_number.true_count:
            in_full = map(_in_full, ids.filter(is_number).to_pylist())
            ids = pc.replace_with_mask(ids, is_number, pa.array(in_full, pa.string()))
        ids = _without_zero_decimals(ids)
    return nulled(ids, pc.greater(pc.binary_length(ids), MAX_ID_BYTES))


def _without_zero_decimals(ids: pa.Array) -> pa.Array:
    """`1.000` and `1,000` may be a thousand, unless every id ends so."""
    if not (has_byte(ids, b".") or has_byte(ids, b",")):
        return ids
    is_decimal = not pc.match_substring_regex(ids, r"[.,]000$").false_count
    zeros = "0+" if is_decimal else "(00?|0{4,})"
    return pc.replace_substring_regex(ids, rf"^(\d+)[.,]{zeros}$", r"\1")


def _in_full(text: str) -> str:
    """R writes 100000 as `1e+05`, and Java all but trailing zeros. Spreadsheets round."""
    number = Decimal(text.replace(",", "."))
    shown, needed = len(number.as_tuple().digits), number.adjusted() + 1
    is_round = shown <= 2 and needed < (10 if "e" in text else 7)
    if needed > 15 or not (shown >= needed or is_round or (shown > 8 and "+" not in text)):
        raise FootfallError(_LOST_DIGITS)
    return f"{number.normalize():f}"


def address_keys(ids: pa.Array) -> pa.Array:
    """All that may be a MAC address as `02:5a:c4:10:9e:b1`, and other ids as they are."""
    return _respelt(ids, pc.match_substring_regex(ids, _ANY_ADDRESS))


def spell_visitors(ids: pa.Array) -> pa.Array:
    """Only sure addresses are respelt: twelve digits alone may be a hash or a customer's number."""
    if _has_separators(ids):
        is_address = pc.match_substring_regex(ids, _ANY_ADDRESS)
        if is_address.true_count:
            ids = _respelt(ids, pc.and_(is_address, pc.match_substring_regex(ids, _SURE_ADDRESS)))
    return nulled(ids, pc.is_in(pc.ascii_lower(ids), PLACEHOLDERS))


def _has_separators(ids: pa.Array) -> bool:
    return any(has_byte(ids, mark) for mark in (b":", b"-", b".", b" ", b"_"))


def _respelt(ids: pa.Array, is_address: pa.Array) -> pa.Array:
    if not is_address.true_count:
        return ids
    is_spelt = pc.match_substring_regex(ids, r"^[0-9a-f]{2}(:[0-9a-f]{2}){5}$")
    is_other = pc.and_not(is_address, is_spelt).fill_null(False)
    padded = pc.replace_substring_regex(pc.ascii_lower(ids.filter(is_other)), r"\b(\w)\b", r"0\1")
    digits = pc.replace_substring_regex(padded, "[^0-9a-f]", "")
    octets = (pc.utf8_slice_codeunits(digits, start, start + 2) for start in range(0, 12, 2))
    respelt = pc.binary_join_element_wise(*octets, pa.scalar(":", ids.type))
    return pc.replace_with_mask(ids, is_other, respelt)


def with_one_id_each(rows: pa.Table) -> pa.Table:
    """For rows from many files, some of them stored by a release that kept their spellings.

    An id that only may be an address is respelt too, where the rows also have it spelt otherwise.
    """
    for name, respell in (("user_id", _one_id_each), ("shop_id", _without_zero_decimals)):
        if name in rows.column_names:
            given = pc.unique(rows[name]).cast(pa.string()).drop_null()
            if not (spelt := respell(given)).equals(given):
                ids = spelt.take(pc.index_in(rows[name], given))
                rows = rows.set_column(rows.column_names.index(name), name, ids)
    return rows


def _one_id_each(distinct: pa.Array) -> pa.Array:
    spelt = spell_visitors(_without_zero_decimals(parse_text(distinct)))
    # Without separators, only letter case can spell one address in two ways.
    is_one_case = any(case(spelt).equals(spelt) for case in (pc.ascii_lower, pc.ascii_upper))
    if is_one_case and not _has_separators(spelt):
        return spelt
    keys = address_keys(spelt)
    counts = pc.value_counts(keys)
    shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    return pc.if_else(pc.is_in(keys, shared), keys, spelt)


def mixes_spellings(user_ids: Column) -> bool:
    """Whether MAC addresses are written in more than one way."""
    ids = pc.unique(user_ids)
    ids = ids.filter(pc.match_substring_regex(ids, _ANY_ADDRESS))
    upper, lower = (ids.filter(pc.match_substring_regex(ids, case)) for case in ("[A-F]", "[a-f]"))
    forms = pc.replace_substring_regex(pa.concat_arrays([upper, lower]), "[0-9a-fA-F]", "0")
    return bool(len(upper) and len(lower)) or len(forms.unique()) > 1


def listed_shops(lines: Iterable[str]) -> list[str]:
    """Each line and each of its cells, outside any comment, spelt as ids are in tables."""
    entries = (re.sub(_COMMENT, "", line) for line in lines)
    cells = (cell for entry in entries for cell in (entry, *re.split(r"[,;\t]", entry)))
    return spell_shops([cell.strip().strip('"') for cell in cells])


def spell_shops(ids: Iterable[str]) -> list[str]:
    return parse_ids(unwrap(pa.array(ids, pa.string()))).drop_null().unique().to_pylist()


def listed_visitors(lines: Iterable[str], may_have_cells: bool = True) -> list[str]:
    """The `address_keys` of each line's id, first cell and addresses, outside any comment."""
    ids = []
    for line in lines:
        entry = re.sub(_COMMENT, "", line).strip()
        words = re.split(r"""[\s,;"']+""", entry)
        cells = (entry, re.split(r"[,;\t]", entry)[0]) if may_have_cells else (entry,)
        ids += [cell.strip().strip("\"'") for cell in cells]
        ids += [word for word in words if re.match(_ANY_ADDRESS, word)]
        for word in (word for word in words if re.match(_UUID, word)):
            ids += [word.lower(), word.upper()]
    listed = parse_ids(unwrap(pa.array(ids, pa.string())))
    return sorted(address_keys(listed).drop_null().unique().to_pylist())
