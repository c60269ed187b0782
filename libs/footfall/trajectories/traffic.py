"""What analysts count in one day's visits: traffic in each shop, and flows between shops."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..clock import SECOND_US, SiteClock, microseconds
from ..tables import SHOP_FLOWS, SHOP_TRAFFIC

_VISIT_ORDER = ("user_id", "trip_id", "arrived_at", "left_at", "shop_id")


def shop_traffic(visits: pa.Table, clock: SiteClock) -> pa.Table:
    """SHOP_TRAFFIC, by shop and hour. A whole visit counts in the hour in which it began."""
    hour = clock.seconds_of_day(microseconds(visits["arrived_at"])) // 3600
    dwell_us = pc.subtract(visits["left_at"], visits["arrived_at"]).cast(pa.int64())
    rows = visits.select(["shop_id", "user_id"]).append_column("hour", [hour])
    totals = _aggregate(
        rows.append_column("dwell_us", dwell_us),
        ["shop_id", "hour"],
        [("dwell_us", "sum"), ("dwell_us", "count")],
    )
    total_s = pc.divide(totals["dwell_us_sum"].cast(pa.float64(), safe=False), SECOND_US)
    mean_s = pc.divide(total_s, totals["dwell_us_count"])
    return pa.table([*totals.columns[:4], mean_s, total_s], SHOP_TRAFFIC.names).cast(SHOP_TRAFFIC)


def shop_flows(visits: pa.Table) -> pa.Table:
    """SHOP_FLOWS: moves from a shop to a different one that is the next of the same trip."""
    visits = visits.sort_by([(name, "ascending") for name in _VISIT_ORDER])
    earlier, later = visits[:-1], visits[1:]
    is_move = np.ones(len(later), np.bool_)
    for name, is_same in (("user_id", True), ("trip_id", True), ("shop_id", False)):
        is_move &= pc.equal(earlier[name], later[name]).fill_null(True).to_numpy() == is_same
    keys = SHOP_FLOWS.names[:2]
    moves = pa.table([earlier["shop_id"], later["shop_id"], later["user_id"]], [*keys, "user_id"])
    return _aggregate(moves.filter(is_move), keys, []).rename_columns(SHOP_FLOWS.names)


def _aggregate(rows: pa.Table, keys: list[str], others: list[tuple[str, str]]) -> pa.Table:
    """The keys in order, then distinct visitors, rows and `others`."""
    counts = [("user_id", "count_distinct"), ("user_id", "count")]
    totals = rows.group_by(keys, use_threads=False).aggregate([*counts, *others])
    return totals.sort_by([(key, "ascending") for key in keys])
