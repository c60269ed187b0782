"""A training as one MLflow run, with its model registered."""

import json
import time
from dataclasses import dataclass
from typing import Any

import mlflow
from mlflow.entities import Dataset, DatasetInput, Metric
from mlflow.entities.model_registry import ModelVersion

from .packaging import ModelPackage
from .registry import Registry


@dataclass(frozen=True)
class TrainingRecord:
    parameters: dict[str, object]
    period: dict[str, str]
    """The `first_day` and `newest_day` trained on."""
    input_digests: dict[str, str]
    curves: dict[str, list[float]]
    """Each metric's values, step by step. Most have one."""
    files: dict[str, str]
    """The text of each artifact, by its name."""


def register_training(
    registry: Registry, record: TrainingRecord, package: ModelPackage, tags: dict[str, str]
) -> ModelVersion:
    client, experiment_id = registry.client, registry.experiment_id()
    # Runs of this very training that were interrupted before they registered it.
    registered = {version.run_id for version in registry.versions()}
    for run in client.search_runs([experiment_id], f"tags.fingerprint = '{tags['fingerprint']}'"):
        if run.info.run_id not in registered and "rolled_back" not in run.data.tags:
            client.delete_run(run.info.run_id)

    name, reason, source = record.period["newest_day"], tags["reason"], json.dumps(record.period)
    with mlflow.start_run(None, experiment_id, name, tags=tags, description=reason) as active:
        run_id = active.info.run_id
        mlflow.log_params(record.parameters)
        inputs = (Dataset(*each, "footfall", source) for each in record.input_digests.items())
        client.log_inputs(run_id, [DatasetInput(dataset) for dataset in inputs])
        client.log_batch(run_id, _metrics(record.curves))
        for file_name, text in record.files.items():
            mlflow.log_text(text, file_name)
        model = package.log()
    if not registry.exists():
        client.create_registered_model(registry.name)
    return client.create_model_version(
        registry.name, model.model_uri, run_id, tags, description=reason, model_id=model.model_id
    )


def read_run_file(run_id: str, name: str) -> dict[str, Any] | None:
    """A JSON artifact of the run, if it has it."""
    if name not in [file.path for file in mlflow.MlflowClient().list_artifacts(run_id)]:
        return None
    return mlflow.artifacts.load_dict(f"runs:/{run_id}/{name}")


def _metrics(curves: dict[str, list[float]]) -> list[Metric]:
    now_ms = int(time.time() * 1000)
    return [
        Metric(name, float(value), now_ms, step)
        for name, curve in curves.items()
        for step, value in enumerate(curve)
    ]
