from datetime import date

import numpy as np
import pandas as pd
import pytest
import shapely

from footfall.simulate.day import CLOCK, CROWDS, TRUE_VISITS, Crowd, simulate_day
from footfall.simulate.mall import build_mall
from footfall.simulate.plan import shops_table
from footfall.simulate.positioning import SYSTEMS, System
from footfall.tables import POINTS
from footfall.trajectories.detection import detect_stays
from footfall.trajectories.settings import CleaningSettings, StaySettings

DAY = date(2018, 1, 3)
MALL = build_mall("paper", 0)


@pytest.fixture(scope="module")
def tenth():
    """A tenth of a day at the paper's scale."""
    visitors = CROWDS["paper"].times(0.1)
    crowd = Crowd(visitors.shoppers, visitors.strollers, visitors.passers_by, 2, 1)
    return simulate_day(MALL, DAY, crowd, 0)


def test_the_feed_has_the_papers_statistics(tenth):
    detection = detect_stays(tenth.points, CLOCK, CleaningSettings(), StaySettings())
    intervals, lengths = (
        np.array(counts) / sum(counts) for counts in detection.histograms.values()
    )
    assert intervals[0] == pytest.approx(0.073, abs=0.003)
    assert intervals[1:6].sum() == pytest.approx(0.825, abs=0.03)
    assert lengths[:3].sum() == pytest.approx(0.97, abs=0.01)
    assert len(tenth.points) * 150 == pytest.approx(129e6, rel=0.1)
    unused = [name for name, count in detection.counts.items() if not count]
    assert unused == ["dropped_invalid", "dropped_long_track"]


def test_points_are_in_order_and_of_their_day(tenth):
    assert (tenth.points.schema, tenth.visits.schema) == (POINTS, TRUE_VISITS)
    times = tenth.points["time"].to_pandas().dt.tz_convert(CLOCK.timezone)
    assert times.is_monotonic_increasing
    assert times.iloc[0].date() == times.iloc[-1].date() == DAY


def test_during_a_true_visit_the_phone_is_at_that_shop(tenth):
    shops = shops_table(MALL).select(["shop_id", "floor", "geometry"]).to_pandas()
    shops["geometry"] = shapely.from_wkb(shops["geometry"])
    visits = tenth.visits.to_pandas().merge(shops, on="shop_id").sort_values("arrived_at")
    assert set(visits["device_kind"]) == {"phone", "slow_phone", "rotating_phone"}
    rows = tenth.points.take(np.arange(0, len(tenth.points), 20)).to_pandas()
    rows = pd.merge_asof(rows, visits, left_on="time", right_on="arrived_at", by="user_id")
    rows = rows[rows["time"] <= rows["left_at"]]
    assert (rows["floor_x"] == rows["floor_y"]).mean() > 0.98
    outside_m = shapely.distance(rows["geometry"], shapely.points(rows["x"], rows["y"]))
    assert (outside_m < 5).mean() > 0.98


def test_with_no_error_a_phone_is_in_a_shop_during_its_visits_and_at_no_other_time():
    mall = build_mall("tiny", 0)
    points, visits = simulate_day(mall, DAY, Crowd(40), 0, System(2, 0, wrong_floor_share=0))
    visits = visits.to_pandas().sort_values("arrived_at")
    rows = pd.merge_asof(
        points.to_pandas(), visits, left_on="time", right_on="arrived_at", by="user_id"
    )
    true = rows["shop_id"].where(rows["time"] <= rows["left_at"], "")
    seen = np.full(len(rows), "", object)
    for shop in shops_table(mall).to_pylist():
        is_inside = shapely.contains_xy(shapely.from_wkb(shop["geometry"]), rows["x"], rows["y"])
        seen[is_inside & (rows["floor"] == shop["floor"])] = shop["shop_id"]
    assert (seen == true).mean() > 0.99


@pytest.mark.parametrize("name", ["uwb", "ble", "wifi", "cloud-wifi", "sparse"])
def test_each_system_has_its_error_and_its_wrong_floors(name):
    rows = simulate_day(MALL, DAY, Crowd(0, fixed_devices=3), 0, SYSTEMS[name]).points.to_pandas()
    errors = rows[["x", "floor"]] - rows.groupby("user_id")[["x", "floor"]].transform("median")
    assert errors["x"].abs().median() / 0.6745 == pytest.approx(SYSTEMS[name].error_m, rel=0.05)
    assert (errors["floor"] != 0).mean() == pytest.approx(0.04, abs=0.005)


def test_sleeping_phones_fall_silent_for_minutes():
    def silences_per_visit(name):
        points, visits = simulate_day(MALL, DAY, Crowd(100), 0, SYSTEMS[name])
        gaps = points.to_pandas().groupby("user_id")["time"].diff().dt.total_seconds()
        return (gaps > 300).sum() / len(visits)

    assert silences_per_visit("ble") < 0.03 < 0.15 < silences_per_visit("ble-sleeping")


def test_the_mean_error_is_three_metres():
    rows = simulate_day(MALL, DAY, Crowd(0, fixed_devices=3), 0).points.to_pandas()
    errors = rows[["x", "y"]] - rows.groupby("user_id")[["x", "y"]].transform("median")
    metres = np.hypot(errors["x"], errors["y"])
    assert metres[metres < 15].mean() == pytest.approx(3.0, abs=0.1)


def test_the_seed_and_the_date_decide_everything():
    def points(day, seed):
        return simulate_day(MALL, day, Crowd(3, 2, 10), seed).points

    assert points(DAY, 1) == points(DAY, 1)
    assert points(DAY, 1) not in (points(DAY, 2), points(date(2018, 1, 4), 1))


def test_regulars_come_back_to_their_own_shops_and_some_under_a_new_id():
    def shops_by_id(day):
        crowd = Crowd(300, regulars=400)
        visits = simulate_day(MALL, day, crowd, 0, SYSTEMS["sparse"]).visits.to_pandas()
        return visits.groupby("user_id")["shop_id"].agg(set)

    first, second = shops_by_id(DAY), shops_by_id(date(2018, 1, 10))
    back = first.index.intersection(second.index)
    # On the same weekday, 400 * (0.7² / 7 + 0.2² * 6 / 7) = 42 come twice, and 70% keep their id.
    assert 18 <= len(back) <= 38
    assert np.mean([bool(first[each] & second[each]) for each in back]) > 0.4
    strangers = zip(first.drop(back), second.drop(back), strict=False)
    assert np.mean([bool(ours & theirs) for ours, theirs in strangers]) < 0.3


def test_an_empty_mall():
    assert tuple(map(len, simulate_day(MALL, DAY, Crowd(0), 0))) == (0, 0)
