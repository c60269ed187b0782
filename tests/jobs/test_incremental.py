"""Deliveries as they really come: late, twice, corrected, archived."""

import json
import os
import shutil
from dataclasses import replace
from datetime import date

import pandas as pd
import pytest

from footfall.errors import FootfallError
from footfall_jobs.lake.store import Partition
from footfall_jobs.pipelines.next_shop.datasets import VISITS
from support.sites import VISITOR, Site, day, payments_of, visits_of


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "site")
    site.deliver_days(range(4))
    site.run("window")
    return site


def redone(site, change):
    before = site.written_at()
    change()
    site.run("window")
    return [
        (each - day(0)).days
        for each, at in sorted(site.written_at().items())
        if before.get(each) != at
    ]


def rows_by_day(site):
    return site.table().groupby("date").size().tolist()


def window(site):
    return [(each - day(0)).days for each in site.window.days]


def test_the_visits_table_follows_the_contract(site):
    visits = site.table()
    assert list(visits) == ["trip_id", "user_id", "shop_id", "arrived_at", "left_at", "date"]
    given = visits_of(0).iloc[0]
    assert visits.iloc[0]["arrived_at"] == given["arrived_at"].tz_localize("Europe/Berlin")
    assert visits.iloc[0]["trip_id"] == f"{given['user_id']}/{day(0)}"


def test_a_new_day_redoes_no_other(site):
    assert site.run("window") == []
    assert redone(site, lambda: site.deliver_days([4])) == [4]


def test_a_late_file_adds_to_its_day_alone(site):
    late = visits_of(1, trips=5).assign(user_id="late")
    assert redone(site, lambda: site.deliver(late, "visits/late.csv")) == [1]
    assert rows_by_day(site) == [600, 620, 600, 600]


def test_a_corrected_file_replaces_its_rows(site):
    assert redone(site, lambda: site.deliver_days([2], trips=140)) == [2]
    assert rows_by_day(site) == [600, 600, 560, 600]


def test_a_file_sent_again_doubles_nothing(site):
    first = site.folder / f"visits/{day(0)}.csv"
    assert (
        redone(site, lambda: (shutil.copy(first, first.with_name("again.csv")), os.utime(first)))
        == []
    )
    site.deliver(
        pd.concat([visits_of(0), visits_of(1)]).sample(frac=1, random_state=0), "visits/both.csv.gz"
    )
    site.run("window")
    assert rows_by_day(site) == [600] * 4


def test_equal_payments_in_one_file_are_all_real(tmp_path):
    site = Site(tmp_path, 'payments = "payments"')
    twice = pd.concat([payments_of(0)] * 2)
    site.deliver(twice, "payments/a.csv")
    site.deliver(twice[::-1], "payments/resent.csv")
    site.run("payments")
    assert len(site.table("payments")) == len(twice)


def test_archiving_or_moving_changes_nothing(site):
    moved = Site(site.folder.rename(site.folder.with_name("moved")))
    assert moved.run("window") == []
    assert redone(moved, lambda: shutil.rmtree(moved.folder / "visits")) == []
    assert rows_by_day(moved) == [600] * 4


def test_a_name_reused_every_night_loses_no_day(tmp_path):
    site = Site(tmp_path)
    for number in range(1, 4):
        site.deliver(
            pd.concat([visits_of(number - 1)[-40:], visits_of(number)]), "visits/today.csv"
        )
        site.run("visits")
    site.deliver(visits_of(3, trips=100), "visits/today.csv")
    site.run("visits")
    assert rows_by_day(site) == [40, 600, 600, 400]


def test_a_new_version_replaces_the_days_that_it_holds_and_no_others(tmp_path):
    site = Site(tmp_path)
    for trips_by_day in ({0: 150, 1: 150, 2: 150}, {1: 150, 2: 149, 3: 150}, {1: 100}):
        site.deliver(pd.concat(visits_of(*each) for each in trips_by_day.items()), "visits/a.csv")
        site.run("visits")
    assert rows_by_day(site) == [600, 400, 596, 600]


def test_a_correction_wins_over_an_archived_copy(site):
    first = site.folder / f"visits/{day(0)}.csv"
    (first.parent / "archive").mkdir()
    first.rename(first.parent / "archive" / first.name)
    site.deliver_days([0], trips=140)
    site.run("visits")
    assert rows_by_day(site) == [560, 600, 600, 600]


def test_a_mended_reading_setting_moves_the_rows(tmp_path):
    rows = visits_of(2).drop(columns="left_at").assign(arrived_at="04/03/2026 12:00")
    for day_first, expected in (("false", "2026-04-03"), ("true", "2026-03-04")):
        site = Site(tmp_path, f'visits = "visits"\nday_first = {day_first}')
        if day_first == "false":
            site.deliver(rows, "visits/a.csv")
        site.run("traffic")
        assert set(site.table()["date"]) == set(site.table("shop_traffic")["date"]) == {expected}


def test_a_lost_ledger_never_costs_the_pieces(site):
    ingested = site.settings.home / "mall/_ingest/visits"
    (ingested / "_catalog.json").unlink()
    with pytest.raises(FootfallError, match="missing or damaged"):
        site.run("visits")
    assert len(list(ingested.glob("date=*/*"))) == 4


def test_a_wrong_file_can_be_forgotten(site):
    wrong = site.deliver(visits_of(1).assign(user_id="wrong"), "visits/wrong.csv")
    site.run("window")
    wrong.unlink()
    assert redone(site, lambda: site.command("forget", wrong)) == [1]
    assert rows_by_day(site) == [600] * 4


def test_row_order_and_files_leave_no_trace(site, tmp_path):
    other = Site(tmp_path / "other")
    rows = pd.concat(map(visits_of, range(4))).sample(frac=1, random_state=0)
    other.deliver(rows[:1000], "visits/a.csv")
    other.deliver(rows[1000:], "visits/b.csv")
    other.run("visits")
    pd.testing.assert_frame_equal(other.table(), site.table())


def test_a_bad_file_stops_the_run_and_spares_the_others(site):
    site.deliver_days([4])
    bad = site.deliver(visits_of(5).assign(arrived_at="soon"), "visits/bad.csv")
    with pytest.raises(FootfallError, match=r"bad\.csv: 600 of 600 rows") as error:
        site.run("window")
    assert VISITOR not in str(error.value)
    assert len(site.table("rejects")) == 600
    bad.unlink()
    assert site.run("window") == ["ingest", "visits", "traffic", "score", "window"]
    assert rows_by_day(site) == [600] * 5


def test_a_bad_file_stops_its_own_night_only(site):
    (site.folder / "visits/empty.csv").touch()
    for _ in range(2):
        with pytest.raises(FootfallError, match=r"empty\.csv"):
            site.run("window")
    site.deliver_days([5])
    site.run("window")
    assert window(site) == [0, 1, 2, 3, 5]
    assert list(site.state.ledger.refusals) == ["../visits/empty.csv"]


def test_listed_users_are_dropped_and_counted(site):
    (site.folder / "staff.txt").write_text(f"\ufeff{VISITOR}-0-0\r\n\r\n")
    site = Site(site.folder, 'visits = "visits"\nexcluded_users = "staff.txt"')
    site.run("visits")
    counts = site.state.manifest(VISITS, day(0)).counts
    assert counts == {"kept": 596, "dropped_excluded": 4, "dropped_resent": 0}


def test_the_window_rolls_and_reaches_back_for_enough_rows(site):
    site.configure("window = {days = 2, min_rows = 0}")
    site.run("window")
    assert window(site) == [2, 3]
    site.configure("window = {days = 2, min_rows = 1500}")
    site.run("window")
    assert window(site) == [1, 2, 3]


def test_the_window_never_cuts_a_trip(tmp_path):
    site = Site(tmp_path, settings="window = {days = 1, min_rows = 0}")
    rows = pd.concat(visits_of(number, trips=1) for number in (0, 1, 6))
    site.deliver(rows.assign(user_id="u", trip_id=["old"] * 4 + ["long"] * 8), "visits/all.csv")
    site.run("window")
    assert site.window.read()["trip_id"].to_pylist() == ["long"] * 8


def test_a_wrong_clock_does_not_make_the_newest_day(site):
    site.deliver(visits_of(0).assign(arrived_at="2090-01-01 12:00", left_at=None), "visits/odd.csv")
    site.run("window")
    assert window(site) == [0, 1, 2, 3]


def test_a_half_missing_day_is_left_out_once_told_and_can_be_accepted(site):
    rows = visits_of(4)
    site.deliver(rows[rows["arrived_at"].dt.hour < 15], "visits/half.csv")
    site.run("window")
    site.run("window")
    [event] = site.events()
    assert (event["event"], event["day"], window(site)) == (
        "day_left_out",
        str(day(4)),
        [0, 1, 2, 3],
    )
    assert "15:00" in event["text"]
    site.command("accept", day(4))
    site.run("window")
    assert window(site) == [0, 1, 2, 3, 4]


def test_an_open_day_without_data_is_told(site):
    site.configure(f"hours = {{closed_dates = [{day(4)}]}}")
    site.run("window", day(4))
    site.run("window", day(5))
    assert [(event["event"], event["day"]) for event in site.events()] == [
        ("day_missing", str(day(5)))
    ]


def test_a_date_before_all_data_is_a_plain_error(site):
    with pytest.raises(FootfallError, match="nothing to train on up to 2020-01-01"):
        site.run("next-shop", date(2020, 1, 1))


def test_a_newer_format_is_refused(site):
    lake = site.state.lake
    lake.publish(
        replace(VISITS, format_version=3), day(1), Partition(lake.read(VISITS, day(1))), ""
    )
    with pytest.raises(FootfallError, match=r"part-0\.parquet has format version 3.*Upgrade"):
        site.run("visits")
    ledger = site.settings.home / "mall/_ingest/visits/_catalog.json"
    ledger.write_text(json.dumps({"format_version": 3, "sources": "another shape"}))
    with pytest.raises(FootfallError, match=r"catalog\.json has format version 3"):
        site.run("visits")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["museum", "edinburgh", "ccf-m690", "xixi"])
def test_the_public_sets_lose_nothing(tmp_path, public_data, name):
    [source] = [*(public_data / name).glob("visits.csv"), *(public_data / name).glob("payments.*")]
    table = source.name.partition(".")[0]
    site = Site(tmp_path, f'{table} = "{source}"\nshops = "{source.parent}/shops.csv"')
    site.path.write_text(site.path.read_text().replace("Europe/Berlin", "UTC"))
    site.run(table)
    assert site.window.read().num_rows == len(pd.read_csv(source))
