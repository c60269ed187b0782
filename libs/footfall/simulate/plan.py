"""The simulated mall's shops, as the table that the stages use and as the file a user brings."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from ..tables import SHOPS
from .mall import CATEGORIES, MALL_ID, Mall


def shops_table(mall: Mall) -> pa.Table:
    """SHOPS, without longitude and latitude."""
    x, y = mall.in_files(mall.x_m, mall.y_m)
    corners_x_m = mall.x_m[:, None] + mall.width_m[:, None] * [0.5, 0.5, -0.5, -0.5]
    corners_y_m = mall.y_m[:, None] + mall.depth_m[:, None] * [-0.5, 0.5, 0.5, -0.5]
    corners = np.stack(mall.in_files(corners_x_m, corners_y_m), axis=-1)
    columns = {
        "shop_id": mall.shop_ids,
        "floor": mall.floor,
        "name": mall.names,
        "category": [CATEGORIES[position] for position in mall.category],
        "price": mall.price,
        "mall_id": [MALL_ID] * len(x),
        "geometry": shapely.to_wkb(shapely.polygons(corners.round(2))),
        "x": x,
        "y": y,
    }
    return pa.table({name: columns.get(name, [None] * len(x)) for name in SHOPS.names}, SHOPS)


def write_plan(path: Path, mall: Mall, payment_shops: pa.Table) -> int:
    """Write GeoJSON in metres with no CRS, and return the number of shops.

    The shops of other malls are known only from payments, and have no geometry.
    """
    names = ["shop_id", "floor", "name", "category", "price", "mall_id", "longitude", "latitude"]
    shops = {shop["shop_id"]: shop for shop in payment_shops.to_pylist()}
    for shop in shops_table(mall).to_pylist():
        known = {name: value for name, value in shop.items() if value is not None}
        shops[shop["shop_id"]] = shops.get(shop["shop_id"], {}) | known
    features = [
        {
            "type": "Feature",
            "properties": {name: shop.get(name) for name in names},
            "geometry": shapely.from_wkb(shop["geometry"]).__geo_interface__
            if shop.get("geometry")
            else None,
        }
        for shop in shops.values()
    ]
    collection = {"type": "FeatureCollection", "features": features}
    path.write_text(json.dumps(collection, ensure_ascii=False), encoding="utf-8")
    return len(features)
