"""What a stage's function is given: its stale units, and only what the stage declares."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from typing import Any

import pyarrow as pa

from footfall.parallel import MapTasks
from footfall.section import Section

from ..lake.blobs import BlobFiles
from ..lake.datasets import Blob, Dataset, Table
from ..lake.deliveries.ledger import Ledger
from ..lake.store import Lake, Manifest, Partition
from .console import counted
from .events import notify
from .stage import Resource
from .staleness import Work, recipe
from .state import PipelineState


class Job:
    """To use an undeclared input or setting is an error, since staleness wouldn't see it."""

    def __init__(self, work: Work, state: PipelineState, map_tasks: MapTasks) -> None:
        self._stage, self._fingerprints, self._state = work.stage, work.fingerprints, state
        self.settings = _limited_to(state.settings, (*work.stage.settings, *work.stage.also_sees))
        self.recipe = recipe(work.stage, state.settings)
        self.units = list(work.fingerprints)
        """The stale days, oldest first, or the names of the stale sources."""
        self.lake = state.lake
        self.map_tasks = map_tasks
        self.notes: list[str] = []
        """Lines for the log and the closing summary."""
        self.details: dict[str, Any] = {}
        """Results for the manifests of the stage's blobs, and for whoever started the stage."""

    @property
    def day(self) -> date:
        """The day of a stage that has one unit."""
        [day] = self.units
        return day

    @property
    def as_of(self) -> date:
        return self._state.as_of

    @property
    def ledger(self) -> Ledger:
        self._require(self._state.pipeline.source)
        return self._state.ledger

    def commit(self, ledger: Ledger) -> None:
        self._require(self._state.pipeline.source)
        self._state.commit(ledger)

    def load[Value](self, resource: Resource[Value]) -> Value:
        self._require(resource)
        return self._state.load(resource)

    def manifest(self, dataset: Dataset) -> Manifest | None:
        """That of `day`."""
        self._require(dataset)
        return self._state.manifest(dataset, self.day)

    def manifests(self, dataset: Dataset) -> dict[date, Manifest]:
        self._require(dataset)
        return self._state.manifests(dataset)

    def reader(self, table: Table) -> Callable[[date], pa.Table]:
        """Reads a day of the table, here or in a task."""
        self._require(table)
        return partial(self.lake.read, table)

    def files(self, blob: Blob) -> BlobFiles:
        """The blob's files of `day`, to read or to write."""
        self._require(blob)
        return self.lake.blob(blob, self.day)

    def publish(self, table: Table, day: date, partition: Partition) -> None:
        self._require(table)
        self.lake.publish(table, day, partition, self._fingerprints[day])

    def publish_days(self, table: Table, build: Callable[[date], Partition]) -> None:
        """Builds and publishes each stale day in a task of its own."""
        self._require(table)
        task = partial(_publish, self.lake, table, build)
        rows = sum(self.map_tasks(task, list(self._fingerprints.items()), f"Writing {table.name}"))
        days = counted(len(self.units), "day")
        self.notes.append(f"wrote {rows:,} rows of {table.name}, in {days}")

    def notify(self, event: str, message: str, day: date | None, file: str = "") -> None:
        """Once this returns, the event is delivered, or kept for the next run."""
        about = {"model": self._state.pipeline.name, "day": day, "file": file}
        details = {name: str(value) for name, value in about.items() if value}
        notify(self._state.settings, event, message, **details)

    def _require(self, used: Dataset | Resource) -> None:
        stage = self._stage
        declared = *stage.reads, *stage.also_uses, *stage.datasets_read, *stage.writes
        if used.name not in {each.name for each in declared}:
            raise LookupError(f"The stage '{stage.name}' doesn't declare {used.name}.")


def _publish(
    lake: Lake, table: Table, build: Callable[[date], Partition], unit: tuple[date, str]
) -> int:
    day, fingerprint = unit
    partition = build(day)
    lake.publish(table, day, partition, fingerprint)
    return partition.rows.num_rows


def _limited_to[SomeSection: Section](section: SomeSection, paths: Iterable[str]) -> SomeSection:
    """A copy in which every other setting raises AttributeError."""
    inner = defaultdict(list)
    for path in paths:
        name, _, rest = path.partition(".")
        inner[name].append(rest)
    limited = section.model_copy()
    vars(limited).clear()
    for name, rests in inner.items():
        value = getattr(section, name)
        is_whole = "" in rests or not isinstance(value, Section)
        vars(limited)[name] = value if is_whole else _limited_to(value, rests)
    return limited
