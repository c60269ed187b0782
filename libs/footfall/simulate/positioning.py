"""When phones report, and what the positioning system makes of where they are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SLOW_INTERVALS_S = (10, 30)
_SLOW_SHARE = 0.15
_SECONDS_BETWEEN_GAPS = 5400
_MEDIAN_GAP_S = 90

# On each axis. Together they make a mean error of 3 m.
_JITTER_M, _DRIFT_M = 2.1, 1.15
_DRIFT_S = 30
_JUMP_SHARE, _FLICKER_SHARE, _ZERO_INTERVAL_SHARE = 0.005, 0.01, 0.073


class Reports(NamedTuple):
    """An entry for each point, by device and then in order of time."""

    device: NDArray[np.int64]
    second: NDArray[np.int64]
    """Since local midnight."""
    x_m: NDArray[np.float64]
    y_m: NDArray[np.float64]
    floor: NDArray[np.float64]


def phone_intervals_s(count: int, random: np.random.Generator) -> NDArray[np.float64]:
    """Each phone's mean interval."""
    slow_s = random.uniform(*SLOW_INTERVALS_S, count)
    return np.where(random.random(count) < _SLOW_SHARE, slow_s, random.uniform(2.6, 5.0, count))


def report_times(
    lasted_s: np.ndarray, interval_s: np.ndarray, random: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The device of each report, and the whole seconds since that device came in."""
    counts = (1.2 * lasted_s / interval_s).astype(np.int64) + 10
    device = np.arange(len(counts)).repeat(counts)
    mean_s = interval_s[device]
    is_slow = mean_s >= SLOW_INTERVALS_S[0]
    steps_s = mean_s + random.uniform(-1, 1, len(device)) * np.where(is_slow, 5.0, 1.5)
    steps_s = np.where(is_slow, steps_s.clip(*SLOW_INTERVALS_S), steps_s.clip(1, 5)).round()
    gaps = np.flatnonzero(random.random(len(device)) * _SECONDS_BETWEEN_GAPS < mean_s)
    steps_s[gaps] += random.lognormal(np.log(_MEDIAN_GAP_S), 0.8, len(gaps)).round()
    elapsed_s = elapsed_within(steps_s.astype(np.int64), counts)
    is_inside = elapsed_s <= lasted_s[device]
    return device[is_inside], elapsed_s[is_inside]


def elapsed_within(steps_s: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Running totals that start again from zero for each device."""
    totals_s = steps_s.cumsum()
    return totals_s - totals_s[counts.cumsum() - counts].repeat(counts)


def observe(truth: Reports, floor_count: int, random: np.random.Generator) -> Reports:
    """Add error, jumps, floor flicker and zero intervals, half of which are exact duplicates."""
    count = len(truth.device)
    follows = np.diff(truth.device, prepend=-1) == 0
    # Drift is a slow random wave, read further along for each second and afresh for each device.
    steps = np.where(follows, np.diff(truth.second, prepend=0) / _DRIFT_S, 2.0)
    phase = np.minimum(steps, 2.0).cumsum()
    knot = phase.astype(np.int64)
    angle = ((phase - knot) * np.pi / 2).astype(np.float32)
    weights = _DRIFT_M * np.cos(angle), _DRIFT_M * np.sin(angle)

    repeat_odds = _ZERO_INTERVAL_SHARE / (1 - _ZERO_INTERVAL_SHARE)
    repeated = np.flatnonzero(follows & (random.random(count) < repeat_odds))
    jumps = np.flatnonzero(random.random(count) < _JUMP_SHARE)
    is_measured_anew = random.random(len(repeated)) < 0.5

    def seen(true_m: np.ndarray) -> np.ndarray:
        wave = random.standard_normal(knot.max(initial=0) + 2, np.float32)
        drifted_m = true_m + weights[0] * wave[knot] + weights[1] * wave[knot + 1]
        seen_m = drifted_m + _JITTER_M * random.standard_normal(count, np.float32)
        seen_m[jumps] += random.normal(0, 40, len(jumps))
        anew_m = random.normal(drifted_m[repeated], _JITTER_M)
        return np.append(seen_m, np.where(is_measured_anew, anew_m, seen_m[repeated]))

    floor = truth.floor.copy()
    flickers = np.flatnonzero(random.random(count) < _FLICKER_SHARE)
    floor[flickers] = (floor[flickers] + random.choice([-1, 1], len(flickers))).clip(1, floor_count)
    rows = np.append(np.arange(count), repeated)
    x_m, y_m = seen(truth.x_m), seen(truth.y_m)
    return Reports(truth.device[rows], truth.second[rows], x_m, y_m, floor[rows])
