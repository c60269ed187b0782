"""Starting Spark, with a version and workers that can run footfall."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyspark
from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext

from footfall import __version__
from footfall.errors import FootfallError
from footfall.settings import Settings

from .spark_conf import is_local, launch_conf, prepare_for_jvm, spark_conf
from .spark_log import cause_of, explained, send_stderr_to_log


def start_spark(settings: Settings) -> SparkContext:
    prepare_for_jvm(settings)
    _require_matching_spark_home()
    conf = spark_conf(settings)
    chosen = conf.get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON")
    with explained(settings, f"Spark didn't start on {settings.spark.master}"):
        with _stderr_to_log(settings):
            # Left to itself, pyspark would put every property on the JVM's command line.
            at_launch = SparkConf().setAll(list(launch_conf(settings).items()))
            SparkContext._ensure_initialized(conf=at_launch)
            context = SparkContext.getOrCreate(SparkConf().setAll(list(conf.items())))
        context.pythonExec = chosen or sys.executable
        if not is_local(settings):
            _find_workers_python(context, [chosen] if chosen else [sys.executable, "python3"])
    return context


def _require_matching_spark_home() -> None:
    home = os.environ.get("SPARK_HOME")
    for jar in Path(home).glob("jars/spark-core_*.jar") if home else ():
        theirs = jar.stem.split("-", 2)[2]
        if theirs.split(".")[:2] != pyspark.__version__.split(".")[:2]:
            raise FootfallError(
                f"SPARK_HOME is Spark {theirs}, but footfall's pyspark is {pyspark.__version__}. "
                f"Install pyspark=={theirs}, or unset SPARK_HOME."
            )


def _find_workers_python(context: SparkContext, pythons: list[str]) -> None:
    """Leaves `context` with the first of these that has this footfall on a worker."""

    def installed(_: int) -> str:
        import footfall

        return footfall.__version__

    causes = []
    for python in pythons:
        context.pythonExec = python
        try:
            [theirs] = context.parallelize([0], 1).map(installed).collect()
        except Py4JJavaError as error:
            if not any(sign in str(error) for sign in ("Cannot run program", "PythonException")):
                raise
            causes.append(f"{python}: {cause_of(error)}")
            continue
        if theirs == __version__:
            return
        causes.append(f"{python} has footfall {theirs}")
    raise FootfallError(
        f"The workers have no Python with footfall {__version__} ({'; '.join(causes)}). "
        'Install it there, or name their Python in spark.conf."spark.pyspark.python".'
    )


@contextmanager
def _stderr_to_log(settings: Settings) -> Iterator[None]:
    """A JVM started meanwhile keeps writing there."""
    original = os.dup(2)
    send_stderr_to_log(settings, f"starting on {settings.spark.master}")
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
