"""Nights through Airflow itself, where it can import none of footfall's heavy libraries."""

import json
import os
import shutil
import sqlite3
import sys

import pytest

from support.processes import ROOT, execute
from support.sites import SCAN_INPUTS, Site, day, scans_of

pytestmark = pytest.mark.spark
SECRET = "Tr0ub4dor-3"
SETTINGS = f"""
schedule.python = {json.dumps(sys.executable)}
promotion.min_cases = 100
spark.master = "local[1]"
[spark.conf]
"spark.hadoop.fs.s3a.secret.key" = "${{S3_SECRET}}"
"spark.executorEnv.LICENCE" = "{SECRET}"
"spark.driver.extraJavaOptions" = "-XX:TieredStopAtLevel=1 -Dstore.password={SECRET}"
"""
HEAVY = "torch lightgbm xgboost sedona sedonadb pyspark mlflow numba numpy pandas shapely scipy"
# In one process, since Airflow takes longer to start than these runs do.
TRIGGER_FOR_DATES = """
import sys
from airflow.utils.cli import get_bagged_dag

dag = get_bagged_dag(None, "mall-locate")
states = [dag.test(run_conf={"date": chosen}).state for chosen in sys.argv[1:]]
print("\\nstates:", *states)
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    hidden = f"import sys; sys.modules.update(dict.fromkeys({HEAVY.split()}))"
    (home / "sitecustomize.py").write_text(hidden)
    (home / "bin").mkdir()
    java = shutil.which("java", path=f"{os.environ.get('JAVA_HOME')}/bin:{os.environ['PATH']}")
    (home / "bin/java").write_text(f'#!/bin/sh\necho "$*" >> {home}/jvms\nexec {java} "$@"\n')
    (home / "bin/java").chmod(0o755)
    airflow(home, home, "db", "migrate")
    return home


def airflow(home, site, *arguments, program="airflow"):
    (home / "jvms").write_text("")
    return execute(
        program,
        *arguments,
        cwd=home,
        AIRFLOW_HOME=str(home),
        AIRFLOW__CORE__DAGS_FOLDER=str(ROOT / "dags"),
        AIRFLOW__CORE__LOAD_EXAMPLES="false",
        FOOTFALL_SITES=str(site),
        PYTHONPATH=str(home),
        JAVA_HOME=str(home),
        S3_SECRET=SECRET,
    )


def submitted_stages(home):
    lines = (home / "jvms").read_text().splitlines()
    return {line.split("submit.py run ")[1].split()[0] for line in lines}


def model_events(home):
    query = "select count(*) from asset_event join asset on asset.id = asset_id where name = ?"
    with sqlite3.connect(home / "airflow.db") as database:
        return database.execute(query, ["mall-next-shop-model"]).fetchone()[0]


def night_after(home, site, number):
    airflow(home, site.path, "dags", "test", "mall-next-shop", f"{day(number + 1)}T02:00+01:00")


@pytest.fixture(scope="module")
def first_night(home, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), settings=SETTINGS)
    site.deliver_days(range(4))
    night_after(home, site, 2)
    return site


def test_a_night_makes_a_champion(home, first_night):
    site = first_night
    assert sorted(site.written_at()) == [day(0), day(1), day(2)]
    assert site.aliases() == {"champion": 1}
    assert (submitted_stages(home), model_events(home)) == ({"ingest"}, 1)
    assert "spark-submit for run ingest" in (site.folder / "var/mall/spark.log").read_text()
    # The JVM's arguments, Airflow's database and logs, the lake, spark.log and MLflow's store.
    written = (path for path in (*home.rglob("*"), *site.folder.glob("var/**/*")) if path.is_file())
    assert [path for path in written if SECRET.encode() in path.read_bytes()] == []


@pytest.mark.soak
def test_a_night_that_keeps_the_champion_announces_none(home, first_night):
    site = first_night
    events_before = model_events(home)
    # A faulty export rewrites the past, so the candidate has only one day to learn from.
    site.deliver_days(range(3), step=5, trips=600)
    site.run("train")
    night_after(home, site, 3)
    assert site.aliases() == {"champion": 1, "challenger": 2}
    assert "trained on are left out" in site.versions()[0].tags["reason"]
    assert site.events()[-1]["event"] == "model_not_promoted"
    assert (submitted_stages(home), model_events(home)) == (set(), events_before)


@pytest.mark.soak
def test_one_night_goes_from_scans_to_a_champion_and_a_failed_locate_stops_no_other(home, tmp_path):
    site = Site(tmp_path, SCAN_INPUTS, SETTINGS)

    def night_of(number):
        script = TRIGGER_FOR_DATES.replace("mall-locate", "mall-next-shop")
        return airflow(home, site.path, "-c", script, day(number), program=sys.executable).stdout

    site.deliver_scans_and_payments(range(3))
    # Enough for the labelling to go through spark-submit.
    site.deliver(scans_of(0, trips=3200), f"scans/{day(0)}.csv")
    assert "states: success" in night_of(2)
    assert site.aliases("locate") == site.aliases() == {"champion": 1}
    assert "visits" in submitted_stages(home)

    site.deliver_scans_and_payments([3])
    (tmp_path / f"payments/{day(3)}.csv").write_text("not,payments\n1,2\n")
    assert "states: failed" in night_of(3)
    failed = [each["task"] for each in site.events() if each["event"] == "task_failed"]
    assert failed == ["locate-ingest"]
    assert day(3) in site.written_at()


def test_mistakes_fail_at_once_with_their_message_and_a_closed_day_is_skipped(home, tmp_path):
    site = Site(tmp_path, 'payments = "payments"', f"hours.closed_dates = [{day(3)}]" + SETTINGS)

    # There are no files, so only a night that is skipped can succeed.
    # A retry would wait five minutes, and send no event until the last one.
    dates = day(2), "2999-01-01", day(3)
    done = airflow(home, site.path, "-c", TRIGGER_FOR_DATES, *dates, program=sys.executable)
    assert "states: failed failed success" in done.stdout
    no_files, future = site.events()
    assert (no_files["task"], future["task"]) == ("locate-ingest", "wait_for_data")
    assert "There is no CSV or Parquet file" in no_files["text"]
    assert "2999-01-01 is in the future" in future["text"]
