"""Spreading tasks over Spark, which starts only when a stage has work for it."""

import errno
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from footfall.errors import FootfallError
from footfall.parallel import Item, Result
from footfall.settings import Settings

from .console import progress_bar
from .spark_conf import spark_conf

if TYPE_CHECKING:
    from pyspark import SparkContext

_PARTITIONS_PER_CORE = 64


class SparkTasks:
    """A `MapTasks`. Items are small descriptions of work: a task reads its own files."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._log_path = settings.home / settings.site / "spark.log"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "context" in vars(self):
            self.context.stop()

    def __call__(
        self, task: Callable[[Item], Result], items: Sequence[Item], label: str
    ) -> list[Result]:
        if not items:
            return []
        with progress_bar(label) as show:
            context, group = self.context, uuid.uuid4().hex
            # Thousands of tiny days share a few partitions.
            most = _PARTITIONS_PER_CORE * context.defaultParallelism
            partitions = len(items) if len(items) <= most else most // 4
            work = context.parallelize(list(items), partitions).map(
                partial(_returning_errors, task)
            )

            def collect() -> list[Result | Exception]:
                context.setJobGroup(group, label)
                return work.collect()

            with ThreadPoolExecutor(1) as thread:
                job = thread.submit(collect)
                try:
                    while not wait([job], timeout=0.5).done:
                        show(self._finished_tasks(group), partitions)
                finally:
                    if not job.done():
                        context.cancelJobGroup(group)
        results = []
        for result in job.result():
            if isinstance(result, Exception):
                raise result
            results.append(result)
        return results

    @cached_property
    def context(self) -> "SparkContext":
        from pyspark import SparkConf, SparkContext

        spark = self._settings.spark
        conf = spark_conf(self._settings)
        os.environ.setdefault("PYSPARK_PYTHON", conf.get("spark.pyspark.python", sys.executable))
        if spark.master.startswith("local"):
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
            raise FootfallError("Spark needs Java 17 or later. Install it, or set JAVA_HOME.")
        try:
            with _stderr_to(self._log_path):
                name = f"footfall {self._settings.site}"
                return SparkContext.getOrCreate(
                    SparkConf().setMaster(spark.master).setAppName(name).setAll(list(conf.items()))
                )
        except Exception as error:
            raise FootfallError(
                f"Spark didn't start on {spark.master}. It needs Java 17 or later; "
                f"its own account is in {self._log_path}."
            ) from error

    def _finished_tasks(self, group: str) -> int:
        tracker = self.context.statusTracker()
        jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(group)))
        stages = (tracker.getStageInfo(stage) for job in jobs for stage in job.stageIds)
        return sum(stage.numCompletedTasks for stage in stages if stage)


def _returning_errors(task: Callable[[Item], Result], item: Item) -> Result | Exception:
    """Spark would retry a user's mistake or a full disk, then bury it in a Java stack trace."""
    try:
        return task(item)
    except FootfallError as error:
        return error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EFBIG):
            return error
        raise


@contextmanager
def _stderr_to(path: Path) -> Iterator[None]:
    """A JVM started meanwhile keeps writing its log there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    original = os.dup(2)
    with path.open("wb") as log:
        os.dup2(log.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
