"""Which layers of a map hold shops, where several have the columns for it."""

import logging
import re
from itertools import combinations

import numpy as np
import pyarrow as pa
import shapely

from ..errors import FootfallError
from ..section import suggest
from .floors import floor_in_name, parse_floors
from .geometries import covered_pairs, parse_geometries
from .settings import ReadingSettings
from .values import unwrap

log = logging.getLogger(__name__)
_SHOPS = re.compile(r"(?i)shop|store(?!y)|tenant|retail|unit|kiosk|food|restaurant|anchor|店|铺")
_NOT_SHOPS = re.compile(
    r"(?i)(?<![a-z])(fire|zone|sector|outline|footprint|wall|door|opening|corridor|walkway|parking"
    r"|label|beacon|sensor|camera|wifi|ap|hvac|cleaning|security|old|backup)s?(?![a-z])"
)


def shop_layers(layers: dict[str, pa.Table], settings: ReadingSettings) -> list[str]:
    if settings.shop_layers:
        for name in settings.shop_layers:
            if name not in layers:
                hint = suggest(name, list(layers))
                raise FootfallError(f"input.shop_layers names '{name}', which has no shops; {hint}")
        return list(settings.shop_layers)
    chosen = list(layers)
    if "shops" in map(_purpose, layers):
        chosen = [name for name in layers if _purpose(name) != "other"]
    if others := [name for name in layers if name not in chosen]:
        log.warning("Layers not read as shops: %s. See input.shop_layers.", ", ".join(others))
    drawn = [name for name in chosen if "geometry" in layers[name].column_names]
    if len(drawn) > 1:
        _refuse_overlaps({name: layers[name] for name in drawn}, settings)
    return chosen


def _purpose(name: str) -> str:
    if _NOT_SHOPS.search(name):
        return "other"
    return "shops" if _SHOPS.search(name) or floor_in_name(name) else "unknown"


def _refuse_overlaps(layers: dict[str, pa.Table], settings: ReadingSettings) -> None:
    """Layers for each floor, wing or period don't overlap. Kiosks may stand within shops."""
    names, shapes, floors = [], [], []
    for name, layer in layers.items():
        if {"valid_from", "valid_to"}.isdisjoint(
            layer.column_names
        ) and "kiosk" not in name.lower():
            labels = layer["floor"] if "floor" in layer.column_names else pa.nulls(len(layer))
            names += [name] * len(layer)
            shapes += parse_geometries(unwrap(layer["geometry"])).to_pylist()
            floors += parse_floors(unwrap(labels), settings.floors.get("shops", {})).to_pylist()
    outlines = shapely.make_valid(shapely.from_wkb(np.array(shapes, object)))
    pairs = zip(*covered_pairs(outlines, np.array(floors)), strict=True)
    clashes = [(names[a], names[b], "overlap") for a, b in pairs if names[a] != names[b]]
    # Beside `shops`, a layer such as `seating` may or may not hold more of them.
    for (one, floor), (other, its_floor) in combinations(
        dict.fromkeys(zip(names, floors, strict=True)), 2
    ):
        if floor == its_floor and _purpose(one) != _purpose(other):
            clashes.append((one, other, "both have ids"))
    for one, other, fault in clashes:
        raise FootfallError(
            f"the layers '{one}' and '{other}' {fault} on one floor. "
            "Name those that hold the shops in input.shop_layers"
        )
