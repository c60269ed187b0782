"""Why a day's rows have changed, which decides how the champion judges it."""

from datetime import date
from typing import TYPE_CHECKING

from pydantic import BaseModel

from ...engine.stage import Resource
from ...engine.state import PipelineState
from ...lake.digests import digest_table, fingerprint
from ...lake.store import Manifest
from ...tracking.training import Training
from .inputs import PLAN
from .model import ModelSpec

if TYPE_CHECKING:
    from footfall.evaluation.changes import DayRecord
    from footfall.evaluation.judging import Arrival


class Origin(BaseModel, frozen=True):
    """A day's rows, and what they were made from. All text is digests."""

    row_count: int = 0
    rows: str = ""
    ingested: str = ""
    versions: tuple[int, ...] = ()
    """The ledger's, of its files. They stay the same when a file is only read in another way."""
    plan: str = ""
    transform: str = ""


def origin_in(manifest: Manifest) -> Origin:
    """From a day of `model_scores`."""
    return Origin(**manifest.details["origin"])


def origins_of(model: ModelSpec) -> Resource[dict[date, Origin]]:
    training = model.training

    def load(state: PipelineState) -> dict[date, Origin]:
        ledger, versions = state.ledger, state.ledger.versions_by_day()
        common = {
            "plan": digest_table(state.load(PLAN).shops),
            "transform": fingerprint(state.settings.input.transform),
        }
        origins = {}
        for day, published in state.manifests(training.table).items():
            if ingested := ledger.manifest(day):
                source = Origin(ingested=ingested.digest, versions=versions[day])
            else:
                # Its ingested rows have expired, which changes nothing.
                scored = state.manifest(training.scores, day)
                source = origin_in(scored) if scored else Origin()
            rows = {"row_count": published.rows, "rows": published.digest}
            origins[day] = source.model_copy(update=common | rows)
        return origins

    return Resource("origins", load, lambda origins, day: origins[day], (model.source,))


def arrival_of(
    day: date, record: DayRecord, scored: Origin, now: Origin, champion: Training
) -> Arrival:
    has_fallen = record.level == "fallen"
    was_held = has_fallen and record.is_new and record.champion_changed_on == champion.changed_on
    if day > champion.newest_day or was_held or (champion.had_days_scored and not scored.rows):
        return "new"
    if not scored.rows:
        # What version 0.1.0 ingested has no version in the ledger.
        return "altered" if any(now.versions) else "rebuilt"
    if scored.ingested == now.ingested or scored.versions == now.versions:
        is_replanned = scored.plan != now.plan and scored.transform == now.transform
        return "altered" if is_replanned else "resent" if has_fallen else "rebuilt"
    # The champion may have been trained on just the day's first rows.
    if now.row_count > 2 * scored.row_count:
        return "new"
    return "resent" if day >= champion.first_day else "altered"
