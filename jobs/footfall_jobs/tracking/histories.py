"""Finding the logged models whose files hold something, registered or not."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from .registry import Registry, model_id
from .retention import all_versions, delete_versions, is_at_home

_MODEL_FOLDER = "artifacts/served/model"


@dataclass(frozen=True)
class Holder:
    model: LoggedModel
    versions: list[ModelVersion]
    """Of any registered model. There is none if its run was interrupted, or it was deleted."""

    @property
    def name(self) -> str:
        names = [f"{version.name} version {version.version}" for version in self.versions]
        return " and ".join(names) or f"the unregistered model {self.model.model_id}"


def models_holding(registry: Registry, holds: Callable[[bytes], object]) -> list[Holder]:
    """Oldest first. `holds` is asked about each of a model's files."""
    models = [model for model in _logged_models(registry) if any(map(holds, _files_of(model)))]
    versions = all_versions(registry) if models else []
    return [
        Holder(model, [version for version in versions if model_id(version) == model.model_id])
        for model in sorted(models, key=lambda model: model.creation_timestamp)
    ]


def delete_holders(registry: Registry, holders: list[Holder]) -> list[Holder]:
    """Those that retention could delete too. Returns the ones that are gone."""
    ours = [each for holder in holders for each in holder.versions if each.name == registry.name]
    gone = {model_id(version) for version in delete_versions(registry, ours)}
    for holder in holders:
        if not holder.versions and is_at_home(registry, holder.model.artifact_location):
            get_artifact_repository(holder.model.artifact_location).delete_artifacts()
            registry.client.delete_logged_model(holder.model.model_id)
            gone.add(holder.model.model_id)
    return [holder for holder in holders if holder.model.model_id in gone]


def _logged_models(registry: Registry) -> Iterator[LoggedModel]:
    experiment, token = registry.client.get_experiment_by_name(registry.name), None
    while experiment:
        page = registry.client.search_logged_models([experiment.experiment_id], page_token=token)
        yield from page
        if not (token := page.token):
            return


def _files_of(model: LoggedModel) -> Iterator[bytes]:
    files = get_artifact_repository(model.artifact_location)
    for file in files.list_artifacts(_MODEL_FOLDER):
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(files.download_artifacts(file.path, scratch)).read_bytes()
