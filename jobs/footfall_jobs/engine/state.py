"""What the lake and the site's files hold for one pipeline, each thing read once."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

from footfall.errors import FootfallError
from footfall.settings import Settings

from ..lake.datasets import Dataset, Retention, Table
from ..lake.deliveries.ledger import Ledger
from ..lake.store import Lake, Manifest
from .stage import Pipeline, Resource


@dataclass
class PipelineState:
    """For the engine and for commands. A stage sees only its `Job`."""

    settings: Settings
    pipeline: Pipeline
    requested_day: date | None = None
    _manifests: dict[Dataset, dict[date, Manifest | None]] = field(default_factory=dict)
    _resources: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def lake(self) -> Lake:
        return Lake.of(self.settings)

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger.load(self.lake, self.pipeline.source.input)

    @cached_property
    def as_of(self) -> date:
        """The newest day that may be looked at."""
        if day := self.requested_day or self.ledger.newest_day:
            return day
        raise FootfallError(f"input.{self.pipeline.source.input} holds no rows.")

    def load[Value](self, resource: Resource[Value]) -> Value:
        if resource.name not in self._resources:
            self._resources[resource.name] = resource.load(self)
        return self._resources[resource.name]

    def manifest(self, dataset: Dataset, day: date) -> Manifest | None:
        if dataset == self.pipeline.source:
            return self.ledger.manifest(day)
        known = self._manifests.setdefault(dataset, {})
        if day not in known:
            known[day] = self.lake.manifest(dataset, day)
        return known[day]

    def manifests(self, dataset: Dataset) -> dict[date, Manifest]:
        """Of every day up to `as_of`, oldest first."""
        days = self.ledger.days if dataset == self.pipeline.source else self.lake.days(dataset)
        found = {day: self.manifest(dataset, day) for day in days if day <= self.as_of}
        return {day: manifest for day, manifest in found.items() if manifest}

    def reread(self, dataset: Dataset, days: list[date]) -> None:
        for day in days:
            self._manifests.get(dataset, {}).pop(day, None)

    def commit(self, ledger: Ledger) -> None:
        """A day that has lost all its rows leaves the tables first, as nothing would redo it."""
        emptied = self.ledger.days.keys() - ledger.days.keys() - set(ledger.closed_days)
        written = [table for stage in self.pipeline.stages for table in stage.writes]
        # The ledger itself accounts for what ingest writes.
        for table in (each for each in written if each not in self.pipeline.ingest.writes):
            if isinstance(table, Table) and table.retention is Retention.DATA:
                for day in emptied:
                    self.lake.drop(table, day)
        ledger.commit(self.lake)
        self.ledger = ledger
