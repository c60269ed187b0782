"""How tracked time divides among shops, public areas and places off the plan."""

import numpy as np
import pyarrow as pa
import shapely

from ..clock import SECOND_US, microseconds
from .tracks import Tracks

# A corridor may run around the outermost shops.
_MARGIN_M = 10.0


def seconds_by_place(
    tracks: Tracks, visits: pa.Table, units: pa.Table, max_silence_s: float
) -> dict[str, float]:
    """`visits` are those of `tracks`. A fix stands for the time until the next."""
    time_us, x, y, floor = tracks.fixes
    lasted_s = np.diff(time_us, append=time_us[-1:]) / SECOND_US
    lasted_s[tracks.offsets[1:][tracks.offsets[1:] > 0] - 1] = 0
    lasted_s[lasted_s > max_silence_s] = 0
    is_on_plan = np.zeros(len(x), np.bool_)
    outlines, floors = shapely.from_wkb(units["geometry"].to_numpy()), units["floor"].to_numpy()
    for number in np.unique(floors):
        footprint = shapely.GeometryCollection(list(outlines[floors == number])).convex_hull
        rows = floor == number
        is_on_plan[rows] = shapely.contains_xy(footprint.buffer(_MARGIN_M), x[rows], y[rows])
    in_shops_s = (microseconds(visits["left_at"]) - microseconds(visits["arrived_at"])) / SECOND_US
    return {
        "in shops": float(in_shops_s.sum()),
        "in public areas": float(max(lasted_s[is_on_plan].sum() - in_shops_s.sum(), 0)),
        "off the plan": float(lasted_s[~is_on_plan].sum()),
    }
