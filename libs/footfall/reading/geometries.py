"""Outlines as WKT, WKB or GeoJSON, with any curves turned into short straight lines."""

import csv
import tempfile
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from ..errors import FootfallError
from .values import is_text

_ALIKE_AREA_RATIO = 4


def parse_geometries(column: pa.Array) -> pa.Array:
    """WKB in two dimensions; null where it can't be read."""
    if is_text(column):
        column = pc.replace_substring_regex(column, r"^(SRID=\d+;|\\x|0x)", "")
    elif column.type not in (pa.binary(), pa.large_binary(), pa.binary_view()):
        raise FootfallError("its geometry is not WKT, WKB or GeoJSON. Save it as one of these")
    given = column.to_numpy(zero_copy_only=False)
    try:
        shapes = (shapely.from_wkt if is_text(column) else shapely.from_wkb)(given, "fix")
    except NotImplementedError:
        shapes = np.full(len(given), None)
    if (is_unread := shapely.is_missing(shapes) & column.is_valid().to_numpy(False)).any():
        shapes[is_unread] = shapely.from_wkb(_read_by_gdal(given[is_unread]), "fix")
    try:
        shapely.get_coordinates(shapes)
    except shapely.GEOSException:
        raise FootfallError("a GEOMETRYCOLLECTION has a curve. Save it as a MULTISURFACE") from None
    # CAD draws an outline as a closed line, or as several that meet.
    lines = np.flatnonzero(shapely.get_dimensions(shapes) == 1)
    areas = shapely.build_area(shapely.node(shapes[lines]))
    shapes[lines] = np.where(shapely.is_empty(areas), shapes[lines], areas)
    return pa.array(shapely.to_wkb(shapes, output_dimension=2), pa.binary())


def _read_by_gdal(spellings: NDArray[np.object_]) -> NDArray[np.object_]:
    """Shapely has no curves. GDAL has, and its CSV driver takes every spelling of a geometry."""
    import pyogrio

    cells = (each.hex() if isinstance(each, bytes) else each for each in spellings)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".csv") as file:
        csv.writer(file).writerows([("row", "shape"), *enumerate(cells)])
        file.flush()
        with warnings.catch_warnings(action="ignore"):
            return pyogrio.raw.read(file.name, GEOM_POSSIBLE_NAMES="shape", force_2d=True)[2]


def covered_pairs(
    shapes: NDArray[np.object_], floors: np.ndarray
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each unit whose middle is within another on its floor, and that other."""
    unit, other = shapely.STRtree(shapes).query(shapely.point_on_surface(shapes), "within")
    is_pair = (unit != other) & (floors[unit] == floors[other])
    return unit[is_pair], other[is_pair]


def is_stacked(shapes: NDArray[np.object_]) -> NDArray[np.bool_]:
    """Whether each unit lies over another of about its size, as units of two floors do."""
    unit, other = covered_pairs(shapes, np.zeros(len(shapes)))
    areas = shapely.area(shapes)
    is_alike = np.maximum(areas[unit], areas[other]) < _ALIKE_AREA_RATIO * np.minimum(
        areas[unit], areas[other]
    )
    return np.isin(np.arange(len(shapes)), unit[is_alike])
