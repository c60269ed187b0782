"""Running a target: its stages in order, each doing only what is stale."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from footfall.parallel import MapTasks, map_serially
from footfall.settings import Settings

from ..lake.datasets import Blob
from ..lake.deliveries.damage import DamagedPieceError, with_damaged_files_unread
from .events import send_kept_events
from .job import Job
from .locks import locked_state
from .planner import plan
from .stage import Pipeline, Stage
from .staleness import Work, require_fresh_inputs, stale_work
from .state import PipelineState

log = logging.getLogger(__name__)

TasksFor = Callable[[Work], MapTasks]
"""Chooses where a stage's tasks run."""


@dataclass(frozen=True)
class StageReport:
    pipeline: str
    stage: str
    had_work: bool
    seconds: float
    notes: list[str]
    details: dict[str, Any]


def without_spark(_work: Work) -> MapTasks:
    return map_serially


def run_target(
    pipelines: Sequence[Pipeline],
    settings: Settings,
    target: str,
    tasks_for: TasksFor,
    day: date | None = None,
    only: bool = False,
) -> list[StageReport]:
    send_kept_events(settings)
    steps = plan(pipelines, settings, target, only)
    followed = {pipeline.follows for pipeline, _ in steps}
    reports, failure = [], None
    for pipeline, stages in steps:
        try:
            with locked_state(settings, pipeline, day) as state:
                require_fresh_inputs(stages[0], state)
                reports += [_run_mending_pieces(stage, state, tasks_for) for stage in stages]
        except Exception as error:
            if pipeline.name not in followed:
                raise
            log.warning("%s failed, and the run goes on without it: %s", pipeline.name, error)
            failure = error
    if failure:
        raise failure
    return reports


def _run_mending_pieces(stage: Stage, state: PipelineState, tasks_for: TasksFor) -> StageReport:
    try:
        return run_stage(stage, state, tasks_for)
    except DamagedPieceError:
        if stage is state.pipeline.ingest:
            raise
    log.warning("Ingested rows are damaged, so the files that they came from are read again.")
    work = stale_work(stage, state)
    state.ledger = with_damaged_files_unread(state.lake, state.ledger, work.fingerprints)
    run_stage(state.pipeline.ingest, state, lambda _: tasks_for(work))
    return run_stage(stage, state, tasks_for)


def run_stage(stage: Stage, state: PipelineState, tasks_for: TasksFor) -> StageReport:
    started = time.perf_counter()
    stage.prepare(state)
    work = stale_work(stage, state)
    if not work.fingerprints:
        return StageReport(state.pipeline.name, stage.name, False, 0, [], {})
    job = Job(work, state, tasks_for(work))
    log.info("%s: %s…", stage.name, stage.summary[0].lower() + stage.summary[1:])
    blobs = [(blob, day) for blob in stage.writes if isinstance(blob, Blob) for day in job.units]
    for blob, day in blobs:
        state.lake.drop(blob, day)
    stage.run(job)
    for blob, day in blobs:
        state.lake.seal(blob, day, work.fingerprints[day], job.details)
    for dataset in stage.writes:
        state.reread(dataset, job.units)
    for note in job.notes:
        log.info("%s: %s", stage.name, note)
    seconds = time.perf_counter() - started
    return StageReport(state.pipeline.name, stage.name, True, seconds, job.notes, job.details)
