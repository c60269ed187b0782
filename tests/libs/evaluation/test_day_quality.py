from datetime import date, timedelta

import pytest

from footfall.evaluation.day_quality import DayProfile, judge_day
from footfall.evaluation.settings import QualitySettings


def day(hours=range(10, 22), per_hour=1200, floors=(1, 2, 3), unmatched=50, **rest):
    rows = len(hours) * per_hour
    by_floor = {str(floor): rows // len(floors) for floor in floors}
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
}


@pytest.mark.parametrize(("reason", "broken"), BROKEN.items())
def test_a_broken_day_is_left_out_alone(reason, broken):
    *before, verdict, after = judge([day()] * 5 + [broken, day()])
    assert reason in verdict
    assert not any([*before, after])


@pytest.mark.parametrize("changed", BROKEN.values())
def test_a_lasting_change_is_the_norm_after_three_days(changed):
    assert not any(judge([day()] * 28 + [changed] * 30)[31:])


@pytest.mark.parametrize("per_hour", [120, 6000])
def test_a_quiet_or_busy_holiday_passes(per_hour):
    assert not any(judge([day()] * 9 + [day(per_hour=per_hour)] + [day()] * 3))


def test_short_sundays_are_learnt():
    week = [day()] * 6 + [day(hours=range(12, 17))]
    assert not any(judge(week * 5)[14:])


def test_sparse_days_are_never_judged():
    assert not any(judge([day(hours=[10, 11], per_hour=20)] * 5 + [day(hours=[15], per_hour=3)]))
