"""GeoJSON, GeoPackages and Shapefiles, which GDAL reads whole."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from ..errors import FootfallError
from .archives import on_local_disk
from .batches import RawBatch, with_floor_in_name
from .files import InputFile
from .header import match_header, require_one_complete
from .imdf import is_imdf_units, read_imdf
from .kinds import Kind
from .layers import shop_layers
from .openstreetmap import with_osm_meanings
from .settings import ReadingSettings

_FEATURE_IDS = ("id", "full id", "osm id")


def read_map(file: InputFile, kind: Kind, settings: ReadingSettings) -> Iterator[RawBatch]:
    """A batch for each layer that has our columns."""
    layers = {"unit": read_imdf(file)} if is_imdf_units(file) else _read_layers(file)
    if kind.table == "shops":
        layers = {name: with_osm_meanings(layer) for name, layer in layers.items()}
        if all(match_header(each.column_names, kind, settings).missing for each in layers.values()):
            kind = replace(kind, aliases=kind.aliases | {"shop_id": _FEATURE_IDS})
    headers = {name: match_header(layers[name].column_names, kind, settings) for name in layers}
    require_one_complete(list(headers.values()) or [match_header([], kind, settings)], kind)
    found = {
        name: pa.table({ours: layers[name].column(at) for ours, at in header.positions.items()})
        for name, header in headers.items()
        if not header.missing
    }
    found = {name: with_floor_in_name(layer, name, kind) for name, layer in found.items()}
    for name in shop_layers(found, settings) if kind.table == "shops" else found:
        yield RawBatch(found[name])


def _read_layers(file: InputFile) -> dict[str, pa.Table]:
    try:
        with on_local_disk(file) as path, warnings.catch_warnings(action="ignore"):
            is_json = file.suffix.endswith("json")
            source = _plain_geojson(path) if is_json else path
            # Left to itself, GDAL takes an id such as 03-01-05 for a date.
            options = {"DATE_AS_STRING": "YES"} if is_json else {"return_fids": True}
            layers = {}
            for number, (name, _) in enumerate(pyogrio.list_layers(source)):
                about, layer = pyogrio.read_arrow(source, number, **options)
                if about["geometry_type"] and "geometry" not in map(str.lower, layer.column_names):
                    outlines = layer[about["geometry_name"] or "wkb_geometry"]
                    layer = layer.append_column("geometry", outlines)
                layers[name] = layer
    except (DataSourceError, DataLayerError, ValueError) as error:
        raise FootfallError(f"it is damaged or cut short ({error})") from None
    return {file.name.partition(".")[0]: layer} if is_json and len(layers) == 1 else layers


def _plain_geojson(path: Path) -> bytes:
    content = json.loads(path.read_bytes(), object_hook=_plain_members)
    if not isinstance(content, dict) or "elements" in content:
        raise FootfallError("it is JSON, but not GeoJSON. Export it as GeoJSON or CSV")
    return json.dumps(content).encode()


def _plain_members(members: dict[str, Any]) -> dict[str, Any]:
    # A CRS may be a link, which GDAL would fetch, and it isn't used.
    members.pop("crs", None)
    properties = members.get("properties", False)
    if "geometry" not in members or not isinstance(properties, dict | None):
        return members
    properties = properties or {}
    # OpenStreetMap's converters may keep its tags together.
    tags = properties.pop("tags") if isinstance(properties.get("tags"), dict) else {}
    if "id" in members and "id" not in map(str.lower, properties):
        properties["id"] = members["id"]
    if members["geometry"]:
        # As text it is rejected if it is faulty, where GDAL would drop it without a word.
        properties["geometry"] = json.dumps(members["geometry"])
    plain = dict(_plain_values(tags | properties))
    return {"type": "Feature", "geometry": None, "properties": plain}


def _plain_values(properties: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """A list is joined by semicolons. An object, such as a name in each language, is its first."""
    for name, value in properties.items():
        if isinstance(value, dict):
            members = list(_plain_values({f"{name}.{key}": value[key] for key in value}))
            yield name, members[0][1] if members else None
            yield from members
        else:
            yield name, ";".join(map(str, value)) if isinstance(value, list) else value
