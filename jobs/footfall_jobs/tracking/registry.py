"""One model in a site's MLflow store: its experiments, versions and aliases."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from footfall.errors import FootfallError, TransientError
from footfall.settings import Settings

from .store import artifacts_uri, create_store, follow_folder, is_server, tracking_uri
from .training import Training

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

    from footfall.serving.service import Service

CHAMPION, CHALLENGER, PREVIOUS = "champion", "challenger", "previous"
ROLLED_BACK = "It was rolled back."


def model_id(version: ModelVersion) -> str:
    return str(version.source).removeprefix("models:/")


def by_hand(version: ModelVersion) -> str:
    """Why nothing is known of a version."""
    return (
        f"version {version.version} wasn't trained by footfall. To hand back to footfall, "
        f"remove its alias {CHAMPION}"
    )


@contextmanager
def open_registry(settings: Settings, model: str) -> Iterator[Registry]:
    """MLflow is imported only here, as that takes seconds. Its failures become plain messages."""
    import mlflow
    from sqlalchemy.exc import SQLAlchemyError

    mlflow.set_tracking_uri(tracking_uri(settings))
    mlflow.set_registry_uri(tracking_uri(settings))
    try:
        yield Registry(settings, model)
    except (mlflow.MlflowException, SQLAlchemyError) as error:
        if "out-of-date database schema" in str(error):
            raise FootfallError(
                "MLflow's database has the schema of another version of MLflow. Back it up, and "
                f"run `mlflow db upgrade {tracking_uri(settings)}` with the newer of the two."
            ) from error
        raise TransientError(
            f"MLflow (tracking.uri) failed: {str(error).splitlines()[0][:300]}\n"
            "No finished work is lost: run again once it is back."
        ) from error


class Registry:
    def __init__(self, settings: Settings, model: str) -> None:
        self.settings = settings
        self.name = settings.registered_name(model)

    @cached_property
    def client(self) -> MlflowClient:
        from mlflow import MlflowClient

        create_store(self.settings)
        client = MlflowClient()
        if experiment := client.get_experiment_by_name(self.name):
            follow_folder(self.settings, experiment.artifact_location)
        return client

    def experiment_id(self, suffix: str = "") -> str:
        name, settings = self.name + suffix, self.settings
        if experiment := self.client.get_experiment_by_name(name):
            if experiment.lifecycle_stage == "deleted":
                self.client.restore_experiment(experiment.experiment_id)
            return experiment.experiment_id
        # A server chooses where artifacts go; a bare database would use the working directory.
        artifacts = None if is_server(settings) else f"{artifacts_uri(settings)}/{name}"
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return self.client.create_experiment(name, artifacts, kind)

    def exists(self) -> bool:
        return bool(self.client.search_registered_models(f"name = '{self.name}'"))

    def versions(self) -> list[ModelVersion]:
        """Newest first."""
        found = self.client.search_model_versions(f"name = '{self.name}'")
        return sorted(found, key=lambda version: -int(version.version))

    def aliases(self) -> dict[str, str]:
        """Each alias's version."""
        aliases = self.client.get_registered_model(self.name).aliases if self.exists() else {}
        return {alias: str(number) for alias, number in aliases.items()}

    def aliased(self, alias: str) -> ModelVersion | None:
        number = self.aliases().get(alias)
        return self.client.get_model_version(self.name, number) if number else None

    def set_alias(self, alias: str, version: ModelVersion | None) -> None:
        if version:
            self.client.set_registered_model_alias(self.name, alias, version.version)
        elif self.aliased(alias):
            self.client.delete_registered_model_alias(self.name, alias)

    def tag(self, version: ModelVersion, key: str, value: str) -> None:
        self.client.set_model_version_tag(self.name, version.version, key, value)

    def training_of(self, version: ModelVersion) -> Training | None:
        """None for a model that footfall didn't train.

        The run knows a model of ours that was registered again by hand, and the version knows one
        whose run is gone.
        """
        from mlflow import MlflowException

        training = Training(str(version.version), version.tags)
        try:
            if version.run_id:
                run = self.client.get_run(version.run_id).data
                tags = run.params | run.tags | version.tags
                training = Training(training.number, tags, version.run_id, run.metrics)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
        return training if {"trained_until", "data.days"} <= training.tags.keys() else None

    def was_rolled_back(self, training: str) -> bool:
        """Asks the runs, as the version may have been deleted since."""
        found = f"tags.training = '{training}' and tags.rolled_back = 'true'"
        return bool(self.client.search_runs([self.experiment_id()], found))

    def load(self, version: ModelVersion) -> Service:
        import mlflow

        model = mlflow.pyfunc.load_model(f"models:/{self.name}/{version.version}", True)
        return model.unwrap_python_model()

    def promote(self, version: ModelVersion) -> None:
        """Safe to repeat after an interruption: the champion's alias moves in one step."""
        champion = self.aliased(CHAMPION)
        if champion and str(champion.version) != str(version.version):
            self.tag(version, "replaced_version", str(champion.version))
            self.set_alias(PREVIOUS, champion)
        self.set_alias(CHAMPION, version)
        self.set_alias(CHALLENGER, None)

    def roll_back(self) -> tuple[Training, Training]:
        """Restores the champion that the present one replaced. Returns (withdrawn, restored)."""
        versions = {str(version.version): version for version in self.versions()}
        champion = self.aliased(CHAMPION)
        withdrawn = self.training_of(champion) if champion else None
        if champion and withdrawn is None:
            raise FootfallError(f"{self.name} can't be rolled back, as {by_hand(champion)}.")
        earlier = versions.get(champion.tags.get("replaced_version", "")) if champion else None
        restored = self.training_of(earlier) if earlier and self.has_files(earlier) else None
        if not (champion and withdrawn and earlier and restored):
            raise FootfallError(f"{self.name} has no earlier champion to go back to.")
        self._withdraw(champion)
        self.set_alias(CHAMPION, earlier)
        self.set_alias(PREVIOUS, versions.get(earlier.tags.get("replaced_version", "")))
        return withdrawn, restored

    def stamp(self, version: ModelVersion) -> None:
        """Tells a model its own version number, which exists only once it is registered."""
        from footfall.serving.service import VERSION_FILE_NAME

        with tempfile.TemporaryDirectory() as scratch:
            stamp = Path(scratch, VERSION_FILE_NAME)
            stamp.write_text(json.dumps({"version": str(version.version)}))
            self.files(version).log_artifact(str(stamp), "artifacts/served")

    def has_files(self, version: ModelVersion) -> bool:
        return any(file.path == "MLmodel" for file in self.files(version).list_artifacts())

    def files(self, version: ModelVersion) -> ArtifactRepository:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(self.location(version))

    def location(self, version: ModelVersion) -> str:
        return self.client.get_model_version_download_uri(self.name, version.version)

    def _withdraw(self, version: ModelVersion) -> None:
        """So that neither the version nor its run says any longer that it was promoted."""
        tags = {"rolled_back": "true", "promoted": "false", "reason": ROLLED_BACK}
        for key, value in tags.items():
            self.tag(version, key, value)
        self.client.update_model_version(self.name, version.version, ROLLED_BACK)
        found = f"attributes.run_id = '{version.run_id}'"
        for run in self.client.search_runs([self.experiment_id()], found):
            for key, value in (tags | {"mlflow.note.content": ROLLED_BACK}).items():
                self.client.set_tag(run.info.run_id, key, value)
            self.client.log_metric(run.info.run_id, "promotion/promoted", 0, step=1)
