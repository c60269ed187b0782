"""What `run` and `check` make of odd exports, and of rows that an earlier release stored."""

import numpy as np
import pandas as pd
import pytest
import shapely

from footfall.errors import FootfallError
from footfall.reading import ids
from footfall_jobs.pipelines.next_shop import stays
from support.sites import Site, day, footfall, payments_of, visits_of

pytestmark = pytest.mark.slow

PHONES = [f"02:5a:c4:10:9e:{number:02x}" for number in range(12)]
SHOPS = pd.DataFrame(
    {"shop_id": [*"ab"], "wkt": shapely.to_wkt(shapely.box([0, 20], 0, [20, 40], 16))}
)


def points_of(user_ids, x, minute):
    """Ten minutes at one place."""
    times = pd.Timestamp(day(0)) + pd.to_timedelta(36_000 + 60 * minute + np.arange(0, 600, 5), "s")
    rows = pd.DataFrame({"user_id": user_ids}).merge(pd.DataFrame({"time": times}), "cross")
    noise = np.random.default_rng(minute).normal(0, 0.4, (2, len(rows)))
    return rows.assign(x=x + noise[0], y=8 + noise[1])


def ingest_as_spelt(site, monkeypatch, target):
    with monkeypatch.context() as earlier:
        earlier.setattr(ids, "spell_visitors", lambda user_ids: user_ids)
        site.run(target)


def test_a_phone_is_one_visitor_in_stored_and_new_spellings_of_one_day(tmp_path, monkeypatch):
    site = Site(tmp_path, 'points = "points"\nshops = "shops.csv"\nexcluded_users = "staff.txt"')
    (tmp_path / "staff.txt").write_text(PHONES[0].replace(":", "").upper())
    site.deliver(SHOPS, "shops.csv")
    old = site.deliver(points_of([p.replace(":", "-") for p in PHONES], 10, 0), "points/old.csv")
    ingest_as_spelt(site, monkeypatch, "ingest")
    old.unlink()
    site.deliver(points_of(PHONES, 10, 10), "points/new.csv")
    site.deliver(points_of([p.replace(":", "") for p in PHONES], 10, 20), "points/bare.csv")
    site.deliver(
        pd.concat([points_of(PHONES, 0, 30).assign(x=0, y=0), points_of(["x"], 30, 0)]),
        "points/lost.csv",
    )
    monkeypatch.setattr(stays, "POINTS_PER_TASK", 1500)
    site.run("visits")
    visits = site.table()
    assert visits["user_id"].tolist() == [*PHONES[1:], "x"]
    minutes = (visits["left_at"] - visits["arrived_at"]).dt.total_seconds() / 60
    assert minutes.round().tolist() == [30] * 11 + [10]


def test_stored_visits_get_the_one_spelling_and_are_still_excluded(tmp_path, monkeypatch):
    site = Site(tmp_path, 'visits = "visits"\nexcluded_users = "staff.txt"')
    (tmp_path / "staff.txt").write_text(PHONES[0])
    user_ids = ["025a.c410.9e00", "025A.C410.9E01", PHONES[1], "02:00:00:00:00:00"]
    site.deliver(visits_of(0, trips=1).assign(user_id=user_ids), "visits/0.csv")
    ingest_as_spelt(site, monkeypatch, "ingest")
    site.run("visits")
    assert site.table()["trip_id"].tolist() == [f"{PHONES[1]}/{day(0)}"] * 2


@pytest.mark.parametrize(("listed", "is_said"), [("v1s1t0r-0-1", False), ("secret", True)])
def test_an_exclusion_list_that_matches_nobody_is_said(tmp_path, caplog, listed, is_said):
    site = Site(tmp_path, 'visits = "visits"\nexcluded_users = "staff.txt"')
    site.deliver(visits_of(0, trips=5), "visits/0.csv")
    (tmp_path / "staff.txt").write_text(listed)
    site.run("visits")
    for output in (caplog.text, site.command("check").output):
        assert ("matches nobody" in output, listed in output) == (is_said, False)


def test_payments_without_wifi_or_gps_stop_check_and_every_run(tmp_path, caplog):
    site = Site(tmp_path, 'payments = "payments"')
    silent = payments_of(1).assign(wifi_infos="ap1|55|true", longitude=0, latitude=0)
    site.deliver(silent, "payments/1.csv")
    for _ in range(2):
        with pytest.raises(FootfallError, match=r"No payment in input\.payments has a Wi-Fi"):
            site.run("payments")
    signals = site.deliver(
        payments_of(0).assign(wifi_infos="2:A:5C:1:7E:4|-50;b|0"), "payments/0.csv"
    )
    site.run("payments")
    assert f"No payment of {day(1)}" in caplog.text
    scans = site.table("payments")["wifi_infos"].fillna("null")
    assert set(scans) == {"02:0a:5c:01:7e:04|-50|false", "null"}
    signals.unlink()
    checked = site.command("check")
    assert (checked.exit_code, "a Wi-Fi reading or a GPS fix" in checked.output) == (1, True)


def test_init_tells_points_without_a_floor_from_payments_with_a_fix(tmp_path):
    points_of(["x"], 10, 0).to_csv(tmp_path / "a.csv")
    payments_of(0).assign(longitude=9.5, latitude=50.5).to_csv(tmp_path / "b.csv")
    SHOPS.to_csv(tmp_path / "c.csv")
    output = footfall("init", tmp_path, "--timezone", "UTC").output
    assert all(line in output for line in ("points: a.csv", "payments: b.csv", "shops: c.csv"))


def test_a_shop_on_an_unknown_floor_stops_a_run_and_stairs_do_not(tmp_path):
    site = Site(tmp_path, 'points = "points"\nshops = "shops.csv"')
    site.deliver(points_of(["x"], 10, 0).assign(floor=1), "points/0.csv")
    plan = pd.concat([SHOPS.assign(floor=[1, 2]), SHOPS[:1].assign(shop_id="c", floor="M")])
    site.deliver(plan, "shops.csv")
    with pytest.raises(FootfallError, match=r"such as c.*input\.floors\.shops"):
        site.run("ingest")
    site.deliver(plan.assign(kind=["shop", "shop", "stairs"]), "shops.csv")
    assert site.run("ingest") == ["ingest"]


def test_payments_with_gps_but_no_readable_scan_are_said(tmp_path, caplog):
    site = Site(tmp_path, 'payments = "payments"')
    unsigned = payments_of(0).assign(wifi_infos="ap1|55|true", longitude=9.5, latitude=50.5)
    site.deliver(unsigned, "payments/0.csv")
    site.run("payments")
    assert "goes by GPS alone" in caplog.text
    assert "goes by GPS alone" in site.command("check").output + caplog.text.split("alone", 1)[1]
