"""What the shop list says about the shops that a model knows."""

from dataclasses import dataclass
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

    x_m: Floats
    y_m: Floats
    floor: Floats
    category: Floats
    neighbours: Integers
    """Each shop's nearest; the shop itself fills the places for which there is none."""

    @classmethod
    def of(cls, shops: pa.Table, shop_ids: pa.Array) -> Self:
        """A shop with several rows is taken at its newest, on its lowest floor."""
        shops = shops.filter(pc.is_in(shops["shop_id"], shop_ids))
        ties = [(name, "ascending") for name in ("floor", "x", "y", "category")]
        shops = shops.sort_by([("valid_from", "descending"), *ties])
        listed = shops.take(pc.index_in(shop_ids, shops["shop_id"].combine_chunks()))
        categories = pc.index_in(listed["category"], pc.unique(listed["category"]).drop_null())
        # Projected coordinates run into the millions, where float32 loses whole metres.
        x_m, y_m = (pc.subtract(listed[axis], pc.min(listed[axis])) for axis in "xy")
        x_m, y_m, floor, category = (
            column.to_numpy().astype(np.float32)
            for column in (x_m, y_m, listed["floor"], categories)
        )
        positions = np.column_stack([x_m, y_m, _FLOOR_M * np.nan_to_num(floor)])
        return cls(x_m, y_m, floor, category, _neighbours(positions))


def _neighbours(positions: Floats) -> Integers:
    neighbours = np.arange(len(positions))[:, None].repeat(_NEIGHBOURS, axis=1)
    placed = np.flatnonzero(np.isfinite(positions).all(axis=1))
    if count := min(_NEIGHBOURS, len(placed)):
        _, nearest = KDTree(positions[placed]).query(positions[placed], range(1, count + 1))
        neighbours[placed, :count] = placed[nearest]
    return neighbours
