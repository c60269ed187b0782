"""A mall with an app and no positioning system: phones scan the Wi-Fi wherever they are."""

from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ..clock import EPOCH
from ..tables import VISITOR_SCANS
from .day import CROWDS, Crowd, simulate_day
from .mall import Mall, Scale
from .payments import (
    NO_WIFI_SHARE,
    PHONE_GAIN_DB,
    SIZES,
    TradingMall,
    build_trading_malls,
    simulate_payment_day,
    write_payment_day,
)
from .payments_radio import Coverage, Places
from .positioning import System
from .site import DAY_COUNTS, LAST_DAY, write_configuration

# So that the nearest place is on the same floor.
_BETWEEN_FLOORS_M = 1e4
_MARGIN_M = 20.0


class ScannedDay(NamedTuple):
    scans: pa.Table
    """VISITOR_SCANS, in order of time."""
    visits: pa.Table
    """TRUE_VISITS."""


def simulate_scan_day(
    mall: TradingMall, day: date, crowd: Crowd, seed: int, interval_s: float = 30
) -> ScannedDay:
    """The people of `simulate_day`, with the radio and GPS fixes of the mall's payments."""
    plan, exact = mall.plan, System(interval_s, error_m=0, wrong_floor_share=0)
    points, visits = simulate_day(plan, day, crowd, seed, exact)
    x_m, y_m = plan.along_corridors(points["x"].to_numpy(), points["y"].to_numpy())
    phones = Places(x_m, y_m, points["floor"].to_numpy().astype(np.int64))
    nearest_shop = _nearest(Places(plan.x_m, plan.y_m, plan.floor), phones)

    random = np.random.default_rng([seed, 9, day.toordinal()])
    user_ids = points["user_id"].combine_chunks().dictionary_encode()
    user, user_count = user_ids.indices.to_numpy(), len(user_ids.dictionary)
    gain_db = random.normal(0, PHONE_GAIN_DB, user_count)[user]
    shares_wifi = (random.random(user_count) >= NO_WIFI_SHARE)[user]
    heard = mall.radio.scan_at(phones, _coverage(mall, phones), gain_db, (day - EPOCH).days, random)
    columns = {
        "user_id": points["user_id"],
        "time_stamp": points["time"],
        **mall.degrees(*mall.fixes_m(nearest_shop, random).T),
        "wifi_infos": pc.if_else(shares_wifi, heard, ""),
        "mall_id": pa.repeat(mall.mall_id, len(points)),
    }
    return ScannedDay(pa.table(columns, VISITOR_SCANS), visits)


def simulate_scan_site(
    folder: Path,
    scale: Scale,
    seed: int,
    on_progress: Callable[[str, int, int], None] | None = None,
    interval_s: float = 30,
) -> dict[str, int]:
    """Write `raw/`, `truth/visits.parquet` and `footfall.toml`, and return what they hold."""
    mall, size = build_trading_malls(scale, seed)[0], SIZES[scale]
    for name in ("raw/scans", "truth"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    scan_count, true_visits, daily_payments = 0, [], size.payments // size.days
    for age in reversed(range(DAY_COUNTS[scale])):
        day = LAST_DAY - timedelta(days=age)
        payments = simulate_payment_day([mall], day, daily_payments, seed)
        write_payment_day(folder / "raw" / "payments", day, payments)
        scans, visits = simulate_scan_day(mall, day, app_users(scale), seed, interval_s)
        pq.write_table(scans, folder / "raw" / "scans" / f"{day}.parquet")
        scan_count += len(scans)
        true_visits.append(visits)
        if on_progress:
            on_progress("scans", len(true_visits), DAY_COUNTS[scale])
    truth = pa.concat_tables(true_visits)
    pq.write_table(truth, folder / "truth" / "visits.parquet")
    write_configuration(folder, {"payments": "raw/payments", "scans": "raw/scans"})
    return {
        "days": len(true_visits),
        "scans": scan_count,
        "true_visits": len(truth),
        "payments": daily_payments * len(true_visits),
    }


def app_users(scale: Scale) -> Crowd:
    """The usual crowd, less the randomised addresses that only a positioning system hears."""
    crowd = CROWDS[scale]
    return Crowd(crowd.shoppers, crowd.strollers, 0, crowd.staff, crowd.fixed_devices)


def _coverage(mall: TradingMall, phones: Places) -> Coverage:
    """Outside the shops, each square of a shop's size has walls and shadows of its own too."""
    plan, radio, side_m = mall.plan, mall.radio, mall.plan.layout.shop_depth_m
    x_m, y_m = (
        np.arange(axis_m.min() - _MARGIN_M, axis_m.max() + _MARGIN_M, side_m)
        for axis_m in (plan.x_m, plan.y_m)
    )
    grid = np.meshgrid(x_m, y_m, np.arange(1, plan.floor_count + 1))
    squares = Places._make(axis.ravel() for axis in grid)
    random = np.random.default_rng([radio.first_id, len(radio.power_dbm)])
    in_squares = Coverage.of(squares, radio.aps, radio.power_dbm, side_m, random)
    everywhere = Coverage._make(map(np.vstack, zip(radio.in_shops, in_squares, strict=True)))
    shop = _shop_around(plan, phones)
    return everywhere.take(np.where(shop < 0, len(plan.shop_ids) + _nearest(squares, phones), shop))


def _shop_around(plan: Mall, phones: Places) -> NDArray[np.int64]:
    """-1 in a corridor."""
    around = np.full(len(phones.floor), -1)
    for shop, floor in enumerate(plan.floor):
        is_inside = np.abs(phones.x_m - plan.x_m[shop]) <= plan.width_m[shop] / 2
        is_inside &= np.abs(phones.y_m - plan.y_m[shop]) <= plan.depth_m[shop] / 2
        around[is_inside & (phones.floor == floor)] = shop
    return around


def _nearest(places: Places, phones: Places) -> NDArray[np.int64]:
    known, asked = (np.column_stack(each) * [1, 1, _BETWEEN_FLOORS_M] for each in (places, phones))
    return KDTree(known).query(asked)[1]
