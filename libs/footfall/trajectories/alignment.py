"""Whether points fit the plan much better shifted, mirrored or scaled.

People spend minutes in one shop, so on a plan that fits, two fixes a minute apart are often in the
same shop. A misplaced plan puts walls and corridors between them.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from ..arrays import find
from ..reading.plan import Plan
from ..reading.transform import METRES_PER_UNIT, Transform
from .calibration import pairs_apart
from .tracks import Tracks

_LAG_S = 60
_MOST_PAIRS, _MOST_SEARCHED_PAIRS = 8000, 600
_FINEST_PIXEL_M, _MOST_PIXELS = 0.5, 8_000_000
_MIRRORS = ((1, 1), (1, -1), (-1, 1), (-1, -1))
# Each round of the search tries this many shifts each way, this far apart.
_SEARCH_ROUNDS = ((8, 4.0), (2, 1.5), (2, 0.5))
_LEAST_SHIFT_M = 2.0
_USUAL_SCALES = (1.0, *METRES_PER_UNIT.values(), *(1 / unit for unit in METRES_PER_UNIT.values()))
_STRETCHES = np.arange(0.92, 1.085, 0.01)
_WIDTH_RATIOS = (0.4, 1.6)
_BETTER_TIMES, _STANDARD_ERRORS, _LEAST_TRACKS, _LEAST_SHOPS = 1.25, 4.0, 10, 4
_PEAK_WIDTH_M, _LEAST_PEAK = 6.0, 1.15
_HUGE_SHOP_M = 30.0

Places = NDArray[np.float64]
"""x and y along the last axis."""


@dataclass(frozen=True)
class ShopRaster:
    """The shop in each pixel of each floor, from 1, with a rim of pixels that have none."""

    shop: NDArray[np.int32]
    floors: NDArray[np.int16]
    bounds_m: NDArray[np.float64]
    """The plan's least corner, and its greatest."""
    pixel_m: float

    @classmethod
    def of(cls, shops: pa.Table) -> Self:
        outlines = shapely.from_wkb(shops["geometry"].to_numpy())
        shapely.prepare(outlines)
        floors, floor_of_shop = np.unique(shops["floor"].to_numpy(), return_inverse=True)
        bounds_m = shapely.total_bounds(outlines).reshape(2, 2)
        size_m = bounds_m[1] - bounds_m[0]
        pixel_m = max(_FINEST_PIXEL_M, np.sqrt(len(floors) * np.prod(size_m) / _MOST_PIXELS))
        shop = np.zeros((len(floors) + 1, *(size_m // pixel_m).astype(int) + 3), np.int32)
        for number, (outline, floor) in enumerate(zip(outlines, floor_of_shop, strict=True), 1):
            corners_m = shapely.bounds(outline).reshape(2, 2) - bounds_m[0]
            low, high = (corners_m // pixel_m).astype(int) + 1
            pixels = np.mgrid[low[0] : high[0] + 1, low[1] : high[1] + 1].reshape(2, -1)
            centres_m = bounds_m[0, :, None] + (pixels - 0.5) * pixel_m
            shop[floor, *pixels[:, shapely.contains_xy(outline, *centres_m)]] = number
        return cls(shop, floors, bounds_m, pixel_m)

    def shop_of_both(self, pairs: Places, floors: NDArray[np.int16]) -> NDArray[np.int32]:
        """The shop that holds both fixes, or 0. `pairs` is any shape x pairs x 2 fixes x 2 axes."""
        _, columns, rows = self.shop.shape
        pixels = (pairs - (self.bounds_m[0] - self.pixel_m)) / self.pixel_m
        column = pixels[..., 0].clip(0, columns - 1).astype(np.int64)
        row = pixels[..., 1].clip(0, rows - 1).astype(np.int64)
        floor = find(self.floors, floors)[:, None] % len(self.shop)
        shop = self.shop.ravel()[(floor * columns + column) * rows + row]
        return shop[..., 0] * (shop[..., 0] == shop[..., 1])


def describe_misfit(tracks: Tracks, shops: pa.Table, plan: Plan) -> str:
    """How the points fit the `shop_areas` much better, and the setting for it; else nothing."""
    earlier, later = pairs_apart(tracks, _LAG_S)
    if not len(earlier) or not len(shops):
        return ""
    every = 1 + len(earlier) // _MOST_PAIRS
    rows = np.column_stack([earlier, later])[::every]
    pairs = np.stack([tracks.fixes.x[rows], tracks.fixes.y[rows]], axis=-1)
    _, track = np.unique(np.searchsorted(tracks.offsets, rows[:, 0], "right"), return_inverse=True)
    sample = _Sample(ShopRaster.of(shops), pairs, tracks.fixes.floor[rows[:, 0]], track)
    better = _search(sample) or _plainly_other_axes(sample) or _plan_in_feet(sample, shops)
    if better is None:
        return ""
    how = better.in_words()
    return f"the points fit the floor plan much better {how}. Set {_setting(better, plan)}"


@dataclass(frozen=True)
class _Sample:
    raster: ShopRaster
    pairs: Places
    floors: NDArray[np.int16]
    track: NDArray[np.int64]

    def take(self, rows: np.ndarray) -> _Sample:
        return _Sample(self.raster, self.pairs[rows], self.floors[rows], self.track[rows])

    def shops(self, transform: Transform, shifts_m: Places) -> NDArray[np.int32]:
        """Shifts x pairs."""
        moved = transform.apply(self.pairs) + shifts_m[:, None, None]
        return self.raster.shop_of_both(moved, self.floors)

    def fit(self, transform: Transform) -> _Fit:
        shops = self.shops(transform, _grid(1, _PEAK_WIDTH_M))
        return _Fit(shops[0] > 0, (shops[1:] > 0).mean(axis=0), np.bincount(shops[0])[1:])

    def is_peak(self, fit: _Fit) -> bool:
        return fit.peak > _LEAST_PEAK and self.is_significant(fit.hits - fit.nearby_hits)

    def is_significant(self, gains: NDArray[np.float64]) -> bool:
        """Whether the pairs' gains are above zero, taking each visitor as one observation."""
        by_track = np.bincount(self.track, gains)[np.unique(self.track)]
        return by_track.mean() > _STANDARD_ERRORS * by_track.std() / np.sqrt(len(by_track))


class _Fit(NamedTuple):
    hits: NDArray[np.bool_]
    """Whether each pair is in one shop."""
    nearby_hits: NDArray[np.float64]
    """How often it is when shifted a few metres."""
    hits_by_shop: NDArray[np.int64]

    @property
    def score(self) -> float:
        """Hits, weighed by how evenly shops share them, or shrinking into an anchor would win."""
        return float(np.sqrt(self.hits_by_shop).sum() ** 2)

    @property
    def peak(self) -> float:
        """Well above 1 where walls and points agree, even if the plan shows only part of a mall."""
        return float((self.hits.sum() + 10) / (self.nearby_hits.sum() + 10))


def _search(sample: _Sample) -> Transform | None:
    """The best transform for half of the visitors, if the other half bear it out."""
    if sample.track.max() + 1 < 2 * _LEAST_TRACKS:
        return None
    best = _best_transform(sample.take(sample.track % 2 == 0))
    if (best.scale, best.mirror) == (1, None) and not _is_shifted(best):
        return None
    held_out = sample.take(sample.track % 2 == 1)
    new, old = held_out.fit(best), held_out.fit(Transform())
    gains = new.hits.astype(np.float64) - old.hits
    is_much_better = (
        new.score > _BETTER_TIMES * old.score
        and held_out.is_peak(new)
        and new.peak > old.peak
        and np.count_nonzero(new.hits_by_shop) >= _LEAST_SHOPS
        # Points that are too close together hit too often, so enlarging them may gain none.
        and (best.scale > 1 or held_out.is_significant(gains))
        # The plan may show just one wing of the mall, into which all the points could be shrunk.
        and not (best.scale < 1 and held_out.is_peak(old))
    )
    return best if is_much_better else None


def _best_transform(sample: _Sample) -> Transform:
    few = sample.take(
        np.arange(0, len(sample.pairs), 1 + len(sample.pairs) // _MOST_SEARCHED_PAIRS)
    )
    found = [_best_shift(few, start) for start in _starts(sample)]
    scores = np.array([sample.fit(transform).score for transform in found])
    # A plan may be nearly symmetric, and then the simplest correction is the likeliest.
    best = min(itertools.compress(found, scores >= 0.95 * scores.max()), key=_is_shifted)
    if best.scale in _USUAL_SCALES:
        return best
    middle_m = best.apply(few.pairs[:, 0]).mean(axis=0)
    stretches = (Transform.of(np.full(2, by), middle_m * (1 - by)) for by in _STRETCHES)
    found = [_best_shift(few, best.then(stretch)) for stretch in stretches]
    return max(found, key=lambda transform: sample.fit(transform).score)


def _is_shifted(transform: Transform) -> bool:
    return bool(np.hypot(*transform.offset_m) >= _LEAST_SHIFT_M)


def _starts(sample: _Sample) -> list[Transform]:
    """Each mirror at each plausible scale, about the origin and with the middles together."""
    bounds_m = sample.raster.bounds_m
    extent_m = np.quantile(sample.pairs[:, 0], [0.01, 0.99], axis=0)
    width_ratio = np.hypot(*np.ptp(extent_m, axis=0)) / np.hypot(*np.ptp(bounds_m, axis=0))
    scales = [
        scale
        for scale in _USUAL_SCALES
        if scale == 1 or _WIDTH_RATIOS[0] < scale * width_ratio < _WIDTH_RATIOS[1]
    ]
    if width_ratio and not 0.75 < width_ratio < 1.2:
        # An image's pixels, say, which have no usual size.
        scales += [float(f"{share / width_ratio:.3g}") for share in np.arange(0.8, 1.15, 0.05)]
    starts = []
    for scale, mirror in itertools.product(scales, _MIRRORS):
        factors = scale * np.array(mirror)
        apart_m = bounds_m.mean(axis=0) - factors * extent_m.mean(axis=0)
        if (np.abs(apart_m) < np.ptp(bounds_m, axis=0)).all():
            starts.append(Transform.of(factors))
        starts.append(Transform.of(factors, apart_m.round()))
    return starts


def _best_shift(sample: _Sample, transform: Transform) -> Transform:
    for count, step_m in _SEARCH_ROUNDS:
        shifts_m = _grid(count, step_m)
        best_m = shifts_m[np.count_nonzero(sample.shops(transform, shifts_m), axis=1).argmax()]
        transform = transform.then(Transform(offset_m=tuple(best_m)))
    return transform


def _grid(count: int, step_m: float) -> Places:
    """Shifts, the shortest first, so that it wins a tie."""
    shifts_m = step_m * np.mgrid[-count : count + 1, -count : count + 1].reshape(2, -1).T
    return shifts_m[np.argsort(np.hypot(*shifts_m.T), kind="stable")]


def _plainly_other_axes(sample: _Sample) -> Transform | None:
    """A mirror or a unit that alone brings points from off the plan into its shops.

    There are so few of these to try that a handful of visitors is enough.
    """
    low_m, high_m = sample.raster.bounds_m
    if ((low_m <= sample.pairs) & (sample.pairs <= high_m)).all(axis=-1).mean() > 0.5:
        return None
    for scale, mirror in itertools.product((1, METRES_PER_UNIT["feet"]), _MIRRORS):
        transform = Transform.of(scale * np.array(mirror))
        if sample.fit(transform).hits.mean() > 0.75:
            return transform
    return None


def _plan_in_feet(sample: _Sample, shops: pa.Table) -> Transform | None:
    """For too few visitors to search: the shops are huge, and in feet many more are entered."""
    sizes_m = np.sqrt(shapely.area(shapely.from_wkb(shops["geometry"].to_numpy())))
    if sample.track.max() + 1 >= 2 * _LEAST_TRACKS or np.median(sizes_m) < _HUGE_SHOP_M:
        return None
    enlarged = Transform(scale=1 / METRES_PER_UNIT["feet"])
    new, old = sample.fit(enlarged), sample.fit(Transform())
    is_spread = np.count_nonzero(new.hits_by_shop) >= 3 * (np.count_nonzero(old.hits_by_shop) or 1)
    return enlarged if is_spread and new.hits.mean() > 0.75 else None


def _setting(better: Transform, plan: Plan) -> str:
    """Of the two, the one with the larger numbers is taken to be in the wrong unit."""
    points, shops = plan.transforms.points.then(better), plan.transforms.shops
    if better.scale > 1:
        shrink = Transform(scale=1 / better.scale)
        points, shops = points.then(shrink), shops.then(shrink)
    pairs = {"points": (points, plan.transforms.points), "shops": (shops, plan.transforms.shops)}
    return " and ".join(
        f"input.transform.{table} = {new.as_toml()}"
        for table, (new, old) in pairs.items()
        if new.as_toml() != old.as_toml()
    )
