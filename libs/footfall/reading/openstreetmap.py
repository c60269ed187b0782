"""What the tags of an OpenStreetMap indoor export say about each feature."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from .geometries import covered_pairs, parse_geometries
from .values import unwrap

_ID_COLUMNS = {"@id", "osm_id", "full_id"}
_TRADE_TAGS = ["shop", "craft", "amenity", "leisure", "healthcare", "office"]
_TAGS = [*_TRADE_TAGS, "indoor", "room", "level", "repeat_on", "ref"]
_AMENITIES_THAT_TRADE = (
    *("restaurant", "cafe", "fast_food", "food_court", "bar", "pub", "ice_cream", "cinema"),
    *("theatre", "bank", "bureau_de_change", "post_office", "pharmacy", "clinic", "dentist"),
    *("doctors", "library", "casino", "nightclub", "childcare", "car_rental"),
)
_NO_TRADE = (
    *("mall", "vacant", "no", "garden", "park", "playground", "toilets", "shower", "parking"),
    *("place_of_worship", "dressing_room", "waste_disposal", "loading_dock", "luggage_locker"),
)


def with_osm_meanings(layer: pa.Table) -> pa.Table:
    """Only shops and other indoor areas, with `kind` and `category`. Other maps are unchanged."""
    if {"osm_id", "other_tags"} <= set(layer.column_names):
        layer = _with_other_tags(layer)
    if not _is_from_osm(layer):
        return layer
    given = layer.select([name for name in _TAGS if name in layer.column_names])
    tags = pd.DataFrame(
        {name: unwrap(given[name]).cast(pa.string()) for name in given.column_names}
    )
    tags = tags.reindex(columns=_TAGS).astype("string")
    trades = tags[_TRADE_TAGS].mask(tags[_TRADE_TAGS].isin(_NO_TRADE))
    # Most amenities are benches and bins, but not those with a room of their own.
    trades["amenity"] = trades["amenity"].where(
        trades["amenity"].isin(_AMENITIES_THAT_TRADE) | tags["indoor"].isin(["room"])
    )
    tags["category"] = trades.bfill(axis=1).iloc[:, 0]
    # A room with no use of its own may be a shop that nobody has tagged yet.
    is_room = tags["indoor"].isin(["room"])
    if not (is_room.any() or tags["category"].notna().any()):
        is_room = tags["indoor"].isin(["area"])
    is_plain_room = is_room & tags[_TRADE_TAGS].isna().all(axis=1)
    is_plain_room &= tags["room"].isna() | tags["room"].isin(["shop", "restaurant"])
    is_indoors = tags[["indoor", "level"]].notna().any(axis=1).to_numpy()
    if tags["level"].notna().any():
        # A feature with no level is on the ground.
        levels = tags["level"].fillna("0")
        tags["level"] = (levels + ";" + tags["repeat_on"]).fillna(levels)

    shapes = shapely.from_wkb(parse_geometries(unwrap(layer["geometry"])).to_numpy(False))
    is_shop, is_area = tags["category"].notna().to_numpy(), shapely.area(shapes) > 0
    is_kept = is_shop | (is_area & is_indoors)
    # A shop is often a point, within a room that says no more.
    nodes, rooms = covered_pairs(shapely.make_valid(shapes), tags["level"].fillna("").to_numpy())
    is_pair = is_shop[nodes] & ~is_area[nodes] & is_plain_room.to_numpy(bool)[rooms]
    is_pair &= np.bincount(rooms[is_pair], minlength=len(shapes))[rooms] == 1
    shapes[nodes[is_pair]], is_kept[rooms[is_pair]] = shapes[rooms[is_pair]], False

    meanings = {
        "kind": np.select([is_shop, is_plain_room.to_numpy(bool)], ["shop", "room"], "public"),
        "category": pa.array(tags["category"]),
    }
    columns = meanings | {name: layer[name] for name in layer.column_names}
    columns["geometry"] = pa.array(shapely.to_wkb(shapes), pa.binary())
    if "level" in columns:
        columns["level"] = pa.array(tags["level"])
    return pa.table(columns).filter(is_kept)


def _with_other_tags(layer: pa.Table) -> pa.Table:
    """GDAL, and so QGIS, keeps most tags in one column, and the ids of ways in their own."""
    columns = {name: layer[name] for name in layer.column_names}
    for tag in _TAGS:
        found = pc.extract_regex(unwrap(layer["other_tags"]), f'"{tag}"=>"(?P<value>[^"]*)"')
        if found.null_count < len(found):
            columns.setdefault(tag, pc.struct_field(found, "value"))
    if "osm_way_id" in columns:
        columns["osm_id"] = pc.coalesce(unwrap(layer["osm_id"]), unwrap(layer["osm_way_id"]))
    return pa.table(columns)


def _is_from_osm(layer: pa.Table) -> bool:
    names = set(layer.column_names)
    first_id = str(layer["id"][0]) if "id" in names and len(layer) else ""
    has_ids = names & _ID_COLUMNS or first_id.startswith(("node/", "way/", "relation/"))
    # With a shop_id, someone has already chosen the shops.
    return bool(
        has_ids and "geometry" in names and "shop_id" not in names and names & {"indoor", "shop"}
    )
