"""Spreading tasks over Spark, which starts only when a stage has work for it."""

import errno
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from footfall.errors import FootfallError
from footfall.parallel import MapTasks, map_serially
from footfall.settings import Settings

from .console import progress_bar
from .spark_conf import needs_spark
from .spark_log import explained
from .staleness import Work

if TYPE_CHECKING:
    from pyspark import SparkContext

_PARTITIONS_PER_CORE = 64


class SparkTasks:
    """A `MapTasks`. Items are small descriptions of work: a task reads its own files."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "context" in vars(self):
            self.context.stop()

    def tasks_for(self, work: Work) -> MapTasks:
        """Once Spark runs, it takes small work too."""
        is_running = "context" in vars(self) and work.stage.spark_from_rows is not None
        return self if is_running or needs_spark(work, self._settings) else map_serially

    def __call__[Item, Result](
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

            failure = f"A Spark task failed ({label.lower()})"
            with explained(self._settings, failure), ThreadPoolExecutor(1) as thread:
                job = thread.submit(collect)
                try:
                    while not wait([job], timeout=0.5).done:
                        show(self._finished_tasks(group), partitions)
                finally:
                    if not job.done():
                        context.cancelJobGroup(group)
                finished = job.result()
        results = []
        for result in finished:
            if isinstance(result, Exception):
                raise result
            results.append(result)
        return results

    @cached_property
    def context(self) -> SparkContext:
        from .spark_start import start_spark

        return start_spark(self._settings)

    def _finished_tasks(self, group: str) -> int:
        tracker = self.context.statusTracker()
        jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(group)))
        stages = (tracker.getStageInfo(stage) for job in jobs for stage in job.stageIds)
        return sum(stage.numCompletedTasks for stage in stages if stage)


def _returning_errors[Item, Result](
    task: Callable[[Item], Result], item: Item
) -> Result | Exception:
    """Spark would retry a user's mistake or a full disk, then bury it in a Java stack trace."""
    try:
        return task(item)
    except FootfallError as error:
        return error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EFBIG):
            return error
        raise
