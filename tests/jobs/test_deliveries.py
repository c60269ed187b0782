"""Senders' habits, each with the rows that it means. A day has 600 visits."""

import gzip
import json
import os
import shutil
import uuid

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from footfall.errors import FootfallError
from support.sites import VISITOR, Site, day, payments_of, visits_of

COLUMNS = ["user_id", "shop_id", "arrived_at", "left_at"]


class Sender(Site):
    def send(self, name, *parts):
        """Delivers a file, and runs."""
        path = self.deliver(pd.concat(parts), f"visits/{name}")
        self.run("visits")
        return path

    def write_as_spark(self, *parts, mode="overwrite", is_marked=True):
        folder, job = self.folder / "visits/out", uuid.uuid4()
        if mode == "overwrite":
            shutil.rmtree(folder, ignore_errors=True)
        for number, rows in enumerate(parts):
            self.deliver(rows, f"visits/out/part-{number:05}-{job}-c000.csv")
        if is_marked:
            (folder / "_SUCCESS").touch()
        self.run("visits")
        return folder

    def write_as_delta(self, *parts, **how):
        write_deltalake(self.folder / "visits", pd.concat(parts, ignore_index=True), **how)
        self.run("visits")

    def delete_in_delta(self, predicate):
        DeltaTable(self.folder / "visits").delete(predicate)
        self.run("visits")

    def then(self, *command):
        done = self.command(*command)
        assert done.exit_code == 0, done.output
        self.run("visits")
        return done.output

    def assert_holds(self, *parts):
        held = self.table()[COLUMNS]
        for name in ("arrived_at", "left_at"):
            held[name] = held[name].dt.tz_convert("Europe/Berlin").dt.tz_localize(None)
        held, meant = (
            rows.sort_values(COLUMNS, ignore_index=True) for rows in (held, pd.concat(parts))
        )
        pd.testing.assert_frame_equal(held, meant, check_dtype=False)

    def told(self, event):
        return [each for each in self.events() if each["event"] == event]


@pytest.fixture
def site(tmp_path):
    return Sender(tmp_path / "site")


def between(rows, first_hour, last_hour):
    return rows[rows["arrived_at"].dt.hour.between(first_hour, last_hour - 1)]


def late(number, count=3, name="late"):
    """Spread over the day."""
    return visits_of(number).sample(count, random_state=len(name)).assign(user_id=name)


def dated(year):
    row = visits_of(0)[:1]
    return row.assign(**{name: row[name].iloc[0].replace(year=year) for name in COLUMNS[2:]})


def shifted(rows, by):
    return rows.assign(**{name: rows[name] + pd.Timedelta(by) for name in COLUMNS[2:]})


def in_other_shops(rows):
    return rows.assign(shop_id=rows["shop_id"] + "x")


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


def test_spark_overwrites_its_folder_under_new_part_names(site):
    site.write_as_spark(visits_of(0)[::2], visits_of(0)[1::2])
    corrected = in_other_shops(visits_of(0))
    site.write_as_spark(corrected[:100], corrected[100:350], corrected[350:])
    site.assert_holds(corrected)


@pytest.mark.parametrize("column", ["user_id", "arrived_at"])
def test_a_delta_commit_deletes_rows(site, column):
    rows = visits_of(0).sort_values(column)
    site.write_as_delta(rows)
    site.delete_in_delta(f"{column} < '{rows[column].iloc[100]}'")
    site.assert_holds(rows[rows[column] >= rows[column].iloc[100]])


def test_a_glob_passes_over_what_spark_is_still_writing(tmp_path):
    site = Sender(tmp_path, 'visits = "visits/**/*.csv"')
    site.deliver(late(0, 200), "visits/_temporary/0/task/part-00000.csv")
    site.send("a.csv", visits_of(0))
    site.assert_holds(visits_of(0))


def test_a_correction_keeps_the_size_and_the_modification_time(site):
    path = site.send("a.csv", visits_of(0))
    before = path.stat()
    corrected = visits_of(0).assign(shop_id=lambda rows: rows["shop_id"].str.upper())
    site.deliver(corrected, "visits/a.csv")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    site.run("visits")
    site.assert_holds(corrected)


@pytest.fixture
def renamed(site):
    site.send("a.csv", visits_of(0))
    old = site.send("b.csv", visits_of(1))
    new = old.rename(old.with_name("c.csv"))
    site.run("visits")
    return old, new


def test_a_file_is_renamed_deleted_and_forgotten_under_its_new_name(site, renamed):
    renamed[1].unlink()
    assert "Withdrew 600 rows" in site.then("forget", renamed[1])
    site.assert_holds(visits_of(0))


def test_a_file_is_forgotten_under_its_old_name_while_it_is_still_there(site, renamed):
    assert "c.csv afresh" in site.then("forget", renamed[0])
    site.assert_holds(visits_of(0), visits_of(1))


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


DAMAGES = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[:500]),
    "flipped": flip_a_byte,
    "shortened": lambda path: pq.write_table(pq.read_table(path, partitioning=None)[:9], path),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_piece_is_made_again_from_its_file(site, damage):
    site.deliver(visits_of(0)[:500], "visits/a.csv")
    site.run("visits")
    [piece] = site.settings.home.glob("mall/_ingest/visits/date=*/*")
    DAMAGES[damage](piece)
    site.deliver(pd.concat([visits_of(0)[500:], visits_of(1)]), "visits/b.csv")
    site.run("ingest")
    site.run("visits", day(1), only=True)
    site.assert_holds(visits_of(0), visits_of(1))


def test_a_damaged_piece_without_its_file_is_named_and_can_be_given_up(site):
    site.send("a.csv", visits_of(0)).unlink()
    [piece] = site.settings.home.glob("mall/_ingest/visits/date=*/*")
    flip_a_byte(piece)
    with pytest.raises(FootfallError, match=f"600 rows of {day(0)}.*footfall forget {piece}"):
        site.send("b.csv", late(0))
    site.assert_holds(visits_of(0))
    site.then("forget", piece)
    site.assert_holds(late(0))


def test_a_day_that_shrinks_is_told_and_can_be_restored(site, caplog):
    rows = visits_of(0)
    site.send("a.csv", rows)
    path = site.send("a.csv", in_other_shops(rows[:50]), rows[50:400], late(0))
    assert (
        "250 earlier rows were withdrawn: it has 50 with other values, and lacks 200" in caplog.text
    )
    [event] = site.events()
    assert (event["event"], event["day"], event["file"]) == (
        "rows_replaced",
        str(day(0)),
        str(path),
    )
    assert "197 rows fewer" in event["text"]
    assert VISITOR not in caplog.text

    assert "603 rows in place of 403" in site.then("restore", path)
    site.assert_holds(rows, late(0))
    path.touch()
    site.run("visits")
    site.assert_holds(rows, late(0))
    assert "replaced no rows" in site.command("restore", path).output


def test_an_earlier_version_is_undone_by_its_day(site):
    for rows in (visits_of(0), visits_of(0)[:400], visits_of(1)):
        path = site.send("today.csv", rows)
    assert "give --date" in site.command("restore", path).output
    site.then("restore", path, "--date", day(0))
    site.assert_holds(visits_of(0), visits_of(1))


def test_a_folder_can_be_restored_and_forgotten(site):
    site.send("a.csv", visits_of(1))
    site.write_as_spark(visits_of(0)[:300], visits_of(0)[300:])
    folder = site.write_as_spark(visits_of(0)[:400])
    site.then("restore", folder)
    site.assert_holds(visits_of(0), visits_of(1))
    shutil.rmtree(folder)
    site.then("forget", folder)
    site.assert_holds(visits_of(1))


def test_a_correction_that_loses_no_row_sends_no_event(site):
    site.send("a.csv", visits_of(0))
    site.deliver(in_other_shops(visits_of(0)), "visits/a.csv")
    site.run("visits")
    assert site.events() == []


def test_an_event_outlasts_a_hook_that_fails(site):
    site.send("a.csv", visits_of(0))
    (site.folder / "events").mkdir()
    site.send("a.csv", visits_of(0)[:400])
    (site.folder / "events").rmdir()
    site.send("b.csv", visits_of(1))
    site.send("c.csv", visits_of(2))
    assert [event["event"] for event in site.events()] == ["rows_replaced"]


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


def test_kept_rows_can_be_given_up_without_the_files_other_days(site):
    for rows in (visits_of(0), visits_of(1), visits_of(1)[:100]):
        path = site.send("today.csv", rows)
    assert "Withdrew 500 rows" in site.then("forget", path, "--date", day(1))
    site.assert_holds(visits_of(0), visits_of(1)[:100])
    site.then("restore", path, "--date", day(1))
    site.assert_holds(visits_of(0), visits_of(1))


def test_other_times_are_undone_whole(site):
    site.send("a.csv", visits_of(0), visits_of(1))
    later = [shifted(visits_of(number), "1h") for number in range(3)]
    path = site.send("a.csv", *later)
    site.assert_holds(*later)
    site.then("restore", path)
    site.assert_holds(visits_of(0), visits_of(1), later[2])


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


def test_to_forget_a_file_costs_no_other_its_rows_and_revives_none(site):
    site.send("a.csv", visits_of(0)).unlink()
    site.send("wrong.csv", in_other_shops(visits_of(0))).unlink()
    site.then("forget", site.folder / "visits/wrong.csv")
    site.send("b.csv", visits_of(1))
    site.send("archive/b.csv", visits_of(1))
    site.then("forget", site.send("b.csv", in_other_shops(visits_of(1))))
    site.assert_holds(visits_of(0), in_other_shops(visits_of(1)))


def test_a_damaged_piece_of_a_file_that_has_grown(site):
    site.send("a.csv", visits_of(0)[:500])
    flip_a_byte(*site.settings.home.glob("mall/_ingest/visits/date=*/*"))
    site.send("a.csv", visits_of(0), visits_of(1))
    site.assert_holds(visits_of(0), visits_of(1))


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


def test_spark_appends_and_only_the_new_parts_are_read(site, caplog):
    site.write_as_spark(visits_of(0)[:300], visits_of(0)[300:])
    with caplog.at_level("INFO"):
        site.write_as_spark(late(0, 600), mode="append")
    assert "read 600 visits from 1 file" in caplog.text
    site.write_as_spark(visits_of(0)[::-1], mode="append")
    site.assert_holds(visits_of(0), late(0, 600))


def test_a_spark_folder_waits_for_its_marker(site):
    site.write_as_spark(visits_of(0))
    folder = site.write_as_spark(in_other_shops(visits_of(0))[:400], is_marked=False)
    site.assert_holds(visits_of(0))
    assert "out isn't read: it has no _SUCCESS" in site.told("file_refused")[0]["text"]
    site.write_as_spark(in_other_shops(visits_of(0))[400:], mode="append")
    site.assert_holds(in_other_shops(visits_of(0)))
    assert (folder / "_SUCCESS").exists() and site.run("visits") == []


def test_a_folder_for_each_day_has_its_own_marker(site):
    def write(rows, *others):
        shutil.rmtree(folder, ignore_errors=True)
        site.deliver(rows, folder / f"part-00000-{uuid.uuid4()}-c000.csv")
        for name in others:
            (folder / name).touch()
        site.run("visits")

    folder = site.folder / f"visits/date={day(0)}"
    write(visits_of(0))
    write(visits_of(0)[:400], "_temporary")
    site.assert_holds(visits_of(0))
    write(visits_of(0, step=2), "_SUCCESS", f"part-00001-{uuid.uuid4()}-c000.csv")
    site.assert_holds(visits_of(0, step=2))


def test_an_overwrite_drops_one_partition_and_repeats_the_others(site):
    shops = [rows for _, rows in visits_of(0).groupby("shop_id")]
    site.write_as_spark(*shops)
    site.write_as_spark(*shops[1:])
    site.assert_holds(*shops[1:])


def test_a_bad_part_stops_its_own_night_only(site):
    with pytest.raises(FootfallError, match=r"part-00001.*9 of 9 rows"):
        site.write_as_spark(visits_of(0), late(0, 9).assign(arrived_at="soon"))
    site.write_as_spark(visits_of(1), mode="append")
    site.assert_holds(visits_of(0), visits_of(1))


def test_a_delta_table_is_moved_and_then_loses_rows(tmp_path):
    site = Sender(tmp_path, 'visits = "vis*"')
    for number in range(2):
        site.write_as_delta(visits_of(number), mode="append")
    DeltaTable((tmp_path / "visits").rename(tmp_path / "visits2")).delete(
        f"arrived_at > '{day(1)} 12:00:00'"
    )
    site.run("visits")
    site.assert_holds(visits_of(0), visits_of(1).query(f"arrived_at <= '{day(1)} 12:00'"))


def test_late_rows_in_a_delta_table_that_slides_are_not_its_start(site):
    site.write_as_delta(*map(visits_of, range(3)))
    site.write_as_delta(late(0, 100), visits_of(2), visits_of(3), mode="overwrite")
    site.assert_holds(*map(visits_of, range(4)), late(0, 100))


def test_equal_payments_in_the_parts_of_one_write_are_all_real(tmp_path):
    site, job = Site(tmp_path, 'payments = "payments"'), uuid.uuid4()
    site.deliver(payments_of(0), f"payments/part-00000-{job}-c000.csv")
    site.deliver(payments_of(0)[:7], f"payments/part-00001-{job}-c000.csv")
    site.run("payments")
    assert len(site.table("payments")) == 167


def test_a_delta_table_through_its_life(site):
    days = [visits_of(number) for number in range(5)]
    for rows in days[:4]:
        site.write_as_delta(rows, mode="append")
    DeltaTable(site.folder / "visits").optimize.compact()
    site.run("visits")
    site.assert_holds(*days[:4])

    site.delete_in_delta(f"user_id LIKE '{VISITOR}-2-%'")
    site.assert_holds(*days[:2], days[3])
    assert [event["day"] for event in site.told("rows_replaced")] == [str(day(2))]
    # The table's own retention, which is no reason to lose history.
    site.delete_in_delta(f"arrived_at < '{day(1)} 14:00:00'")
    site.assert_holds(*days[:2], days[3])
    for hours in ((0, 15), (15, 24)):
        site.write_as_delta(between(days[4], *hours), mode="overwrite")
    site.assert_holds(*days[:2], *days[3:])


def test_a_refused_file_is_told_once_and_its_rejects_go_when_it_is_corrected(site):
    site.send("a.csv", visits_of(0), late(0, 1).assign(arrived_at="soon"))
    site.deliver(visits_of(1).assign(arrived_at="soon"), "visits/b.csv")
    for _ in range(2):
        with pytest.raises(FootfallError, match="600 of 600 rows"):
            site.run("visits")
    [event] = site.events()
    assert (event["event"], event["file"]) == ("file_refused", str(site.folder / "visits/b.csv"))
    assert len(site.table("rejects")) == 601
    site.send("b.csv", visits_of(1))
    assert site.table("rejects")["file"].tolist() == ["a.csv"]


def test_a_format_that_is_not_read_is_named_and_stops_nothing(site, caplog):
    site.send("a.csv", visits_of(0))
    (site.folder / "visits/b.orc").write_text("ORC")
    site.run("visits")
    caplog.clear()
    site.send("c.csv", visits_of(1))
    site.assert_holds(visits_of(0), visits_of(1))
    [event] = site.told("file_refused")
    for said in (event["text"], caplog.text, site.command("status").output):
        assert "b.orc isn't read" in " ".join(said.split())


def test_the_ledger_survives_a_move_to_another_disk(site, tmp_path):
    for rows in (visits_of(0), visits_of(0)[:500]):
        site.send("today.csv", rows)
        site.send(f"archive/{len(rows)}.csv", rows)
    copy = Sender(shutil.copytree(site.folder, tmp_path / "copy", copy_function=shutil.copy))
    assert copy.run("visits") == ["ingest"]
    copy.assert_holds(visits_of(0)[:500])
    ledger = json.loads((copy.settings.home / "mall/_ingest/visits/_catalog.json").read_text())
    assert len(ledger["deliveries"]) == 2
