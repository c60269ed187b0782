"""Deleting old versions from a registry that other sites and people use too."""

from typing import TYPE_CHECKING

from .registry import Registry, model_id
from .store import artifacts_uri, is_embedded, owner_id

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion


def delete_old_versions(registry: Registry, keep: int) -> int:
    own = [version for version in registry.versions() if _is_own(registry, version)]
    return len(delete_versions(registry, own[keep:]))


def delete_versions(registry: Registry, versions: list[ModelVersion]) -> list[ModelVersion]:
    """Those that are the site's own and that nothing uses, which it returns.

    Their files go too, which MLflow itself would keep. Their runs stay, for the charts.
    """
    aliased = set(registry.aliases().values())
    own = [
        each for each in versions if str(each.version) not in aliased and _is_own(registry, each)
    ]
    everyones = all_versions(registry) if own else []
    unused = [each for each in own if not any(_uses(other, each) for other in everyones)]
    for version in unused:
        # In this order, an interruption leaves nothing that the next night can't find.
        if registry.files(version).list_artifacts():
            registry.files(version).delete_artifacts()
        registry.client.delete_model_version(registry.name, version.version)
        registry.client.delete_logged_model(model_id(version))
    return unused


def is_at_home(registry: Registry, location: str) -> bool:
    """Whether files may be the site's. An embedded store's are all in its own folder."""
    settings = registry.settings
    return not is_embedded(settings) or location.startswith(artifacts_uri(settings) + "/")


def _is_own(registry: Registry, version: ModelVersion) -> bool:
    """Registered by this folder of the site: not by hand, and not by a copy of the folder."""
    settings = registry.settings
    if "fingerprint" not in version.tags or not model_id(version).startswith("m-"):
        return False
    if is_embedded(settings):
        return is_at_home(registry, registry.location(version))
    # Version 0.1.0 named no owner.
    return version.tags.get("owner") in (None, owner_id(settings))


def _uses(user: ModelVersion, version: ModelVersion) -> bool:
    """By the model's id, by its run, or as a copy of the version."""
    if (user.name, user.version) == (version.name, version.version):
        return False
    source = str(user.source)
    return (
        model_id(version) in source
        or user.run_id == version.run_id
        or source == f"models:/{version.name}/{version.version}"
    )


def all_versions(registry: Registry) -> list[ModelVersion]:
    """Of every registered model."""
    page = registry.client.search_model_versions()
    versions = list(page)
    while page.token:
        page = registry.client.search_model_versions(page_token=page.token)
        versions += page
    return versions
