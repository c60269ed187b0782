"""Which polygons of a plan are shops, and the floor area that each shop has to itself."""

import re

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

_PUBLIC_WORDS = (
    "outline|footprint|corridor|hallway|walkway|passage|passageway|concourse|circulation|atrium|"
    "lobby|foyer|entrance|(?:public|common) (?:area|space)|opentobelow|parking|car ?park|stair|"
    "staircase|stairway|stairwell|escalator|elevator|lift|ramp|movingwalkway|toilet|restroom|"
    "washroom|lavatory|lavatories|wc|"
    "[男女]?(?:卫生间|洗手间|厕所?)|楼梯间?|(?:自动)?扶梯|电梯[厅间]?|走廊|通道|中庭|停车场"
)
_QUALIFIERS = (
    "north|south|east|west|main|central|upper|lower|ground|first|second|third|mall|building|level|"
    "floor|public|service|fire|emergency|men|mens|women|womens|male|female|ladies|gents|unisex|"
    "family|accessible|disabled|wheelchair|area|space|zone|room|hall|and|[a-z]"
)
# The whole label must say so: "Corridor 2 East" is public, and "The Corridor Café" is a shop.
_PUBLIC_LABEL = re.compile(
    rf"(?:(?:{_QUALIFIERS}) )*(?:{_PUBLIC_WORDS})s? (?:(?:{_QUALIFIERS}|(?:{_PUBLIC_WORDS})s?) )*"
)
# Labels that nearly all units have, such as "Concourse B 12", are addresses.
_ADDRESS_SHARE = 0.9
_PUBLIC_KINDS = ("public", "common", "building", "level", "floor", "steps", "void")
_SHOP_KINDS = ("shop", "store", "retail", "tenant")

# An outline's shops fill much of it, or are most of its floor's. An anchor's kiosks do neither.
_HELD_SHARE = 0.9
_FILLING_UNITS, _FILLED_SHARE = 2, 1 / 3
_MAJORITY_UNITS = 5
# A corridor is long and thin, and many units border on it.
_CORRIDOR_NEIGHBOURS, _CORRIDOR_WIDTH_M = 6, 10.0
_CORRIDOR_SQUARED_PERIMETER_PER_AREA = 32.0
_WALL_M = 0.5


def public_reasons(units: pa.Table) -> list[str | None]:
    """For each row of SHOPS, all with a geometry: why it is no shop, or None where it is one."""
    kind = np.array([(text or "").casefold() for text in units["kind"].to_pylist()], np.str_)
    # A shop may well be called "Atrium", but then its category says what it sells.
    lacks_category = np.array([not text for text in units["category"].to_pylist()], np.bool_)
    lacks_name = np.array([not text for text in units["name"].to_pylist()], np.bool_)
    is_outline, is_corridor = _shapes(units)
    rules = {
        "": np.isin(kind, _SHOP_KINDS),
        "its kind says so": np.isin(kind, _PUBLIC_KINDS) | _says_public(units["kind"]),
        "its category says so": _says_public(units["category"]),
        "its name says so": _says_public(units["name"]) & lacks_category,
        "its id says so": _says_public(units["shop_id"]) & lacks_category & lacks_name,
        "it is an outline around other units": is_outline,
        "it is shaped like a corridor": is_corridor & lacks_category & lacks_name,
    }
    return [reason or None for reason in np.select(list(rules.values()), list(rules), "").tolist()]


def describe_public_units(units: pa.Table) -> str:
    """A line for the console; empty if every unit is a shop."""
    is_public = np.array(public_reasons(units), np.bool_)
    ids = units["shop_id"].filter(is_public).unique().to_pylist()
    more = f" and {len(ids) - 10:,} more" if len(ids) > 10 else ""
    return f"not taken as shops: {', '.join(ids[:10])}{more}" if ids else ""


def shop_areas(units: pa.Table, point_radius_m: float = 0) -> pa.Table:
    """`shop_id`, `floor` and `geometry` of the shops, each less the smaller units inside it.

    So the smallest unit that holds a point has it, and of equal ones the least `shop_id`. A shop
    that is drawn as a point or a line reaches `point_radius_m` around it.
    """
    units = units.filter(units["geometry"].is_valid()).sort_by("shop_id")
    is_shop = np.array([reason is None for reason in public_reasons(units)], np.bool_)
    outlines = shapely.from_wkb(units["geometry"].to_numpy())
    if point_radius_m:
        is_flat = shapely.area(outlines) == 0
        outlines[is_flat] = shapely.buffer(outlines[is_flat], point_radius_m)
    rank = np.argsort(np.argsort(shapely.area(outlines).round(3), kind="stable"))
    own = outlines.copy()
    for unit, other in zip(*_neighbours(outlines, units["floor"].to_numpy(), 0), strict=True):
        if is_shop[unit] and rank[other] < rank[unit] and outlines[other].area:
            own[unit] = own[unit].difference(outlines[other])
    geometry = pa.array(shapely.to_wkb(own), pa.binary())
    shops = units.select(["shop_id", "floor"]).append_column("geometry", geometry)
    return shops.filter(is_shop & ~shapely.is_empty(own))


def _says_public(labels: pa.ChunkedArray) -> NDArray[np.bool_]:
    words = (re.findall(r"[^\W\d_]+", (label or "").casefold()) for label in labels.to_pylist())
    says = np.array([bool(_PUBLIC_LABEL.fullmatch(" ".join(of) + " ")) for of in words], np.bool_)
    return says & (says.sum() <= max(_ADDRESS_SHARE * len(says), 1))


def _shapes(units: pa.Table) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether each unit is shaped like an outline, and whether like a corridor."""
    outlines, floors = shapely.from_wkb(units["geometry"].to_numpy()), units["floor"].to_numpy()
    areas_m2, perimeters_m, count = shapely.area(outlines), shapely.length(outlines), len(outlines)
    unit, other = _neighbours(outlines, floors, _WALL_M)
    shared = shapely.intersection(outlines[unit], outlines[other])
    holds = ~shapely.is_empty(shared) & (shapely.area(shared) >= _HELD_SHARE * areas_m2[other])
    holds &= areas_m2[other] < _HELD_SHARE * areas_m2[unit]
    held = np.bincount(unit[holds], minlength=count)
    filled_m2 = np.bincount(unit[holds], areas_m2[other[holds]], count)
    _, floor, units_on_floor = np.unique(floors, return_inverse=True, return_counts=True)
    is_outline = (held >= _FILLING_UNITS) & (filled_m2 >= _FILLED_SHARE * areas_m2)
    is_outline |= (held >= _MAJORITY_UNITS) & (2 * held >= units_on_floor[floor])
    is_corridor = np.bincount(unit, minlength=count) >= _CORRIDOR_NEIGHBOURS
    is_corridor &= perimeters_m**2 > _CORRIDOR_SQUARED_PERIMETER_PER_AREA * areas_m2
    is_corridor &= 2 * areas_m2 < _CORRIDOR_WIDTH_M * perimeters_m
    return is_outline, is_corridor


def _neighbours(
    outlines: NDArray[np.object_], floors: np.ndarray, reach_m: float
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each ordered pair of units on one floor that are within reach of each other."""
    unit, other = shapely.STRtree(outlines).query(outlines, "dwithin", reach_m)
    is_pair = (unit != other) & (floors[unit] == floors[other])
    return unit[is_pair], other[is_pair]
