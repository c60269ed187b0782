"""When phones report, and what the positioning system makes of where they are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SLOW_INTERVALS_S = (10, 30)
_SECONDS_BETWEEN_GAPS = 5400
_MEDIAN_GAP_S = 90
_SLEEPS_S, _LONGEST_WAKING_S = (300, 1200), 30
_JUMP_SHARE = 0.005


@dataclass(frozen=True)
class System:
    """A positioning system."""

    interval_s: float
    error_m: float
    """The standard deviation on each axis."""
    drift_share: float = 0.5
    """Of the error's variance. The rest is new in each fix."""
    drift_s: float = 60.0
    wrong_floor_share: float = 0.04
    zero_interval_share: float = 0.0
    slow_phone_share: float = 0.0
    """Of phones, which report at `SLOW_INTERVALS_S` instead."""
    sleep_share: float = 0.0
    """Of visits, in which the phone falls silent for 5 to 20 minutes or until it has left."""


SYSTEMS = {
    "paper": System(3.7, 2.4, 0.23, 30.0, 0.01, zero_interval_share=0.073, slow_phone_share=0.15),
    "uwb": System(1, 0.3),
    "ble": System(5, 2.1),
    "wifi": System(20, 3.5),
    "cloud-wifi": System(60, 4.5),
    "sparse": System(180, 4.5),
    "ble-sleeping": System(5, 2.1, sleep_share=0.5),
}


class Reports(NamedTuple):
    """An entry for each point, by device and then in order of time."""

    device: NDArray[np.int64]
    second: NDArray[np.int64]
    """Since local midnight."""
    x_m: NDArray[np.float64]
    y_m: NDArray[np.float64]
    floor: NDArray[np.float64]


def phone_intervals_s(
    system: System, count: int, random: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each phone's mean interval, and whether it is one of the slow ones."""
    is_slow = random.random(count) < system.slow_phone_share
    usual_s = system.interval_s * random.uniform(0.75, 1.25, count)
    return np.where(is_slow, random.uniform(*SLOW_INTERVALS_S, count), usual_s), is_slow


def report_times(
    lasted_s: np.ndarray, interval_s: np.ndarray, random: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The device of each report, and the whole seconds since that device came in."""
    counts = (1.2 * lasted_s / interval_s).astype(np.int64) + 10
    device = np.arange(len(counts)).repeat(counts)
    mean_s = interval_s[device]
    steps_s = np.maximum(mean_s * random.uniform(0.7, 1.3, len(device)), 1).round()
    gaps = np.flatnonzero(random.random(len(device)) * _SECONDS_BETWEEN_GAPS < mean_s)
    steps_s[gaps] += random.lognormal(np.log(_MEDIAN_GAP_S), 0.8, len(gaps)).round()
    elapsed_s = elapsed_within(steps_s.astype(np.int64), counts)
    is_inside = elapsed_s <= lasted_s[device]
    return device[is_inside], elapsed_s[is_inside]


def is_asleep(
    system: System,
    at_s: np.ndarray,
    arrived_s: np.ndarray,
    left_s: np.ndarray,
    random: np.random.Generator,
) -> NDArray[np.bool_]:
    """Whether each moment falls in a sleep during one of these visits, all on one axis of time."""
    sleeps = random.random(len(arrived_s)) < system.sleep_share
    arrived_s, left_s = arrived_s[sleeps], left_s[sleeps]
    began_s = random.uniform(arrived_s, left_s)
    woke_s = np.minimum(
        began_s + random.uniform(*_SLEEPS_S, len(began_s)),
        left_s + random.uniform(0, _LONGEST_WAKING_S, len(began_s)),
    )
    return at_s < np.append(woke_s, -np.inf)[np.searchsorted(began_s, at_s) - 1]


def elapsed_within(steps_s: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Running totals that start again from zero for each device."""
    totals_s = steps_s.cumsum()
    return totals_s - totals_s[counts.cumsum() - counts].repeat(counts)


def observe(
    truth: Reports, system: System, floor_count: int, random: np.random.Generator
) -> Reports:
    """Add error, jumps, floor flicker and zero intervals, half of which are exact duplicates."""
    count = len(truth.device)
    drift_m, jitter_m = system.error_m * np.sqrt([system.drift_share, 1 - system.drift_share])
    follows = np.diff(truth.device, prepend=-1) == 0
    # Drift is a slow random wave, read further along for each second and afresh for each device.
    steps = np.where(follows, np.diff(truth.second, prepend=0) / system.drift_s, 2.0)
    phase = np.minimum(steps, 2.0).cumsum()
    knot = phase.astype(np.int64)
    angle = ((phase - knot) * np.pi / 2).astype(np.float32)
    weights = drift_m * np.cos(angle), drift_m * np.sin(angle)

    repeat_odds = system.zero_interval_share / (1 - system.zero_interval_share)
    repeated = np.flatnonzero(follows & (random.random(count) < repeat_odds))
    jumps = np.flatnonzero(random.random(count) < _JUMP_SHARE)
    is_measured_anew = random.random(len(repeated)) < 0.5

    def seen(true_m: np.ndarray) -> np.ndarray:
        wave = random.standard_normal(knot.max(initial=0) + 2, np.float32)
        drifted_m = true_m + weights[0] * wave[knot] + weights[1] * wave[knot + 1]
        seen_m = drifted_m + jitter_m * random.standard_normal(count, np.float32)
        seen_m[jumps] += random.normal(0, 40, len(jumps))
        anew_m = random.normal(drifted_m[repeated], jitter_m)
        return np.append(seen_m, np.where(is_measured_anew, anew_m, seen_m[repeated]))

    floor = truth.floor.copy()
    flickers = np.flatnonzero(random.random(count) < system.wrong_floor_share)
    step = random.choice([-1, 1], len(flickers))
    is_floor = np.isin(floor[flickers] + step, np.arange(1, floor_count + 1))
    floor[flickers] += np.where(is_floor, step, -step)
    rows = np.append(np.arange(count), repeated)
    x_m, y_m = seen(truth.x_m), seen(truth.y_m)
    return Reports(truth.device[rows], truth.second[rows], x_m, y_m, floor[rows])
