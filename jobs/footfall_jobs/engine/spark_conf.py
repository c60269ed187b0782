"""A site's Spark set-up, for the command line and for `spark-submit` alike."""

import os
import re
import shutil
import sys

from footfall.credentials import is_secret_name, redact
from footfall.errors import FootfallError
from footfall.settings import Settings

from .spark_log import set_large_log_aside
from .staleness import Work

_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "WARN",
    "spark.driver.memory": "2g",
    "spark.driver.maxResultSize": "0",
    # Spark owns the cores, so the libraries inside a task get one each.
    "spark.executorEnv.OMP_NUM_THREADS": "1",
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    "spark.executorEnv.MKL_NUM_THREADS": "1",
}
_LOCAL_DEFAULTS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # The JVM only schedules, so a quick start is worth more than its peak speed.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}
_READ_AT_LAUNCH = re.compile(
    r"spark\.(master|app|driver|log|submit|pyspark|jars|files|archives|hadoop|kerberos|yarn"
    r"|kubernetes)\b"
)
_DRIVER_JAVA_OPTIONS = ("spark.driver.defaultJavaOptions", "spark.driver.extraJavaOptions")


def is_local(settings: Settings) -> bool:
    return settings.spark.master.partition("[")[0] == "local"


def needs_spark(work: Work, settings: Settings) -> bool:
    """A cluster gets even small work, since its driver may be a small machine."""
    least_rows = work.stage.spark_from_rows
    return least_rows is not None and work.rows >= (least_rows if is_local(settings) else 1)


def spark_conf(settings: Settings) -> dict[str, str]:
    given = {key: str(value) for key, value in settings.spark.conf.items()}
    site = {"spark.master": settings.spark.master, "spark.app.name": f"footfall {settings.site}"}
    return _DEFAULTS | (_LOCAL_DEFAULTS if is_local(settings) else {}) | site | given


def launch_conf(settings: Settings) -> dict[str, str]:
    """What goes on the JVM's command line, which any user can see. The rest is set once it runs."""
    return {
        key: value
        for key, value in spark_conf(settings).items()
        if _READ_AT_LAUNCH.match(key) and not is_secret_name(key) and redact(value) == value
    }


def prepare_for_jvm(settings: Settings) -> None:
    """Sets the environment that Spark's scripts read, and makes room in the log."""
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise FootfallError("Spark needs Java 17 or later. Install it, or set JAVA_HOME.")
    # The scripts find a Spark that pip installed by running this Python.
    os.environ["PYSPARK_DRIVER_PYTHON"] = sys.executable
    if is_local(settings):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    conf, inherited = spark_conf(settings), os.environ.get("JDK_JAVA_OPTIONS", "")
    # Java's own options can't be set later, so those with a secret go by the environment.
    options = (conf.get(key, "") for key in _DRIVER_JAVA_OPTIONS)
    if withheld := [each for each in options if redact(each) != each and each not in inherited]:
        os.environ["JDK_JAVA_OPTIONS"] = " ".join([inherited, *withheld])
    set_large_log_aside(settings)
