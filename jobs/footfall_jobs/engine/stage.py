"""Declarations of the work. They import nothing heavy, since DAG files read them."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from importlib.util import resolve_name
from typing import TYPE_CHECKING, Any, Protocol

from ..lake.datasets import Dataset, IngestedTable

if TYPE_CHECKING:
    from .job import Job
    from .staleness import Work
    from .state import PipelineState


def lazy(name: str, package: str | None = None) -> Callable[..., Any]:
    """The function `"module:function"`, which is imported only when it is called."""
    return lambda *arguments: pkgutil.resolve_name(resolve_name(name, package))(*arguments)


@dataclass(frozen=True)
class Resource[Value]:
    """An input that isn't one day of a dataset, such as the floor plan or the training window."""

    name: str
    """Resources of one name are one value, which is loaded once."""
    load: Callable[[PipelineState], Value]
    relevant_part: Callable[[Value, date], object] = lambda value, _day: value
    """What about it decides a day's result, as something that JSON can hold."""
    reads: tuple[Dataset, ...] = ()
    """The datasets that it is derived from."""


class Scope[Key](Protocol):
    """How a stage's work divides into units that are done, and become stale, one by one."""

    def inputs(self, stage: Stage, state: PipelineState) -> Mapping[Key, object]:
        """Every unit, with the digests of what it is made from."""

    def recorded(self, stage: Stage, state: PipelineState, key: Key) -> str | None:
        """The fingerprint that the unit's stored result was made with."""

    def rows(self, state: PipelineState, keys: list[Key]) -> int:
        """About how many rows these units have to read."""

    def holds_up_readers(self, work: Work, state: PipelineState) -> bool:
        """Whether a stage that reads its results has to wait for this work."""


@dataclass(frozen=True)
class Stage:
    name: str
    summary: str
    run: Callable[[Job], None]
    scope: Scope[Any]
    reads: tuple[Dataset | Resource[Any], ...]
    writes: tuple[Dataset, ...]
    settings: tuple[str, ...] = ()
    """Dotted paths of the settings that its result depends on."""
    also_uses: tuple[Dataset | Resource[Any], ...] = ()
    """Inputs whose change is no reason to redo work, such as counts that a report shows."""
    also_sees: tuple[str, ...] = ()
    """Settings whose change is no reason to redo work, such as where MLflow is."""
    version: int = 1
    """To be raised when the same inputs and settings would give another result."""
    spark_from_rows: int | None = None
    """With fewer rows, starting a local Spark costs more than it saves. None: never on Spark."""
    prepare: Callable[[PipelineState], object] = lambda _state: None
    """Runs each time, before the stage's stale units are looked for."""

    @property
    def datasets_read(self) -> set[Dataset]:
        inputs = *self.reads, *self.also_uses
        nested = (each.reads if isinstance(each, Resource) else (each,) for each in inputs)
        return {dataset for datasets in nested for dataset in datasets}


@dataclass(frozen=True)
class Pipeline:
    """The stages from one kind of input to one model, each after those that it reads from."""

    name: str
    source: IngestedTable
    stages: tuple[Stage, ...]
    follows: str | None = None
    """A pipeline that has its turn first where both run. This one goes on even if that fails."""

    @property
    def ingest(self) -> Stage:
        """The first stage, which reads the site's files and keeps the ledger."""
        return self.stages[0]

    @cached_property
    def datasets(self) -> tuple[Dataset, ...]:
        used = (each for stage in self.stages for each in (*stage.writes, *stage.datasets_read))
        return tuple(sorted(set(used), key=lambda dataset: dataset.name))

    def upstream_of(self, stage: Stage) -> list[Stage]:
        """The stages whose results it reads, directly or not, in order."""
        needed, upstream = stage.datasets_read, []
        for earlier in reversed(self.stages[: self.stages.index(stage)]):
            if needed.intersection(earlier.writes):
                upstream.append(earlier)
                needed |= earlier.datasets_read
        return upstream[::-1]
