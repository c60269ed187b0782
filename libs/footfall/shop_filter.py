"""Which shops a caller wants in an answer."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .arrays import Flags


@dataclass(frozen=True)
class ShopFilter:
    """It is applied before the top k is cut, and leaves each shop's probability as it is."""

    only_shops: tuple[str, ...] | None = None
    """None allows every shop, and an empty list none."""
    exclude_shops: tuple[str, ...] = ()

    @property
    def listed(self) -> set[str]:
        return {*(self.only_shops or ()), *self.exclude_shops}

    def allows(self, shop_ids: pa.Array) -> Flags:
        def among(listed: tuple[str, ...]) -> Flags:
            return np.asarray(pc.is_in(shop_ids, pa.array(listed, shop_ids.type)))

        is_allowed = ~among(self.exclude_shops)
        return is_allowed if self.only_shops is None else is_allowed & among(self.only_shops)


EVERY_SHOP = ShopFilter()
