"""One simulated day: the points that the positioning system delivers, and the true visits."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from ..clock import SECOND_US, SiteClock
from ..hours import DAY_S, Hours, seconds_of
from ..tables import INSTANT, POINTS, VISITS
from .itineraries import Stops, shoppers_stops, staff_stops, strollers_stops
from .mall import Mall, Scale
from .positioning import (
    SYSTEMS,
    Reports,
    System,
    elapsed_within,
    is_asleep,
    observe,
    phone_intervals_s,
    report_times,
)
from .regulars import Regulars
from .walking import walk

OPENS, CLOSES = time(10), time(22)
CLOCK = SiteClock("Asia/Shanghai", Hours(opens=OPENS, closes=CLOSES))
TRUE_VISITS = VISITS.append(pa.field("sampling_interval_s", pa.float64())).append(
    pa.field("device_kind", pa.string())
)

_ROTATING_SHARE = 0.03
_FIXED_DEVICE_INTERVAL_S = 15


@dataclass(frozen=True)
class Crowd:
    """How many devices of each kind report in a day."""

    shoppers: int
    strollers: int = 0
    """Inside for a few minutes, to look into one shop."""
    passers_by: int = 0
    """Ids that are heard a few times, at any hour, as randomised addresses are."""
    staff: int = 0
    fixed_devices: int = 0
    regulars: int = 0
    """How many people have the habit of coming. Those who do on a day are among its shoppers."""

    def times(self, factor: float) -> Crowd:
        """With `factor` times the visitors, and the same staff, fixed devices and regulars."""
        visitors = (self.shoppers, self.strollers, self.passers_by)
        shoppers, strollers, passers_by = (round(count * factor) for count in visitors)
        return replace(self, shoppers=shoppers, strollers=strollers, passers_by=passers_by)


CROWDS: dict[Scale, Crowd] = {
    "tiny": Crowd(60, 40, 2000, 1, 1, regulars=80),
    "small": Crowd(240, 300, 20_000, 2, 2, regulars=320),
    "paper": Crowd(3100, 24_500, 1_340_000, 24, 10, regulars=4000),
}


class SimulatedDay(NamedTuple):
    points: pa.Table
    """POINTS, in order of time."""
    visits: pa.Table
    """TRUE_VISITS: every visit of a shopper or stroller, however short, from door to door."""


def simulate_day(
    mall: Mall, day: date, crowd: Crowd, seed: int, system: System = SYSTEMS["paper"]
) -> SimulatedDay:
    """Another `seed` brings other people with the same habits, so a huge day can come in parts."""
    random = np.random.default_rng([seed, day.toordinal()])
    regulars = Regulars.coming(mall, day, crowd.regulars, crowd.shoppers, seed)
    stops = _one_after_another(
        shoppers_stops(mall, crowd.shoppers, random, regulars),
        strollers_stops(mall, crowd.strollers, random),
        staff_stops(mall, crowd.staff, random),
    )
    walkers, visits = _walkers(mall, stops, crowd, regulars, system, random)
    parts = [
        walkers,
        _passers_by(mall, crowd.passers_by, system, random),
        _fixed_devices(mall, crowd.fixed_devices, random),
    ]
    # Each walker has a second id to rotate to.
    id_counts = [2 * (crowd.shoppers + crowd.strollers + crowd.staff), crowd.passers_by]
    first_ids = np.cumsum([0, *id_counts, crowd.fixed_devices])
    for part, first_id in zip(parts, first_ids, strict=False):
        part.device[:] += first_id
    seen = observe(
        Reports(*map(np.concatenate, zip(*parts, strict=True))), system, mall.floor_count, random
    )
    id_numbers = np.arange(first_ids[-1]) + random.integers(2**48)
    lasting_ids = regulars.number + np.random.default_rng(seed).integers(2**48)
    id_numbers[2 * np.flatnonzero(regulars.keeps_id)] = lasting_ids[regulars.keeps_id]
    user_ids = _hardware_addresses(id_numbers)
    midnight = datetime.combine(day, time(), ZoneInfo(CLOCK.timezone))

    def instants(seconds: np.ndarray) -> pa.Array:
        return pa.array((int(midnight.timestamp()) + seconds.astype(np.int64)) * SECOND_US, INSTANT)

    order = np.sort(seen.second << 32 | np.arange(len(seen.second))) & 0xFFFFFFFF
    x, y = mall.in_files(seen.x_m[order], seen.y_m[order])
    points = {
        "user_id": user_ids.take(seen.device[order]),
        "time": instants(seen.second[order]),
        "x": x.round(2),
        "y": y.round(2),
        "floor": seen.floor.astype(np.int16)[order],
    }
    visitor_ids, arrived_at = user_ids.take(visits["device"]), instants(visits["arrived_s"])
    true_visits = {
        "trip_id": CLOCK.trip_ids(visitor_ids, arrived_at),
        "user_id": visitor_ids,
        "shop_id": pa.array(mall.shop_ids).take(visits["shop"]),
        "arrived_at": arrived_at,
        "left_at": instants(visits["left_s"]),
        "sampling_interval_s": visits["interval_s"],
        "device_kind": visits["kind"],
    }
    truth = pa.table(true_visits, TRUE_VISITS)
    by_visitor = [("user_id", "ascending"), ("arrived_at", "ascending")]
    return SimulatedDay(pa.table(points, POINTS), truth.sort_by(by_visitor))


def _one_after_another(*groups: Stops) -> Stops:
    person_count = 0
    for group in groups:
        group.person[:] += person_count
        person_count = int(group.person.max(initial=person_count - 1)) + 1
    return Stops(*map(np.concatenate, zip(*groups, strict=True)))


def _walkers(
    mall: Mall,
    stops: Stops,
    crowd: Crowd,
    regulars: Regulars,
    system: System,
    random: np.random.Generator,
) -> tuple[Reports, dict[str, np.ndarray]]:
    """Person `p` is device `2p`, and `2p + 1` once their id has rotated."""
    paths = walk(mall, stops, random)
    count = len(paths.person_lasted_s)
    spare_s = seconds_of(CLOSES) - seconds_of(OPENS) - paths.person_lasted_s
    time_of_day = random.beta(2, 2, count)
    time_of_day[: len(regulars.number)] = regulars.time_of_day
    entered_s = (seconds_of(OPENS) + time_of_day * spare_s).astype(np.int64)
    interval_s, is_slow = phone_intervals_s(system, count, random)
    rotates = (random.random(count) < _ROTATING_SHARE) & (np.arange(count) < crowd.shoppers)
    rotated_s = np.where(rotates, (random.random(count) * paths.person_lasted_s).round(), np.inf)

    person, elapsed_s = report_times(paths.person_lasted_s, interval_s, random)
    is_visit = stops.is_visit & (stops.person < crowd.shoppers + crowd.strollers)
    began_s = paths.person_began_s[stops.person]
    visits_s = (began_s + paths.arrived_s)[is_visit], (began_s + paths.left_s)[is_visit]
    is_heard = ~is_asleep(system, paths.person_began_s[person] + elapsed_s, *visits_s, random)
    person, elapsed_s = person[is_heard], elapsed_s[is_heard]
    device = 2 * person + (elapsed_s >= rotated_s[person])
    reports = Reports(device, entered_s[person] + elapsed_s, *paths.locate(person, elapsed_s))

    # A visit in which the id rotates is a visit by each of the two ids.
    stop, is_rotated = np.flatnonzero(is_visit).repeat(2), np.tile([0, 1], is_visit.sum())
    person = stops.person[stop]
    arrived_s = np.maximum(paths.arrived_s[stop], np.where(is_rotated, rotated_s[person], 0))
    left_s = np.minimum(paths.left_s[stop], np.where(is_rotated, np.inf, rotated_s[person]))
    kinds = np.select([rotates, is_slow], ["rotating_phone", "slow_phone"], "phone")
    visits = {
        "device": 2 * person + is_rotated,
        "shop": stops.shop[stop],
        "arrived_s": entered_s[person] + arrived_s.round(),
        "left_s": entered_s[person] + left_s.round(),
        "interval_s": interval_s[person].round(1),
        "kind": kinds[person],
    }
    return reports, {name: column[arrived_s < left_s] for name, column in visits.items()}


def _passers_by(mall: Mall, count: int, system: System, random: np.random.Generator) -> Reports:
    counts = random.geometric(0.56, count)
    device = np.arange(count).repeat(counts)
    is_late = random.random(len(device)) < 0.4
    steps_s = random.integers(np.where(is_late, 6, 1), np.where(is_late, 120, 6))
    steps_s = np.maximum(steps_s, round(system.interval_s / 4))
    elapsed_s = elapsed_within(steps_s, counts)
    is_by_day = random.random(count) < 0.9
    first_s = random.integers(
        np.where(is_by_day, seconds_of(OPENS), 0), np.where(is_by_day, seconds_of(CLOSES), DAY_S)
    )
    x_m = random.uniform(mall.x_m.min(), mall.x_m.max(), count)[device]
    x_m += elapsed_s * random.uniform(-1, 1, count)[device]
    y_m = np.float64(mall.layout.corridor_y_m) * random.choice([-1, 1], count)[device]
    floor = random.integers(1, mall.floor_count + 1, count).astype(np.float64)[device]
    second = np.minimum(first_s[device] + elapsed_s, DAY_S - 1)
    return Reports(device, second, x_m.clip(mall.x_m.min(), mall.x_m.max()), y_m, floor)


def _fixed_devices(mall: Mall, count: int, random: np.random.Generator) -> Reports:
    """Tills and screens, which report day and night from the middle of a shop."""
    seconds = np.arange(0, DAY_S, _FIXED_DEVICE_INTERVAL_S)
    device = np.arange(count).repeat(len(seconds))
    shop = random.integers(0, len(mall.shop_ids), count)[device]
    floor = mall.floor[shop].astype(np.float64)
    return Reports(device, np.tile(seconds, count), mall.x_m[shop], mall.y_m[shop], floor)


def _hardware_addresses(numbers: np.ndarray) -> pa.Array:
    """Twelve hexadecimal digits each. An odd multiplier modulo 2^48 never gives one twice."""
    numbers = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4B)
    nibbles = numbers[:, None] >> np.arange(44, -4, -4, dtype=np.uint64) & np.uint64(15)
    digits = np.frombuffer(b"0123456789ABCDEF", np.uint8)[nibbles]
    return pa.array(digits.view("S12").ravel(), pa.binary(12)).cast(pa.string())
