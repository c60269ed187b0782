"""The champion follows a world that has changed for good, and nothing else."""

import numpy as np
import pandas as pd
import pytest

from support.gate import with_ids_moved, with_new_aps
from support.sites import Site, day, payments_of, visits_of

pytestmark = pytest.mark.slow


def test_new_behaviour_is_followed_on_the_third_night_and_outweighs_three_weeks(site):
    site.deliver_days(range(7, 21))
    site.run()
    accuracies = []
    for number in (21, 22, 23):
        site.deliver_days([number], step=5)
        site.run()
        accuracies.append(site.next_shop_accuracy(step=5))
    assert max(accuracies[:2]) < 0.05 < 0.8 < accuracies[2]
    texts = site.texts("model_degraded")
    assert ["follows the change" in text for text in texts] == [False, False, True]

    # From now on it is the old behaviour that makes a bad day.
    site.deliver_days([24], step=5)
    site.deliver_days([25])
    site.run("window")
    assert site.window.days[-4:] == [day(number) for number in range(21, 25)]
    assert len(site.window.days) < 8
    assert list(site.window.left_out) == [day(25)]


def test_replaced_access_points_are_named_and_learnt(site):
    for number in (7, 8, 9):
        site.deliver(with_new_aps(payments_of(number)), f"payments/{number}.csv")
        site.run("locate")
        assert "access points have been replaced" in site.texts("model_degraded")[number - 7]
    assert site.locate_accuracy(with_new_aps) == 1


def test_a_rollback_ends_a_change_and_its_champions_verdicts(site):
    def deliver(numbers, step):
        for number in numbers:
            site.deliver(with_ids_moved(payments_of(number), step), f"payments/{number}.csv")

    for number in (7, 8, 9):
        deliver([number], step=1)
        site.run("locate")
    assert site.locate_accuracy() == 0
    deliver([7], step=0)
    site.run("locate-window")
    site.command("rollback", "locate")
    deliver([10], step=1)
    site.run("locate")
    assert site.locate_accuracy() == 1
    assert site.command("status").output.count("left out") == 3


def test_three_days_that_are_wrong_in_three_ways_are_no_change(site):
    for number in (7, 8, 9):
        site.deliver(with_ids_moved(payments_of(number), number), f"payments/{number}.csv")
        assert "locate-train" not in site.run("locate")
    assert len(site.texts("model_degraded")) == 3


def test_a_broken_feed_that_lasts_makes_no_champion_and_is_left_out_when_it_ends(site):
    for number in (7, 8, 9):
        rows = visits_of(number)
        shuffled = rows["shop_id"].sample(frac=1, random_state=number).to_numpy()
        site.deliver(rows.assign(shop_id=shuffled), f"visits/{number}.csv")
        site.run()
    assert site.aliases() == {"champion": 1, "challenger": 2}
    site.deliver_days([10])
    site.run("window")
    assert site.window.days == [day(number) for number in (*range(7), 10)]


def test_another_way_to_read_the_same_files_is_no_bad_day(tmp_path):
    def deliver(number):
        rows = visits_of(number)
        site.deliver(rows.assign(unit="u" + rows["shop_id"]), f"visits/{number}.csv")

    site = Site(tmp_path)
    for number in range(3):
        deliver(number)
    site.run()
    site = Site(tmp_path, 'visits = "visits"\ncolumns.visits.shop_id = "unit"')
    deliver(3)
    site.run()
    assert (site.aliases()["champion"], site.events()) == (2, [])
    assert len(site.window.days) == 4


def test_a_popular_shop_that_opens_and_one_that_closes_are_no_bad_day(site):
    site.deliver_shops(s3=str(day(6)))
    site.deliver(visits_of(7).replace("s3", "kiosk"), "visits/7.csv")
    site.run()
    assert (site.aliases()["champion"], site.events()) == (2, [])


def test_a_real_replacement_of_access_points_is_noticed(tmp_path, public_data):
    folder = public_data / "uji-library"
    site = Site(tmp_path, 'payments = "payments"')
    site.deliver(pd.read_csv(folder / "payments.csv.gz")[::4], "payments/first.csv")
    site.run("locate")
    later = pd.read_csv(folder / "queries.csv.gz").merge(pd.read_csv(folder / "answers.csv"))
    for month in range(9, 14):
        site.deliver(later[later["month"] == month].drop(columns="row_id"), f"payments/{month}.csv")
    site.run("locate-window")
    [event] = site.events()
    assert (event["event"], event["day"]) == ("model_degraded", "2017-05-02")
    assert "access points have been replaced" in event["text"]
    unknown = site.table("model_scores")["unknown_ap_share"]
    assert unknown[:2].max() < 0.01 < 0.3 < unknown[2:].min()


def regulars_of(number, newcomers=0):
    """150 people go from anywhere to a shop of their own and its neighbour, under changing ids."""
    person = np.arange(150 + newcomers)
    id_number = person + 1000 * np.where(person < 150, (number + person) // 8, 100)
    own = np.array([np.random.default_rng(each).integers(12) for each in id_number])
    first = own + np.random.default_rng(number).integers(1, 12, len(own))
    shops = np.column_stack([first, own, own + 1, own + 1]).ravel() % 12
    rows = visits_of(number, trips=len(own)).assign(user_id=id_number.repeat(4), shop_id=shops)
    return rows.astype({"user_id": str, "shop_id": str})


def test_neither_newcomers_nor_the_champions_fresher_histories_sway_the_gate(tmp_path):
    site = Site(tmp_path)
    for number in range(10):
        site.deliver(regulars_of(number, newcomers=300 * (number == 9)), f"visits/{number}.csv")
        if number >= 6:
            site.run()
    assert (site.aliases()["champion"], site.events()) == (4, [])
    accuracy = site.table("model_scores")["accuracy_at_1"].tolist()
    assert min(accuracy[:2]) > 0.75 > 0.7 > accuracy[2]
