"""A site with payments and an app's scans, and no positioning system."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest

from footfall.errors import FootfallError, TransientError
from footfall_jobs.engine.state import PipelineState
from footfall_jobs.pipelines.models import PIPELINES, models_of
from footfall_jobs.pipelines.next_shop import scans as scans_stage
from footfall_jobs.pipelines.next_shop.datasets import VISITS
from footfall_jobs.tracking.packaging import PortableModel
from support.sites import (
    SCAN_INPUTS,
    VISITOR,
    Site,
    day,
    footfall,
    payments_of,
    scans_of,
    visits_of,
)

pytestmark = pytest.mark.slow
# next-shop takes seconds to train, and is the same whatever its visits came from.
UP_TO_TRAFFIC = [
    replace(each, stages=each.stages[:3]) if each.follows else each for each in PIPELINES
]


def locate_versions(site):
    [(_, pipeline)] = models_of(site.settings, "next-shop")
    manifests = PipelineState(site.settings, pipeline).manifests(VISITS)
    return [manifest.details["locate_version"] for manifest in manifests.values()]


def shops_in_turn(visits):
    visits = visits.sort_values(["user_id", "arrived_at"])
    is_repeat = (
        visits[["user_id", "shop_id"]].eq(visits[["user_id", "shop_id"]].shift()).all(axis=1)
    )
    return visits[~is_repeat].groupby("user_id")["shop_id"].agg(list).to_dict()


def test_the_life_of_a_site(tmp_path, monkeypatch):
    """One story, since each training takes seconds."""
    site = Site(tmp_path, SCAN_INPUTS)
    site.deliver_scans_and_payments(range(3))
    assert "trains locate first" in site.command("check").output
    with pytest.raises(FootfallError, match="Run `footfall run all`"):
        site.run("next-shop")

    fetched, fetch = [], PortableModel.fetch
    monkeypatch.setattr(PortableModel, "fetch", lambda *how: fetched.append(1) or fetch(*how))
    site.run("all", pipelines=UP_TO_TRAFFIC)
    truth = pd.concat(visits_of(number, trips=40) for number in range(3))
    assert shops_in_turn(site.table()) == shops_in_turn(truth)
    assert site.table("shop_traffic")["visits"].sum() == len(site.table())
    assert (locate_versions(site), len(fetched)) == (["1"] * 3, 1)
    assert "by locate version 1" in site.command("check").output

    elsewhere = Site(tmp_path, SCAN_INPUTS.replace('"scans"', '"elsewhere"'))
    elsewhere.deliver(scans_of(0).assign(wifi_infos="other|-50|false"), "elsewhere/one.csv")
    assert "next to none of the scans" in elsewhere.command("check").output
    site.configure("")

    # A new champion redoes no day, until that day's scans change.
    site.deliver(payments_of(3), f"payments/{day(3)}.csv")
    site.run("locate")
    assert (site.aliases("locate")["champion"], site.run("traffic")) == (2, [])
    before = site.table()
    site.deliver(scans_of(1).head(50), "scans/sent-again.csv")
    site.deliver(scans_of(1).head(1).assign(user_id="late"), "scans/late.csv")
    monkeypatch.setattr(scans_stage, "SCANS_PER_TASK", 700)
    site.run("traffic")
    assert locate_versions(site) == ["1", "2", "1"]
    pd.testing.assert_frame_equal(site.table(), before)
    assert "locate version" in site.command("status").output

    # A failed training leaves the champion to label the day.
    site.deliver(scans_of(3), f"scans/{day(3)}.csv")
    (tmp_path / "payments/broken.csv").write_text("not,payments\n1,2\n")
    with pytest.raises(FootfallError, match=r"broken\.csv"):
        site.run("all", pipelines=UP_TO_TRAFFIC)
    assert locate_versions(site) == ["1", "2", "1", "2"]

    # While the champion's files are away, a day waits.
    site.deliver(scans_of(4), f"scans/{day(4)}.csv")
    shutil.move(tmp_path / "var/mlartifacts", tmp_path / "away")
    with pytest.raises(TransientError, match="version 2 is missing"):
        site.run("traffic")
    shutil.rmtree(tmp_path / "var/mlartifacts", ignore_errors=True)
    shutil.move(tmp_path / "away", tmp_path / "var/mlartifacts")
    site.configure("privacy.pseudonymise = true")
    assert site.run("traffic") == ["visits", "traffic"]
    assert not site.table()["user_id"].str.contains(VISITOR).any()

    visitor = f"{VISITOR}-4-0"
    assert "_ingest/scans: 32 rows" in site.command("audit", visitor).output
    assert "32 rows of _ingest/scans" in site.command("erase", visitor).output
    assert site.command("audit", visitor).exit_code == 0


@pytest.mark.soak
def test_one_command_goes_from_scans_to_a_champion(tmp_path):
    site = Site(tmp_path, SCAN_INPUTS)
    site.deliver_scans_and_payments(range(3))
    assert site.command("run", "all").exit_code == 0
    assert site.aliases("locate") == site.aliases() == {"champion": 1}
    assert site.run("all") == []


def test_scans_are_read_by_their_own_settings_and_need_a_visitor_and_payments(tmp_path):
    inputs = 'scans = "scans"\nwifi_layout = "column_per_ap"\ncolumns.scans = { user_id = "phone" }'
    site = Site(tmp_path, inputs)
    rows = {"phone": ["a", "b", None], "time": "2026-03-02 12:00", "hall": -50, "lift": -60}
    site.deliver(pd.DataFrame(rows), "scans/one.csv")
    with pytest.raises(FootfallError, match=r"Name input\.payments"):
        site.run("all")
    assert "Name input.payments" in site.command("check").output
    [piece] = (tmp_path / "var/mall/_ingest/scans").rglob("*.parquet")
    assert set(pd.read_parquet(piece)["wifi_infos"]) == {"hall|-50|false;lift|-60|false"}
    assert site.table("rejects")["reason"].tolist() == ["user_id is missing"]


@pytest.mark.parametrize("other", ["points", "visits"])
def test_scans_are_the_only_source_of_visits(tmp_path, other):
    site = Site(tmp_path, f'{SCAN_INPUTS}\n{other} = "x"\nshops = "y"')
    assert f"name '{other}' or 'scans', not both" in site.command("check").output


def test_init_tells_scans_with_a_fix_from_points(tmp_path):
    site = Site(tmp_path)
    site.path.unlink()
    site.deliver(payments_of(0), "till/0.csv")
    site.deliver(scans_of(0).assign(longitude=13.4, latitude=52.5), "app/0.csv")
    assert footfall("init", tmp_path, "--timezone", "UTC").exit_code == 0
    assert (site.settings.input.scans, site.settings.input.points) == (tmp_path / "app", None)
