"""Which shops exist on which day."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .clock import EPOCH

_NEVER = np.iinfo(np.int32)


def valid_on(shops: pa.Table, day: date) -> pa.Table:
    """The rows of SHOPS whose period, ends included, holds `day`."""
    first_day, last_day = _periods(shops)
    day_number = (day - EPOCH).days
    return shops.filter((first_day <= day_number) & (day_number <= last_day))


def closed_on(shops: pa.Table, day: date) -> set[str]:
    """The ids of the listed shops that aren't open on `day`."""
    return set(shops["shop_id"].to_pylist()) - set(valid_on(shops, day)["shop_id"].to_pylist())


def plan_period(shops: pa.Table, day: date) -> int:
    """How many rows of SHOPS have begun or ended by `day`. Equal counts mean the same plan."""
    first_day, last_day = _periods(shops)
    day_number = (day - EPOCH).days
    return int((first_day <= day_number).sum() + (last_day < day_number).sum())


def open_mask(
    shops: pa.Table, shop_ids: Sequence[str], day_numbers: NDArray[np.integer]
) -> NDArray[np.bool_]:
    """Days x `shop_ids`: whether the shop is open. A shop that isn't listed counts as open."""
    position = pc.index_in(shops["shop_id"], pa.array(shop_ids, pa.string())).fill_null(-1)
    position = position.to_numpy()
    first_day, last_day = _periods(shops)
    days = np.asarray(day_numbers)[:, None]
    day_index, row = np.nonzero((first_day <= days) & (days <= last_day) & (position >= 0))
    is_open = np.ones((len(days), len(shop_ids)), np.bool_)
    is_open[:, position[position >= 0]] = False
    is_open[day_index, position[row]] = True
    return is_open


def _periods(shops: pa.Table) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    return (
        shops["valid_from"].cast(pa.int32()).fill_null(_NEVER.min).to_numpy(),
        shops["valid_to"].cast(pa.int32()).fill_null(_NEVER.max).to_numpy(),
    )
