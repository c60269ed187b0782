"""Being told of a bad delivery, undoing it, and mending damage."""

import pandas as pd
import pyarrow.parquet as pq
import pytest

from footfall.errors import FootfallError, TransientError
from footfall.parallel import map_serially
from footfall_jobs.engine.runner import run_target
from footfall_jobs.pipelines.models import PIPELINES
from support.senders import in_other_shops, late, shifted
from support.sites import VISITOR, day, visits_of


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


def test_a_correction_that_loses_no_row_sends_no_event(site):
    site.send("a.csv", visits_of(0))
    site.deliver(in_other_shops(visits_of(0)), "visits/a.csv")
    site.run("visits")
    assert site.events() == []


def test_an_event_outlasts_a_hook_that_fails(site, monkeypatch):
    monkeypatch.setattr("footfall_jobs.engine.outbox._FIRST_WAIT_S", 0)
    site.send("a.csv", visits_of(0))
    (site.folder / "events").mkdir()
    site.send("a.csv", visits_of(0)[:400])
    (site.folder / "events").rmdir()
    site.send("b.csv", visits_of(1))
    site.send("c.csv", visits_of(2))
    assert [event["event"] for event in site.events()] == ["rows_replaced"]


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


def test_a_file_that_may_be_data_is_named_and_stops_nothing(site, caplog):
    site.send("a.csv", visits_of(0))
    (site.folder / "visits/b.csv.bak").write_text("?")
    site.run("visits")
    caplog.clear()
    site.send("c.csv", visits_of(1))
    site.assert_holds(visits_of(0), visits_of(1))
    [event] = site.told("file_refused")
    for said in (event["text"], caplog.text, site.command("status").output):
        assert "b.csv.bak isn't read" in " ".join(said.split())


def test_data_in_a_format_that_is_not_read_stops_its_own_night(site):
    site.send("a.csv", visits_of(0))
    (site.folder / "visits/b.orc").write_text("ORC")
    with pytest.raises(FootfallError, match=r"b\.orc isn't read"):
        site.run("visits")
    site.send("c.csv", visits_of(2))
    site.assert_holds(visits_of(0), visits_of(2))
    assert len(site.told("file_refused")) == 1


def test_a_file_that_grows_while_it_is_read_waits_for_the_next_try(site):
    def tasks_while_it_grows(task, items, label):
        results = map_serially(task, items, label)
        site.deliver(visits_of(0), "visits/a.csv")
        return results

    site.deliver(visits_of(0)[:100], "visits/a.csv")
    with pytest.raises(TransientError, match="changed while it was read"):
        run_target(PIPELINES, site.settings, "ingest", lambda _: tasks_while_it_grows)
    site.run("visits")
    site.assert_holds(visits_of(0))
    assert site.events() == []
