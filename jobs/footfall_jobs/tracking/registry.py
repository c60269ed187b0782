"""One model in a site's MLflow store: its experiments, versions and aliases."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from footfall.errors import FootfallError, TransientError
from footfall.settings import Settings

from .store import create_store, tracking_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

    from footfall.serving.service import Service

CHAMPION, CHALLENGER, PREVIOUS = "champion", "challenger", "previous"


def newest_day(version: "ModelVersion") -> date:
    """The newest day of data that a version was trained on."""
    return date.fromisoformat(version.tags["newest_day"])


@contextmanager
def open_registry(settings: Settings, model: str) -> Iterator["Registry"]:
    """MLflow is imported only here, as that takes seconds. Its failures become plain messages."""
    import mlflow
    from sqlalchemy.exc import SQLAlchemyError

    mlflow.set_tracking_uri(tracking_uri(settings))
    mlflow.set_registry_uri(tracking_uri(settings))
    try:
        yield Registry(settings, model)
    except (mlflow.MlflowException, SQLAlchemyError) as error:
        raise TransientError(
            f"MLflow (tracking.uri) failed: {str(error).splitlines()[0][:300]}\n"
            "No finished work is lost: run again once it is back."
        ) from error


class Registry:
    def __init__(self, settings: Settings, model: str) -> None:
        self.settings = settings
        self.name = settings.registered_name(model)

    @cached_property
    def client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        create_store(self.settings)
        return MlflowClient()

    def experiment_id(self, suffix: str = "") -> str:
        name, settings = self.name + suffix, self.settings
        if experiment := self.client.get_experiment_by_name(name):
            if experiment.lifecycle_stage == "deleted":
                self.client.restore_experiment(experiment.experiment_id)
            return experiment.experiment_id
        # A server chooses where artifacts go; a bare database would use the working directory.
        is_server = tracking_uri(settings).startswith(("http", "databricks"))
        artifacts = None if is_server else (settings.home / "mlartifacts" / name).as_uri()
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return self.client.create_experiment(name, artifacts, kind)

    def exists(self) -> bool:
        return bool(self.client.search_registered_models(f"name = '{self.name}'"))

    def versions(self) -> list["ModelVersion"]:
        """Newest first."""
        found = self.client.search_model_versions(f"name = '{self.name}'")
        return sorted(found, key=lambda version: -int(version.version))

    def aliased(self, alias: str) -> "ModelVersion | None":
        aliases = self.client.get_registered_model(self.name).aliases if self.exists() else {}
        return (
            self.client.get_model_version(self.name, aliases[alias]) if alias in aliases else None
        )

    def set_alias(self, alias: str, version: "ModelVersion | None") -> None:
        if version:
            self.client.set_registered_model_alias(self.name, alias, version.version)
        elif self.aliased(alias):
            self.client.delete_registered_model_alias(self.name, alias)

    def tag(self, version: "ModelVersion", key: str, value: str) -> None:
        self.client.set_model_version_tag(self.name, version.version, key, value)

    def metrics(self, version: "ModelVersion") -> dict[str, float]:
        return self.client.get_run(str(version.run_id)).data.metrics

    def load(self, version: "ModelVersion") -> "Service":
        import mlflow

        model = mlflow.pyfunc.load_model(f"models:/{self.name}/{version.version}", True)
        return model.unwrap_python_model()

    def promote(self, version: "ModelVersion") -> None:
        """Safe to repeat after an interruption: the champion's alias moves in one step."""
        champion = self.aliased(CHAMPION)
        if champion and str(champion.version) != str(version.version):
            self.tag(version, "replaced_version", str(champion.version))
            self.set_alias(PREVIOUS, champion)
        self.set_alias(CHAMPION, version)
        self.set_alias(CHALLENGER, None)

    def roll_back(self) -> tuple["ModelVersion", "ModelVersion"]:
        """Restores the champion that the present one replaced. Returns (withdrawn, restored)."""
        versions = {str(version.version): version for version in self.versions()}
        champion = self.aliased(CHAMPION)
        restored = versions.get(champion.tags.get("replaced_version", "")) if champion else None
        if champion is None or restored is None:
            raise FootfallError(f"{self.name} has no earlier champion to go back to.")
        self.tag(champion, "rolled_back", "true")
        self.set_alias(CHAMPION, restored)
        self.set_alias(PREVIOUS, versions.get(restored.tags.get("replaced_version", "")))
        return champion, restored

    def stamp(self, version: "ModelVersion") -> None:
        """Tells a model its own version number, which exists only once it is registered."""
        from footfall.serving.service import VERSION_FILE_NAME

        with tempfile.TemporaryDirectory() as scratch:
            stamp = Path(scratch, VERSION_FILE_NAME)
            stamp.write_text(json.dumps({"version": str(version.version)}))
            self._files(version).log_artifact(str(stamp), "artifacts/served")

    def delete_old_versions(self, keep: int) -> int:
        """With their files, which MLflow itself would keep. Their runs stay, for the charts."""
        spared = set(map(str, self.client.get_registered_model(self.name).aliases.values()))
        expired = [old for old in self.versions()[keep:] if str(old.version) not in spared]
        for version in expired:
            files = self._files(version)
            self.client.delete_model_version(self.name, version.version)
            files.delete_artifacts()
            self.client.delete_logged_model(_model_id(version))
        return len(expired)

    def _files(self, version: "ModelVersion") -> "ArtifactRepository":
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(
            self.client.get_logged_model(_model_id(version)).artifact_location
        )


def _model_id(version: "ModelVersion") -> str:
    return str(version.source).removeprefix("models:/")
