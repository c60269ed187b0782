"""Running a target: its stages in order, each doing only what is stale."""

import importlib
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date
from operator import attrgetter

import pyarrow as pa
from filelock import FileLock, Timeout

from footfall import __version__
from footfall.parallel import MapTasks
from footfall.settings import Settings

from .fingerprint import digest_table, fingerprint
from .run import Run
from .spark import SparkTasks
from .stages import Stage, plan, stages_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StageReport:
    model: str
    stage: str
    seconds: float
    notes: list[str]
    """Empty where there was nothing to do."""


def run_target(
    settings: Settings, target: str, day: date | None = None, map_tasks: MapTasks | None = None
) -> list[StageReport]:
    """Runs on Spark unless `map_tasks` says otherwise."""
    reports = []
    with ExitStack() as stack:
        map_tasks = map_tasks or stack.enter_context(SparkTasks(settings))
        for model, stages in plan(target, settings).items():
            with locked(settings, model):
                reports += run_stages(Run(settings, model, day, map_tasks), stages)
    return reports


def run_stages(run: Run, stages: tuple[Stage, ...]) -> list[StageReport]:
    reports = []
    for stage in stages:
        started, run.notes = time.perf_counter(), []
        if stage.trains_with is None:
            _module_run(stage, run)
        else:
            _train_if_stale(stage, run)
        reports.append(StageReport(run.model, stage.name, time.perf_counter() - started, run.notes))
        for note in filter(None, run.notes):
            log.info("%s: %s", stage.name, note)
    return reports


@contextmanager
def locked(settings: Settings, model: str) -> Iterator[None]:
    """One run at a time for each model of a site. The lock goes when its process does."""
    lock = FileLock(settings.home / settings.site / f".{model}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.warning(
            "Another run of %s is under way; waiting for it.", settings.registered_name(model)
        )
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def training_fingerprint(run: Run, up_to: Stage | None = None) -> str:
    """Of everything that a training stage depends on; by default, of the trained model."""
    settings = run.settings
    parts: list[object] = [
        __version__,
        settings.seed,
        run.clock_settings,
        run.window.digests,
        digest_table(run.shops),
    ]
    if run.model == "locate":
        parts.append(fingerprint(run.user_key().hex()))
    for stage in stages_of(run.model, settings):
        parts += [attrgetter(path)(settings) for path in stage.trains_with or ()]
        if stage == up_to:
            break
    return fingerprint(*parts)


def _train_if_stale(stage: Stage, run: Run) -> None:
    receipts, wanted = run.work_table(f"done-{stage.name}"), training_fingerprint(run, stage)
    receipt = run.lake.manifest(receipts, run.day)
    if receipt and receipt.fingerprint == wanted:
        return
    log.info("%s: %s…", stage.name, stage.summary.lower())
    # A stage may publish several parts, so they count only once its receipt is back.
    run.lake.drop(receipts, run.day)
    _module_run(stage, run)
    run.lake.publish(
        receipts, run.day, pa.table({"note": pa.array(run.notes, pa.string())}), wanted
    )
    run.notes = run.notes or [""]


def _module_run(stage: Stage, run: Run) -> None:
    # Imported late, so that a run with nothing to do never loads torch or the boosters.
    importlib.import_module(f"{__package__}.{stage.module}").run(run)
