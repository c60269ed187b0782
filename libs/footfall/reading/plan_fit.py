"""Whether points and a floor plan speak of the same place, in the same terms."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from ..errors import FootfallError
from .plan import Plan

_MIN_POINTS = 20
_SAMPLE_POINTS = 20_000
_MARGIN_M = 30.0
_OTHER_UNITS = {"millimetres": 1e-3, "centimetres": 1e-2, "kilometres": 1e3}


def require_polygons(plan: Plan) -> None:
    drawn = plan.drawn
    if not drawn.num_rows:
        raise FootfallError("no shop has a geometry, so points can't be matched to shops")
    if count := drawn["floor"].null_count:
        raise FootfallError(f"{count} shops have a geometry but no floor")


def check_fit(points: pa.Table, plan: Plan) -> None:
    """Refuses points, in the file's own units, that plainly don't belong on the plan."""
    if points.num_rows < _MIN_POINTS:
        return
    sample = points.select(["x", "y", "floor"]).take(
        np.arange(0, points.num_rows, 1 + points.num_rows // _SAMPLE_POINTS)
    )
    drawn = plan.drawn
    _check_place(np.column_stack([sample["x"], sample["y"]]), drawn, plan)
    _check_floors(sample["floor"].to_numpy(), set(pc.unique(drawn["floor"]).to_pylist()))


def _check_place(coordinates: NDArray[np.float64], drawn: pa.Table, plan: Plan) -> None:
    bounds = shapely.total_bounds(shapely.from_wkb(drawn["geometry"].to_numpy()))

    def share_on_plan(coordinates: NDArray[np.float64]) -> float:
        metres = plan.projection.to_metres(coordinates) if plan.projection else coordinates
        is_near = (metres >= bounds[:2] - _MARGIN_M) & (metres <= bounds[2:] + _MARGIN_M)
        return float(is_near.all(axis=1).mean())

    share = share_on_plan(coordinates)
    if share < 0.5 and share_on_plan(coordinates[:, ::-1]) > 0.95:
        raise FootfallError(
            "the points fit the floor plan only with x and y swapped. "
            'Set x = "y" and y = "x" under [input.columns.points]'
        )
    if share < 0.05:
        units = [
            unit for unit, to_m in _OTHER_UNITS.items() if share_on_plan(coordinates * to_m) > 0.95
        ]
        x, y = np.median(coordinates, axis=0)
        raise FootfallError(
            f"the points lie around ({x:.6g}, {y:.6g}), off the floor plan"
            + (f", as if in {units[0]}" if units and not plan.projection else "")
            + f". Give them in the plan's {'degrees' if plan.projection else 'metres'}, "
            "or set input.coordinates if the plan is in another unit"
        )


def _check_floors(floors: NDArray[np.int16], plan_floors: set[int]) -> None:
    point_floors = set(np.unique(floors).tolist())
    is_shifted = any({floor + step for floor in point_floors} == plan_floors for step in (-1, 1))
    if is_shifted or np.isin(floors, list(plan_floors)).mean() < 0.05:
        raise FootfallError(
            f"the points are on floors {sorted(point_floors)[:20]} and the plan has "
            f"{sorted(plan_floors)}. Say which is which under [input.floors.points]"
        )
