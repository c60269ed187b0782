"""One writer at a time for each pipeline of a site."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from filelock import FileLock, Timeout

from footfall.settings import Settings

from ..lake.migrations import migrate
from .stage import Pipeline
from .staleness import recipe
from .state import PipelineState

log = logging.getLogger(__name__)


@contextmanager
def locked_state(
    settings: Settings, pipeline: Pipeline, day: date | None = None
) -> Iterator[PipelineState]:
    """The state to write to, in the present format. The lock goes when its process does."""
    lock = FileLock(settings.home / settings.site / f".{pipeline.name}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        name = settings.registered_name(pipeline.name)
        log.warning("Another run of %s is under way; waiting for it.", name)
        lock.acquire()
    try:
        state = PipelineState(settings, pipeline, day)
        reading = recipe(pipeline.ingest, settings)
        state.ledger = migrate(state.lake, state.ledger, pipeline.name, settings, reading)
        yield state
    finally:
        lock.release()
