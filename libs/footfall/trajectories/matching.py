"""From stays to shop visits, with SedonaDB's spatial join."""

import os
import threading
import warnings
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..clock import SECOND_US, microseconds
from ..tables import VISITS

# An equality of floors would be planned as a hash join, which tries every shop on the floor.
_SHOPS_IN_REACH = """
    SELECT stay, shop_id, ST_Distance(centre, outline) AS distance_m
    FROM (SELECT shop_id, floor, ST_GeomFromWKB(geometry) AS outline FROM shops) AS shops
    JOIN (SELECT stay, floor, ST_Point(x, y) AS centre FROM stays) AS stays
    ON ST_DWithin(outline, centre, {reach_m:.6f})
        AND coalesce(shops.floor - stays.floor, 0) = 0
"""
# Distances that agree to this many decimals of a metre are a tie.
_DISTANCE_DECIMALS = 6
_STAY_ORDER = [(name, "ascending") for name in ("user_id", "trip_id", "arrived_at", "left_at")]

_session_lock = threading.Lock()


def match_shops(
    stays: pa.Table, shops: pa.Table, reach_m: float, merge_gap_s: float
) -> tuple[pa.Table, dict[str, int]]:
    """VISITS, by `user_id`, `trip_id` and `arrived_at`, and how many STAYS were matched each way.

    A stay goes to the shop on its floor that holds its centre (`inside`), else to the `nearest` in
    reach, else it is `unmatched`. A tie goes to the least `shop_id`. A shop with no floor is on
    every floor. The paper has no limit on the distance, and so makes a visit of a rest on a bench.
    """
    stays = stays.sort_by(_STAY_ORDER)
    pairs = _shops_in_reach(stays, shops.filter(shops["geometry"].is_valid()), reach_m)
    pairs = pairs.sort_by([(name, "ascending") for name in ("stay", "distance_m", "shop_id")])
    best = pairs.filter(np.diff(pairs["stay"].to_numpy(), prepend=-1) > 0)
    inside = int(np.count_nonzero(best["distance_m"].to_numpy() == 0))
    counts = {"inside": inside, "nearest": len(best) - inside, "unmatched": len(stays) - len(best)}
    visits = stays.take(best["stay"]).append_column("shop_id", best["shop_id"])
    return merge_repeats(visits.select(VISITS.names).cast(VISITS), merge_gap_s), counts


def _shops_in_reach(stays: pa.Table, shops: pa.Table, reach_m: float) -> pa.Table:
    if len(stays) == 0 or len(shops) == 0:
        columns = {"stay": pa.int64(), "shop_id": pa.string(), "distance_m": pa.float64()}
        return pa.schema(columns.items()).empty_table()
    views = {
        "stays": stays.select(["floor", "x", "y"]).append_column("stay", [np.arange(len(stays))]),
        "shops": shops.select(["shop_id", "floor", "geometry"]),
    }
    with _session_lock:
        session = _session(os.getpid())
        for name, table in views.items():
            session.create_data_frame(table).to_view(name, overwrite=True)
        query = _SHOPS_IN_REACH.format(reach_m=reach_m)
        pairs = session.sql(query).to_arrow_table()
    rounded_m = pc.round(pairs["distance_m"], _DISTANCE_DECIMALS)
    return pairs.drop_columns("distance_m").append_column("distance_m", rounded_m)


@cache
def _session(process_id: int) -> Any:
    """One for each process, as its threads don't survive a fork."""
    # Not `sedona.db`, which is the same engine but sends telemetry when it is imported.
    import sedonadb

    os.environ.setdefault("TOKIO_WORKER_THREADS", "1")
    # It warns where GDAL and PROJ are absent, and the query needs neither.
    with warnings.catch_warnings(action="ignore"):
        session = sedonadb.connect()
    session.sql("SET datafusion.execution.target_partitions = 1").execute()
    return session


def merge_repeats(visits: pa.Table, gap_s: float) -> pa.Table:
    """A large shop can hold several stays in a row, which are one visit."""
    if len(visits) < 2:
        return visits
    earlier, later = visits[:-1], visits[1:]
    gaps_us = microseconds(later["arrived_at"]) - microseconds(earlier["left_at"])
    continues = gaps_us <= gap_s * SECOND_US
    for name in ("user_id", "trip_id", "shop_id"):
        continues &= pc.equal(earlier[name], later[name]).to_numpy()
    left_at = visits["left_at"].filter(np.append(~continues, True))
    merged = visits.filter(np.append(True, ~continues))
    return merged.set_column(VISITS.get_field_index("left_at"), "left_at", left_at)
