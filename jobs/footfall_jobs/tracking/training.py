"""What MLflow has on record about the training behind a registered version."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion


@dataclass(frozen=True)
class Training:
    version: "ModelVersion"
    tags: Mapping[str, str]
    """Its run's, so that a model of ours is known even if it is registered again by hand."""
    parameters: Mapping[str, str]
    metrics: Mapping[str, float]

    @property
    def number(self) -> str:
        return str(self.version.version)

    @property
    def first_day(self) -> date:
        return date.fromisoformat(self.parameters["data.first_day"])

    @property
    def newest_day(self) -> date:
        return date.fromisoformat(self.tags["newest_day"])

    @property
    def day_count(self) -> int:
        return int(self.parameters["data.days"])

    @property
    def trained_until(self) -> datetime:
        return datetime.fromisoformat(self.tags["trained_until"])

    @property
    def changed_on(self) -> date:
        """The first day of the last lasting change that it follows; `date.min` if none."""
        return date.fromisoformat(self.tags.get("changed_on") or str(date.min))

    @property
    def had_days_scored(self) -> bool:
        """Whether its days are in `model_scores`, which those of version 0.1.0 aren't."""
        return "changed_on" in self.tags

    @property
    def test_score(self) -> float:
        """The mean reciprocal rank or, as the locate of 0.1.0 has none, its lower bound."""
        accuracy = self.metrics.get("test/registered/accuracy_at_1", 0.0)
        return self.metrics.get("test/registered/mrr", accuracy)
