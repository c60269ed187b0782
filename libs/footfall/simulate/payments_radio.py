"""The Wi-Fi of a simulated mall, and the scans that phones make of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .mall import Mall

APS_IN_SCAN = 10
_APS_IN_RANGE = 30
_FLOOR_HEIGHT_M, _AP_HEIGHT_M = 4.5, 1.5
_PATH_LOSS_EXPONENT = 2.2
_WALL_LOSS_DB, _MAX_WALLS, _FLOOR_LOSS_DB = 3.0, 4, 11.0
_SHADOWING_DB, _FADING_DB = 4.0, 6.0
_SENSITIVITY_DBM = -95
_MISSED_SHARE = 0.25
_HOTSPOTS_IN_RANGE = 3
_SWITCHING_SHARE, _SWITCHING_PERIOD_DAYS = 0.2, 40
_CONNECTED_SHARE = 0.2


class Places(NamedTuple):
    x_m: NDArray[np.float64]
    y_m: NDArray[np.float64]
    floor: NDArray[np.int64]


class Coverage(NamedTuple):
    """Places x the APs within their range."""

    ap: NDArray[np.int64]
    budget_dbm: NDArray[np.float64]
    """The strength at one metre, less walls, floors and lasting shadows."""

    @classmethod
    def of(
        cls,
        places: Places,
        aps: Places,
        power_dbm: NDArray[np.float64],
        wall_spacing_m: float,
        random: np.random.Generator,
    ) -> Coverage:
        distance_m = np.hypot(places.x_m[:, None] - aps.x_m, places.y_m[:, None] - aps.y_m)
        floors = np.abs(places.floor[:, None] - aps.floor)
        walls = np.minimum(np.rint(distance_m / wall_spacing_m), _MAX_WALLS)
        budget_dbm = power_dbm - _WALL_LOSS_DB * walls
        budget_dbm += random.normal(0, _SHADOWING_DB, floors.shape) - _FLOOR_LOSS_DB * floors
        typical_dbm = budget_dbm - _path_loss_db(np.hypot(distance_m, floors * _FLOOR_HEIGHT_M))
        in_range = np.argsort(-typical_dbm, axis=1)[:, :_APS_IN_RANGE]
        return cls(in_range, np.take_along_axis(budget_dbm, in_range, axis=1))

    def take(self, places: NDArray[np.int64]) -> Coverage:
        return Coverage(self.ap[places], self.budget_dbm[places])


@dataclass(frozen=True)
class Radio:
    """Fixed APs, and for each shop those within range."""

    first_id: int
    aps: Places
    power_dbm: NDArray[np.float64]
    """At one metre."""
    switch_day: NDArray[np.int64]
    """An AP that comes and goes is on for half of each period from this day; -1 if always on."""
    in_shops: Coverage

    @classmethod
    def of(cls, mall: Mall, first_id: int, random: np.random.Generator) -> Radio:
        """Most shops have APs of their own, and the mall has some along its corridors."""
        shop_count = len(mall.shop_ids)
        owner = np.repeat(
            np.arange(shop_count), random.choice(4, shop_count, p=[0.2, 0.3, 0.3, 0.2])
        )
        beside = random.integers(shop_count, size=shop_count // 2 + 1)
        site = np.concatenate([owner, beside])
        x_m, y_m = mall.x_m[site] + random.uniform(-3, 3, len(site)), mall.y_m[site].copy()
        y_m[: len(owner)] += random.uniform(-3, 3, len(owner))
        y_m[len(owner) :] = np.sign(y_m[len(owner) :]) * mall.layout.corridor_y_m

        aps, power_dbm = Places(x_m, y_m, mall.floor[site]), random.normal(-42, 4, len(site))
        shops = Places(mall.x_m, mall.y_m, mall.floor)
        in_shops = Coverage.of(shops, aps, power_dbm, mall.layout.shop_depth_m, random)
        switch_day = random.integers(_SWITCHING_PERIOD_DAYS, size=len(site))
        switch_day[random.random(len(site)) >= _SWITCHING_SHARE] = -1
        return cls(first_id, aps, power_dbm, switch_day, in_shops)

    def scan(
        self,
        mall: Mall,
        shop: NDArray[np.int64],
        gain_db: NDArray[np.float64],
        day_number: int,
        random: np.random.Generator,
    ) -> pa.Array:
        """`wifi_infos` for a phone somewhere in each shop."""
        across = random.uniform(-0.5, 0.5, (2, len(shop)))
        phones = Places(
            mall.x_m[shop] + across[0] * mall.width_m[shop],
            mall.y_m[shop] + across[1] * mall.depth_m[shop],
            mall.floor[shop],
        )
        return self.scan_at(phones, self.in_shops.take(shop), gain_db, day_number, random)

    def scan_at(
        self,
        phones: Places,
        coverage: Coverage,
        gain_db: NDArray[np.float64],
        day_number: int,
        random: np.random.Generator,
    ) -> pa.Array:
        """`wifi_infos` for each phone: the ten strongest APs, in any order."""
        ap, count = coverage.ap, len(gain_db)
        distance_m = np.sqrt(
            (phones.x_m[:, None] - self.aps.x_m[ap]) ** 2
            + (phones.y_m[:, None] - self.aps.y_m[ap]) ** 2
            + ((phones.floor[:, None] - self.aps.floor[ap]) * _FLOOR_HEIGHT_M - _AP_HEIGHT_M) ** 2
        )
        dbm = coverage.budget_dbm - _path_loss_db(distance_m)
        dbm += random.normal(0, _FADING_DB, ap.shape)
        phase = (day_number - self.switch_day) % _SWITCHING_PERIOD_DAYS
        is_off = (self.switch_day >= 0) & (phase >= _SWITCHING_PERIOD_DAYS // 2)
        dbm[is_off[ap] | (random.random(ap.shape) < _MISSED_SHARE)] = -np.inf

        hotspots = count, _HOTSPOTS_IN_RANGE
        ids = np.hstack([self.first_id + ap, random.integers(10**8, 10**9, hotspots)])
        is_near = random.random(hotspots) < 0.12
        dbm = np.hstack([dbm, np.where(is_near, random.normal(-68, 12, hotspots), -np.inf)])
        dbm = np.minimum(dbm + gain_db[:, None], -20)

        strongest = np.argsort(-dbm, axis=1)[:, :APS_IN_SCAN]
        is_connected = np.zeros(dbm.shape, np.bool_)
        joined = strongest[np.arange(count), random.choice(3, count, p=[0.7, 0.2, 0.1])]
        is_connected[np.arange(count), joined] = random.random(count) < _CONNECTED_SHARE
        listed = np.arange(count)[:, None], random.permuted(strongest, axis=1)
        return _as_text(ids[listed], dbm[listed], is_connected[listed])


def _path_loss_db(distance_m: NDArray[np.float64]) -> NDArray[np.float64]:
    return 10 * _PATH_LOSS_EXPONENT * np.log10(np.maximum(distance_m, 1))


def _as_text(
    ids: NDArray[np.int64], dbm: NDArray[np.float64], is_connected: NDArray[np.bool_]
) -> pa.Array:
    is_heard = dbm >= _SENSITIVITY_DBM
    fields = ids[is_heard], np.rint(dbm[is_heard]).astype(np.int64), is_connected[is_heard]
    entries = pc.binary_join_element_wise(*(pa.array(one).cast(pa.string()) for one in fields), "|")
    offsets = np.append(0, is_heard.sum(axis=1).cumsum()).astype(np.int32)
    entries = pc.binary_join_element_wise("b_", entries, "")
    return pc.binary_join(pa.ListArray.from_arrays(offsets, entries), ";")
