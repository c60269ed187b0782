"""Where each shop's payments were made, and how a new fix lies among them."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ..arrays import Flags, Floats, Groups, Integers, offsets_of, ratio, sample_by_group
from ..compiled import CACHE
from .observations import Observations
from .settings import HistorySettings

EARTH_RADIUS_M = 6_371_393.0
SLIDING_K = (15, 25, 35, 45, 55, 65, 75, 85)
_WIDTHS_M = (0.1, 0.7, 3.0, 10.0, 30.0)
_RECENT_DAYS = 3.0
# Enough fixes that a few wild ones don't make their place look like part of the mall.
_NEAR_FIX_SHARE = 0.001
_GOLDEN_RATIO = 0.6180339887498949


def haversine_m(
    longitude: Floats, latitude: Floats, to_longitude: Floats | float, to_latitude: Floats | float
) -> Floats:
    across = np.sin(np.radians(longitude - to_longitude) / 2) ** 2
    along = np.sin(np.radians(latitude - to_latitude) / 2) ** 2
    chord = along + np.cos(np.radians(latitude)) * np.cos(np.radians(to_latitude)) * across
    return 2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(np.clip(chord, 0, 1)))


def is_on_earth(longitude: Floats, latitude: Floats) -> Flags:
    """Phones with no fix report nothing, or 0, 0."""
    is_null_island = (longitude == 0) & (latitude == 0)
    return (np.abs(longitude) <= 180) & (np.abs(latitude) <= 90) & ~is_null_island


@dataclass(frozen=True)
class MallArea:
    """A mall's median fix, and how far from it a fix is believed."""

    longitude: float
    latitude: float
    radius_m: float

    def metres(self, observations: Observations) -> NDArray[np.float32]:
        """Rows x 2: east and north of the median; NaN for a missing or absurd fix."""
        is_real = is_on_earth(observations.longitude, observations.latitude)
        degrees = np.column_stack([observations.longitude, observations.latitude])
        offsets = np.where(is_real[:, None], degrees, np.nan) - [self.longitude, self.latitude]
        offsets_m = np.radians(offsets) * [np.cos(np.radians(self.latitude)), 1] * EARTH_RADIUS_M
        offsets_m[~(np.hypot(*offsets_m.T) <= self.radius_m)] = np.nan
        return offsets_m.astype(np.float32)

    def distance_m(self, observations: Observations) -> Floats:
        """From the median, however far; NaN for a missing fix."""
        is_real = is_on_earth(observations.longitude, observations.latitude)
        fixes = np.where(is_real, [observations.longitude, observations.latitude], np.nan)
        return haversine_m(fixes[0], fixes[1], self.longitude, self.latitude)


@dataclass(frozen=True)
class NearFixes:
    """What the history says of each row's fix."""

    position_m: NDArray[np.float32]
    shops: Integers
    """Rows x 85: the shops of the nearest fixes, nearest first. Past the last, the shop count."""
    median_distances_m: Floats
    """Rows x shops."""
    distance_m: Floats
    """How far the nearest thousandth of the mall's fixes reach from this one; beyond the mall's
    area, the distance to its median. NaN where the row or the mall has no fix."""

    @property
    def has_fix(self) -> Flags:
        return ~np.isnan(self.position_m[:, 0])


@dataclass(frozen=True)
class Fixes:
    area: MallArea
    east_m: NDArray[np.float32]
    """A sample of the fixes, shop after shop."""
    north_m: NDArray[np.float32]
    day: NDArray[np.float32]
    shop_offsets: Integers
    shop_weights: Floats
    """How many of a shop's fixes each sampled one stands for."""
    median_longitude: Floats
    median_latitude: Floats

    @classmethod
    def of(
        cls,
        payments: Observations,
        shop: Integers,
        shop_count: int,
        settings: HistorySettings,
        random: np.random.Generator,
    ) -> Fixes:
        degrees = np.column_stack([payments.longitude, payments.latitude])
        area = MallArea(*_median(degrees[is_on_earth(*degrees.T)]), settings.max_fix_distance_m)
        position_m = area.metres(payments)
        usable = np.flatnonzero(~np.isnan(position_m[:, 0]))
        kept = usable[sample_by_group(shop[usable], settings.max_fixes_per_shop, random)]
        kept_counts = np.bincount(shop[kept], minlength=shop_count)
        offsets = offsets_of(kept_counts)
        medians = np.array([_median(part) for part in np.split(degrees[kept], offsets[1:-1])])
        return cls(
            area=area,
            east_m=position_m[kept, 0],
            north_m=position_m[kept, 1],
            day=payments.day[kept].astype(np.float32),
            shop_offsets=offsets,
            shop_weights=ratio(np.bincount(shop[usable], minlength=shop_count), kept_counts),
            median_longitude=medians[:, 0],
            median_latitude=medians[:, 1],
        )

    def near(self, observations: Observations) -> NearFixes:
        position_m = self.area.metres(observations)
        rows = np.flatnonzero(~np.isnan(position_m[:, 0]))
        shop_count = len(self.shop_weights)
        shops = np.full((len(observations), SLIDING_K[-1]), shop_count)
        distances_m = np.full((len(observations), shop_count), np.inf)
        reach_m = self.area.distance_m(observations)
        if len(rows) and len(self.day):
            tree, shop_of_fix = self._index
            nearest_m, nearest = tree.query(position_m[rows], SLIDING_K[-1])
            shops[rows] = shop_of_fix[nearest]
            reach_m[rows] = nearest_m[:, : 1 + int(_NEAR_FIX_SHARE * len(self.day))][:, -1]
            fix = observations.longitude[rows, None], observations.latitude[rows, None]
            distances_m[rows] = haversine_m(*fix, self.median_longitude, self.median_latitude)
        distances_m[np.isnan(distances_m)] = np.inf
        return NearFixes(position_m, shops, distances_m, reach_m)

    def votes(self, near: NearFixes) -> Floats:
        """Rows x shops: shares of the nearest fixes' votes. The nearer weigh more."""
        row_count, columns = len(near.shops), len(self.shop_weights) + 1
        cells = np.arange(row_count)[:, None] * columns + near.shops
        weights = np.broadcast_to(1 / (np.arange(SLIDING_K[-1]) + 3), cells.shape)
        totals = np.bincount(cells.ravel(), weights.ravel(), row_count * columns)
        votes = totals.reshape(row_count, columns)[:, :-1] * self.shop_weights
        return ratio(votes, votes.sum(axis=1, keepdims=True))

    def features(
        self,
        observations: Observations,
        near: NearFixes,
        day: Integers,
        groups: Groups,
        shop: Integers,
    ) -> dict[str, Floats]:
        row, far_m = groups.row, 2 * self.area.radius_m
        distance_m = near.median_distances_m[row, shop]
        manhattan = np.abs(observations.longitude[row] - self.median_longitude[shop])
        manhattan += np.abs(observations.latitude[row] - self.median_latitude[shop])
        manhattan_m = np.where(distance_m < np.inf, np.radians(manhattan) * EARTH_RADIUS_M, far_m)
        shares = sliding_shares(near.shops[row], shop, len(self.day), SLIDING_K)
        return {
            "gps/log_haversine_m": np.log1p(np.minimum(distance_m, far_m)),
            "gps/log_manhattan_m": np.log1p(manhattan_m),
            "gps/has_fix": near.has_fix[row],
            **{f"gps_knn/share_of_{k}": shares[:, index] for index, k in enumerate(SLIDING_K)},
            **self._density_features(near, day, groups, shop),
        }

    def _density_features(
        self, near: NearFixes, day: Integers, groups: Groups, shop: Integers
    ) -> dict[str, Floats]:
        """Soft counts of the shop's fixes near this one: cells of several sizes, with no edges."""
        row = groups.row
        starts = self.shop_offsets[shop]
        ends = np.where(near.has_fix[row], self.shop_offsets[shop + 1], starts)
        sums = np.zeros((len(shop), len(_WIDTHS_M), 2), np.float32)
        nearest_m = np.full(len(shop), 2 * self.area.radius_m, np.float32)
        _sum_kernels(
            *(near.position_m[row], day[row].astype(np.float32), starts, ends),
            *(self.east_m, self.north_m, self.day, np.array(_WIDTHS_M, np.float32)),
            *(np.empty((2, np.diff(self.shop_offsets).max()), np.float32), sums, nearest_m),
        )
        sums *= self.shop_weights[shop, None, None]
        features = {"gps_density/log_nearest_m": np.log(nearest_m + 0.1)}
        for index, width_m in enumerate(_WIDTHS_M):
            for name, counts in zip(["", "recent_"], sums[:, index].T, strict=True):
                total = groups.sum(counts)[row]
                features[f"gps_density/{name}share_{width_m:g}m"] = np.log(
                    (counts + 0.01) / (total + 0.1)
                )
                if not name:
                    features[f"gps_density/total_{width_m:g}m"] = np.log(total + 0.1)
        return features

    @cached_property
    def _index(self) -> tuple[KDTree, Integers]:
        shop_count = len(self.shop_weights)
        shop_of_fix = np.repeat(np.arange(shop_count), np.diff(self.shop_offsets))
        # Many fixes are equal. Scrambled, so that ties don't all go to the first shop.
        order = np.argsort(np.arange(len(shop_of_fix)) * _GOLDEN_RATIO % 1, kind="stable")
        tree = KDTree(np.column_stack([self.east_m, self.north_m])[order], leafsize=32)
        return tree, np.append(shop_of_fix[order], shop_count)


def sliding_shares(
    nearest_shops: Integers, shop: Integers, fix_count: int, ks: tuple[int, ...]
) -> Floats:
    """Pairs x `ks`: the shop's share of the K nearest fixes, or of all if there are fewer."""
    is_shop = nearest_shops[:, : ks[-1]] == shop[:, None]
    counts = np.add.reduceat(is_shop, [0, *ks[:-1]], axis=1, dtype=np.int16).cumsum(axis=1)
    return ratio(counts, np.minimum(ks, fix_count))


def _median(degrees: Floats) -> tuple[float, float]:
    return tuple(np.median(degrees, axis=0)) if len(degrees) else (np.nan, np.nan)


@numba.njit(cache=CACHE, fastmath=True, error_model="numpy")
def _sum_kernels(
    position_m: NDArray[np.float32],
    day: NDArray[np.float32],
    starts: Integers,
    ends: Integers,
    past_east_m: NDArray[np.float32],
    past_north_m: NDArray[np.float32],
    past_day: NDArray[np.float32],
    widths_m: NDArray[np.float32],
    scratch: NDArray[np.float32],
    sums: NDArray[np.float32],
    nearest_m: NDArray[np.float32],
) -> None:
    one, days_squared = np.float32(1), np.float32(_RECENT_DAYS**2)
    for pair in range(len(starts)):
        count, least = ends[pair] - starts[pair], nearest_m[pair] * nearest_m[pair]
        for index in range(count):
            fix = np.uint64(starts[pair] + index)  # unsigned, which spares a test for a minus
            east_m = past_east_m[fix] - position_m[pair, 0]
            north_m = past_north_m[fix] - position_m[pair, 1]
            days = past_day[fix] - day[pair]
            scratch[0, index] = east_m * east_m + north_m * north_m
            scratch[1, index] = days_squared / (days_squared + days * days)
            least = min(least, scratch[0, index])
        nearest_m[pair] = np.sqrt(least)
        for width in range(len(widths_m)):
            scale = one / (widths_m[width] * widths_m[width])
            total = recent = np.float32(0)
            for index in range(count):
                spread = one + scratch[0, index] * scale
                weight = one / (spread * spread)
                total += weight
                recent += weight * scratch[1, index]
            sums[pair, width, 0] = total
            sums[pair, width, 1] = recent
