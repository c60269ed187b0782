"""Floors as files name them: numbers, labels such as `B1`, and a positioning system's own ids."""

import re
import unicodedata
import zlib
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import FootfallError
from .values import on_distinct

FIRST_ID_NUMBER = 1000
"""A floor that is named by an id gets a number from here up, the same in every file."""
_ID_NUMBERS = 31_000
_MOST_FLOORS_IN_RANGE = 20

_GROUND = ("G", "GF", "G/F", "GROUND", "GROUND FLOOR", "EG")
_NUMBERED = re.compile(
    r"(?:(?:(B|BASEMENT)|F|FL|FLOOR|L|LV|LVL|LEVEL|OG)[ _]?)?([+-]?\d{1,3})(?:[.,]0*)?"
    r"(?:ST|ND|RD|TH)? ?(?:/?F|FLOOR|OG|层|楼)?"
)
_ID = re.compile(r"\d{4,}|(?=.*\d)[\w-]{5,}|.+>.+")
# `0,5` is a landing between floors.
_LIST_MARK = re.compile(r"\s*(?:[;/&+|]|,(?!5$)| AND )\s*")
_RANGE = re.compile(r"(.+?) ?(?:[-\u2013~]|TO) ?(.+)")


def parse_floors(column: pa.Array, labels: Mapping[str, int]) -> pa.Array:
    """`1`, `1.0`, `F1`, `1F` and `L1` are 1; `G` is 0; `B1` is -1. `labels` come first."""
    known = {label.upper(): number for label, number in labels.items()}

    def parse(distinct: pa.Array) -> pa.Array:
        numbers, ids = [], dict[int, str]()
        for label in pc.utf8_upper(distinct.cast(pa.string())).fill_null("").to_pylist():
            number = _number_of(label)
            # Where a site numbers its floors itself, an id that it doesn't list is a mistake.
            if number is None and not known and _ID.fullmatch(label):
                number = FIRST_ID_NUMBER + zlib.crc32(label.encode()) % _ID_NUMBERS
                if ids.setdefault(number, label) != label:
                    raise FootfallError("its floors' ids need numbers. Give them in input.floors")
            numbers.append(known.get(label, known.get(str(number), number)))
        return pa.array(numbers, pa.int16())

    return on_distinct(column, parse)


def split_floors(column: pa.Array, labels: Mapping[str, int]) -> pa.Array:
    """A list of labels for each row, with several for `1;2`, `1, 2` or `B1-F2`."""
    known = {label.upper() for label in labels}

    def split(label: str) -> list[str]:
        if label in known or _number_of(label) is not None:
            return [label]
        if len(parts := _LIST_MARK.split(label)) > 1:
            each = (floor for part in parts for floor in split(part))
            return [f for f in each if f in known or _number_of(f) is not None] or [label]
        ends = _RANGE.fullmatch(label)
        low, high = map(_number_of, ends.groups()) if ends else (None, None)
        if (
            ends is None
            or low is None
            or high is None
            or not 0 < high - low < _MOST_FLOORS_IN_RANGE
        ):
            return [label]
        return [ends[1], *map(str, range(low + 1, high)), ends[2]]

    spellings = column.cast(pa.string()).to_pylist()
    floors = [split(label.upper()) if label else [None] for label in spellings]
    return pa.array(floors, pa.list_(pa.string()))


def floor_in_name(name: str) -> str | None:
    """The floor that the name of a layer, sheet or file ends in, as `shops_L2` does."""
    found = re.search(r"(?:^|[ _-])((?:FLOOR|LEVEL|[BFL])[ _]?-?\d{1,2}|\d{1,2}F)$", name.upper())
    # In a name, the hyphen of `floor-1` is no minus.
    return found and re.sub(r"(?<=[A-Z])-", "", found[1])


def _number_of(label: str) -> int | None:
    if label in _GROUND:
        return 0
    match = _NUMBERED.fullmatch(unicodedata.normalize("NFKC", label).replace("\u2212", "-"))
    return match and (-abs(int(match[2])) if match[1] else int(match[2]))
