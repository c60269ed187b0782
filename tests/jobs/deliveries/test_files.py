"""Senders' habits with files, each with the rows that it means."""

import gzip
import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest

from support.senders import Sender, between, dated, in_other_shops, late, shifted
from support.sites import day, visits_of


def test_the_last_24_hours_cut_at_two(site):
    days = [visits_of(number) for number in range(3)]
    site.send("latest.csv", between(days[0], 14, 24), between(days[1], 0, 14))
    site.send("latest.csv", between(days[1], 14, 24), between(days[2], 0, 14))
    site.assert_holds(between(days[0], 14, 24), days[1], between(days[2], 0, 14))
    assert len(site.table()) == 1147


def test_the_morning_then_the_afternoon_then_the_evening(site, caplog):
    for hours in ((0, 13), (13, 19), (19, 24)):
        site.send("latest.csv", between(visits_of(0), *hours))
    site.assert_holds(visits_of(0))
    assert site.events() == []
    assert "WARNING" not in caplog.text


def test_the_next_day_with_a_late_row_and_one_of_1999(site):
    site.send("today.csv", visits_of(0))
    site.send("today.csv", visits_of(1), late(0, 1), dated(1999))
    site.assert_holds(visits_of(0), visits_of(1), late(0, 1), dated(1999))


def test_the_next_day_with_a_late_row_after_one_of_the_future(site):
    site.send("today.csv", visits_of(0), dated(2091))
    site.send("today.csv", visits_of(1), late(0, 1))
    site.assert_holds(visits_of(0), visits_of(1), late(0, 1))


def test_the_third_day_with_late_rows_of_each_earlier_one(site):
    site.send("today.csv", visits_of(0))
    site.send("today.csv", visits_of(1))
    site.send("today.csv", visits_of(2), late(0), late(1))
    site.assert_holds(*map(visits_of, range(3)), late(0), late(1))


@pytest.mark.parametrize(
    "corrected",
    [visits_of(0, trips=140), visits_of(0)[:560], in_other_shops(visits_of(0))[40:]],
    ids=["other times", "fewer rows", "other shops"],
)
def test_month_to_date_with_its_first_day_corrected_and_one_more_day(site, corrected):
    site.send("month.csv", visits_of(0), visits_of(1))
    site.send("month.csv", corrected, visits_of(1), visits_of(2))
    site.assert_holds(corrected, visits_of(1), visits_of(2))


@pytest.mark.parametrize("runs_between", [True, False])
def test_a_file_is_moved_to_the_archive_and_corrected_there(site, runs_between):
    path = site.send("a.csv", visits_of(0))
    (path.parent / "archive").mkdir()
    path.rename(path.parent / "archive/a.csv")
    if runs_between:
        site.run("visits")
    site.send("archive/a.csv", visits_of(0, step=2))
    site.assert_holds(visits_of(0, step=2))


def test_a_correction_keeps_the_size_and_the_modification_time(site):
    path = site.send("a.csv", visits_of(0))
    before = path.stat()
    corrected = visits_of(0).assign(shop_id=lambda rows: rows["shop_id"].str.upper())
    site.deliver(corrected, "visits/a.csv")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    site.run("visits")
    site.assert_holds(corrected)


@pytest.mark.parametrize(
    "version",
    [visits_of(0)[:100], between(visits_of(0), 0, 15), between(visits_of(0), 12, 24)],
    ids=["a sixth", "cut short", "begins later"],
)
def test_where_the_evidence_is_open_rows_are_kept_and_that_is_said(site, caplog, version):
    site.send("a.csv", visits_of(0))
    site.send("a.csv", version)
    site.assert_holds(visits_of(0))
    assert f"lacks {600 - len(version)} rows of {day(0)}" in caplog.text


@pytest.mark.parametrize(
    "correct",
    [
        lambda rows: shifted(rows, "1h"),
        lambda rows: shifted(rows, "-2h"),
        lambda rows: rows.assign(user_id="salt" + rows["user_id"]),
        lambda rows: pd.concat([between(rows, 0, 13), between(rows, 16, 24)]),
        lambda rows: between(rows, 0, 20),
    ],
    ids=["an hour later", "two hours earlier", "other ids", "without midday", "without its end"],
)
def test_corrections_replace_their_day(site, correct):
    site.send("a.csv", visits_of(0))
    site.send("a.csv", correct(visits_of(0)))
    site.assert_holds(correct(visits_of(0)))


def test_a_corrected_day_replaces_its_late_rows_too(site):
    site.send("a.csv", visits_of(0))
    site.send("a.csv", visits_of(1), late(0))
    site.send("a.csv", visits_of(0, step=2))
    site.assert_holds(visits_of(0, step=2), visits_of(1))


def test_a_corrected_afternoon_with_a_late_row_spares_the_morning(site):
    morning, afternoon = between(visits_of(0), 0, 13), between(visits_of(0), 13, 24)
    afternoon = pd.concat([afternoon, morning.nsmallest(1, "arrived_at").assign(user_id="late")])
    for rows in (morning, afternoon, in_other_shops(afternoon)):
        site.send("a.csv", rows)
    site.assert_holds(morning, in_other_shops(afternoon))


def test_a_correction_can_be_taken_back(site):
    for rows in (visits_of(0), in_other_shops(visits_of(0)), visits_of(0)):
        site.send("a.csv", rows)
    site.assert_holds(visits_of(0))


@pytest.mark.parametrize(
    ("habit", "meant"),
    [
        ("append", [visits_of(0), visits_of(1), late(1, 400), visits_of(2)]),
        ("replace", [visits_of(0), late(1, 400), visits_of(2)[:9]]),
        ("snapshot", [late(1, 400), visits_of(2)[:9]]),
    ],
)
def test_a_site_can_state_its_habit(tmp_path, habit, meant):
    site = Sender(tmp_path, f'visits = "visits"\ndelivery = "{habit}"')
    site.send("a.csv", *map(visits_of, range(3)))
    site.send("a.csv", late(1, 400), visits_of(2)[:9])
    site.assert_holds(*meant)


@pytest.mark.parametrize(("every", "window"), [("15min", "15min"), ("1h", "1h"), ("1h", "3h")])
def test_visits_that_are_exported_when_they_end(site, every, window):
    rows = visits_of(0, trips=500)
    dwell = pd.to_timedelta(np.random.default_rng(0).exponential(30, len(rows)).round(), "min")
    rows["left_at"] = rows["arrived_at"] + dwell
    sent = pd.Series(False, rows.index)
    for end in pd.date_range(f"{day(0)} 15:00", periods=4, freq=every):
        is_due = rows["left_at"].between(end - pd.Timedelta(window), end, "right")
        site.send("latest.csv", rows[is_due])
        sent |= is_due
    site.assert_holds(rows[sent])


def test_batches_of_late_rows_under_one_name_all_count(site):
    site.send("a.csv", visits_of(0))
    batches = [visits_of(0)[start : start + 40] for start in (0, 40)]
    batches = [batch.assign(user_id="late" + batch["user_id"]) for batch in batches]
    for batch in batches:
        site.send("late.csv", batch)
    site.assert_holds(visits_of(0), *batches)


def test_another_start_of_the_day_moves_rows_and_loses_none(site):
    times = [pd.Timestamp(f"{day(number)} 01:00") for number in (1, 2)]
    nights = [late(0, 5).assign(arrived_at=time, left_at=time) for time in times]
    site.send("a.csv", *map(visits_of, range(3)), *nights)
    assert site.table().groupby("date").size().tolist() == [600, 605, 605]
    site.configure('hours = {opens = "10:00", closes = "02:00"}')
    site.run("visits")
    assert site.table().groupby("date").size().tolist() == [605, 605, 600]


def test_names_that_change_hands(site):
    north, south = site.send("n.csv", visits_of(0)), site.send("s.csv", visits_of(0, step=2))
    north.rename(north.with_name("n-old.csv"))
    south.rename(north)
    site.run("visits")
    site.assert_holds(pd.concat([visits_of(0), visits_of(0, step=2)]).drop_duplicates())


def test_a_file_is_read_in_part_rotated_when_whole_and_then_corrected(site):
    site.send("today.csv", between(visits_of(0), 0, 12))
    site.deliver(visits_of(0), "visits/first.csv")
    site.send("today.csv", visits_of(1))
    site.send("first.csv", in_other_shops(visits_of(0)))
    site.assert_holds(in_other_shops(visits_of(0)), visits_of(1))


def test_a_correction_beside_its_original_is_pointed_out(site, caplog):
    site.send("a.csv", visits_of(0))
    site.send("b.csv", in_other_shops(visits_of(0)[:50]), visits_of(0)[50:])
    assert "b.csv looks like a new version of a.csv, but 50 rows" in caplog.text
    site.assert_holds(visits_of(0), in_other_shops(visits_of(0)[:50]))


def test_a_compressed_copy_is_known_by_its_rows(site):
    path = site.send("a.csv", visits_of(0))
    site.deliver(visits_of(0)[::-1], "visits/archive/old.csv.gz")
    path.unlink()
    site.run("visits")
    site.send("a.csv", in_other_shops(visits_of(0)))
    (path.parent / "again.csv").write_bytes(
        gzip.decompress((path.parent / "archive/old.csv.gz").read_bytes())
    )
    site.run("visits")
    site.assert_holds(in_other_shops(visits_of(0)))


def test_a_file_that_goes_and_comes_corrected_under_another_name(site):
    site.send("a.csv", visits_of(0)).unlink()
    corrected = pd.concat([in_other_shops(visits_of(0)[:50]), visits_of(0)[50:580]])
    site.send("a-corrected.csv", corrected)
    site.assert_holds(corrected)


def test_other_sources_of_the_same_day_are_never_replaced(site):
    north, south = visits_of(0), visits_of(0, step=2)
    site.send("north/a.csv", north).unlink()
    site.send("part-again.csv", north[:400])
    site.send("south/a.csv", south)
    site.send("west.csv", south)
    site.send("west.csv", late(0, 600))
    site.assert_holds(pd.concat([north, south]).drop_duplicates(), late(0, 600))


def test_the_ledger_survives_a_move_to_another_disk(site, tmp_path):
    for rows in (visits_of(0), visits_of(0)[:500]):
        site.send("today.csv", rows)
        site.send(f"archive/{len(rows)}.csv", rows)
    copy = Sender(shutil.copytree(site.folder, tmp_path / "copy", copy_function=shutil.copy))
    assert copy.run("visits") == ["ingest"]
    copy.assert_holds(visits_of(0)[:500])
    ledger = json.loads((copy.settings.home / "mall/_ingest/visits/_catalog.json").read_text())
    assert len(ledger["deliveries"]) == 2
