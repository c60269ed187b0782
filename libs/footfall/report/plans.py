"""Floor plans, coloured by how busy each shop is."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from .figures import HIDDEN, FloorPlan, FloorPlans, Outline
from .names import ShopNames

SHADE_COUNT = 5
LONG_SIDE = 500.0
MOST_PLANS = 24
_MARKED_SHOPS = 3


def floor_plans(
    shops: pa.Table, counts: Mapping[str, int], names: ShopNames, noun: str
) -> FloorPlans | None:
    """`counts` holds only the shops that may be shown. None where no shop has an outline."""
    rows = shops.select(["shop_id", "mall_id", "floor", "geometry"]).to_pandas()
    rows["outline"] = shapely.from_wkb(rows["geometry"].to_numpy())
    rows["area"] = shapely.area(rows["outline"].to_numpy())
    # The largest are drawn first, so that a floor's outline doesn't hide its shops.
    rows = rows[rows["area"] > 0].sort_values(
        ["area", "shop_id", "geometry"], ascending=[False, True, True]
    )
    if rows.empty:
        return None
    shown = rows["shop_id"].map(counts).dropna()
    shares = np.arange(SHADE_COUNT) / SHADE_COUNT
    lows = np.unique(np.quantile(shown, shares, method="lower")) if len(shown) else np.empty(0)
    labels = [f"{low:,.0f}+" for low in lows]

    plans, has_malls = [], rows["mall_id"].nunique() > 1
    for mall_id, mall in rows.groupby(rows["mall_id"].fillna("")):
        bounds = shapely.total_bounds(mall["outline"].to_numpy())
        for floor, on_floor in mall.groupby("floor", dropna=False):
            title = f"{mall_id}: " * has_malls + floor_name(floor)
            plans.append((title, on_floor, bounds))
    note = f"The first {MOST_PLANS} of {len(plans)} floors." if len(plans) > MOST_PLANS else ""
    drawn = [_draw(*plan, counts, lows, names) for plan in plans[:MOST_PLANS]]
    return FloorPlans(f"{noun} by shop", drawn, labels, note)


def floor_name(floor: float) -> str:
    if pd.isna(floor):
        return "Plan"
    return f"Floor B{-floor:.0f}" if floor < 0 else f"Floor {floor:.0f}"


def _draw(
    title: str,
    shops: pd.DataFrame,
    bounds: np.ndarray,
    counts: Mapping[str, int],
    shade_lows: np.ndarray,
    names: ShopNames,
) -> FloorPlan:
    west, south, east, north = bounds
    scale = LONG_SIDE / max(east - west, north - south)
    placed = shapely.transform(
        shops["outline"].to_numpy(), lambda points: (points - (west, north)) * (scale, -scale)
    )
    outlines, markers = [], {}
    for shop_id, shape in zip(shops["shop_id"], shapely.simplify(placed, 0.2), strict=True):
        count = counts.get(shop_id)
        if count is None:
            outlines.append(Outline(svg_path(shape), None, f"{names[shop_id]}: {HIDDEN} visitors"))
            continue
        caption = f"{names[shop_id]}: {count:,}"
        outlines.append(Outline(svg_path(shape), int((shade_lows <= count).sum()) - 1, caption))
        markers[shop_id] = caption, shape
    busiest = []
    for shop_id in sorted(markers, key=lambda shop_id: -counts[shop_id])[:_MARKED_SHOPS]:
        caption, shape = markers[shop_id]
        inside = shapely.point_on_surface(shape)
        busiest.append((caption, round(inside.x, 1), round(inside.y, 1)))
    width, height = round((east - west) * scale, 1), round((north - south) * scale, 1)
    return FloorPlan(title, outlines, busiest, width, height)


def svg_path(shape: shapely.Geometry) -> str:
    rings = shapely.get_rings(shapely.get_parts(shapely.get_parts(shape)))
    return "".join(
        "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in ring.coords[:-1]) + "Z" for ring in rings
    )
