"""What is on record about the training behind a registered version."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime


@dataclass(frozen=True)
class Training:
    number: str
    """The version."""
    tags: Mapping[str, str]
    run_id: str = ""
    """Empty if the run has been deleted, which leaves no metrics either."""
    metrics: Mapping[str, float] = field(default_factory=dict)

    @property
    def first_day(self) -> date:
        return date.fromisoformat(self.tags["data.first_day"])

    @property
    def newest_day(self) -> date:
        return date.fromisoformat(self.tags["newest_day"])

    @property
    def day_count(self) -> int:
        return int(self.tags["data.days"])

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
        return float(
            self.tags.get("test_score") or self.metrics.get("test/registered/mrr", accuracy)
        )
