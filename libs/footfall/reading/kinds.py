"""The kinds of table that users bring: which columns they need, and the names these go by."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import pyarrow as pa

from .. import tables

TableName = Literal["points", "visits", "payments", "scans", "shops"]
ValueType = Literal["id", "visitor", "text", "time", "date", "number", "floor", "geometry"]

LABELS: tuple[ValueType, ...] = ("id", "visitor", "floor")
"""These have few distinct values, and are read once for each."""

_VALUE_TYPES: dict[pa.DataType, ValueType] = {
    pa.string(): "text",
    tables.INSTANT: "time",
    pa.date32(): "date",
    pa.float64(): "number",
    pa.int16(): "floor",
    pa.binary(): "geometry",
}


@dataclass(frozen=True)
class Kind:
    table: TableName
    """Its name in the `[input]` settings."""
    schema: pa.Schema
    required: tuple[str, ...]
    aliases: dict[str, tuple[str, ...]] = field(default_factory=dict)
    parts: tuple[str, ...] = ()
    """Columns that aren't kept themselves, but go into others, as `date` goes into `time`."""
    is_query: bool = False
    """A query needn't look like the site's files, so it may lack a column that they have."""
    in_path: frozenset[str] = frozenset()
    """The columns that a file needn't have, since its path gives them."""

    @cached_property
    def columns(self) -> dict[str, ValueType]:
        """In the order that the reader returns them: the required ones, then the rest."""
        names = (*self.required, *self.schema.names)
        return {name: _value_type(self.schema.field(name)) for name in names}

    def columns_of(self, *types: ValueType) -> list[str]:
        return [name for name, value_type in self.columns.items() if value_type in types]

    @property
    def needs_value(self) -> set[str]:
        """The columns that a row can't leave empty, if the file has them."""
        if self.table == "payments":
            # Whose payment it was matters little to locate.
            return {*self.required, "row_id"} - {"user_id"}
        return {*self.required, "floor"} if self.table == "points" else set(self.required)

    @property
    def holds_tracks(self) -> bool:
        """Whether it follows phones through the day, and so is worked on visitor by visitor."""
        return self.table in ("points", "scans")

    @property
    def time_column(self) -> str:
        """The column that puts a row in its day; empty for shops."""
        return next((name for name in self.required if self.columns[name] == "time"), "")


def _value_type(column: pa.Field) -> ValueType:
    if column.name == "user_id":
        return "visitor"
    return "id" if column.name.endswith("_id") else _VALUE_TYPES[column.type]


def _without(schema: pa.Schema, *names: str) -> pa.Schema:
    return pa.schema(column for column in schema if column.name not in names)


_TRIP_ID = tables.VISITS.field("trip_id")
_TIME = ("time", "date and time", "datetime", "timestamp", "time of day", "event time")
_DATE: dict[str, tuple[str, ...]] = {"date": ("day", "dt", "event date", "visit date", "日期")}
_LONGITUDE = ("longitude", "lon", "lng")
_LATITUDE = ("latitude", "lat")
_FIX = {"longitude": _LONGITUDE, "latitude": _LATITUDE}
_FLOOR = ("floor id", "floor number", "floor no", "floor name", "storey", "level")
AP_READING = ("bssid", "rssi", "connected")
"""The parts of `wifi_infos`, in a file with a row for each AP."""

POINTS = Kind(
    "points",
    tables.POINTS,
    required=("user_id", "time", "x", "y"),
    aliases={
        "time": _TIME,
        "x": ("x (m)", *_LONGITUDE),
        "y": ("y (m)", *_LATITUDE),
        "floor": _FLOOR,
        **_DATE,
    },
    parts=("date",),
)
QUERY_POINTS = replace(POINTS, schema=tables.POINTS.append(_TRIP_ID), is_query=True)
VISITS = Kind(
    "visits",
    # Ingested files have trip_id last.
    _without(tables.VISITS, "trip_id").append(_TRIP_ID),
    required=("user_id", "shop_id", "arrived_at"),
    aliases=_DATE,
    parts=("date",),
)
QUERY_VISITS = replace(VISITS, is_query=True)
PAYMENTS = Kind(
    "payments",
    tables.PAYMENTS,
    required=("user_id", "shop_id", "time_stamp"),
    aliases={
        "time_stamp": _TIME,
        **_FIX,
        **_DATE,
        "wifi_infos": ("wifi info", "wifi scan", "wifi scans", "wifi list"),
        "bssid": ("ap bssid", "wifi bssid", "ap mac", "ap id", "ap", "ap name", "access point"),
        "rssi": (
            *("rssi (dbm)", "ap rssi", "wifi rssi", "rss", "signal strength", "signal level"),
            *("signal (dbm)", "signal", "strength", "level", "dbm"),
        ),
        "connected": ("is connected",),
        "scan_id": ("payment id", "transaction id", "order id"),
    },
    parts=("date", *AP_READING, "scan_id"),
)
SCANS = replace(PAYMENTS, schema=tables.SCANS, required=("time_stamp",), is_query=True)
VISITOR_SCANS = replace(
    PAYMENTS, table="scans", schema=tables.VISITOR_SCANS, required=("user_id", "time_stamp")
)
SHOPS = Kind(
    "shops",
    # A shop's centre is worked out, not read.
    _without(tables.SHOPS, "x", "y"),
    required=("shop_id",),
    aliases={
        "floor": _FLOOR,
        "name": ("shop name",),
        "category": ("category_id",),
        "kind": ("unit type", "type", "indoor"),
        "geometry": ("wkb_geometry", "geom", "wkt", "shape"),
        **_FIX,
    },
)
SOURCES: dict[str, Kind] = {kind.table: kind for kind in (POINTS, VISITS, PAYMENTS, VISITOR_SCANS)}
KINDS = (POINTS, QUERY_POINTS, VISITS, PAYMENTS, SCANS, VISITOR_SCANS, SHOPS)
