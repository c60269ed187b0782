"""What the shop list says about the shops that a model knows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .trips import Floats


@dataclass(frozen=True)
class Places:
    """By shop number; NaN where the list doesn't say."""

    x_m: Floats
    y_m: Floats
    floor: Floats
    category: Floats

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
        columns = x_m, y_m, listed["floor"], categories
        return cls(*(column.to_numpy().astype(np.float32) for column in columns))
