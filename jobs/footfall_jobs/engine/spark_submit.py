"""Handing a run over to `spark-submit`, once a stage turns out to have work for Spark."""

import logging
import os
import shutil
import sys
from importlib.resources import files
from pathlib import Path
from typing import NoReturn

from footfall.errors import FootfallError
from footfall.parallel import MapTasks, map_serially
from footfall.settings import Settings

from .runner import TasksFor
from .spark_conf import launch_conf, needs_spark, prepare_for_jvm
from .spark_log import log_path, send_stderr_to_log
from .staleness import Work

log = logging.getLogger(__name__)


def submitting(settings: Settings, arguments: list[str]) -> TasksFor:
    """`arguments` are those of the `footfall` command that Spark is to run."""

    def tasks_for(work: Work) -> MapTasks:
        if needs_spark(work, settings):
            _become_spark_submit(settings, arguments)
        return map_serially

    return tasks_for


def _become_spark_submit(settings: Settings, arguments: list[str]) -> NoReturn:
    """In place of this process, whose lock goes with it."""
    folders = [*os.get_exec_path(), str(Path(sys.executable).parent)]
    if not (program := shutil.which("spark-submit", path=os.pathsep.join(folders))):
        raise FootfallError("spark-submit is neither on PATH nor in footfall's environment.")
    prepare_for_jvm(settings)
    conf = launch_conf(settings) | {"spark.pyspark.driver.python": sys.executable}
    options = [part for key, value in conf.items() for part in ("--conf", f"{key}={value}")]
    application = str(files("footfall_jobs") / "submit.py")
    log.info("Going through spark-submit, whose own log is %s.", log_path(settings))
    # The driver's output comes back on standard output, and the JVM's on standard error.
    send_stderr_to_log(settings, f"spark-submit for {' '.join(arguments[:2])}")
    os.execv(program, [program, *options, application, *arguments])
