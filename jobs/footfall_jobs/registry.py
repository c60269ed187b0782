"""A site's MLflow store: its experiments, and the versions and aliases of one model."""

import logging
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from footfall.errors import FootfallError
from footfall.settings import Settings

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

    from footfall.serving.service import Service

CHAMPION, CHALLENGER, PREVIOUS = "champion", "challenger", "previous"
_TOKEN_NAME = ".mlflow-id"
_QUIET_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",
    # MLflow's own seven tries take minutes; a scheduler is the better place to wait.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
}


def embedded_store(settings: Settings) -> Path:
    return settings.home / "mlflow.db"


def tracking_uri(settings: Settings) -> str:
    return settings.tracking.uri or f"sqlite:///{embedded_store(settings)}"


def store_identity(settings: Settings) -> str:
    """Changes when the embedded store is made anew, and is empty while there is none."""
    store = embedded_store(settings)
    if settings.tracking.uri or not store.exists():
        return settings.tracking.uri or ""
    token = store.with_name(_TOKEN_NAME)
    return token.read_text() if token.exists() else store.name


def newest_day(version: "ModelVersion") -> date:
    """The newest day of data that a version was trained on."""
    return date.fromisoformat(version.tags["newest_day"])


@contextmanager
def open_registry(settings: Settings, model: str) -> Iterator["Registry"]:
    """MLflow is imported only here, as that takes seconds. Its failures become plain messages."""
    for name, value in _QUIET_MLFLOW.items():
        os.environ.setdefault(name, value)
    import mlflow
    from sqlalchemy.exc import SQLAlchemyError

    for name in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(name).setLevel(logging.ERROR)
    mlflow.set_tracking_uri(tracking_uri(settings))
    mlflow.set_registry_uri(tracking_uri(settings))
    try:
        yield Registry(settings, model)
    except (mlflow.MlflowException, SQLAlchemyError) as error:
        raise FootfallError(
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

        if self.settings.tracking.uri:
            return MlflowClient()
        store = embedded_store(self.settings)
        with FileLock(store.with_name(".mlflow.lock")):
            if not store.exists():
                _create_store(store)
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

    def crown(self, version: "ModelVersion") -> None:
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


def _create_store(store: Path) -> None:
    """MLflow can't resume a schema that it half made, so the store appears only once whole."""
    from mlflow.store.db.utils import _initialize_tables, create_sqlalchemy_engine

    draft = store.with_name(".mlflow-draft.db")
    for leftover in store.parent.glob(f"{draft.name}*"):
        leftover.unlink()
    engine = create_sqlalchemy_engine(f"sqlite:///{draft}")
    _initialize_tables(engine)
    engine.dispose()
    store.with_name(_TOKEN_NAME).write_text(uuid.uuid4().hex)
    draft.rename(store)
