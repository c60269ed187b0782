import numpy as np
import pandas as pd

from footfall.simulate.day import Crowd
from footfall.simulate.payments import build_trading_malls, simulate_payment_day
from footfall.simulate.scans import simulate_scan_day
from footfall.simulate.site import LAST_DAY


def mean_strengths(rows):
    """By shop and AP, of those that are often heard there."""
    entries = rows.assign(entry=rows["wifi_infos"].str.split(";")).explode("entry")
    entries = entries[entries["entry"] != ""]
    ap, dbm = (entries["entry"].str.split("|").str[at] for at in (0, 1))
    heard = dbm.astype(float).groupby([entries["shop_id"], ap]).agg(["mean", "size"])
    return heard["mean"][heard["size"] >= 40]


def test_scans_in_a_shop_are_like_its_payments_and_go_on_between_shops():
    mall = build_trading_malls("tiny", 0)[0]
    scans, visits = (each.to_pandas() for each in simulate_scan_day(mall, LAST_DAY, Crowd(80), 0))
    assert 25 < scans.groupby("user_id")["time_stamp"].diff().median().total_seconds() < 35
    latest = pd.merge_asof(
        scans,
        visits.sort_values("arrived_at"),
        left_on="time_stamp",
        right_on="arrived_at",
        by="user_id",
    )
    is_in_shop = latest["time_stamp"] <= latest["left_at"]
    assert 0.05 < 1 - is_in_shop.mean() < 0.3
    assert (latest["wifi_infos"][~is_in_shop] != "").mean() > 0.85

    payments = simulate_payment_day([mall], LAST_DAY, 4000, 0).to_pandas()
    differences_db = (mean_strengths(latest[is_in_shop]) - mean_strengths(payments)).dropna()
    assert len(differences_db) > 100
    assert np.abs(differences_db).median() < 1.5
