"""Times and dates as files spell them. What can't be read comes back null."""

from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..clock import SiteClock, microseconds
from ..errors import FootfallError
from ..tables import INSTANT
from .values import is_text, on_distinct

EARLIEST = datetime(1980, 1, 1, tzinfo=UTC)
LATEST = datetime(2100, 1, 1, tzinfo=UTC)
_WALL_TIME = pa.timestamp("us")
_OFFSET = r"\d:\d\d.*(?:Z|[+-]\d\d(?::?\d\d)?)$|T\d{6}.*(?:Z|[+-]\d{4})$"
_YEAR_LAST = (
    r"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)(?P<rest>$|[ T,].*)"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# What dateutil may see: a whole date, so that it fills in nothing from today, and no zone name.
_SPELT_OUT = (
    rf"(?i)^(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?"
    rf"|\d\d?[-. ]+{_MONTH}[-,. ]+(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}\.? \d\d?,? \d{{4}})(?:[ T,]+\d\d?:[\d:.]+ ?(?:[ap]m)? ?(?:Z|[+-][\d:]+)?)?$"
)


def parse_times(column: pa.Array, clock: SiteClock, day_first: bool | None) -> pa.Array:
    """UTC instants. A wall time that a clock change skips or repeats has the offset from before."""
    if is_text(column):
        instants = _from_text(column, clock, day_first)
    elif pa.types.is_timestamp(column.type) and column.type.tz:
        instants = column.cast(INSTANT, safe=False)
    elif pa.types.is_temporal(column.type):
        instants = _from_wall_times(column.cast(_WALL_TIME, safe=False), clock)
    else:
        instants = _from_numbers(column.cast(pa.float64(), safe=False), clock)
    is_plausible = pc.and_(pc.greater_equal(instants, EARLIEST), pc.less(instants, LATEST))
    return pc.if_else(is_plausible, instants, None) if is_plausible.false_count else instants


def parse_dates(column: pa.Array, day_first: bool | None) -> pa.Array:
    if not pa.types.is_temporal(column.type):
        column = column.cast(pa.string())
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.date32())
        # Databases write "no end" as the year 9999, which pandas can't hold.
        within_reach = pc.replace_substring(column, "9999", "2099")
        column = _from_spellings(within_reach, SiteClock("UTC"), day_first)
    return column.cast(pa.date32(), safe=False)


def _from_text(text: pa.Array, clock: SiteClock, day_first: bool | None) -> pa.Array:
    # A cast that fails is slow, so a few rows try each first.
    for target in (_WALL_TIME, INSTANT, pa.float64()):
        with suppress(pa.ArrowInvalid):
            text.slice(0, 8).cast(target)
            return parse_times(text.cast(target), clock, day_first)
    return on_distinct(text, lambda distinct: _from_spellings(distinct, clock, day_first))


def _from_spellings(text: pa.Array, clock: SiteClock, day_first: bool | None) -> pa.Array:
    is_number = pc.match_substring_regex(text, r"^\d{9,}([.,]\d+)?$")
    numbers = pc.replace_substring(pc.if_else(is_number, text, None), ",", ".").cast(pa.float64())
    for pattern, replacement in (
        (r" ?(UTC|GMT)$", "Z"),
        (r"(:\d\d),(\d)", r"\1.\2"),
        (r"^(\d{4})年(\d\d?)月(\d\d?)日 *", r"\1-\2-\3 "),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    spellings = _year_first(text.to_pandas().fillna("").str.strip(), day_first)

    has_date = spellings.str.match(r"\d{4}[-/.]\d\d?[-/.]\d|\d{8}(?:$|[ T])")
    parsed = pd.to_datetime(spellings.where(has_date), format="ISO8601", utc=True, errors="coerce")
    if (unread := parsed.isna() & spellings.str.match(_SPELT_OUT)).any():
        parsed[unread] = pd.to_datetime(
            spellings[unread], format="mixed", utc=True, errors="coerce"
        )
    as_utc = pa.array(parsed).cast(INSTANT, safe=False)
    has_offset = pa.array(spellings.str.contains(_OFFSET), pa.bool_())
    written = pc.if_else(has_offset, as_utc, _from_wall_times(as_utc.cast(_WALL_TIME), clock))
    return pc.coalesce(written, _from_numbers(numbers, clock))


def _year_first(spellings: pd.Series, day_first: bool | None) -> pd.Series:
    parts = spellings.str.extract(_YEAR_LAST).dropna()
    if parts.empty:
        return spellings
    if day_first is None:
        first, second = parts["first"].astype(int), parts["second"].astype(int)
        says_day_first = (first > 12).any() or (parts["mark"] == ".").all()
        if says_day_first == (second > 12).any() and (first != second).any():
            raise FootfallError(
                f"'{spellings[(first != second).idxmax()]}' may have the day or the month first. "
                "Set input.day_first"
            )
        day_first = bool(says_day_first)
    day, month = ("first", "second") if day_first else ("second", "first")
    year = parts["year"].where(parts["year"].str.len() == 4, "20" + parts["year"])
    rewritten = year + "-" + parts[month] + "-" + parts[day] + parts["rest"].str.lstrip(",")
    return rewritten.reindex(spellings.index).fillna(spellings)


def _from_numbers(numbers: pa.Array, clock: SiteClock) -> pa.Array:
    """Unix time in s, ms, µs or ns, or YYYYMMDDhhmmss: from 1980 to 2099 these don't overlap."""
    values = numbers.to_numpy(zero_copy_only=False)
    to_us = np.select([values < 1e11, values < 1e14, values < 1e17], [1e6, 1e3, 1.0], 1e-3)
    instants_us = np.round(values * to_us)
    is_unix = (instants_us > 0) & (instants_us < 1e16)
    instants = pa.array(np.where(is_unix, instants_us, 0).astype(np.int64), INSTANT, ~is_unix)
    is_compact = (values >= 1.98e13) & (values < 2.1e13)
    if not is_compact.any():
        return instants
    digits = pa.array(np.where(is_compact, values, 0).astype(np.int64)).cast(pa.string())
    wall_times = pc.strptime(digits, "%Y%m%d%H%M%S", "us", error_is_null=True)
    return pc.if_else(is_compact, _from_wall_times(wall_times, clock), instants)


def _from_wall_times(wall_times: pa.Array, clock: SiteClock) -> pa.Array:
    wall_us = microseconds(wall_times.fill_null(pc.min(wall_times).as_py() or EARLIEST))
    is_null = wall_times.is_null().to_numpy(False) if wall_times.null_count else None
    return pa.array(clock.instants_us(wall_us), INSTANT, is_null)
