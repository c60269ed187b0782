"""The shop list or floor plan, in metres."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from ..clock import SiteClock
from ..errors import FootfallError
from ..storage import Location
from ..tables import REJECTS, SHOPS
from . import kinds
from .geometries import is_stacked
from .reader import naming, read_table
from .settings import ReadingSettings
from .transform import Transform, Transforms

MAX_SHOPS = 200_000
METRES_PER_DEGREE = 111_195.0
# As degrees this is a kilometre, and as metres a centimetre: no shop is either.
_SMALLEST_SHOP_M = 0.01
_MOST_STACKED_SHARE = 0.25


@dataclass(frozen=True)
class Projection:
    """Longitude and latitude to metres east and north of an origin near the site."""

    longitude: float
    latitude: float

    @classmethod
    def around(cls, degrees: NDArray[np.float64]) -> Projection:
        # Rounded, so that editing the plan seldom moves the origin.
        longitude, latitude = np.nanmedian(degrees, axis=0).round(1)
        return cls(float(longitude), float(latitude))

    def to_metres(self, degrees: NDArray[np.float64]) -> NDArray[np.float64]:
        scale = METRES_PER_DEGREE * np.array([np.cos(np.radians(self.latitude)), 1.0])
        return (degrees - [self.longitude, self.latitude]) * scale


@dataclass(frozen=True)
class Plan:
    shops: pa.Table
    projection: Projection | None
    """Set where the plan, and so the points, came in degrees."""
    rejects: pa.Table = field(default_factory=REJECTS.empty_table)
    transforms: Transforms = Transforms()  # noqa: RUF009 - it is immutable

    @property
    def with_geometry(self) -> pa.Table:
        return self.shops.filter(self.shops["geometry"].is_valid())

    @cached_property
    def drawn(self) -> pa.Table:
        """The units that have a geometry and a floor. On a plan of one floor, all are on that."""
        units = self.with_geometry
        lacks_floor, floors = units["floor"].is_null(), pc.unique(units["floor"]).drop_null()
        if units["floor"].null_count and len(floors) <= 1:
            outlines = shapely.from_wkb(units["geometry"].to_numpy())
            if is_stacked(outlines)[lacks_floor].mean() < _MOST_STACKED_SHARE:
                return _with(units, floor=units["floor"].fill_null(floors[0] if floors else 0))
        return units.filter(pc.invert(lacks_floor))

    @property
    def floors(self) -> list[int]:
        return sorted(pc.unique(self.drawn["floor"]).to_pylist())

    @cached_property
    def names_floors(self) -> bool:
        return pc.count(self.with_geometry["floor"]).as_py() > 0

    def to_metres(self, coordinates: NDArray[np.float64]) -> NDArray[np.float64]:
        """Where on the plan the points with these rows of x and y are."""
        metres = self.projection.to_metres(coordinates) if self.projection else coordinates
        return self.transforms.points.apply(metres)

    def points_in_metres(self, points: pa.Table) -> pa.Table:
        """On the plan's floors too. x is null where the phone had no fix."""
        if points["floor"].null_count or not self.names_floors:
            if len(self.floors) > 1:
                raise FootfallError(
                    f"The points have no floor, and the plan has the floors {self.floors}. "
                    "Name their column of floors under [input.columns.points]."
                )
            only_floor = pa.scalar(min(self.floors, default=0), pa.int16())
            given = points["floor"] if self.names_floors else pa.nulls(len(points), pa.int16())
            points = _with(points, floor=given.fill_null(only_floor))
        lacks_fix = has_no_fix(points)
        if self.projection or self.transforms.points != Transform():
            metres = self.to_metres(np.column_stack([points["x"], points["y"]]))
            points = _with(points, x=pa.array(metres[:, 0]), y=pa.array(metres[:, 1]))
        if pc.any(lacks_fix).as_py():
            points = _with(points, x=pc.if_else(lacks_fix, None, points["x"]))
        return points


def has_no_fix(points: pa.Table) -> pa.ChunkedArray:
    """Positioning systems write exactly 0,0 where they don't know."""
    return pc.and_(pc.equal(points["x"], 0), pc.equal(points["y"], 0))


def _with(table: pa.Table, **columns: pa.Array) -> pa.Table:
    for name, column in columns.items():
        table = table.set_column(table.column_names.index(name), name, column)
    return table


def read_plan(path: Location | None, settings: ReadingSettings) -> Plan:
    """Shops in a fixed order, each row once, with polygons repaired."""
    if path is None:
        return Plan(SHOPS.empty_table(), None)
    read = read_table(path, kinds.SHOPS, settings, SiteClock("UTC"))
    names = read.rows.column_names
    shops = read.rows.group_by(names).aggregate([]).sort_by([(name, "ascending") for name in names])
    geometries = shapely.from_wkb(shops["geometry"].to_numpy())
    geometries[shapely.is_empty(geometries)] = None
    with naming(path):
        if shops.num_rows > MAX_SHOPS:
            raise FootfallError(f"it has {shops.num_rows:,} shops; the limit is {MAX_SHOPS:,}")
        projection = _projection_of(geometries, settings)
    if projection:
        geometries = shapely.transform(geometries, projection.to_metres)
    geometries = shapely.transform(geometries, settings.transform.shops.apply)
    geometries = shapely.make_valid(geometries, method="structure")

    centres = shapely.centroid(geometries)
    centres_m = np.column_stack([shapely.get_x(centres), shapely.get_y(centres)])
    fixes = np.column_stack([shops["longitude"], shops["latitude"]])
    fixes[(fixes == 0).all(axis=1)] = np.nan
    if np.isnan(centres_m).all() and not np.isnan(fixes).any(axis=1).all():
        centres_m = Projection.around(fixes).to_metres(fixes)
    columns = {name: shops[name] for name in names} | {
        "longitude": pa.array(fixes[:, 0], from_pandas=True),
        "latitude": pa.array(fixes[:, 1], from_pandas=True),
        "geometry": shapely.to_wkb(geometries),
        "x": pa.array(centres_m[:, 0], from_pandas=True),
        "y": pa.array(centres_m[:, 1], from_pandas=True),
    }
    return Plan(pa.table(columns, schema=SHOPS), projection, read.rejects, settings.transform)


def _projection_of(geometries: NDArray[np.object_], settings: ReadingSettings) -> Projection | None:
    bounds = shapely.bounds(geometries[~shapely.is_missing(geometries)])
    if not len(bounds) or settings.coordinates == "metres":
        return None
    widths = (bounds[:, 2:] - bounds[:, :2]).max(axis=1)
    # Where shops are points, the distance across the site stands in for their size.
    width = np.median(widths[widths > 0]) if widths.any() else np.ptp(bounds[:, :2], 0).max() / 100
    if settings.coordinates is None and not 0 < width < _SMALLEST_SHOP_M:
        return None
    if np.abs(bounds[:, 0::2]).max() > 180 or np.abs(bounds[:, 1::2]).max() > 90:
        raise FootfallError(
            "its shops are sized like degrees but aren't at a longitude and latitude. "
            "Swap the axes if latitude comes first, or set input.coordinates"
        )
    return Projection.around(bounds[:, :2])
