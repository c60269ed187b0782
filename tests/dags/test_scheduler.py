"""A real scheduler, in an environment that has only `dags/`. `make test-cluster` runs these."""

import json
import shutil
import sys

import pytest
from filelock import FileLock

from benchmarks.scheduler import ENVIRONMENT, scheduler
from support.processes import execute, processes_naming, wait_until
from support.sites import Site, day, payments_of

pytestmark = pytest.mark.cluster

RELEASED_DAG_FILE = '''"""footfall's Airflow DAGs."""

from footfall_dags.sites import site_dags

globals().update(site_dags({sites!r}))
'''
PYTHON = f"schedule.python = {json.dumps(sys.executable)}\n"
# Nothing listens there, so a driver holds the lock while Spark keeps trying.
NO_CLUSTER = 'spark = {master = "spark://127.0.0.1:1", conf."spark.driver.host" = "127.0.0.1"}\n'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), 'visits = "visits"\npayments = "payments"')
    site.deliver_days(range(3))
    for number in range(3):
        site.deliver(payments_of(number), f"payments/{number}.csv")
    return site


@pytest.fixture(scope="module")
def airflow(site, tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()
    (home / "dags/footfall.py").write_text(RELEASED_DAG_FILE.format(sites=str(site.folder)))
    with scheduler(home, home / "dags", SPARK_LOCAL_IP="127.0.0.1") as airflow:
        airflow.unpause("mall-next-shop")
        airflow.unpause("mall-locate")
        yield airflow


def test_a_night_needs_none_of_footfalls_libraries_beside_airflow(airflow, site):
    installed = execute(ENVIRONMENT / "bin/pip", "list", "--format", "json").stdout.splitlines()[-1]
    names = " ".join(package["name"] for package in json.loads(installed))
    heavy = ("torch", "xgboost", "lightgbm", "sedona", "spark", "mlflow", "numba")
    assert [name for name in heavy if name in names] == []

    assert airflow.finished(airflow.trigger("mall-locate", date=str(day(2))))["state"] == "failed"
    assert "Name its Python in schedule.python" in site.events()[-1]["text"]

    site.configure(PYTHON)
    for _ in ("a night", "an idle night"):
        airflow.night_s(["mall-next-shop", "mall-locate"], date=str(day(2)))
        assert site.aliases() == site.aliases("locate") == {"champion": 1}
        events = airflow.ask("GET", "assets/events?source_task_id=announce_champion")
        names = sorted(event["name"] for event in events["asset_events"])
        assert names == ["mall-locate-model", "mall-next-shop-model"]


def test_a_cleared_task_ends_its_stage(airflow, site):
    site.configure(PYTHON + NO_CLUSTER)
    shutil.rmtree(site.folder / "var", ignore_errors=True)
    run, log = (
        airflow.trigger("mall-next-shop", date=str(day(2))),
        site.folder / "var/mall/spark.log",
    )
    wait_until(lambda: log.exists() and "starting on" in log.read_text())
    processes = processes_naming(site.path)
    assert len(processes) == 2
    site.configure(PYTHON)
    airflow.ask("POST", f"{run}/clear", dry_run=False)
    wait_until(lambda: not any(process.is_running() for process in processes), 30)
    airflow.ask("PATCH", run, state="failed")
    wait_until(lambda: not processes_naming(site.path), 60)


def test_a_timeout_ends_the_stage(airflow, site):
    # The stage waits for this lock, and would wait for ever.
    with FileLock(site.folder / "var/mall/.next-shop.lock"):
        site.configure(PYTHON + "schedule.timeout_minutes = 1\nschedule.retries = 0")
        run = airflow.trigger("mall-next-shop", date=str(day(2)))
        wait_until(lambda: processes_naming(site.path))
        wait_until(lambda: not processes_naming(site.path), 90)
    state = f"{run}/taskInstances/ingest"
    wait_until(lambda: airflow.ask("GET", state)["state"] in ("failed", "up_for_retry"), 30)
