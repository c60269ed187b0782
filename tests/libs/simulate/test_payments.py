from datetime import date

import numpy as np
import pandas as pd
import pytest

from footfall.locate.gps import haversine_m
from footfall.locate.scans import parse_scans
from footfall.simulate.mall import MALL_ID, build_mall
from footfall.simulate.payments import (
    SIZES,
    build_trading_malls,
    simulate_payment_day,
    simulate_payments,
)

DAY = date(2018, 1, 6)


@pytest.fixture(scope="module")
def malls():
    return build_trading_malls("small", 0)


@pytest.fixture(scope="module")
def payments(malls):
    return simulate_payment_day(malls, DAY, 7000, 0)


def test_a_site_is_a_file_a_day_in_the_ccf_format_and_the_seed_fixes_it(tmp_path):
    mall = build_mall("tiny", 0)
    shops, count = simulate_payments(tmp_path / "a", "tiny", 0, DAY)
    simulate_payments(tmp_path / "b", "tiny", 0, DAY)
    paths = sorted((tmp_path / "a").iterdir())
    assert [path.name for path in paths] == [f"2018-01-0{day}.csv.gz" for day in range(1, 7)]
    assert all(path.read_bytes() == (tmp_path / "b" / path.name).read_bytes() for path in paths)
    rows = pd.concat(map(pd.read_csv, paths))
    assert len(rows) == count == SIZES["tiny"].payments
    assert rows.time_stamp.str.fullmatch(r"2018-01-0\d (1\d|20|21):\d0").all()
    assert rows.wifi_infos.dropna().str.fullmatch(r"(b_\d+\|-\d\d\|(true|false);?){1,10}").all()
    shops = shops.to_pandas().set_index("shop_id")
    assert rows.mall_id.tolist() == shops.mall_id[rows.shop_id].tolist()
    assert tuple(shops.index[shops.mall_id == MALL_ID]) == mall.shop_ids


def test_paper_scale_has_the_papers_malls_and_shops():
    malls = build_trading_malls("paper", 0)
    assert len(malls) == 97
    assert len({shop_id for mall in malls for shop_id in mall.plan.shop_ids}) == 8477


def test_fixes_err_as_in_a_real_mall(malls, payments):
    rows = payments.to_pandas().merge(malls[0].shops().to_pandas(), on="shop_id")
    errors_m = haversine_m(rows.longitude_x, rows.latitude_x, rows.longitude_y, rows.latitude_y)
    assert 30 < errors_m.median() < 55
    assert 0.003 < (errors_m > 250).mean() < 0.02
    assert 0.4 < rows.duplicated(["longitude_x", "latitude_x"]).mean() < 0.55


def test_there_are_repeat_customers_hotspots_and_rows_without_wifi(payments):
    scans = parse_scans(payments["wifi_infos"])
    assert 0.55 < len(payments["user_id"].unique()) / len(payments) < 0.7
    assert 0.02 < (scans.lengths == 0).mean() < 0.06
    assert (np.bincount(scans.ap) == 1).mean() > 0.5


def test_aps_come_and_go(malls, payments):
    def often_heard(table):
        scans = parse_scans(table["wifi_infos"])
        return set(scans.names.filter(np.bincount(scans.ap) > 50).to_pylist())

    later = simulate_payment_day(malls, date(2018, 1, 26), 7000, 0)
    gone = often_heard(payments) - set(parse_scans(later["wifi_infos"]).names.to_pylist())
    assert 0.03 < len(gone) / len(often_heard(payments)) < 0.2
