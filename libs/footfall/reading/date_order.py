"""Which of the three numbers in a date such as `01/02/27` are its day, month and year."""

from datetime import timedelta
from typing import NamedTuple

import pandas as pd

from ..errors import FootfallError

_NUMERIC_DATE = (
    r"^(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<last>\d{4}|\d\d)(?P<rest>$|[ T,].*)"
)
_YEAR = timedelta(days=365)


class DateOrder(NamedTuple):
    """As the settings state it. None leaves it to the dates."""

    day_first: bool | None = None
    year_first: bool | None = None
    is_of_events: bool = True
    """Events lie in the past, and a file's lie close together. The dates of leases needn't."""


def with_year_first(spellings: pd.Series, order: DateOrder) -> pd.Series:
    parts = spellings.str.extract(_NUMERIC_DATE).dropna()
    if parts.empty:
        return spellings
    is_short = parts["last"].str.len() == 2
    parts["year"] = parts["last"].mask(is_short, "20" + parts["last"])
    rewritten = _as_year_first(parts).where(is_short & _is_year_first(parts, spellings, order))
    if len(others := parts[rewritten.isna()]):
        rewritten = rewritten.fillna(_as_year_last(others, _is_day_first(others, spellings, order)))
    return (rewritten + parts["rest"].str.lstrip(",")).reindex(spellings.index).fillna(spellings)


def _as_year_first(parts: pd.DataFrame) -> pd.Series:
    return "20" + parts["first"] + "-" + parts["second"] + "-" + parts["last"]


def _as_year_last(parts: pd.DataFrame, day_first: bool) -> pd.Series:
    day, month = ("first", "second") if day_first else ("second", "first")
    return parts["year"] + "-" + parts[month] + "-" + parts[day]


def _is_year_first(parts: pd.DataFrame, spellings: pd.Series, order: DateOrder) -> bool:
    if order.year_first is not None or order.day_first is not None:
        return bool(order.year_first)
    dates = parts.drop_duplicates(["first", "second", "last"])
    readings = _as_year_first(dates), _as_year_last(dates, True), _as_year_last(dates, False)
    year_first, *others = (pd.to_datetime(d, format="%Y-%m-%d", errors="coerce") for d in readings)
    year_last = min(others, key=lambda days: days.isna().sum())
    if year_first.isna().any() or year_first.equals(year_last):
        return False
    tomorrow = pd.Timestamp.now() + timedelta(days=1)
    if year_first.max() > tomorrow:
        return False
    if year_last.isna().any() or (order.is_of_events and year_last.max() > tomorrow):
        return True
    first_span, last_span = (days.max() - days.min() for days in (year_first, year_last))
    if order.is_of_events and abs(first_span - last_span) > _YEAR / 2:
        return first_span < last_span
    # The year is usually last, and a file seldom much older than its other reading.
    if year_first.max() < year_last.max() - 2 * _YEAR:
        return False
    raise FootfallError(
        f"'{spellings[dates.index[0]]}' may have the year first or last. Set input.year_first"
    )


def _is_day_first(parts: pd.DataFrame, spellings: pd.Series, order: DateOrder) -> bool:
    if order.day_first is not None:
        return order.day_first
    first, second = parts["first"].astype(int), parts["second"].astype(int)
    says_day_first = (first > 12).any() or (parts["mark"] == ".").all()
    if says_day_first == (second > 12).any() and (first != second).any():
        raise FootfallError(
            f"'{spellings[(first != second).idxmax()]}' may have the day or the month first. "
            "Set input.day_first"
        )
    return bool(says_day_first)
