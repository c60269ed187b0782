from datetime import timedelta

import numpy as np
import pytest
from sklearn.feature_selection import chi2

from footfall.locate.observations import Observations
from footfall.locate.settings import StableApSettings
from footfall.locate.stable_aps import chi_square, find_stable_aps
from support.payments import CLOCK, KEY, NOON, payments_of


def stable(rows, **settings):
    payments = Observations.of(payments_of(rows), CLOCK, KEY)
    shop = np.unique([row["shop_id"] for row in rows], return_inverse=True)[1]
    is_stable = find_stable_aps(payments, shop, StableApSettings(**settings))
    return payments.scans.names.filter(is_stable).to_pylist()


def heard(ap, scans=10, days=2, users=3, dbm=-90):
    return [
        {
            "shop_id": "s",
            "user_id": f"u{scan % users}",
            "time_stamp": NOON + timedelta(days=scan % days),
            "wifi_infos": f"{ap}|{dbm}|false",
        }
        for scan in range(scans)
    ]


@pytest.mark.parametrize("short", [{"scans": 9}, {"days": 1}, {"users": 2}, {"dbm": -91}])
def test_an_ap_just_short_of_one_rule_is_dropped(short):
    assert stable(heard("fixed") + heard("hotspot", **short)) == ["fixed"]


def test_the_ap_that_says_least_about_the_shop_is_dropped():
    rows = [
        row | {"shop_id": f"s{shop}", "wifi_infos": f"own{shop}|-50|false;everywhere|-50|false"}
        for shop in range(10)
        for row in heard("")
    ]
    assert stable(rows) == [f"own{shop}" for shop in range(10)]
    assert "everywhere" in stable(rows, chi_square_share=1)


def test_chi_square_equals_scikit_learns():
    random = np.random.default_rng(0)
    is_heard, shop = random.random((60, 8)) < 0.4, random.integers(4, size=60)
    row, ap = np.nonzero(is_heard)
    assert chi_square(ap, shop[row], shop, 8) == pytest.approx(chi2(is_heard, shop)[0], abs=1e-5)


def test_one_surveyors_day_keeps_its_aps_unless_the_rules_are_fixed():
    rows = heard("fixed", scans=6, days=1, users=1)
    assert stable(rows) == ["fixed"]
    assert stable(rows, adapts_to_short_history=False) == []


def test_no_scans_give_no_aps():
    assert stable([{"shop_id": "s"}]) == []
