"""Where points fall on each floor, as squares that several visitors share, never as tracks."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ..evaluation.outcome import MIN_VISITORS
from .figures import DensityMap, DensityMaps
from .names import ShopNames
from .plans import LONG_SIDE, MOST_PLANS, SHADE_COUNT, floor_name, svg_path

_SQUARES_ACROSS = (160, 80, 40, 20)
_SHOWN_SHARE = 0.8


def density_maps(
    points: pa.Table, units: pa.Table, is_shop: np.ndarray, names: ShopNames
) -> DensityMaps:
    """The frame holds both the plan and the POINTS, so that a misfit between them shows."""
    outlines = shapely.from_wkb(units["geometry"].to_numpy())
    places = np.column_stack([points["x"], points["y"]])
    extent = np.quantile(places, [0.01, 0.99], axis=0) if len(places) else np.empty((0, 2))
    corners = np.vstack([shapely.total_bounds(outlines).reshape(2, 2), extent])
    (west, south), (east, north) = corners.min(axis=0), corners.max(axis=0)
    scale = LONG_SIDE / max(east - west, north - south, 1)
    width, height = round((east - west) * scale, 1), round((north - south) * scale, 1)

    def on_page(places_m: np.ndarray) -> np.ndarray:
        return (places_m - (west, north)) * (scale, -scale)

    rows = pd.DataFrame(on_page(places), columns=["x", "y"]).assign(
        floor=points["floor"].to_numpy(),
        visitor=pc.dictionary_encode(points["user_id"]).combine_chunks().indices.to_numpy(),
    )
    squares, side = _shared_squares(
        rows[rows["x"].between(0, width) & rows["y"].between(0, height)]
    )
    most = max(squares["visitors"].to_numpy().max(initial=0), 2 * MIN_VISITORS)
    lows = np.unique(np.geomspace(MIN_VISITORS, most, SHADE_COUNT, endpoint=False).round())
    squares["shade"] = np.searchsorted(lows, squares["visitors"], "right") - 1
    squares["path"] = [
        f"M{x * side:g},{y * side:g}h{side:g}v{side:g}h{-side:g}z"
        for x, y in zip(squares["x"], squares["y"], strict=True)
    ]
    paths = squares.groupby(["floor", "shade"])["path"].agg("".join)

    shapes = shapely.simplify(shapely.transform(outlines, on_page), 0.2)
    unit_floors, shop_ids = units["floor"].to_numpy(), units["shop_id"].to_pylist()

    def drawn(chosen: np.ndarray) -> list[tuple[str, str]]:
        return [(svg_path(shapes[at]), names[shop_ids[at]]) for at in np.flatnonzero(chosen)]

    floors = np.union1d(unit_floors, squares["floor"])
    maps = [
        DensityMap(
            floor_name(floor) + ", which the plan lacks" * (floor not in unit_floors),
            [paths.get((floor, shade), "") for shade in range(len(lows))],
            drawn((unit_floors == floor) & is_shop),
            drawn((unit_floors == floor) & ~is_shop),
            width,
            height,
        )
        for floor in floors[:MOST_PLANS]
    ]
    blank_share = 1 - squares["points"].sum() / max(len(rows), 1)
    note = (
        f"Each square is {side / scale:.2g} m wide. Those with fewer than {MIN_VISITORS} visitors "
        f"are blank; they hold {blank_share:.0%} of the points. "
        "Shops have solid outlines, and other units dashed ones."
    )
    if len(floors) > MOST_PLANS:
        note += f" These are the first {MOST_PLANS} of {len(floors)} floors."
    return DensityMaps("Visitors seen in each square", maps, [f"{low:,.0f}+" for low in lows], note)


def _shared_squares(rows: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """The smallest squares of which those that may be shown hold most points, and their side."""
    for across in _SQUARES_ACROSS:
        side = LONG_SIDE / across
        by_square = rows.groupby([rows["floor"], rows["x"] // side, rows["y"] // side])["visitor"]
        squares = by_square.agg(visitors="nunique", points="size").reset_index()
        squares = squares[squares["visitors"] >= MIN_VISITORS]
        if squares["points"].sum() >= _SHOWN_SHARE * len(rows):
            break
    return squares.copy(), side
