"""Whether points and a floor plan speak of the same place, in the same terms."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from ..errors import FootfallError
from .floors import FIRST_ID_NUMBER
from .plan import Plan, has_no_fix
from .settings import ReadingSettings
from .transform import METRES_PER_UNIT, Transform

_MIN_POINTS = 20
_SAMPLE_POINTS = 20_000
_MARGIN_M = 30.0
_WIDEST_USUAL_SHOP_M = 500.0


class OffPlanError(FootfallError):
    """Whole tracks may show how the points are to be moved."""


def check_scale(plan: Plan, settings: ReadingSettings) -> None:
    """Refuses a plan whose shops are too wide to be in metres."""
    bounds = shapely.bounds(shapely.from_wkb(plan.drawn["geometry"].to_numpy()))
    width_m = np.median((bounds[:, 2:] - bounds[:, :2]).max(axis=1))
    if width_m > _WIDEST_USUAL_SHOP_M and settings.coordinates is None:
        unit = "millimetres" if width_m > 10 * _WIDEST_USUAL_SHOP_M else "centimetres"
        scale = Transform(scale=METRES_PER_UNIT[unit]).as_toml()
        raise FootfallError(
            f"its usual shop is {width_m:,.0f} m wide, so its unit may be {unit}. Set "
            f"input.transform.shops = {scale}, and input.transform.points too if they have that "
            'unit. If it is in metres, set input.coordinates = "metres"'
        )


def check_fit(points: pa.Table, plan: Plan) -> None:
    """Refuses points, in the file's own units, that plainly don't belong on the plan."""
    step = 1 + points.num_rows // _SAMPLE_POINTS
    sample = points.select(["x", "y", "floor"]).take(np.arange(0, points.num_rows, step))
    located = sample.filter(pc.invert(has_no_fix(sample)))
    floors = plan.points_in_metres(located)["floor"].to_numpy()
    if located.num_rows >= _MIN_POINTS and plan.drawn.num_rows:
        _check_place(np.column_stack([located["x"], located["y"]]), plan.drawn, plan)
        require_one_floor(located, plan)
        _check_floors(floors, set(plan.floors))


def require_one_floor(points: pa.Table, plan: Plan) -> None:
    """Where the plan names none."""
    if not plan.names_floors and (count := pc.count_distinct(points["floor"]).as_py()) > 1:
        raise FootfallError(
            f"The points are on {count} floors, and the plan has no floor for its shops. "
            "Name its column of floors under [input.columns.shops]."
        )


def _check_place(coordinates: NDArray[np.float64], drawn: pa.Table, plan: Plan) -> None:
    bounds = shapely.total_bounds(shapely.from_wkb(drawn["geometry"].to_numpy()))

    def share_on_plan(coordinates: NDArray[np.float64], change: Transform) -> float:
        metres = change.apply(plan.to_metres(coordinates))
        is_near = (metres >= bounds[:2] - _MARGIN_M) & (metres <= bounds[2:] + _MARGIN_M)
        return float(is_near.all(axis=1).mean())

    share = share_on_plan(coordinates, Transform())
    if share < 0.5 and share_on_plan(coordinates[:, ::-1], Transform()) > 0.95:
        raise FootfallError(
            "the points fit the floor plan only with x and y swapped. "
            'Set x = "y" and y = "x" under [input.columns.points]'
        )
    if share >= 0.05:
        return
    x, y = np.median(coordinates, axis=0)
    where = f"the points lie around ({x:.6g}, {y:.6g}), off the floor plan"
    changes = [Transform(mirror="y"), Transform(mirror="x")]
    changes += [Transform(scale=scale) for scale in (*METRES_PER_UNIT.values(), 1000)]
    for change in [] if plan.projection else changes:
        if share_on_plan(coordinates, change) > 0.95:
            setting = plan.transforms.points.then(change).as_toml()
            raise OffPlanError(
                f"{where}, but on it when {change.in_words()}. "
                f"Set input.transform.points = {setting}"
            )
    raise OffPlanError(
        f"{where}. Give them in the plan's {'degrees' if plan.projection else 'metres'}, or set "
        "input.transform.points to scale, mirror or shift them, or input.coordinates if the plan "
        "is in another unit"
    )


def _check_floors(floors: NDArray[np.int16], plan_floors: set[int]) -> None:
    point_floors = set(np.unique(floors).tolist())
    is_shifted = any({floor + step for floor in point_floors} == plan_floors for step in (-1, 1))
    share = np.isin(floors, list(plan_floors)).mean()
    # A floor may well have no shops, but with ids it is likelier to go by another in the plan.
    has_ids = max(point_floors | plan_floors) >= FIRST_ID_NUMBER
    if is_shifted or share < (0.5 if has_ids else 0.05):
        raise FootfallError(
            f"the points are on floors {_listed(point_floors)} and the plan has "
            f"{_listed(plan_floors)}. Say which is which under [input.floors.points]"
        )


def _listed(floors: set[int]) -> str:
    names = [str(floor) if floor < FIRST_ID_NUMBER else "an id" for floor in sorted(floors)[:20]]
    return f"[{', '.join(names)}]"
