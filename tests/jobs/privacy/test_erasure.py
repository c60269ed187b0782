"""A visitor who is erased, opted out or pseudonymised leaves no trace, and nobody else changes."""

import itertools
import shutil

import mlflow
import pandas as pd
import pytest

from footfall.errors import FootfallError
from footfall_jobs.lake.files import Files
from support.interruptions import Interrupted, interrupted_after
from support.sites import VISITOR, Site, day, footfall, payments_of, visits_of
from support.traces import files_under, traces

pytestmark = pytest.mark.slow

PLANTED = f"{VISITOR}-0-1"
INPUTS = 'visits = "visits"\npayments = "payments"'
PSEUDONYMISE = "privacy.pseudonymise = true"


def site_with_planted_visitor(folder, settings="", inputs=INPUTS):
    """They are in the first of two days, in a rejected row, and in rows that were replaced."""
    site = Site(folder, inputs, settings)
    site.deliver(visits_of(0, trips=40).iloc[:, :3], "visits/0.csv")
    site.run("ingest")
    with site.deliver(visits_of(0, trips=40), "visits/0.csv").open("a") as file:
        file.write(f"{PLANTED},s1,never,\ns1;{PLANTED}\n")
    site.deliver(visits_of(1, trips=40), "visits/1.csv")
    for number in range(2):
        site.deliver(payments_of(number), f"payments/{number}.csv")
    return site


def run_days(site):
    return site.run("traffic") + site.run("payments")


def held(site, user_id=PLANTED):
    """The folders that hold the id. Others' ids begin with it, but go on with a digit."""
    home, ends = site.settings.home, "\"',;/"
    found = traces(files_under(home), [user_id + end for end in ends])
    return {path.relative_to(home / "mall").as_posix().partition("/date=")[0] for path in found}


def others(site, table="visits"):
    return site.table(table).query("user_id != @PLANTED").reset_index(drop=True)


@pytest.fixture
def site(tmp_path):
    site = site_with_planted_visitor(tmp_path / "site")
    run_days(site)
    return site


def test_erasure_reaches_every_table_and_touches_only_their_days(site):
    assert held(site) == {"_ingest/visits", "_ingest/payments", "visits", "payments", "rejects"}
    before, written_at = others(site), site.written_at()
    output = site.command("erase", PLANTED).output
    assert "8 rows of _ingest/visits" in output
    assert f"{site.folder}/visits/0.csv\n" in output
    assert (PLANTED not in output, "1.csv" not in output, held(site)) == (True, True, set())
    pd.testing.assert_frame_equal(site.table(), before)
    assert site.table("shop_traffic")["visits"].sum() == len(before)
    assert site.written_at()[day(1)] == written_at[day(1)]
    assert run_days(site) == []

    site.command("restore", site.folder / "visits/0.csv")
    site.deliver(visits_of(0, trips=40).assign(shop_id="s0")[:8], "visits/again.csv")
    run_days(site)
    assert held(site) == set()


def test_an_erasure_that_is_killed_is_finished_by_the_next_run(site, tmp_path):
    expected = others(site)
    for writes in itertools.count(1):
        copy = Site(shutil.copytree(site.folder, tmp_path / str(writes)), INPUTS)
        try:
            with interrupted_after(Files, "write", writes):
                copy.command("erase", PLANTED)
            break
        except Interrupted:
            run_days(copy)
        assert held(copy) == set()
        pd.testing.assert_frame_equal(copy.table(), expected)
        assert copy.table("shop_traffic")["visits"].sum() == len(expected)
    assert writes > 9


def test_an_audit_reads_the_data_and_exports_their_rows_alone(site, tmp_path):
    (tmp_path / "ids.txt").write_text(f"{PLANTED}\nnobody\n")
    audit = site.command("audit", "--ids", tmp_path / "ids.txt", "--export", tmp_path / "out")
    assert (audit.exit_code, f"visits: 4 rows, of {day(0)}" in audit.output) == (1, True)
    exported = {path.stem: pd.read_csv(path) for path in (tmp_path / "out").iterdir()}
    sizes = {"ingest_visits": 8, "ingest_payments": 4, "visits": 4, "payments": 4, "rejects": 2}
    assert {name: len(rows) for name, rows in exported.items()} == sizes
    assert set(exported["payments"]["user_id"]) == {PLANTED}

    backup = shutil.copytree(site.settings.home / "mall/visits", tmp_path / "backup")
    site.command("erase", PLANTED)
    assert site.command("audit", PLANTED).exit_code == 0
    shutil.copytree(backup, site.settings.home / "mall/visits", dirs_exist_ok=True)
    assert site.command("audit", PLANTED).output == f"visits: 4 rows, of {day(0)}\n"
    site.command("erase", PLANTED)
    assert held(site) == set()


@pytest.mark.parametrize("is_listed_at_first", [True, False])
def test_an_opt_out_applies_everywhere_and_can_be_taken_back(site, tmp_path, is_listed_at_first):
    everyone, inputs = site.table(), f'{INPUTS}\nexcluded_users = "../opted-out.txt"'
    expected = others(site), others(site, "payments")
    (tmp_path / "opted-out.txt").write_text(PLANTED)
    make = site_with_planted_visitor if is_listed_at_first else Site
    site = make(tmp_path / ("new" if is_listed_at_first else "site"), inputs=inputs)
    run_days(site)
    assert held(site) == set()
    for table, rows in zip(("visits", "payments"), expected, strict=True):
        pd.testing.assert_frame_equal(site.table(table), rows)

    (tmp_path / "opted-out.txt").write_text("")
    run_days(site)
    pd.testing.assert_frame_equal(site.table(), everyone)


def test_turning_pseudonyms_on_converts_a_lake_to_what_a_new_site_would_store(site, tmp_path):
    fresh = tmp_path / "fresh"
    (fresh / "var/mall").mkdir(parents=True)
    shutil.copy(site.settings.home / "mall/user.key", fresh / "var/mall")
    fresh = site_with_planted_visitor(fresh, PSEUDONYMISE)
    run_days(fresh)
    site.configure(PSEUDONYMISE)
    with interrupted_after(Files, "write", 4), pytest.raises(Interrupted):
        run_days(site)
    run_days(site)
    for each in (site, fresh):
        assert traces(files_under(each.settings.home), [VISITOR]) == {}
        each.deliver(visits_of(1, trips=40)[:-8], "visits/1.csv")
        run_days(each)
    for table in ("visits", "payments", "shop_traffic"):
        pd.testing.assert_frame_equal(site.table(table), fresh.table(table))
    assert site.table()["user_id"].nunique() == 78

    assert site.command("audit", PLANTED).exit_code == 1
    site.command("erase", PLANTED)
    assert (site.command("audit", PLANTED).exit_code, site.table()["user_id"].nunique()) == (0, 77)


@pytest.mark.parametrize("settings", [PSEUDONYMISE, ""])
def test_a_lost_or_changed_key_stops_the_run(site, settings):
    site.configure(settings)
    site.command("erase", PLANTED)
    key = site.settings.home / "mall/user.key"
    site.deliver_days([2])
    for change, said in ((key.unlink, "missing"), (lambda: key.write_text("0" * 64), "another")):
        change()
        with pytest.raises(FootfallError, match=f"user key is {said}"):
            run_days(site)
    assert max(site.state.ledger.days) == day(1)


def test_pseudonyms_cant_be_turned_off_and_a_new_site_has_them(site):
    site.configure(PSEUDONYMISE)
    run_days(site)
    site.configure("")
    with pytest.raises(FootfallError, match="two people of one"):
        run_days(site)
    site.path.unlink()
    footfall("init", site.folder, "--timezone", "UTC")
    assert site.settings.privacy.pseudonymise


def test_an_id_in_a_path_reaches_neither_the_ledger_nor_a_message(tmp_path, caplog):
    site, rows = Site(tmp_path), visits_of(0, trips=2)
    for user_id, theirs in rows.groupby("user_id"):
        path = site.deliver(theirs.drop(columns="user_id"), f"visits/user_id={user_id}/a.csv")
    path.write_text("shop_id,arrived_at\ns1,never\n")
    with pytest.raises(FootfallError, match=r"user_id=pseudo-\w+/a\.csv") as error:
        site.run("visits")
    assert VISITOR not in f"{error.value}{caplog.text}{site.events()}"
    assert f"The file is {path}." in site.command("status").output
    assert traces([tmp_path / "var/mall/_ingest/visits/_catalog.json"], [VISITOR]) == {}
    assert f"visits/user_id={VISITOR}-0-0/a.csv" in site.command("erase", f"{VISITOR}-0-0").output


def test_an_id_on_the_command_line_is_taken_whole(tmp_path):
    site = Site(tmp_path)
    rows = visits_of(0, trips=2).assign(user_id=["Smith"] * 4 + ["Smith, Anna"] * 4)
    site.deliver(rows, "visits/a.csv")
    site.run("visits")
    site.command("erase", "Smith, Anna")
    assert set(site.table()["user_id"]) == {"Smith"}


def test_an_input_that_has_left_the_settings_still_gets_pseudonyms(site):
    site = Site(site.folder, 'visits = "visits"', PSEUDONYMISE)
    site.command("run", "ingest")
    assert traces(files_under(site.settings.home), [VISITOR]) == {}


def test_models_take_real_ids_and_answer_nobody_who_opted_out(tmp_path, monkeypatch, caplog):
    (tmp_path / "opted-out.txt").write_text(PLANTED)
    site = Site(tmp_path, f'{INPUTS}\nexcluded_users = "opted-out.txt"', PSEUDONYMISE)
    # Each customer is loyal to one shop, and no signal says which.
    loyal = pd.DataFrame({"user_id": [f"{VISITOR}-0-{n}" for n in range(36)]})
    loyal["shop_id"] = [f"s{n % 12}" for n in range(36)]
    for number in range(4):
        silent = loyal.assign(time_stamp=f"{day(number)} 12:00")
        site.deliver(
            pd.concat([payments_of(number + 10).assign(time_stamp=f"{day(number)} 13:00"), silent]),
            f"payments/{number}.csv",
        )
    site.deliver_days([0], trips=40)
    site.run("all")
    assert traces(files_under(site.settings.home), [VISITOR]) == {}

    def answered():
        model = mlflow.pyfunc.load_model("models:/mall-next-shop@champion")
        return set(model.predict(visits_of(0, trips=2))["user_id"])

    assert answered() == {f"{VISITOR}-0-0", PLANTED}
    assert "can't tell who is on the site's exclusion list" in caplog.text
    monkeypatch.setenv("FOOTFALL_USER_KEY_FILE", str(site.settings.home / "mall/user.key"))
    assert answered() == {f"{VISITOR}-0-0"}

    scans = loyal.assign(row_id=loyal["user_id"], time_stamp=f"{day(4)} 12:00")
    expected = loyal.query("user_id != @PLANTED").to_numpy().tolist()
    queries, output = site.deliver(scans.drop(columns="shop_id"), "scans.csv"), tmp_path / "out.csv"
    site.command("predict", "locate", "--input", queries, "--output", output, "--top-k", 1)
    assert pd.read_csv(output)[["row_id", "shop_id"]].to_numpy().tolist() == expected
