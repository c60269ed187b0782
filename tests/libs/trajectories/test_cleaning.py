from datetime import time

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.clock import SiteClock
from footfall.errors import FootfallError
from footfall.hours import Hours
from footfall.trajectories.detection import RULES
from support.points import detect, join, points, shuffled, spans, stand

HOUR = 3600


def dropped(table, **how):
    counts = detect(table, **how).counts
    assert sum(counts.values()) == len(table)
    assert list(counts) == ["kept", *(f"dropped_{rule}" for rule in RULES)]
    return {name[8:]: count for name, count in counts.items() if count and name != "kept"}


def pacing(hours, user="u"):
    seconds = np.arange(0, hours * HOUR, 60)
    return points(seconds, x=np.abs(seconds % 2400 - 1200) / 10, user=user)


def test_duplicates_and_zero_intervals_are_told_apart():
    ties = points(10, x=[1, 2, 1, 1, 2], floor=[1, 1, 1, 2, 1])
    assert dropped(join(points([0, 20]), ties)) == {"duplicate": 2, "zero_interval": 2}


@pytest.mark.parametrize("second", [0, 300, 600])
@pytest.mark.parametrize("wild", [{"x": -90}, {"x": 90}, {"floor": 0}])
def test_of_two_points_at_one_time_the_plausible_one_is_kept(second, wild):
    detection = detect(join(points(second, **wild), stand(0, 600)))
    assert detection.stays["point_count"].to_pylist() == [121]
    assert detection.counts["dropped_zero_interval"] == 1


def test_thousands_of_points_at_one_time_are_counted_exactly():
    table = points(0, x=np.random.default_rng(0).permutation(5000) % 700)
    assert dropped(table) == {"duplicate": 4300, "zero_interval": 699}


@pytest.mark.parametrize(
    ("hours", "closed"),
    [
        (Hours(), 0),
        (Hours(opens=time(10), closes=time(22)), 12),
        (Hours(opens=time(18), closes=time(2)), 16),
    ],
)
def test_closed_hours(hours, closed):
    counts = dropped(points(np.arange(24) * HOUR), clock=SiteClock("Asia/Tokyo", hours))
    assert counts.get("closed_hours", 0) == closed


def test_a_short_track_is_counted_in_distinct_times():
    short, enough = points(np.arange(49), user="a"), points(np.arange(50), user="b")
    counts = dropped(join(short, short, enough), cleaning={"min_points": 50})
    assert counts == {"duplicate": 49, "short_track": 49}


@pytest.mark.parametrize("wild_rows", [[0], [1], [25], [48], [49], [1, 2], [20, 21, 22], [20, 22]])
def test_wild_points_take_no_good_point_with_them(wild_rows):
    x = np.zeros(50)
    x[wild_rows] = 80
    assert dropped(points(np.arange(50) * 5, x), cleaning={"min_points": 50}) == {
        "jump": len(wild_rows)
    }


def test_a_leap_with_no_return_drops_nothing():
    assert dropped(join(stand(0, 100), stand(105, 200, x=300))) == {}


def test_floor_flicker_is_dropped_but_a_change_of_floor_is_not():
    floors = [1] * 5 + [2] + [1] * 5 + [2] * 10 + [3, 3] + [2] * 5
    assert dropped(points(np.arange(len(floors)) * 5, floor=floors)) == {"floor_flicker": 3}


def test_staff_and_fixed_devices_are_dropped_and_long_shoppers_are_not():
    twice = join(stand(0, 600, user="twice"), stand(9 * HOUR, 9 * HOUR + 600, user="twice"))
    till = stand(0, 5 * HOUR, 60, user="till")
    table = join(pacing(8, "staff"), pacing(6, "shopper"), twice, till)
    assert dropped(table) == {"staff": 480, "fixed_device": 301}
    assert dropped(table, cleaning={"min_points": 999}, for_prediction=True) == {}


def test_rows_without_a_value_are_counted():
    blank = points([1, 2]).set_column(0, "user_id", pa.array([None, None], pa.string()))
    table = join(stand(0, 600), blank, points([3, 4], x=[np.nan, np.inf]))
    assert dropped(table) == {"invalid": 4}
    assert spans(detect(table).stays) == [(0, 600)]


def test_a_track_past_the_limit_is_dropped_and_spares_the_others():
    table = join(stand(0, 600, user="s3cret"), stand(0, 595))
    assert dropped(table, cleaning={"max_points": 120}) == {"long_track": 121}
    assert spans(detect(table, cleaning={"max_points": 120}).stays) == [(0, 595)]
    assert dropped(table, cleaning={"max_points": 121}) == {}
    with pytest.raises(FootfallError, match=r"limit of 120.*cleaning\.max_points") as refusal:
        detect(table, cleaning={"max_points": 120}, for_prediction=True)
    assert "s3cret" not in str(refusal.value)


def test_histograms():
    table = join(points([0, 0, 0.5, 5.5, 12, 1000], user="a"), points(0, user="b"))
    assert detect(table).histograms == {
        "sampling_interval_s": [1, 1, 0, 0, 0, 1, 1, 0, 0, 0, 1],
        "track_points": [1, 0, 1, 0, 0, 0, 0, 0, 0, 0],
    }


@given(
    st.lists(
        st.tuples(
            st.integers(0, 25),
            st.sampled_from([0, 1, 2, 60, 400]),
            st.integers(0, 1),
            st.sampled_from([1, 1, 1, 2]),
            st.sampled_from("ab"),
        ),
        min_size=20,
        max_size=120,
    )
)
def test_counts_match_plain_sets_in_any_order(rows):
    table = points(*map(np.array, zip(*rows, strict=True)))
    how = {"stays": {"window_s": 4}}
    counts = dropped(table, **how)
    moments = {(second, user) for second, *_, user in rows}
    assert counts.get("duplicate", 0) == len(rows) - len(set(rows))
    assert counts.get("zero_interval", 0) == len(set(rows)) - len(moments)
    assert detect(shuffled(table), **how) == detect(table, **how)
