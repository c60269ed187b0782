"""Plans in the Indoor Mapping Data Format (IMDF): a GeoJSON file for each type of feature."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import shapely
from shapely.geometry import shape

from ..errors import FootfallError
from ..storage import entry_at, read_bytes
from .files import InputFile

_UNIT_FILES = ("unit.geojson", "unit.json")
# A tenant in one of these has a stand, and not the whole unit.
_THOROUGHFARES = ("walkway", "walkway.island", "lobby", "parking", "platform", "unenclosedarea")
# These may be shops even without a tenant.
_ROOMS = ("room", "unspecified", "foodservice", "fitnessroom", "movietheater", "theater")
_COLUMNS = ("shop_id", "name", "category", "kind", "valid_from", "valid_to")
_SCHEMA = pa.schema(
    dict.fromkeys((*_COLUMNS, "floor", "unit_id", "level_id", "level_name"), pa.string())
    | {"geometry": pa.binary()}
)


def is_imdf_units(file: InputFile) -> bool:
    return file.name in _UNIT_FILES and entry_at(_beside(file, "level")) is not None


def without_imdf_companions(files: list[InputFile]) -> list[InputFile]:
    """The file of units stands for its whole folder."""
    folders = tuple(file.path.removesuffix(file.name) for file in files if is_imdf_units(file))
    return [file for file in files if is_imdf_units(file) or not file.path.startswith(folders)]


def read_imdf(file: InputFile) -> pa.Table:
    """A shop for each occupant, and a row for each other unit. A floor is its level's ordinal."""
    try:
        types = ("unit", "level", "anchor", "occupant", "kiosk")
        return pa.Table.from_pylist(list(_rows(*(_features(file, t) for t in types))), _SCHEMA)
    except (LookupError, TypeError, ValueError, AttributeError, shapely.GEOSException) as error:
        raise FootfallError(f"it is not valid IMDF ({type(error).__name__}: {error})") from None


def _beside(file: InputFile, feature_type: str) -> str:
    return file.path.removesuffix(file.name) + feature_type + file.suffix


def _features(file: InputFile, feature_type: str) -> dict[str, dict[str, Any]]:
    """Each one's properties and geometry, by its id."""
    path = _beside(file, feature_type)
    features = json.loads(read_bytes(path))["features"] if entry_at(path) else []
    return {
        each["id"]: each["properties"] | {"geometry": each.get("geometry")} for each in features
    }


def _rows(
    units: dict, levels: dict, anchors: dict, occupants: dict, kiosks: dict
) -> Iterator[dict[str, Any]]:
    occupants_of_unit: dict[str, dict[str, Any]] = defaultdict(dict)
    for occupant_id, occupant in occupants.items():
        if occupant.get("anchor_id"):
            occupants_of_unit[anchors[occupant["anchor_id"]]["unit_id"]][occupant_id] = occupant
    kiosk_of_anchor = {kiosk.get("anchor_id"): kiosk for kiosk in kiosks.values()}
    for unit_id, unit in units.items():
        level, outline = levels[unit["level_id"]], shape(unit["geometry"])
        place = {
            "floor": str(level["ordinal"]),
            "unit_id": unit_id,
            "level_id": unit["level_id"],
            "level_name": _label(level.get("short_name")),
        }
        is_room, tenants = unit["category"] not in _THOROUGHFARES, occupants_of_unit[unit_id]
        if not (is_room and tenants):
            # Where the plan names its tenants, a room with neither one nor a name is no shop.
            is_shop = unit["category"] in _ROOMS and (unit.get("name") or not occupants)
            kind = unit["category"] if is_shop else "public"
            about = {"shop_id": unit_id, "name": _label(unit.get("name")), "kind": kind}
            yield place | about | {"geometry": outline.wkb}
        points = {key: shape(anchors[tenants[key]["anchor_id"]]["geometry"]) for key in tenants}
        for occupant_id, occupant in tenants.items():
            own, validity = points[occupant_id], occupant.get("validity") or {}
            rivals = [points[key] for key in tenants if _meet(tenants[key], occupant)]
            kiosk = kiosk_of_anchor.get(occupant["anchor_id"])
            stand = shape(kiosk["geometry"]) if kiosk else own
            yield place | {
                "shop_id": occupant_id,
                "name": _label(occupant.get("name")),
                "category": occupant.get("category"),
                "kind": "shop",
                "valid_from": validity.get("start"),
                "valid_to": validity.get("end"),
                "geometry": (_share_of(outline, own, rivals) if is_room else stand).wkb,
            }


def _meet(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether two occupants' periods overlap. The times are ISO 8601, and so sort as text."""
    periods = [each.get("validity") or {} for each in (one, other)]
    return max(p.get("start") or "" for p in periods) < min(p.get("end") or "9" for p in periods)


def _share_of(room: shapely.Geometry, anchor: shapely.Point, anchors: list) -> shapely.Geometry:
    """The part of a room, such as a food court, that is nearest to one of its anchors."""
    if len(distinct := {anchor, *anchors}) == 1:
        return room
    cells = shapely.voronoi_polygons(shapely.MultiPoint(list(distinct)), extend_to=room)
    return shapely.make_valid(room).intersection(min(cells.geoms, key=anchor.distance))


def _label(label: dict[str, str] | str | None) -> str | None:
    """In the first of its languages."""
    return next(iter(label.values()), None) if isinstance(label, dict) else label
