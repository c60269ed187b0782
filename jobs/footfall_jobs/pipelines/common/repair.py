"""Noticing that the registry no longer holds what the lake says was registered."""

from datetime import date

from ...engine.state import PipelineState
from ...lake.deliveries.ledger import Ledger
from ...tracking.registry import CHAMPION, Registry, open_registry
from .champion import is_withdrawn
from .model import ModelSpec
from .training_window import TrainingWindow


def needs_repair(model: ModelSpec, state: PipelineState, day: date) -> bool:
    """Not for a fault that `promote` has already met and couldn't mend."""
    manifest = state.manifest(model.training.registered, day)
    details, window = manifest.details if manifest else {}, state.load(model.training.window)
    with open_registry(state.settings, model.name) as registry:
        fault = registry_fault(registry, details.get("fingerprint", ""), state.ledger, window)
    return fault not in ("", details.get("lasting_fault"))


def registry_fault(
    registry: Registry, fingerprint: str, ledger: Ledger, window: TrainingWindow
) -> str:
    champion = registry.aliased(CHAMPION)
    if champion is None:
        return "no champion"
    if all(version.tags.get("fingerprint") != fingerprint for version in registry.versions()):
        return "not registered"
    # While days wait for the champion, the stage that scores them sees to it.
    if (training := registry.training_of(champion)) is None or window.standing.is_waiting:
        return ""
    if not registry.has_files(champion):
        return f"version {training.number} has no files on {window.as_of}"
    return f"version {training.number} is withdrawn" if is_withdrawn(training, ledger) else ""
