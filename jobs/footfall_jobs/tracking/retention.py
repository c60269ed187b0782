"""Deleting old versions from a registry that other sites and people use too."""

from typing import TYPE_CHECKING

from .registry import Registry, model_id
from .store import artifacts_uri, is_embedded, owner_id

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion


def delete_old_versions(registry: Registry, keep: int) -> int:
    """With their files, which MLflow itself would keep. Their runs stay, for the charts."""
    client = registry.client
    own = [version for version in registry.versions() if _is_own(registry, version)]
    aliased = set(registry.aliases().values())
    old = [version for version in own[keep:] if str(version.version) not in aliased]
    everyones = _all_versions(registry) if old else []
    unused = [each for each in old if not any(_uses(other, each) for other in everyones)]
    for version in unused:
        # In this order, an interruption leaves nothing that the next night can't find.
        if registry.has_files(version):
            registry.files(version).delete_artifacts()
        client.delete_model_version(registry.name, version.version)
        client.delete_logged_model(model_id(version))
    return len(unused)


def _is_own(registry: Registry, version: "ModelVersion") -> bool:
    """Registered by this folder of the site: not by hand, and not by a copy of the folder."""
    settings = registry.settings
    if "fingerprint" not in version.tags or not model_id(version).startswith("m-"):
        return False
    if is_embedded(settings):
        return registry.location(version).startswith(artifacts_uri(settings) + "/")
    # Version 0.1.0 named no owner.
    return version.tags.get("owner") in (None, owner_id(settings))


def _uses(user: "ModelVersion", version: "ModelVersion") -> bool:
    """By the model's id, by its run, or as a copy of the version."""
    if (user.name, user.version) == (version.name, version.version):
        return False
    source = str(user.source)
    return (
        model_id(version) in source
        or user.run_id == version.run_id
        or source == f"models:/{version.name}/{version.version}"
    )


def _all_versions(registry: Registry) -> list["ModelVersion"]:
    """Of every registered model."""
    page = registry.client.search_model_versions()
    versions = list(page)
    while page.token:
        page = registry.client.search_model_versions(page_token=page.token)
        versions += page
    return versions
