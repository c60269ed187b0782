"""The folders that Spark and Delta write."""

import shutil
import uuid

import pytest
from deltalake import DeltaTable

from footfall.errors import FootfallError
from support.senders import Sender, between, in_other_shops, late
from support.sites import VISITOR, Site, day, payments_of, visits_of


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


def test_a_folder_can_be_restored_and_forgotten(site):
    site.send("a.csv", visits_of(1))
    site.write_as_spark(visits_of(0)[:300], visits_of(0)[300:])
    folder = site.write_as_spark(visits_of(0)[:400])
    site.then("restore", folder)
    site.assert_holds(visits_of(0), visits_of(1))
    shutil.rmtree(folder)
    site.then("forget", folder)
    site.assert_holds(visits_of(1))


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
