from datetime import timedelta

import numpy as np
import pytest

from footfall.errors import FootfallError
from footfall.locate.settings import SplitSettings
from footfall.locate.split import TEST, VALIDATION, history_of, split_payments, with_malls
from support.payments import CLOCK, NOON, payments_of, shops_of, simulated_payments


def split(payments, **settings):
    found = split_payments(payments, shops_of(), CLOCK, SplitSettings(**settings), seed=0)
    return found.kind, found.rows.to_pandas()


def test_the_newest_days_are_test_then_validation():
    kind, rows = split(simulated_payments()[0])
    assert kind == "dates"
    assert rows.groupby(rows.time_stamp.dt.day).fold.agg(set).tolist() == [
        *({5}, {4}, {3}, {2}),
        *({VALIDATION}, {TEST}),
    ]


def test_with_enough_rows_it_is_the_papers_split_into_history_training_and_test():
    _, rows = split(simulated_payments()[0], max_training_rows=150, max_test_rows=50)
    examples = rows.groupby(rows.time_stamp.dt.day).is_example.sum().tolist()
    assert examples == [0, 0, 0, 150, 200, 50]


def test_no_history_holds_its_own_fold_or_a_later_part():
    folds = np.arange(4)
    histories = [folds[history_of(fold, folds)].tolist() for fold in folds]
    assert histories == [[1, 2, 3], [2, 3], [3], [2]]


def test_one_day_holds_out_whole_sessions():
    kind, rows = split(simulated_payments(days=1, per_day=900)[0])
    assert kind == "sessions"
    assert rows.groupby("user_id").fold.nunique().max() == 1
    assert rows.fold.nunique() == 10


def test_a_survey_holds_out_whole_visits_and_cuts_only_lone_ones_into_blocks_of_time():
    visits = [("lone", "u1"), ("twice", "u1"), ("twice", "u2")]
    payments = [
        {"shop_id": shop_id, "user_id": user_id, "time_stamp": NOON + timedelta(seconds=second)}
        for shop_id, user_id in visits
        for second in range(20)
    ]
    kind, rows = split(payments_of(payments))
    assert kind == "survey"
    assert rows[rows.is_lone_visit].fold.tolist() == sorted([*range(10)] * 2)
    assert rows[~rows.is_lone_visit].groupby("user_id").fold.agg(set).tolist() == [{1}, {2}]


def test_equal_payments_are_all_kept():
    assert len(split(payments_of([{"shop_id": "s", "user_id": "u"}] * 12))[1]) == 12


@pytest.mark.parametrize("count", [0, 1, 3])
def test_too_few_payments_are_refused(count):
    with pytest.raises(FootfallError, match=r"input\.payments"):
        split(payments_of([{"shop_id": "s"}] * count))


def test_a_payment_without_a_mall_takes_its_shops():
    shops = shops_of([{"shop_id": "listed", "mall_id": "m1"}, {"shop_id": "bare"}])
    rows = [{"shop_id": "listed"}, {"shop_id": "bare", "mall_id": "m2"}]
    rows += [{"shop_id": "bare", "mall_id": ""}, {"shop_id": "unknown"}]
    assert with_malls(payments_of(rows), shops)["mall_id"].to_pylist() == ["m1", "m2", "m2", ""]
    assert with_malls(payments_of(rows[::3]), shops)["mall_id"].to_pylist() == ["m1", "m1"]
