"""The champion's score on each new day, as one MLflow run whose steps are days."""

from collections.abc import Callable, Collection
from datetime import date

import pyarrow as pa

from footfall.clock import EPOCH

from .registry import Registry

_RUN_NAME = "nightly scores"
_DESCRIPTION = (
    "How the serving champion answered each day before it was trained on. "
    "A step is a day, counted from 1970-01-01. Chart by time to see the dates."
)
_DAY_MS = 86_400_000


def log_scores(
    registry: Registry,
    days: Collection[date],
    earlier_days: Collection[date],
    read: Callable[[date], pa.Table],
) -> None:
    """Earlier days that the run lacks are logged too, after an interruption or a reset."""
    from mlflow.entities import Metric

    if not (days or earlier_days):
        return
    client, experiment_id = registry.client, registry.experiment_id("-scores")
    runs = client.search_runs([experiment_id], f"tags.scores_of = '{registry.name}'")
    tags = {"scores_of": registry.name, "mlflow.note.content": _DESCRIPTION}
    run = runs[0] if runs else client.create_run(experiment_id, tags=tags, run_name=_RUN_NAME)
    run_id = run.info.run_id
    logged = {metric.step for metric in client.get_metric_history(run_id, "mrr")}
    lacking = (day for day in earlier_days if (day - EPOCH).days not in logged)
    metrics = [
        Metric(name, float(value), step * _DAY_MS + _DAY_MS // 2, step)
        for day in sorted({*lacking, *days})
        for step in [(day - EPOCH).days]
        for name, value in read(day).drop_columns("model").to_pylist()[0].items()
        if value is not None
    ]
    client.log_batch(run_id, metrics)
    client.set_terminated(run_id)
