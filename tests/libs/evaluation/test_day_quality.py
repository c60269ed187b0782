from datetime import date, timedelta

import numpy as np
import pytest

from footfall.evaluation.day_quality import DayProfile, closing_instant, judge_day
from footfall.evaluation.settings import QualitySettings


def day(hours=range(10, 22), per_hour=1200, floors=(1, 2, 3), unmatched=50, **rest):
    rows = len(hours) * per_hour
    by_floor = {str(floor): rows // len(floors) for floor in floors}
    rest = {"visitors": 1000, "rows_by_mall": {"a": rows - 200, "b": 200}} | rest
    return DayProfile(
        {str(h): per_hour for h in hours}, by_floor, stays=1000, unmatched_stays=unmatched, **rest
    )


def judge(days):
    profiles = {date(2027, 1, 4) + timedelta(n): profile for n, profile in enumerate(days)}
    return [judge_day(each, profiles, QualitySettings()) for each in profiles]


BROKEN = {
    "floor 3 is dead": day(floors=(1, 2)),
    "hours from 16:00, 17:00, 18:00, 19:00, 20:00, 21:00 are missing (50%": day(
        hours=range(10, 16)
    ),
    "4.0% of rows are unreadable": day(rejected_rows=600),
    "60.0% of stays match no shop": day(unmatched=600),
    "it has 12 rows": day(per_hour=1),
    "it has 400 visitors, where like days have 1,000": day(per_hour=480, visitors=400),
    "nothing came from mall b": day(rows_by_mall={"a": 14_400}),
    "100.0% of payments have no Wi-Fi": day(rows_without_wifi=14_400),
    "50.0% of payments have no GPS fix": day(rows_without_fix=7200),
    "hours from 15:00, 16:00": day(hours=range(10, 15), closing_hour=21),
    "hours from 13:00, 14:00, 15:00 are missing": day(
        hours=[10, 11, 12, *range(16, 22)], opening_hour=10, closing_hour=21
    ),
}


@pytest.mark.parametrize(("reason", "broken"), BROKEN.items())
def test_a_broken_day_is_left_out_alone(reason, broken):
    *before, verdict, after = judge([day()] * 5 + [broken, day()])
    assert reason in verdict
    assert not any([*before, after])


@pytest.mark.parametrize("changed", BROKEN.values())
def test_a_lasting_change_is_the_norm_after_three_days(changed):
    assert not any(judge([day()] * 28 + [changed] * 30)[31:])


@pytest.mark.parametrize("crowd", [0.6, 5])
def test_a_quiet_or_busy_holiday_passes(crowd):
    holiday = day(per_hour=int(1200 * crowd), visitors=int(1000 * crowd))
    assert not any(judge([day()] * 9 + [holiday] + [day()] * 3))


def test_visitors_are_expected_by_the_weekday():
    week = [day()] * 5 + [day(visitors=1500), day(visitors=300)]
    *before, saturday = judge([*week * 2, *week[:5], day(visitors=600)])
    assert not any(before[7:])
    assert "600 visitors" in saturday


def test_points_without_a_visit_need_no_like_days():
    assert judge([day(unmatched=1000)]) == ["its 14,400 rows give no visit"]


@pytest.mark.parametrize("opens", [10, 18])
def test_an_early_closing_and_a_late_opening_pass_at_any_time_of_night(opens):
    hours = [(opens + hour) % 24 for hour in range(12)]
    early = day(hours[:5], visitors=420, closing_hour=hours[4])
    late = day(hours[5:], visitors=580, opening_hour=hours[5])
    cut = day(hours[:5], visitors=420, opening_hour=opens)
    verdicts = judge([day(hours)] * 7 + [early, late, cut])
    assert list(map(bool, verdicts)) == [False] * 9 + [True]


@pytest.mark.parametrize("rows", [2000, 100_000])
@pytest.mark.parametrize("seed", range(10))
def test_a_closing_is_told_from_a_feed_that_breaks_off(rows, seed):
    random = np.random.default_rng(seed)
    minutes = random.uniform(0, 360, rows)
    closing = minutes[random.uniform(0, 45, rows) < 360 - minutes]
    strays = random.uniform(360, 720, rows // 1000)

    def closes(minutes, visitors=None):
        visitors = np.arange(len(minutes)) if visitors is None else visitors
        return closing_instant((minutes * 60e6).astype(int), visitors)

    assert closes(np.append(closing, strays)) == pytest.approx(355 * 60e6, abs=10 * 60e6)
    assert closes(np.append(minutes, strays)) is None
    # The doors shut half an hour before the shops do.
    assert closes(minutes, np.where(minutes < 330, np.arange(rows), minutes.argmin()))


def test_short_sundays_are_learnt():
    week = [day()] * 6 + [day(hours=range(12, 17))]
    assert not any(judge(week * 5)[14:])


def test_sparse_days_are_never_judged():
    assert not any(judge([day(hours=[10, 11], per_hour=20)] * 5 + [day(hours=[15], per_hour=3)]))
