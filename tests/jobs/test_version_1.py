"""What the first release stored opens whole. That release's own code writes it here."""

import shutil
import sys
import uuid

import mlflow
import pandas as pd
import pytest

from footfall_jobs.cli.predict import predict_file
from support.processes import ROOT, execute
from support.sites import SCAN_INPUTS, SMALL_MODELS, Site, day, read_lake_table, scans_of, visits_of

pytestmark = pytest.mark.slow

RELEASE = "f858965"
PREAMBLE = """
import sys
import uuid
from datetime import date
from pathlib import Path
from footfall.parallel import map_serially
from footfall.settings import load_settings
from footfall_jobs.operations import accept_day
from footfall_jobs.predict import predict_file
from footfall_jobs.runner import run_target

def run(target):
    run_target(load_settings(Path("footfall.toml")), target, None, map_serially)
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Runs Python code with the release, in a site's folder."""
    source = tmp_path_factory.mktemp("release")
    execute("git", "archive", "--output", source / "source.tar", RELEASE, "libs", "jobs", cwd=ROOT)
    shutil.unpack_archive(source / "source.tar", source)
    path = f"{source / 'libs'}:{source / 'jobs'}"
    return lambda code, site: execute(
        sys.executable, "-c", PREAMBLE + code, cwd=site.folder, PYTHONPATH=path
    )


def test_a_lake_and_both_models_open_and_take_a_night_without_their_raw_files(release, tmp_path):
    site = Site(tmp_path)
    release(
        f"""
import shutil
from footfall.simulate.site import simulate_site

simulate_site(Path("."), "tiny", 0)
Path("footfall.toml").write_text({SMALL_MODELS!r} + Path("footfall.toml").read_text())
Path("later").mkdir()
for path in list(Path("raw").glob("*/2018-01-06*")):
    path.rename(Path("later", path.name))
run("all")
settings = load_settings(Path("footfall.toml"))
predict_file(settings, "next-shop", Path("later/2018-01-06.parquet"), Path("next-shop.parquet"), 3)
predict_file(settings, "locate", Path("later/2018-01-06.csv.gz"), Path("locate.parquet"), 3)
""",
        site,
    )
    lake, queries = tmp_path / "var/demo", {"next-shop": "parquet", "locate": "csv.gz"}
    tables = ("stays", "visits", "shop_traffic", "shop_flows", "payments")
    before = {name: read_lake_table(lake / name) for name in tables}
    point_count = len(pd.read_parquet(tmp_path / "raw/points"))
    assert site.state.ledger.format_version == 1

    for model, suffix in queries.items():
        source = tmp_path / f"later/2018-01-06.{suffix}"
        predict_file(site.settings, model, source, tmp_path / "now.parquet", 3)
        answers = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("now", model))
        pd.testing.assert_frame_equal(*answers)
    assert site.command("status").output.count("Champion: version 1") == 2

    for path in tmp_path.glob("raw/*/*"):
        path.unlink()
    shutil.copy(tmp_path / "later/2018-01-06.parquet", tmp_path / "raw/points")
    shutil.copy(tmp_path / "later/2018-01-06.csv.gz", tmp_path / "raw/payments")
    # The release's way of finding visits, so that they can be compared row by row.
    site.path.write_text(site.path.read_text() + '\n[visits]\nmethod = "stays"\n')
    site.run("all")

    assert site.state.ledger.format_version == 2
    for name, rows in before.items():
        now = read_lake_table(lake / name)
        assert now["date"].max() == "2018-01-06"
        pd.testing.assert_frame_equal(now.query("date < '2018-01-06'"), rows)
    assert sum(map(site.state.ledger.rows, list(site.state.ledger.days)[:-1])) == point_count
    for model in queries:
        assert site.aliases(model) == {"champion": 2, "previous": 1}
        site.command("rollback", model)
    champion = mlflow.pyfunc.load_model("models:/demo-next-shop@champion")
    assert set(champion.predict(before["visits"][:9])["model_version"]) == {"1"}
    assert site.run("all") == []


def test_corrections_acceptances_and_sent_events_hold(release, tmp_path):
    site = Site(tmp_path)
    site.deliver_days(range(4))
    for number in (4, 5):
        rows = visits_of(number)
        site.deliver(rows[rows["arrived_at"].dt.hour < 15], f"visits/half-{number}.csv")
    release(
        f"""
import shutil
run("window")
accept_day(load_settings(Path("footfall.toml")), date.fromisoformat("{day(4)}"), None)
first = Path("visits/{day(0)}.csv")
shutil.copy(first, "visits/archived.csv")
first.write_text("".join(first.read_text().splitlines(True)[:561]))
run("window")
""",
        site,
    )
    before, events = site.table(), site.events()
    assert (len(before.query(f"date == '{day(0)}'")), len(events)) == (560, 2)

    assert site.run("window") == ["visits", "traffic", "score", "window"]
    pd.testing.assert_frame_equal(site.table(), before)
    assert (list(site.window.left_out), site.events()) == ([day(5)], events)
    site.path.write_text(site.path.read_text().replace("[input]", "[input]\nday_first = true"))
    assert "ingest" in site.run("window")
    pd.testing.assert_frame_equal(site.table(), before)
    with pytest.raises(AssertionError, match="format version 2"):
        release('run("window")', site)


def test_what_the_release_ingested_can_be_corrected(release, tmp_path):
    site, job = Site(tmp_path), uuid.uuid4()
    site.deliver(visits_of(0), "visits/today.csv")
    site.deliver(visits_of(1), "next.csv")
    site.deliver(visits_of(2), f"visits/out/part-00000-{job}-c000.csv")
    site.deliver(visits_of(3), "visits/moved.csv")
    dotted = visits_of(4).assign(user_id=[f"025A.C410.{row // 4:04X}" for row in range(600)])
    site.deliver(dotted[:500], "visits/grows.csv")
    release(
        """
run("visits")
Path("next.csv").replace("visits/today.csv")
Path("visits/archive").mkdir()
Path("visits/moved.csv").rename("visits/archive/moved.csv")
run("visits")
""",
        site,
    )
    shutil.rmtree(tmp_path / "visits/out")
    site.deliver(visits_of(2)[:520], f"visits/out/part-00000-{uuid.uuid4()}-c000.csv")
    site.deliver(visits_of(0)[:560], "visits/today.csv")
    site.deliver(visits_of(3)[:480], "visits/archive/moved.csv")
    site.deliver(dotted, "visits/grows.csv")
    site.deliver(dotted[:9], "visits/again.csv")
    site.run("visits")
    assert site.table().groupby("date").size().tolist() == [560, 600, 520, 480, 600]
    assert site.table()["user_id"].iloc[-1] == "02:5a:c4:10:00:95"
    assert [event["day"] for event in site.events()] == [str(day(n)) for n in (0, 2, 3)]


@pytest.mark.soak
def test_its_locate_champion_labels_scans_on_workers_that_have_no_store(release, tmp_path):
    site = Site(tmp_path, 'payments = "payments"')
    site.deliver_scans_and_payments(range(3))
    release('run("locate")', site)

    # No store can be made below a file.
    nowhere = f"sqlite:///{site.path}/mlflow.db"
    workers = f'spark.conf = {{ "spark.executorEnv.MLFLOW_TRACKING_URI" = "{nowhere}" }}'
    site = Site(tmp_path, SCAN_INPUTS, f'spark.master = "local[1]"\n{workers}')
    site.deliver(scans_of(0, trips=3200), f"scans/{day(0)}.csv")
    execute("footfall", "run", "visits", "--config", site.path)
    assert site.table()["user_id"].nunique() == 3200 + 2 * 40
    assert site.aliases("locate") == {"champion": 1}
