"""The kinds of table that users bring: their columns, and the other names these go by."""

from dataclasses import dataclass, field
from typing import Literal

ValueType = Literal["id", "visitor", "text", "time", "date", "number", "floor", "geometry"]


@dataclass(frozen=True)
class Kind:
    table: Literal["points", "visits", "payments", "shops"]
    """Its name in the `[input]` settings."""
    required: dict[str, ValueType]
    optional: dict[str, ValueType]
    aliases: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def columns(self) -> dict[str, ValueType]:
        return self.required | self.optional

    @property
    def time_column(self) -> str:
        """The column that puts a row in its day; empty for shops."""
        return next((name for name, type_ in self.required.items() if type_ == "time"), "")


_TIME = ("time", "date and time", "datetime", "timestamp")
_LONGITUDE = ("longitude", "lon", "lng")
_LATITUDE = ("latitude", "lat")
_FIX = {"longitude": _LONGITUDE, "latitude": _LATITUDE}

POINTS = Kind(
    "points",
    {"user_id": "visitor", "time": "time", "x": "number", "y": "number", "floor": "floor"},
    {},
    {
        "time": _TIME,
        "x": ("x (m)", *_LONGITUDE),
        "y": ("y (m)", *_LATITUDE),
        "floor": ("floor id",),
    },
)
QUERY_POINTS = Kind("points", POINTS.required, {"trip_id": "id"}, POINTS.aliases)
VISITS = Kind(
    "visits",
    {"user_id": "visitor", "shop_id": "id", "arrived_at": "time"},
    {"left_at": "time", "trip_id": "id"},
)
_SIGNALS: dict[str, ValueType] = {
    "longitude": "number",
    "latitude": "number",
    "wifi_infos": "text",
    "mall_id": "id",
}
PAYMENTS = Kind(
    "payments",
    {"user_id": "visitor", "shop_id": "id", "time_stamp": "time"},
    _SIGNALS,
    {"time_stamp": _TIME, **_FIX},
)
SCANS = Kind(
    "payments",
    {"time_stamp": "time"},
    {"row_id": "id", "user_id": "visitor", **_SIGNALS},
    PAYMENTS.aliases,
)
SHOPS = Kind(
    "shops",
    {"shop_id": "id"},
    {
        "floor": "floor",
        "name": "text",
        "category": "text",
        "kind": "text",
        "price": "number",
        "mall_id": "id",
        "longitude": "number",
        "latitude": "number",
        "valid_from": "date",
        "valid_to": "date",
        "geometry": "geometry",
    },
    {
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
