from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

from footfall.locate import stable_aps
from footfall.locate.observations import Observations
from footfall.locate.scans import parse_scans
from footfall.locate.settings import StableApSettings
from footfall.locate.stable_aps import chi_square, find_stable_aps
from support.payments import CLOCK, KEY, NOON, payments_of, wifi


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


@pytest.mark.parametrize("max_table_cells", [2, 100])
def test_chi_square_of_a_case_worked_by_hand(monkeypatch, max_table_cells):
    monkeypatch.setattr(stable_aps, "_MAX_TABLE_CELLS", max_table_cells)
    scans = parse_scans(pa.array([wifi(*"abc"), wifi(*"ab"), None, wifi(*"ab"), wifi(*"acd")]))
    # Shop 0 has three quarters of the scans. c: (1 - 1.5)² / 1.5 + (1 - 0.5)² / 0.5.
    assert chi_square(scans, np.array([0, 0, 1, 0, 2])) == pytest.approx([0, 1, 2 / 3, 3], abs=1e-6)
    assert chi_square(scans, np.zeros(5, int)).tolist() == [0, 0, 0, 0]


def test_one_surveyors_day_keeps_its_aps_unless_the_rules_are_fixed():
    rows = heard("fixed", scans=6, days=1, users=1)
    assert stable(rows) == ["fixed"]
    assert stable(rows, adapts_to_short_history=False) == []


def test_no_scans_give_no_aps():
    assert stable([{"shop_id": "s"}]) == []
