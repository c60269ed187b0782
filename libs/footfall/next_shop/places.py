"""What the shop list says about the shops that a model knows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.spatial import KDTree

from ..arrays import Floats, Integers

_NEIGHBOURS = 16
_FLOOR_M = 25


@dataclass(frozen=True)
class Places:
    """By shop number; NaN where the list doesn't say."""

    origin_m: Floats
    """What `x_m` and `y_m` are measured from."""
    x_m: Floats
    y_m: Floats
    floor: Floats
    category: Floats
    neighbours: Integers
    """Each shop's nearest; the shop itself fills the places for which there is none."""

    @cached_property
    def nearby_m(self) -> float:
        """A twentieth of the site's usual width, so that a mall and a city behave alike."""
        placed = np.isfinite(self.x_m + self.y_m)
        if not placed.any():
            return 1.0
        low, high = np.quantile([self.x_m[placed], self.y_m[placed]], [0.1, 0.9], axis=1)
        return max(float(np.hypot(*(high - low))) / 20, 1.0)

    @classmethod
    def of(cls, shops: pa.Table, shop_ids: pa.Array) -> Self:
        """A shop with several rows is taken at its newest, on its lowest floor."""
        shops = shops.filter(pc.is_in(shops["shop_id"], shop_ids))
        ties = [(name, "ascending") for name in ("floor", "x", "y", "category")]
        shops = shops.sort_by([("valid_from", "descending"), *ties])
        listed = shops.take(pc.index_in(shop_ids, shops["shop_id"].combine_chunks()))
        categories = pc.index_in(listed["category"], pc.unique(listed["category"]).drop_null())
        # Projected coordinates run into the millions, where float32 loses whole metres.
        origin_m = np.array([pc.min(listed[axis]).as_py() or 0.0 for axis in "xy"])
        x_m, y_m = map(pc.subtract, (listed["x"], listed["y"]), origin_m, strict=True)
        x_m, y_m, floor, category = (
            column.to_numpy().astype(np.float32)
            for column in (x_m, y_m, listed["floor"], categories)
        )
        positions = np.column_stack([x_m, y_m, _FLOOR_M * np.nan_to_num(floor)])
        return cls(origin_m, x_m, y_m, floor, category, _neighbours(positions))


def _neighbours(positions: Floats) -> Integers:
    neighbours = np.arange(len(positions))[:, None].repeat(_NEIGHBOURS, axis=1)
    placed = np.flatnonzero(np.isfinite(positions).all(axis=1))
    if count := min(_NEIGHBOURS, len(placed)):
        _, nearest = KDTree(positions[placed]).query(positions[placed], range(1, count + 1))
        neighbours[placed, :count] = placed[nearest]
    return neighbours
