"""The plan method, on placed tracks and in the simulated mall."""

from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import shapely
from shapely import box

from footfall.simulate.day import CLOCK, Crowd, simulate_day
from footfall.simulate.mall import build_mall
from footfall.simulate.plan import shops_table
from footfall.simulate.positioning import SYSTEMS
from footfall.simulate.truth import recovery_of_each, score_recovery
from footfall.tables import POINTS, STAYS
from footfall.trajectories.calibration import Calibration
from footfall.trajectories.detection import detect_stays
from support.points import (
    finder_of,
    join,
    measured,
    plan,
    points,
    shuffled,
    spans,
    stand,
    with_noise,
)

DAY = date(2026, 3, 2)
UNITS = [
    ("a", 1, box(0, 0, 10, 12)),
    ("b", 1, box(10, 0, 20, 12)),
    ("anchor", 1, box(20, -28, 60, 12)),
    ("upstairs", 2, box(0, 0, 10, 12)),
]
MALL = plan(*UNITS)
IN_A, IN_B, CORRIDOR_Y = {"x": 5, "y": 6}, {"x": 15, "y": 6}, 16
PRECISE = Calibration(error_m=0.3, interval_s=5)


def walk(first_s, last_s, from_x, to_x, y=CORRIDOR_Y):
    seconds = np.arange(first_s, last_s + 1, 5)
    return points(seconds, np.linspace(from_x, to_x, len(seconds)), y)


def visits(table, units=MALL, calibration=PRECISE, **settings):
    found = finder_of(units, **settings).find_visits(table, calibration)
    return [
        (shop, *span) for shop, span in zip(found["shop_id"].to_pylist(), spans(found), strict=True)
    ]


def about(shop, arrived_s, left_s):
    return shop, pytest.approx(arrived_s, abs=10), pytest.approx(left_s, abs=10)


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (stand(305, 320, **IN_B), ["a", "b"]),
        (stand(305, 345, x=25, y=6), ["a", "anchor"]),
        (walk(305, 320, 5, 25), ["a"]),
    ],
)
def test_for_a_prediction_a_visit_counts_from_its_first_seconds(last, expected):
    track = join(walk(0, 55, -60, 5), stand(60, 290, **IN_A), walk(295, 300, 5, 12), last)
    found, starts = finder_of(MALL).find_trips(track, PRECISE, None, for_prediction=True)
    assert found["shop_id"].to_pylist() == expected
    assert starts.select(["x", "y"]).to_pylist() == [{"x": -60, "y": CORRIDOR_Y}]
    assert [shop for shop, *_ in visits(track)] == ["a"]


def test_a_two_minute_visit_and_one_next_door():
    track = join(walk(0, 55, -60, 5), stand(60, 175, **IN_A), stand(180, 600, **IN_B))
    assert visits(track) == [about("a", 60, 180), about("b", 180, 600)]


def test_browsing_all_over_an_anchor_store_is_one_visit():
    shelves = np.random.default_rng(0).uniform((21, -27), (59, 11), (30, 2)).repeat(12, axis=0)
    track = with_noise(points(5 * np.arange(360), *shelves.T), 2, seed=0)
    assert visits(track, calibration=measured(track)) == [about("anchor", 0, 1795)]


def test_walking_through_a_large_store_is_no_visit():
    assert visits(walk(0, 100, -30, 90, y=-10)) == []


def test_a_rest_before_a_shop_is_a_stay_but_a_visit_only_within_a_distance_that_is_set():
    bench, finder = with_noise(stand(0, 900, x=5, y=13.5), 0.3, seed=0), finder_of(MALL)
    found = detect_stays(bench, finder.clock, finder.cleaning, finder.detector(DAY, PRECISE))
    assert (found.stays.schema, spans(found.stays)) == (STAYS, [(0, 900)])
    assert finder.match(found.stays, DAY)[1] == {"inside": 0, "nearest": 0, "unmatched": 1}
    assert visits(bench, matching={"max_distance_m": 2}) == [("a", 0, 900)]


def test_straying_within_a_reach_that_is_set_does_not_end_a_visit():
    track = join(stand(0, 600, **IN_A), walk(605, 700, -8, 8, y=18), stand(705, 1300, **IN_A))
    assert len(visits(track)) == 2
    assert visits(track, matching={"max_distance_m": 20}) == [("a", 0, 1300)]


def test_a_silence_belongs_to_the_shop_until_the_phone_must_have_left():
    track = join(stand(0, 10, **IN_A), stand(1210, 1270, x=5, y=96))
    assert visits(track) == [("a", 0, 1210 - 90 / 3)]
    assert visits(track, visits={"max_silence_s": 1000}) == []


def test_after_a_longer_silence_the_phone_has_gone_home_and_come_back():
    track = join(stand(0, 300, **IN_A), stand(2200, 2500, **IN_A))
    assert visits(track) == [("a", 0, 300), ("a", 2200, 2500)]
    assert visits(track, visits={"max_silence_s": 2000}) == [("a", 0, 2500)]


def test_leaving_and_coming_back_is_two_visits():
    away = walk(305, 400, 5, -100), walk(405, 495, -100, 5)
    track = join(stand(0, 300, **IN_A), *away, stand(500, 800, **IN_A))
    assert visits(track) == [about("a", 0, 300), about("a", 500, 800)]


def test_a_spell_on_the_wrong_floor_is_passed_over_and_a_true_change_is_not():
    spells = (0, 300, 1), (305, 345, 2), (350, 595, 1), (600, 900, 2)
    track = join(*(stand(first, last, floor=floor, **IN_A) for first, last, floor in spells))
    assert visits(track) == [about("a", 0, 600), about("upstairs", 600, 900)]


def test_ten_fixes_a_second_weigh_no_more_than_one_in_five_seconds():
    noisy = Calibration(error_m=3, interval_s=5)
    for every_s in (0.1, 5):
        drift = stand(300, 330 - every_s, every_s, x=12, y=6)
        track = join(
            stand(0, 300 - every_s, every_s, **IN_A), drift, stand(330, 600, every_s, **IN_A)
        )
        assert visits(track, calibration=noisy) == [about("a", 0, 600)]


def test_the_shortest_track_follows_the_interval_unless_it_is_set():
    three_fixes, sparse = stand(0, 360, 180, **IN_A), Calibration(error_m=1, interval_s=180)
    assert visits(three_fixes, calibration=sparse) == [("a", 0, 360)]
    assert visits(three_fixes, calibration=sparse, cleaning={"min_points": 4}) == []


def test_a_visit_around_a_kiosk_is_the_stores_and_one_in_it_the_kiosks():
    units = plan(*UNITS, ("kiosk", 1, box(37, -11, 43, -5)))
    around = np.array([(32, -8), (40, 0), (48, -8), (40, -16)]).repeat(24, axis=0)
    track = join(points(5 * np.arange(96), *around.T), stand(480, 800, x=40, y=-8))
    assert visits(track, units) == [about("anchor", 0, 480), about("kiosk", 480, 800)]


def test_shops_drawn_as_points_reach_three_metres():
    units = plan(("a", 1, shapely.Point(5, 6)), ("b", 1, shapely.Point(15, 6)))
    assert visits(stand(0, 300, x=13.5, y=6), units) == [("b", 0, 300)]


def test_a_unit_or_a_fix_far_away_changes_nothing_here():
    units = plan(*UNITS, ("stray", 1, box(1.3e7, 4e6, 1.3e7 + 5, 4e6 + 5)))
    wild = stand(0, 300, x=1e300, y=-1e18, user="w"), stand(0, 300, floor=9, user="z", **IN_A)
    assert visits(join(stand(0, 300, x=9, y=6), *wild), units) == [("a", 0, 300)]


def test_each_day_is_decoded_on_its_own_plan():
    periods = {"valid_to": {"old": DAY}, "valid_from": {"new": date(2026, 3, 3)}}
    units = plan(("old", 1, box(0, 0, 10, 12)), ("new", 1, box(0, 0, 10, 12)), **periods)
    track = join(stand(0, 300, **IN_A), stand(86_400, 86_700, **IN_A))
    assert visits(track, units) == [("old", 0, 300), ("new", 86_400, 86_700)]


def test_no_points_no_usable_track_or_no_shop():
    assert visits(POINTS.empty_table()) == visits(stand(0, 5, **IN_A)) == []
    assert visits(stand(0, 900, **IN_A), plan(("corridor", 1, box(0, 0, 10, 12)))) == []


def test_a_day_before_the_plan_begins_has_no_visits():
    units = plan(UNITS[0], valid_from={"a": date(2030, 1, 1)})
    assert visits(stand(0, 900, **IN_A), units) == []


def test_a_day_with_a_calibration_of_its_own_is_decoded_with_it():
    track = join(stand(0, 360, 180, **IN_A), stand(86_400, 86_760, 180, **IN_A))
    found = finder_of(MALL).find_visits(track, PRECISE, {DAY: Calibration(interval_s=180)})
    assert spans(found) == [(0, 360)]


def test_visits_depend_on_their_own_track_alone_in_any_order():
    mall = build_mall("tiny", 3)
    table = simulate_day(mall, DAY, Crowd(30, 20, 500, 1, 1), 3).points
    finder, calibration = finder_of(shops_table(mall), CLOCK), measured(table, CLOCK)
    whole, is_low = finder.find_visits(table, calibration), pc.field("user_id") < "8"
    assert len(whole) > 150
    parts = [
        finder.find_visits(shuffled(table.filter(of)), calibration) for of in (is_low, ~is_low)
    ]
    assert pa.concat_tables(parts) == whole
    assert measured(shuffled(table), CLOCK) == calibration


@pytest.mark.parametrize(
    ("name", "shoppers", "least_f1"),
    [
        ("uwb", 60, 0.99),
        ("ble", 150, 0.98),
        ("wifi", 300, 0.95),
        ("cloud-wifi", 600, 0.92),
        ("sparse", 1000, 0.85),
        ("ble-sleeping", 150, 0.95),
    ],
)
def test_simulated_visits_are_found_on_every_system_with_no_settings(name, shoppers, least_f1):
    mall, system = build_mall("small", seed=21), SYSTEMS[name]
    table, truth = simulate_day(mall, DAY, Crowd(shoppers, 30, 80 * shoppers, 1, 1), 21, system)
    calibration = measured(table, CLOCK)
    found = finder_of(shops_table(mall), CLOCK).find_visits(table, calibration)

    assert 0.85 < calibration.error_m / system.error_m < 1.3
    assert calibration.interval_s == pytest.approx(system.interval_s, rel=0.1)
    assert calibration.floor_flicker_share == pytest.approx(0.04, abs=0.015)
    assert score_recovery(found, truth, 420).f1 >= least_f1
    true = recovery_of_each(found, truth)
    true_s = (true["left_at"] - true["arrived_at"]).dt.total_seconds()
    in_anchor = true["shop_id"].isin(np.compress(mall.is_anchor, mall.shop_ids))
    assert true["is_recovered"][in_anchor & (true_s >= 420)].mean() >= 0.97
    if name in ("uwb", "ble"):
        assert true["is_recovered"][true_s >= 90].mean() >= 0.95
