"""Times and dates as files spell them. What can't be read comes back null."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..clock import DAY_US, SiteClock, microseconds
from ..errors import FootfallError
from ..hours import DAY_S
from ..tables import INSTANT
from .date_order import DateOrder, with_year_first
from .values import has_byte, is_text, nulled, on_distinct

EARLIEST = datetime(1980, 1, 1, tzinfo=UTC)
LATEST = datetime(2100, 1, 1, tzinfo=UTC)
_WALL_TIME = pa.timestamp("us")
_ROUNDED = (
    "its times were rounded, as by a spreadsheet's E-notation, and lost digits. "
    "Export them again, as text or with all their digits"
)
# Fewer times than this may all be round by chance.
_LEAST_ROUNDED_TIMES = 20
# Midnight in any zone, and a Unix time of six digits, are multiples of 100 s.
_ROUND_US = 100_000_000
# A spreadsheet counts days from 1899-12-30.
_SERIAL_OF_1970, _SERIAL_OF_1980, _SERIAL_OF_2100 = 25_569, 29_221, 73_051
_LONGEST_SERIAL_SPAN_DAYS = 3660

_OFFSET = r"\d:\d\d.*(?:Z|[+-]\d\d(?::?\d\d)?)$|T\d{6}.*(?:Z|[+-]\d{4})$"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# What dateutil may see: a whole date, so that it fills in nothing from today, and no zone name.
_SPELT_OUT = (
    rf"(?i)^(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?"
    rf"|\d\d?[-./ ]+{_MONTH}[-,./ ]+(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}\.? \d\d?,? \d{{4}})(?:[ T,]+\d\d?:[\d:.]+ ?(?:[ap]m)? ?(?:Z|[+-][\d:]+)?)?$"
)
# In this order, these bring other spellings to those above, or to ISO 8601.
_REWRITES = (
    (r"[\s\x{a0}\x{202f}]+", " "),
    (r"^/Date\((\d+)([+-]\d{4})?\)/$", r"\1"),  # .NET's JSON
    (r'^\{"\$date": ?"?([^"{]+)"?\}$', r"\1"),  # MongoDB's JSON
    (r"^(\w{3} (?:\w{3} \d\d?|\d\d? \w{3})) (\d\d:.*) (\d{4})$", r"\1 \3 \2"),  # the year last
    (r"(\dZ|[+-]\d\d:?\d\d) ?(\[.*\]|\(.*\)|[A-Z]{3,5})$", r"\1"),  # a zone's name as well
    (r" ?(UTC|GMT)([+-])(\d)(:\d\d)?$", r"\20\3\4"),
    (r" ?(UTC|GMT)([+-])", r"\2"),
    (r" ?(UTC|GMT)$", "Z"),
    (r"^(\d\d)/?([A-Za-z]{3})/?(\d{4}):", r"\1 \2 \3 "),  # web servers' logs, and SAS
    (r" at (\d)", r" \1"),
    (r"^(\d{4})年(\d\d?)月(\d\d?)日 *", r"\1-\2-\3 "),
    (r"(\d\d?)[时時](\d\d?)分(\d\d?)秒", r"\1:\2:\3"),
    (r"上午 ?(.*)", r"\1 AM"),
    (r"下午 ?(.*)", r"\1 PM"),
    (r"^(\S{6,11})[ T_](\d\d?)[-.](\d\d)[-.](\d\d)", r"\1 \2:\3:\4"),
    (r"( \d\d?:\d\d:\d\d|T\d\d:\d\d:\d\d)[,:](\d)", r"\1.\2"),
    (r"^(\d{8}) ?(\d\d:|\d{6}$)", r"\1T\2"),
)
_TIME_OF_DAY = r"^\d\d?(:\d\d(:\d\d([.,]\d+)?)?|\.\d\d\.\d\d) ?([AaPp][Mm])? ?(Z|[+-][\d:]+)?$"
# Databases and spreadsheets keep a time of day as a time on their first day.
_FIRST_DAY = r"^(1899-12-3[01]|1900-01-01|1904-01-01|1970-01-01|0 days)[ T]"


def parse_times(column: pa.Array, clock: SiteClock, order: DateOrder) -> pa.Array:
    """UTC instants. A wall time that a clock change skips or repeats has the offset from before."""
    if is_text(column):
        instants = _from_text(column, clock, order)
    elif pa.types.is_timestamp(column.type) and column.type.tz:
        instants = column.cast(INSTANT, safe=False)
    elif pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        instants = _from_wall_times(column.cast(_WALL_TIME, safe=False), clock)
    elif pa.types.is_temporal(column.type):
        instants = pa.nulls(len(column), INSTANT)
    elif column.type == pa.float32():
        raise FootfallError(_ROUNDED)
    else:
        instants = _from_numbers(column.cast(pa.float64(), safe=False), clock)
    return nulled(instants, pc.or_(pc.less(instants, EARLIEST), pc.greater_equal(instants, LATEST)))


def parse_dates(column: pa.Array, order: DateOrder) -> pa.Array:
    if pa.types.is_temporal(column.type):
        return column.cast(pa.date32(), safe=False)

    def parse(text: pa.Array) -> pa.Array:
        # The day as it is written, whatever the offset of its time.
        text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d)[ T].*", r"\1")
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.date32())
        is_serial = pc.match_substring_regex(text, r"^[3-6]\d{4}$")
        days = pc.subtract(pc.if_else(is_serial, text, None).cast(pa.int32()), _SERIAL_OF_1970)
        # Databases write "no end" as the year 9999, which pandas can't hold.
        within_reach = pc.replace_substring(nulled(text, is_serial), "9999", "2099")
        written = _from_spellings(within_reach, SiteClock("UTC"), order)
        return pc.coalesce(days.cast(pa.int32()).cast(pa.date32()), written.cast(pa.date32()))

    return on_distinct(column.cast(pa.string()), parse)


def with_dates(times: pa.Array, dates: pa.Array, order: DateOrder) -> pa.Array:
    """Times of day as text with their dates. Whole times stay as they are."""
    if not are_times_of_day(times):
        return times
    days = parse_dates(dates, order).cast(pa.string())
    joined = pc.binary_join_element_wise(days, on_distinct(times, _times_of_day), " ")
    return pc.coalesce(joined, times.cast(pa.string()))


def are_times_of_day(times: pa.Array) -> bool:
    return _times_of_day(times.drop_null()[:100]).is_valid().true_count > 0


def refuse_piled_up(user_ids: pa.Array, instants: pa.Array) -> None:
    """Dates alone, or rounded numbers, put all of a phone's points at a few round instants."""
    for times in (instants[:8], instants):
        if (times.drop_null().cast(pa.int64()).to_numpy() % _ROUND_US).any():
            return
    points = pa.table({"user_id": user_ids, "time": instants}).drop_null()
    distinct = points.group_by(points.column_names).aggregate([])
    if len(points) > _LEAST_ROUNDED_TIMES * len(distinct):
        raise FootfallError(
            "its times are dates alone, or were rounded and lost digits. Export them again, "
            "or name the columns for `date` and `time` under [input.columns.points]"
        )


def _times_of_day(column: pa.Array) -> pa.Array:
    """As text; null where a value is something else."""
    if pa.types.is_duration(column.type):
        column = column.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(_WALL_TIME)
    text = pc.replace_substring_regex(column.cast(pa.string()), _FIRST_DAY, "")
    text = pc.replace_substring_regex(text, r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3")
    is_share = pc.match_substring_regex(text, r"^0([.,]\d+)?$")
    shares = pc.replace_substring(pc.if_else(is_share, text, None), ",", ".").cast(pa.float64())
    shares_us = _days_as_us(shares.fill_null(0).to_numpy())
    of_shares = pa.array(np.minimum(shares_us, DAY_US - 1), pa.time64("us")).cast(pa.string())
    is_written = pc.match_substring_regex(text, _TIME_OF_DAY)
    return pc.if_else(is_share, of_shares, pc.if_else(is_written, text, None))


def _from_text(text: pa.Array, clock: SiteClock, order: DateOrder) -> pa.Array:
    # A cast that fails is slow, so a few rows try each first.
    for target in (_WALL_TIME, INSTANT):
        with suppress(pa.ArrowInvalid):
            text.slice(0, 8).cast(target)
            return parse_times(text.cast(target), clock, order)
    if has_byte(text, b"E") or has_byte(text, b"e"):
        _refuse_e_notation(text)
    with suppress(pa.ArrowInvalid):
        pc.replace_substring(text.slice(0, 8), ",", ".").cast(pa.float64())
        numbers = pc.replace_substring(text, ",", ".") if has_byte(text, b",") else text
        return _from_numbers(numbers.cast(pa.float64()), clock)
    return on_distinct(text, lambda distinct: _from_spellings(distinct, clock, order))


def _refuse_e_notation(text: pa.Array) -> None:
    """Other programs write E-notation with all its digits, of which a few times need fewer."""
    by_spreadsheet = pc.match_substring_regex(text, r"^\d([.,]\d{1,5})?E\+\d+$")
    is_short = pc.match_substring_regex(text, r"^\d([.,]\d{1,6})?[eE]\+?\d+$")
    if by_spreadsheet.true_count or is_short.true_count > is_short.false_count:
        raise FootfallError(_ROUNDED)


def _from_spellings(text: pa.Array, clock: SiteClock, order: DateOrder) -> pa.Array:
    # Trino and Presto write the zone's name.
    text = pc.replace_substring_regex(text, rf"(\d) {re.escape(clock.timezone)}$", r"\1")
    for pattern, replacement in _REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    is_number = pc.match_substring_regex(text, r"^\d+([.,]\d+)?([eE]\+?\d\d?)?$")
    numbers = pc.replace_substring(pc.if_else(is_number, text, None), ",", ".").cast(pa.float64())
    spellings = with_year_first(text.to_pandas().fillna("").str.strip(), order)

    # Apart, since pandas gives a time without an offset that of the time before it.
    has_offset = spellings.str.contains(_OFFSET)
    zoned, naive = (_as_utc(spellings.where(each, "")) for each in (has_offset, ~has_offset))
    local = _from_wall_times(naive.cast(_WALL_TIME), clock)
    return pc.coalesce(zoned, local, _from_numbers(numbers, clock))


def _as_utc(spellings: pd.Series) -> pa.Array:
    has_date = spellings.str.match(r"\d{4}[-/.]\d\d?[-/.]\d|\d{8}(?:$|[ T])")
    parsed = pd.to_datetime(spellings.where(has_date), format="ISO8601", utc=True, errors="coerce")
    if (unread := parsed.isna() & spellings.str.match(_SPELT_OUT)).any():
        parsed[unread] = pd.to_datetime(
            spellings[unread], format="mixed", utc=True, errors="coerce"
        )
    return pa.array(parsed).cast(INSTANT, safe=False)


def _from_numbers(numbers: pa.Array, clock: SiteClock) -> pa.Array:
    """Unix time in s to ns, YYYYMMDDhhmmss or a serial: from 1980 to 2099 these don't overlap."""
    values = numbers.to_numpy(zero_copy_only=False)
    to_us = np.select([values < 1e11, values < 1e14, values < 1e17], [1e6, 1e3, 1.0], 1e-3)
    instants_us = np.round(values * to_us)
    # .NET's ticks, which may or may not be UTC, would pass for nanoseconds in 1990.
    is_unix = (instants_us > 1e14) & (instants_us < 1e16) & ((values < 6.3e17) | (values > 6.7e17))
    instants = pa.array(np.where(is_unix, instants_us, 0).astype(np.int64), INSTANT, ~is_unix)
    # Six digits leave steps of 10,000 s.
    if len(values) >= _LEAST_ROUNDED_TIMES and not (instants_us[:8] % 1e10 > 0).any():
        unix_us = instants_us[is_unix]
        if not (unix_us % 1e10).any() and len(np.unique(unix_us)) > 1:
            raise FootfallError(_ROUNDED)
    if (is_compact := (values >= 1.98e13) & (values < 2.1e13)).any():
        if not (values[is_compact] % 1e8).any():
            raise FootfallError(_ROUNDED)
        digits = pa.array(np.where(is_compact, values, 0).astype(np.int64)).cast(pa.string())
        wall_times = pc.strptime(digits, "%Y%m%d%H%M%S", "us", error_is_null=True)
        instants = pc.if_else(is_compact, _from_wall_times(wall_times, clock), instants)
    if (is_serial := _are_serials(values)).any():
        wall_us = _days_as_us(np.where(is_serial, values - _SERIAL_OF_1970, 0))
        of_serials = _from_wall_times(pa.array(wall_us, _WALL_TIME, ~is_serial), clock)
        instants = pc.coalesce(of_serials, instants)
    return instants


def _are_serials(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Seconds since midnight are as large, but whole, or spread as if over decades."""
    is_serial = (values >= _SERIAL_OF_1980) & (values < _SERIAL_OF_2100)
    serials = values[is_serial]
    if not (serials % 1).any() or np.ptp(serials) > _LONGEST_SERIAL_SPAN_DAYS:
        return np.zeros_like(is_serial)
    if len(serials) >= _LEAST_ROUNDED_TIMES and (serials.round(3) == serials).all():
        raise FootfallError(_ROUNDED)
    return is_serial


def _days_as_us(days: NDArray[np.float64]) -> NDArray[np.int64]:
    """To the second where that is what five or six decimals meant, or else to the millisecond."""
    seconds = days * DAY_S
    written = [(seconds.round() / DAY_S).round(decimals) for decimals in (5, 6)]
    is_to_the_second = (np.abs(written - days) < 1e-9).any(axis=0)
    return (
        np.where(is_to_the_second, seconds.round() * 1e3, np.round(seconds * 1e3)).astype(np.int64)
        * 1000
    )


def _from_wall_times(wall_times: pa.Array, clock: SiteClock) -> pa.Array:
    if not wall_times.null_count:
        return pa.array(clock.instants_us(microseconds(wall_times)), INSTANT)
    wall_us = wall_times.cast(pa.int64())
    filled_us = wall_us.fill_null(pc.min(wall_us).as_py() or 0).to_numpy()
    return pa.array(clock.instants_us(filled_us), INSTANT, wall_us.is_null().to_numpy(False))
