"""The kinds of table that users bring: which columns they need, and the names these go by."""

from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

from .. import tables

TableName = Literal["points", "visits", "payments", "shops"]
ValueType = Literal["id", "visitor", "text", "time", "date", "number", "floor", "geometry"]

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

    @property
    def columns(self) -> dict[str, ValueType]:
        """In the order that the reader returns them: the required ones, then the rest."""
        names = (*self.required, *self.schema.names)
        return {name: _value_type(self.schema.field(name)) for name in names}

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
_TIME = ("time", "date and time", "datetime", "timestamp")
_LONGITUDE = ("longitude", "lon", "lng")
_LATITUDE = ("latitude", "lat")
_FIX = {"longitude": _LONGITUDE, "latitude": _LATITUDE}

POINTS = Kind(
    "points",
    tables.POINTS,
    required=tuple(tables.POINTS.names),
    aliases={
        "time": _TIME,
        "x": ("x (m)", *_LONGITUDE),
        "y": ("y (m)", *_LATITUDE),
        "floor": ("floor id",),
    },
)
QUERY_POINTS = Kind("points", tables.POINTS.append(_TRIP_ID), POINTS.required, POINTS.aliases)
VISITS = Kind(
    "visits",
    # Ingested files have trip_id last.
    _without(tables.VISITS, "trip_id").append(_TRIP_ID),
    required=("user_id", "shop_id", "arrived_at"),
)
PAYMENTS = Kind(
    "payments",
    tables.PAYMENTS,
    required=("user_id", "shop_id", "time_stamp"),
    aliases={"time_stamp": _TIME, **_FIX},
)
SCANS = Kind("payments", tables.SCANS, required=("time_stamp",), aliases=PAYMENTS.aliases)
SHOPS = Kind(
    "shops",
    # A shop's centre is worked out, not read.
    _without(tables.SHOPS, "x", "y"),
    required=("shop_id",),
    aliases={
        "floor": ("floor id",),
        "name": ("shop name",),
        "category": ("category_id",),
        "kind": ("unit type", "type", "indoor"),
        "geometry": ("wkb_geometry", "geom", "wkt", "shape"),
        **_FIX,
    },
)
SOURCES: dict[str, Kind] = {kind.table: kind for kind in (POINTS, VISITS, PAYMENTS)}
KINDS = (POINTS, QUERY_POINTS, VISITS, PAYMENTS, SCANS, SHOPS)
