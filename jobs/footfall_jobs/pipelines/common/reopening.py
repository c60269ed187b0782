"""Taking back the verdicts of a champion that has been rolled back."""

from ...engine.state import PipelineState
from ...lake.store import Partition
from ...tracking.training import Training
from .model import ModelSpec
from .training_window import record_of

_REASON = "the champion that judged it was rolled back"


def reopen_verdicts(
    model: ModelSpec, state: PipelineState, withdrawn: Training, restored: Training
) -> None:
    """The next run judges those days again, and doesn't follow the same fall a second time."""
    table, is_change_undone = model.training.scores, withdrawn.changed_on > restored.changed_on
    for day, manifest in state.manifests(table).items():
        record, changes = record_of(manifest), dict[str, object]()
        if is_change_undone and day >= withdrawn.changed_on:
            changes["is_vetoed"] = True
        is_its_conviction = record.champion == withdrawn.number and record.level == "fallen"
        if is_its_conviction or record.champion_changed_on > restored.changed_on:
            changes["waits_because"] = _REASON
        if changes:
            fields = record.model_copy(update=changes).model_dump(mode="json")
            rows, details = state.lake.read(table, day), manifest.details | {"record": fields}
            state.lake.publish(table, day, Partition(rows, details=details), manifest.fingerprint)
