"""Which days are held out, and when a fall is a lasting change."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from footfall.evaluation.changes import DayRecord, Standing, disagree
from footfall.evaluation.degradation import Score
from footfall.evaluation.judging import Judge
from footfall.evaluation.settings import QualitySettings


def day(number):
    return date(2027, 1, 4) + timedelta(number)


def cases_of(step, seed, count=300):
    random = np.random.default_rng(seed)
    context = random.integers(12, size=count)
    steps = np.where(random.random(count) < 0.6, step, random.integers(12, size=count))
    return pd.DataFrame(
        {"unit": range(count), "context": context, "shop_id": (context + steps) % 12}
    )


def judge(
    records,
    values,
    arrival="new",
    questions=2000,
    changed_on=date.min,
    steps=None,
    is_nightly=True,
    only=None,
    **shares,
):
    """`values` are the champion's scores, by the day's number."""

    def score_of(each):
        value = values.get((each - day(0)).days, 0.8)
        return Score(value, questions, (value * (1 - value) / questions) ** 0.5, shares)

    def cases(each):
        return cases_of((steps or {}).get((each - day(0)).days, 1), each.toordinal())

    signature = DayRecord(champion_changed_on=changed_on)
    for numbers in (
        ([n] for n in only or values) if arrival == "new" and is_nightly else [list(values)]
    ):
        tonight = signature.model_copy(update={"night": day(numbers[-1])})
        Judge(records, score_of, cases, tonight, 0.8, 0.1).judge(
            dict.fromkeys(map(day, numbers), arrival)
        )
    return records


def standing(records, accepted=()):
    found = Standing.of(dict(sorted(records.items())), list(map(day, accepted)), QualitySettings())
    change = None if found.changed_on == date.min else (found.changed_on - day(0)).days
    return [(each - day(0)).days for each in found.held], change


def week(**how):
    return judge({}, dict.fromkeys(range(7), 0.8), **how)


@pytest.mark.parametrize(
    ("values", "held", "change"),
    [
        ([0.75, 0.9], [], None),
        ([0.7], [7], None),
        ([0.1, 0.1], [7, 8], None),
        ([0.1, 0.1, 0.8, 0.1, 0.1], [7, 8, 10, 11], None),
        ([0.1, 0.1, 0.1], [], 7),
        ([0.1, 0.8, 0.1, 0.1, 0.1], [7], 9),
        ([0.1, 0.1, 0.1, 0.1, 0.8], [7, 8, 9, 10], None),
    ],
)
def test_a_fall_is_held_out_until_it_has_lasted(values, held, change):
    assert standing(judge(week(), dict(enumerate(values, 7)))) == (held, change)


def test_days_that_come_in_one_delivery_are_one_night():
    records = judge(week(), dict.fromkeys(range(7, 12), 0.1), is_nightly=False)
    assert standing(records) == ([7, 8, 9, 10, 11], None)


def test_accepted_days_count_towards_a_change():
    records = judge(week(), dict.fromkeys(range(7, 10), 0.1))
    assert standing(records, accepted=[7, 8]) == ([], 7)


def test_a_weekend_that_is_always_harder_is_no_fall():
    def weeks(count):
        return {n: 0.6 if n % 7 > 4 else 0.8 for n in range(7 * count)}

    assert standing(judge({}, weeks(5))) == ([5, 6, 12, 13], None)
    first_week = dict.fromkeys(map(day, range(7)), DayRecord())
    values = weeks(3)
    for number in range(7, 21):
        judge(first_week, values, only=[number])
    assert standing(judge(first_week, {26: 0.1})) == ([26], None)


def test_a_small_site_notices_a_fall_over_several_nights():
    records = judge(
        {}, dict.fromkeys(range(30), 0.8) | dict.fromkeys(range(30, 38), 0.4), questions=5
    )
    assert standing(records) == ([], 32)


def test_a_small_fault_in_days_that_the_champion_has_seen_is_found():
    assert standing(judge(week(), {3: 0.74}, "resent")) == ([3], None)
    assert standing(judge(week(), {3: 0.74}, "altered")) == ([], None)


def test_a_change_begins_where_the_fallen_days_begin_to_agree():
    records = judge(week(), dict.fromkeys(range(7, 10), 0.1), steps={7: 3})
    assert standing(records) == ([7, 8, 9], None)
    assert standing(judge(records, {10: 0.1})) == ([7], 8)


def test_a_change_outlives_its_champion_but_not_a_rollback():
    records = judge(week(), dict.fromkeys(range(7, 10), 0.1))
    judge(records, {10: 0.7, 11: 0.7, 12: 0.1}, changed_on=day(7))
    assert standing(records) == ([12], 7)
    assert standing(judge(records, {13: 0.8})) == ([7, 8, 9, 12], None)


def test_days_that_are_sent_again_are_no_change_unless_new_days_bear_them_out():
    records = judge(week(), dict.fromkeys(range(7), 0.1), "resent")
    assert standing(records) == (list(range(7)), None)
    assert standing(records, accepted=[6]) == (list(range(6)), None)
    assert standing(judge(dict(records), {7: 0.8})) == (list(range(7)), None)
    assert standing(judge(records, dict.fromkeys(range(7, 10), 0.1))) == ([], 0)


def test_small_days_that_are_sent_again_are_judged_together():
    assert standing(judge({}, {0: 0.4}, "resent", questions=5)) == ([], None)
    records = judge({}, dict.fromkeys(range(20), 0.4), "resent", questions=5)
    assert standing(records) == (list(range(20)), None)


def test_another_method_lowers_what_is_usual_and_bad_days_are_still_found():
    records = judge(week(), dict.fromkeys(range(7), 0.4), "rebuilt")
    assert standing(judge(records, {7: 0.39, 8: 0.1})) == ([8], None)


def test_days_that_the_champion_has_seen_never_raise_what_is_usual():
    for arrival in ("rebuilt", "resent"):
        records = judge(week(), dict.fromkeys(range(7), 1.0), arrival)
        assert standing(judge(records, {7: 0.79})) == ([], None)


@pytest.mark.parametrize("questions", [5, 50, 500, 5000])
@pytest.mark.parametrize("spread", [0, 0.03])
def test_clean_days_of_any_size_seldom_fall(questions, spread):
    random = np.random.default_rng(questions)
    values = random.binomial(questions, random.normal(0.8, spread, 200)) / questions
    held, _ = standing(judge({}, dict(enumerate(values)), questions=questions))
    assert len(held) <= 200 / 60


def test_the_cause_is_what_has_risen_over_usual():
    records = week(unknown_ap=0.5, unknown_shop=0.0)
    judge(records, {7: 0.1}, unknown_ap=0.55, unknown_shop=0.0)
    judge(records, {8: 0.1}, unknown_ap=0.9, unknown_shop=0.0)
    assert "shop ids are mixed up" in records[day(7)].fall
    assert "access points have been replaced (it doesn't know 90%" in records[day(8)].fall


def test_nothing_is_held_where_the_checks_are_off():
    records = judge(week(), {7: 0.1}) | {day(8): DayRecord(waits_because="it is away")}
    assert standing(records) == ([7, 8], None)
    assert Standing.of(records, (), QualitySettings(enabled=False)).held == {}


@pytest.mark.parametrize("seed", range(10))
def test_days_disagree_only_on_evidence(seed):
    assert not disagree(cases_of(1, seed), cases_of(1, seed + 10, 3000))
    assert disagree(cases_of(1, seed), cases_of(2, seed + 10))
    assert not disagree(cases_of(1, seed, 10), cases_of(2, seed + 10))
