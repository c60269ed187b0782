"""Finding the serving champion, in a registry that people touch and whose files may be away."""

import inspect
import logging
import tempfile
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall.evaluation.questions import ServedModel
from footfall.settings import Settings

from ...engine.job import Job
from ...lake.deliveries.ledger import Ledger
from ...lake.privacy.key import find_user_key
from ...tracking.registry import CHAMPION, PREVIOUS, Registry, by_hand
from ...tracking.training import Training
from .model import ModelSpec

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

log = logging.getLogger(__name__)
_MISSING_TAG = "files_missing_on"


@dataclass(frozen=True)
class Serving:
    number: str = ""
    """The champion's version. Empty if there is no champion."""
    training: Training | None = None
    """None if footfall didn't train it."""
    model: ServedModel | None = None
    obstacle: str = ""
    """Why there is a champion, but no model to ask."""


def find_champion(model: ModelSpec, job: Job, registry: Registry) -> Serving:
    """Where the champion is provably gone, the previous one takes its place."""
    version = registry.aliased(CHAMPION) or _restore_previous(job, registry)
    if version is None:
        return Serving()
    number, training = str(version.version), registry.training_of(version)
    if training is None:
        return Serving(number, obstacle=by_hand(version))
    # Importing it takes seconds, which a night without a champion is spared.
    from ...tracking.packaging import load_service

    try:
        has_files = registry.has_files(version)
        service = load_service(registry, version, model.service) if has_files else None
        served = served_model(model, job, service) if service else None
    except Exception as error:
        # An outage is worth the scheduler's retry.
        if is_outage(error):
            raise
        log.warning("Loading the champion failed: %s", error)
        return Serving(number, training, obstacle=f"version {number} can't be loaded")

    missing_on = version.tags.get(_MISSING_TAG)
    if served:
        if missing_on:
            registry.client.delete_model_version_tag(registry.name, number, _MISSING_TAG)
        return Serving(number, training, served)
    # One night can't tell deleted files from a volume that isn't mounted.
    if missing_on and date.fromisoformat(missing_on) < job.as_of:
        registry.set_alias(CHAMPION, None)
        message = f"The files of {registry.name} version {number} are gone, so it is replaced."
        job.notify("model_flagged", message, job.as_of)
        return find_champion(model, job, registry)
    registry.tag(version, _MISSING_TAG, missing_on or str(job.as_of))
    return Serving(number, training, obstacle=f"the files of version {number} are missing")


def is_outage(error: Exception) -> bool:
    return "API request" in str(error) or isinstance(error, ConnectionError | TimeoutError)


def stand_in(model: ModelSpec, job: Job) -> Serving:
    """The last champion as the lake still has it, for a night on which the registry has none."""
    training, candidates = model.training, job.manifests(model.training.candidate)
    for day, manifest in reversed(job.manifests(training.registered).items()):
        if CHAMPION in manifest.details and day in candidates:
            with tempfile.TemporaryDirectory() as scratch:
                job.lake.blob(training.candidate, day).download(Path(scratch))
                trained = model.load_model(Path(scratch, "model"))
            predict = partial(trained.predict, **key_option(trained, job.settings))
            number, name = manifest.details[CHAMPION], job.settings.registered_name(model.name)
            message = f"{name} has lost its champion, so the lake's copy scores the new days."
            job.notify("model_flagged", message, job.as_of)
            served = ServedModel(predict, model.knowledge_of(trained))
            return Serving(number, Training(number, manifest.details["tags"]), served)
    return Serving()


def served_model(model: ModelSpec, job: Job, service: Any) -> ServedModel:
    """`service` may be of any release."""
    predict = partial(service.answer, **key_option(service.model, job.settings))
    return ServedModel(predict, model.knowledge_of(service.model))


def takes_option(trained: Any, name: str) -> bool:
    """A registered model keeps the options of the release that trained it."""
    return name in inspect.signature(trained.predict).parameters


def key_option(trained: Any, settings: Settings) -> dict[str, Any]:
    return {"user_key": find_user_key(settings)} if takes_option(trained, "user_key") else {}


def is_withdrawn(training: Training, ledger: Ledger) -> bool:
    """Whether its newest day has been taken out of the lake, as a misdated one is."""
    first_day = min(ledger.days, default=date.max)
    return training.newest_day > first_day and training.newest_day not in ledger.days


def _restore_previous(job: Job, registry: Registry) -> ModelVersion | None:
    previous = registry.aliased(PREVIOUS)
    if previous is None or not registry.has_files(previous):
        return None
    registry.set_alias(CHAMPION, previous)
    registry.set_alias(PREVIOUS, None)
    message = f"{registry.name} had lost its champion, so version {previous.version} is back."
    job.notify("model_flagged", message, job.as_of)
    return previous
