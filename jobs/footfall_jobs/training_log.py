"""A training as one MLflow run, with its model registered."""

import json
import tempfile
import time
from pathlib import Path

import mlflow
import pandas as pd
import pyarrow.compute as pc
from mlflow.entities import Dataset, DatasetInput, Metric
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from footfall import __version__
from footfall.evaluation.outcome import Evaluation
from footfall.evaluation.promotion import Verdict
from footfall.serving.service import VERSION_FILE_NAME
from footfall.trajectories.calibration import Calibration

from .fingerprint import digest_table, fingerprint
from .model_package import log_model
from .registry import Registry
from .run import Run
from .stays import window_calibrations
from .training_report import row_counts, write_report

# The other sections may hold paths, addresses or secrets.
_LOGGED_SETTINGS = {
    "next-shop": {"cleaning", "visits", "stays", "matching", "next_shop"},
    "locate": {"locate"},
}
_ALWAYS_LOGGED = {"site", "timezone", "seed", "hours", "window", "quality", "promotion"}


def log_training(
    run: Run,
    registry: Registry,
    evaluation: Evaluation,
    verdict: Verdict,
    model_folder: Path,
    champion: ModelVersion | None,
    tags: dict[str, str],
) -> ModelVersion:
    rows = run.training_rows()
    instants = rows["time_stamp" if run.model == "locate" else "arrived_at"]
    tags = tags | {
        "newest_day": str(run.day),
        "trained_until": pc.max(instants).as_py().isoformat(),
        "method": evaluation.chosen,
        "promoted": str(verdict.promoted).lower(),
        "reason": verdict.reason,
        "flags": ",".join(verdict.flags),
        "footfall_version": __version__,
    }
    client, experiment_id = registry.client, registry.experiment_id()
    _discard_abandoned_runs(registry, experiment_id, tags["fingerprint"])
    started = mlflow.start_run(
        experiment_id=experiment_id, run_name=str(run.day), tags=tags, description=verdict.reason
    )
    with started, tempfile.TemporaryDirectory() as scratch:
        run_id = started.info.run_id
        mlflow.log_params(_parameters(run))
        client.log_inputs(run_id, _inputs(run))
        client.log_batch(run_id, _metrics(run, evaluation, verdict))
        analysis = Path(scratch, "analysis")
        analysis.mkdir()
        write_report(analysis, run, rows, evaluation, verdict, champion)
        mlflow.log_artifacts(str(analysis))
        model = log_model(run, model_folder, evaluation.queries, Path(scratch))
    if not registry.exists():
        client.create_registered_model(registry.name)
    return client.create_model_version(
        registry.name,
        model.model_uri,
        run_id,
        tags,
        description=verdict.reason,
        model_id=model.model_id,
    )


def stamp_version(registry: Registry, version: ModelVersion) -> None:
    """Tells a model its own version number, which exists only once it is registered."""
    with tempfile.TemporaryDirectory() as scratch:
        stamp = Path(scratch, VERSION_FILE_NAME)
        stamp.write_text(json.dumps({"version": str(version.version)}))
        location = registry.client.get_logged_model(_model_id(version)).artifact_location
        get_artifact_repository(location).log_artifact(str(stamp), "artifacts/served")


def delete_version(registry: Registry, version: ModelVersion) -> None:
    """With its files, which MLflow itself would keep. Its run stays, for the charts."""
    model = registry.client.get_logged_model(_model_id(version))
    registry.client.delete_model_version(registry.name, version.version)
    get_artifact_repository(model.artifact_location).delete_artifacts()
    registry.client.delete_logged_model(model.model_id)


def _model_id(version: ModelVersion) -> str:
    return str(version.source).removeprefix("models:/")


def _discard_abandoned_runs(registry: Registry, experiment_id: str, trained: str) -> None:
    """Runs of this very training that were interrupted before they registered it."""
    for abandoned in registry.client.search_runs(
        [experiment_id], f"tags.fingerprint = '{trained}'"
    ):
        registry.client.delete_run(abandoned.info.run_id)


def _parameters(run: Run) -> dict[str, object]:
    settings = run.settings.model_dump(
        mode="json", include=_ALWAYS_LOGGED | _LOGGED_SETTINGS[run.model]
    )
    days = {"first_day": run.window.days[0], "newest_day": run.day, "days": len(run.window.days)}
    return pd.json_normalize(settings | {"data": days}).iloc[0].to_dict()


def _inputs(run: Run) -> list[DatasetInput]:
    digests = {
        run.training_table: fingerprint(run.window.digests),
        "shops": digest_table(run.shops),
    }
    source = json.dumps({"first_day": str(run.window.days[0]), "newest_day": str(run.day)})
    return [
        DatasetInput(Dataset(name, digest, "footfall", source)) for name, digest in digests.items()
    ]


def _metrics(run: Run, evaluation: Evaluation, verdict: Verdict) -> list[Metric]:
    values = dict(evaluation.metrics)
    # Under one name whichever method won, so that MLflow can chart the nights.
    for name, value in evaluation.metrics.items():
        if name.split("/")[1:2] == [evaluation.chosen]:
            values[name.replace(f"/{evaluation.chosen}/", "/registered/", 1)] = value
    for stage, counts in row_counts(run).items():
        values |= {f"rows/{stage}/{rule}": count for rule, count in counts.items()}
    if calibrations := window_calibrations(run):
        values |= {f"positioning/{name}": value for name, value in Calibration.recent(calibrations)}
    values["promotion/promoted"] = verdict.promoted
    for rival, comparison in (
        ("baseline", verdict.against_baseline),
        ("champion", verdict.against_champion),
    ):
        if comparison:
            values[f"promotion/gain_over_{rival}"] = comparison.difference.mean
    now_ms = int(time.time() * 1000)
    curves = {name: [value] for name, value in values.items()} | evaluation.curves
    return [
        Metric(name, float(value), now_ms, step)
        for name, curve in curves.items()
        for step, value in enumerate(curve)
    ]
