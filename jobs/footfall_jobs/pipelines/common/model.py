"""All that differs between the models. Shared code reads it, and never asks which model it has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from footfall.parallel import MapTasks
from footfall.reading.kinds import Kind

from ...engine.stage import Resource, Stage
from ...engine.state import PipelineState
from ...lake.datasets import Dataset, IngestedTable
from .training_window import TrainingData

if TYPE_CHECKING:
    from footfall.evaluation.experiment import ExperimentResult
    from footfall.evaluation.questions import Knowledge, Questions
    from footfall.report.setup import Trial

# The other sections may hold paths, addresses or secrets.
_ALWAYS_LOGGED = ("site", "timezone", "seed", "hours", "window", "quality", "promotion")


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """One model, as it is made from one kind of input."""

    name: str
    stage_prefix: str = ""
    """Tells its shared stages from another model's, as in `locate-ingest`."""

    source: IngestedTable
    row_check: Resource[Callable[[pa.Table], None]] | None = None
    """Refuses a batch of rows that read well but can't be right."""
    follows: str | None = None
    """The model whose champion its daily stages ask. Each day records `<follows>_version`."""
    daily_stages: tuple[Stage, ...]
    """From the ingested rows to the table that is trained on, and to others for analysts."""
    training: TrainingData
    training_stages: tuple[Stage, ...]
    """From the window to the candidate."""

    sections: tuple[str, ...]
    """The sections of the settings that are its own, which its MLflow runs record."""
    serving_settings: tuple[str, ...] = ()
    """The settings that travel with the registered model, beside how its input is read."""
    service: str
    """The class that serves it, as `"module:class"`."""
    carries_plan: bool = False
    query_kinds: tuple[Kind, ...]
    """What `footfall predict` takes, in order of preference."""
    query_key: str
    """The column that names a question, in queries and in answers."""
    questions_of: Callable[[pa.Table, int], Questions]
    """At most so many, from rows of the table that is trained on."""
    load_model: Callable[[Path], Any]
    """A candidate's, from its folder."""
    knowledge_of: Callable[[Any], Knowledge]
    """From a service's model, of any release."""

    try_sample: Callable[[PipelineState, pa.Table], tuple[Trial | None, str]]
    """For `footfall check`: what becomes of a sample, and what is wrong with it, if anything."""
    experiments: Mapping[str, Callable[[PipelineState, MapTasks], ExperimentResult]]

    @property
    def logged_settings(self) -> tuple[str, ...]:
        return *_ALWAYS_LOGGED, *self.sections

    @property
    def daily_tables(self) -> list[Dataset]:
        """Those that the ingested rows pass through, up to the one that is trained on."""
        tables = [table for stage in self.daily_stages for table in stage.writes]
        return tables[: tables.index(self.training.table) + 1]
