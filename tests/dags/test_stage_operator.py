"""How a stage's task starts footfall, and how it ends."""

import os
import signal
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from support.processes import processes_naming, started, wait_until
from support.sites import Site, day

pytestmark = pytest.mark.slow


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    site = Site(tmp_path)
    site.deliver_days([0])
    return site


def ingest_task(site, python=None):
    from footfall_dags.stage_operator import StageOperator

    return StageOperator(task_id="ingest", configuration=site.path, python=python, day=str(day(0)))


def fake_spark_submit(site, monkeypatch, script):
    program = site.folder / "bin/spark-submit"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")


def test_any_master_is_passed_on_and_a_crash_is_tried_again(site, monkeypatch):
    from airflow.sdk.exceptions import AirflowException, AirflowFailException

    site.configure('spark.master = "k8s://https://127.0.0.1:1"')
    fake_spark_submit(site, monkeypatch, f'echo "$*" > {site.folder}/arguments; exit 9')
    with pytest.raises(AirflowException, match="status 9") as failure:
        ingest_task(site).execute({})
    assert not isinstance(failure.value, AirflowFailException)
    arguments = (site.folder / "arguments").read_text()
    assert "spark.master=k8s://https://127.0.0.1:1" in arguments
    assert f"submit.py run ingest --only --config {site.path} --date {day(0)}" in arguments


def test_a_python_that_is_not_there_is_named(site):
    from airflow.sdk.exceptions import AirflowFailException

    with pytest.raises(AirflowFailException, match=r"schedule\.python is /nowhere/python"):
        ingest_task(site, Path("/nowhere/python")).execute({})


def test_a_timeout_ends_every_process_of_the_stage(site, monkeypatch):
    from airflow.sdk.exceptions import AirflowTaskTimeout

    def time_out(*_):
        assert len(processes_naming(site.path)) == 2
        raise AirflowTaskTimeout

    driver = (
        f'{sys.executable} -c "import os, time; os.kill({os.getpid()}, 10); time.sleep(99)" "$@"'
    )
    fake_spark_submit(site, monkeypatch, f"{driver}; exit")
    before = signal.signal(signal.SIGUSR1, time_out)
    try:
        with pytest.raises(AirflowTaskTimeout):
            ingest_task(site).execute({})
    finally:
        signal.signal(signal.SIGUSR1, before)
    wait_until(lambda: not processes_naming(site.path), 10)


@pytest.mark.spark
def test_a_task_that_is_killed_outright_ends_its_driver_and_jvm_and_frees_the_lock(site):
    code = (
        "from footfall_dags.stage_operator import StageOperator\n"
        f"StageOperator(task_id='ingest', configuration='{site.path}', python=None, day='{day(0)}')"
        ".execute({})"
    )
    # Nothing listens there, so the driver holds the lock while Spark keeps trying.
    site.configure(
        'spark.master = "spark://127.0.0.1:1"\nspark.conf."spark.driver.host" = "127.0.0.1"\n'
        'spark.conf."spark.driver.a.password" = "Tr0ub4dor"'
    )
    spark_log, lock = site.folder / "var/mall/spark.log", site.folder / "var/mall/.next-shop.lock"
    with started(sys.executable, "-c", code, log=site.folder / "log", SPARK_LOCAL_IP="127.0.0.1"):
        wait_until(lambda: spark_log.exists() and "starting on" in spark_log.read_text())
        assert len(driver_and_jvm := processes_naming(site.path)) == 2
        assert "Tr0ub4dor" not in str([process.cmdline() for process in driver_and_jvm])
    wait_until(lambda: not processes_naming(site.path), 10)
    # A dying process loses its command line a moment before its files are closed.
    FileLock(lock).acquire(timeout=5)
