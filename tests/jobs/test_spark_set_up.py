"""A Spark that won't do is named in one line, with its whole account in the log."""

import os
import shutil
import sys

import pytest

from support.processes import ROOT, execute
from support.sites import Site


def failure(site, **env):
    site.deliver_days([0])
    output = execute("footfall", "run", "ingest", "--config", site.path, check=False, **env).stdout
    [_, message] = output.splitlines()
    return message


@pytest.mark.slow
def test_a_spark_home_of_another_version(tmp_path):
    (tmp_path / "jars").mkdir()
    (tmp_path / "jars/spark-core_2.12-3.3.4.jar").touch()
    assert "Install pyspark==3.3.4" in failure(Site(tmp_path), SPARK_HOME=str(tmp_path))


@pytest.mark.spark
def test_the_log_keeps_why_spark_did_not_start(tmp_path):
    site, log = (
        Site(tmp_path, settings='spark.master = "local[two]"'),
        tmp_path / "var/mall/spark.log",
    )
    log.parent.mkdir(parents=True)
    log.write_text("An earlier failure\n")
    assert "didn't start on local[two]: Could not parse Master URL" in failure(site)
    assert "An earlier failure" in log.read_text()
    assert "\tat org.apache.spark" in log.read_text()


@pytest.mark.spark
def test_a_secret_reaches_spark_but_not_its_arguments_or_its_log(tmp_path):
    java = shutil.which("java", path=f"{os.environ.get('JAVA_HOME')}/bin:{os.environ['PATH']}")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/java").write_text(f'#!/bin/sh\necho "$*" >> "$0.log"\nexec {java} "$@"\n')
    (tmp_path / "bin/java").chmod(0o755)
    # Spark quotes a value that it can't use, and this one it looks up among Java's options.
    conf = {
        "spark.a.token": "${TOKEN}",
        "spark.driver.extraJavaOptions": "-Dstore.password=${TOKEN}",
        "spark.scheduler.mode": "${spark.a.token} and ${system:store.password}",
    }
    lines = (f'spark.conf."{key}" = "{value}"' for key, value in conf.items())
    site = Site(tmp_path, settings="\n".join(lines))
    message = failure(site, JAVA_HOME=str(tmp_path), TOKEN="TR0UB4DOR")
    log, arguments = (
        (tmp_path / name).read_text() for name in ("var/mall/spark.log", "bin/java.log")
    )
    assert "*** AND ***" in message.upper()
    assert "spark.master=local" in arguments
    assert "TR0UB4DOR" not in message + log + arguments


def test_kernels_run_where_nothing_can_be_written(tmp_path):
    shutil.copytree(ROOT / "libs", tmp_path / "libs", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the folder's place stops even root.
    (tmp_path / "libs/footfall/__pycache__").touch()
    code = (
        "import pyarrow as pa, footfall.hashes as b\n"
        "print(b.CACHE, len(b.hash_texts(pa.array(['a', 'b']))))"
    )
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], "/dev/null") | {"NUMBA_CACHE_DIR": ""}
    done = execute(sys.executable, "-c", code, PYTHONPATH=str(tmp_path / "libs"), **nowhere)
    assert done.stdout == "False 2\n"
