"""Simulated payments in the format of the CCF competition, for one mall or many."""

import gzip
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from ..clock import EPOCH
from .mall import ARCADE, CATEGORIES, LATITUDE, LONGITUDE, MALL_ID, Mall, Scale, build_mall
from .payments_radio import Radio


@dataclass(frozen=True)
class Size:
    malls: int
    shops: int
    days: int
    payments: int


SIZES: dict[Scale, Size] = {
    "tiny": Size(malls=2, shops=40, days=6, payments=1200),
    "small": Size(malls=3, shops=200, days=10, payments=7000),
    "paper": Size(malls=97, shops=8477, days=31, payments=1_138_015),
}

_METRES_PER_DEGREE = 111_200
_IDS_PER_MALL = 1_000_000
_WEEKEND_FACTOR = 1.2
_LOYAL_SHARE = 0.4
NO_WIFI_SHARE, PHONE_GAIN_DB = 0.04, 4.0
# After a real mall: fixes centre some 40 m from the listed place, nearly half repeat an earlier
# fix exactly, and one in a hundred is far away.
_FIX_BIAS_M, _FIX_SCATTER_M, _CACHED_FIX_SHARE, _WILD_FIX_SHARE = 30.0, 9.0, 0.5, 0.01
_CACHED_FIXES_PER_SHOP = 3
_PEAK_HOURS = {"food": (12.3, 18.7), "drinks": (14.0, 16.0), "children": (11.0, 17.0)}


@dataclass(frozen=True)
class TradingMall:
    """A mall with its place on earth, its Wi-Fi and its customers."""

    mall_id: str
    plan: Mall
    longitude: float
    latitude: float
    radio: Radio
    fix_centres_m: NDArray[np.float64]
    """Shops x 2."""
    cached_fixes_m: NDArray[np.float64]
    """Shops x 3 x 2: fixes that the network hands out, some of them to the neighbours too."""
    first_user: int
    favourite_shops: NDArray[np.int64]
    """For each customer, like the next two."""
    phone_gains_db: NDArray[np.float64]
    shares_wifi: NDArray[np.bool_]

    @classmethod
    def of(cls, plan: Mall, number: int, customers: int, seed: int) -> TradingMall:
        """Number 1 is the mall that the positioning system tracks."""
        random = np.random.default_rng([seed, 7, number])
        places_m = np.column_stack([plan.x_m, plan.y_m])
        centres_m = places_m + random.normal(0, _FIX_BIAS_M, places_m.shape)
        apart_m = np.linalg.norm(centres_m[:, None] - centres_m, axis=2)
        own_fix_m = centres_m + random.normal(0, _FIX_SCATTER_M, places_m.shape)
        return cls(
            mall_id=MALL_ID if number == 1 else f"m_{number}",
            plan=plan,
            longitude=LONGITUDE + 0.2 * ((number - 1) % 10),
            latitude=LATITUDE - 0.2 * ((number - 1) // 10),
            radio=Radio.of(plan, number * 10_000, random),
            fix_centres_m=centres_m,
            cached_fixes_m=own_fix_m[np.argsort(apart_m, axis=1)[:, :_CACHED_FIXES_PER_SHOP]],
            first_user=number * _IDS_PER_MALL,
            favourite_shops=random.choice(len(places_m), customers, p=plan.popularity),
            phone_gains_db=random.normal(0, PHONE_GAIN_DB, customers),
            shares_wifi=random.random(customers) >= NO_WIFI_SHARE,
        )

    def degrees(
        self, east_m: NDArray[np.float64], north_m: NDArray[np.float64]
    ) -> dict[str, NDArray[np.float64]]:
        east = east_m / np.cos(np.radians(self.latitude))
        return {
            "longitude": np.round(self.longitude + east / _METRES_PER_DEGREE, 6),
            "latitude": np.round(self.latitude + north_m / _METRES_PER_DEGREE, 6),
        }

    def shops(self) -> pa.Table:
        plan = self.plan
        columns = {
            "shop_id": plan.shop_ids,
            "mall_id": [self.mall_id] * len(plan.shop_ids),
            "category": [CATEGORIES[category] for category in plan.category],
            "price": plan.price,
        }
        return pa.table(columns | self.degrees(plan.x_m, plan.y_m))

    def payments(self, day: date, count: int, random: np.random.Generator) -> pa.Table:
        user = random.integers(len(self.favourite_shops), size=count)
        shop = random.choice(len(self.plan.shop_ids), count, p=self.plan.popularity)
        shop = np.where(random.random(count) < _LOYAL_SHARE, self.favourite_shops[user], shop)
        day_number = (day - EPOCH).days
        scans = self.radio.scan(self.plan, shop, self.phone_gains_db[user], day_number, random)
        minutes = day_number * 1440 + (self._hours(shop, random) * 6).astype(np.int64) * 10
        user_numbers = pa.array(self.first_user + user).cast(pa.string())
        return pa.table(
            {
                "user_id": pc.binary_join_element_wise("u_", user_numbers, ""),
                "shop_id": pa.array(self.plan.shop_ids).take(shop),
                "time_stamp": pa.array(minutes * 60, pa.timestamp("s")),
                **self.degrees(*self.fixes_m(shop, random).T),
                "wifi_infos": pc.if_else(self.shares_wifi[user], scans, ""),
                "mall_id": pa.repeat(self.mall_id, count),
            }
        )

    def _hours(self, shop: NDArray[np.int64], random: np.random.Generator) -> NDArray[np.float64]:
        peaks = np.array([_PEAK_HOURS.get(name, (15.0, 19.0)) for name in CATEGORIES])
        peak = peaks[self.plan.category[shop], random.integers(2, size=len(shop))]
        hours, any_hours = random.normal(peak, 1.2), random.uniform(10, 22, len(shop))
        is_at_peak = (hours >= 10) & (hours < 22) & (random.random(len(shop)) < 0.7)
        return np.where(is_at_peak, hours, any_hours)

    def fixes_m(self, shop: NDArray[np.int64], random: np.random.Generator) -> NDArray[np.float64]:
        count = len(shop)
        fixes_m = self.fix_centres_m[shop] + _FIX_SCATTER_M * random.standard_t(3, (count, 2))
        cached = random.choice(_CACHED_FIXES_PER_SHOP, count, p=[0.6, 0.25, 0.15])
        is_cached = random.random((count, 1)) < _CACHED_FIX_SHARE
        fixes_m = np.where(is_cached, self.cached_fixes_m[shop, cached], fixes_m)
        is_wild = random.random((count, 1)) < _WILD_FIX_SHARE
        return fixes_m + is_wild * random.normal(0, 1, (count, 2)) * 10 ** random.uniform(
            2.3, 4.3, (count, 1)
        )


def build_trading_malls(scale: Scale, seed: int) -> list[TradingMall]:
    """The tracked mall's shops and the other malls', as arcades: the harder case for Wi-Fi."""
    size, mall = SIZES[scale], build_mall(scale, seed, ARCADE)
    weights = np.random.default_rng([seed, 7]).uniform(0.65, 1.35, size.malls - 1)
    plans = [mall]
    for number, shop_count in enumerate(_apportion(size.shops - len(mall.shop_ids), weights), 2):
        plans.append(_other_plan(number, shop_count, seed))
    # As many customers as payments gives the real data's 0.63 distinct users a payment.
    return [
        TradingMall.of(plan, number, size.payments * len(plan.shop_ids) // size.shops, seed)
        for number, plan in enumerate(plans, 1)
    ]


def simulate_payment_day(
    malls: Sequence[TradingMall], day: date, count: int, seed: int
) -> pa.Table:
    """`count` payments on any date, in order of their local time."""
    random = np.random.default_rng([seed, 8, day.toordinal()])
    counts = _apportion(count, np.array([len(mall.favourite_shops) for mall in malls]))
    tables = [mall.payments(day, share, random) for mall, share in zip(malls, counts, strict=True)]
    return pa.concat_tables(tables).sort_by("time_stamp")


def write_payment_day(folder: Path, day: date, payments: pa.Table) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    minutes = pc.utf8_slice_codeunits(payments["time_stamp"].cast(pa.string()), 0, 16)
    payments = payments.set_column(payments.column_names.index("time_stamp"), "time_stamp", minutes)
    text = pa.BufferOutputStream()
    csv.write_csv(payments, text, csv.WriteOptions(quoting_style="none"))
    path = folder / f"{day}.csv.gz"
    path.write_bytes(gzip.compress(text.getvalue(), compresslevel=1, mtime=0))
    return path


def simulate_payments(
    folder: Path,
    scale: Scale,
    seed: int,
    last_day: date,
    on_progress: Callable[[str, int, int], None] | None = None,
) -> tuple[pa.Table, int]:
    """Write a file for each day up to `last_day`; return all malls' shops and the payment count."""
    size, malls = SIZES[scale], build_trading_malls(scale, seed)
    days = [last_day - timedelta(days=age) for age in reversed(range(size.days))]
    weights = np.array([_WEEKEND_FACTOR if day.weekday() >= 5 else 1 for day in days])
    for done, (day, count) in enumerate(zip(days, _apportion(size.payments, weights), strict=True)):
        write_payment_day(folder, day, simulate_payment_day(malls, day, count, seed))
        if on_progress:
            on_progress("payments", done + 1, size.days)
    return pa.concat_tables(one.shops() for one in malls), size.payments


def _other_plan(number: int, shop_count: int, seed: int) -> Mall:
    """The lowest floors of a mall like the small one."""
    whole = build_mall("small", seed * 1000 + number, ARCADE)
    plan = Mall(
        **{name: of[:shop_count] if np.ndim(of) else of for name, of in vars(whole).items()}
    )
    shop_ids = tuple(f"s_{number}_{shop:03d}" for shop in range(1, shop_count + 1))
    return replace(plan, shop_ids=shop_ids, popularity=plan.popularity / plan.popularity.sum())


def _apportion(total: int, weights: NDArray[np.float64]) -> list[int]:
    """Whole shares that add up to `total`."""
    return (
        np.diff(np.rint(total * weights.cumsum() / weights.sum()), prepend=0).astype(int).tolist()
    )
