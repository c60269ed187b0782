"""Stage: the serving champion answers each new or changed day, before anything trains on it."""

from collections.abc import Mapping
from datetime import date

import pyarrow as pa
from pydantic import BaseModel

from footfall.evaluation.changes import DayRecord
from footfall.evaluation.judging import Arrival, Judge
from footfall.tables import MODEL_SCORES

from ...engine.job import Job
from ...lake.digests import digest_table, fingerprint
from ...lake.store import Partition
from ...tracking.registry import open_registry
from ...tracking.scores import log_scores
from ...tracking.store import has_store
from ...tracking.training import Training
from .champion import Serving, find_champion, is_withdrawn
from .examination import Examination
from .inputs import PLAN
from .model import ModelSpec
from .score_notices import report_falls, report_waiting
from .training_window import record_of


class Origin(BaseModel, frozen=True):
    """Digests of a day's rows, and of what they were made from."""

    row_count: int = 0
    rows: str = ""
    deliveries: str = ""
    reading: str = ""


def score_days(model: ModelSpec, job: Job) -> None:
    stored = job.manifests(model.training.scores)
    records = {day: record_of(manifest) for day, manifest in stored.items()}
    scored = dict.fromkeys(job.units, Origin())
    scored |= {day: Origin(**manifest.details["origin"]) for day, manifest in stored.items()}
    origins = _origins(model, job)
    published, changed = job.manifests(model.training.table), []
    for day in job.units:
        records[day] = records.get(day, DayRecord()).model_copy(update={"waits_because": ""})
        # Points that don't fit the plan are left out however long that lasts.
        if published[day].details.get("misfit") or not has_store(job.settings):
            records[day] = DayRecord()
        elif scored[day].rows != origins[day].rows:
            changed.append(day)
    if not changed:
        _publish(model, job, records, origins, {})
        return

    with open_registry(job.settings, model.name) as registry:
        serving, rows = find_champion(model, job, registry), {}
        if serving.training and serving.model:
            arrivals = {
                day: _arrival(job, day, records[day], scored[day], origins[day], serving.training)
                for day in changed
            }
            examination = Examination(model, job, serving.model, serving.number, arrivals)
            _judge(job, records, examination, serving.training).judge(arrivals)
            rows = examination.rows(records)
            job.notes += [_headline(day, rows[day]) for day in list(rows)[-1:]]
            report_falls(model, job, serving.number, records, changed)
        elif serving.training:
            _hold_back(records, changed, serving)
            origins |= {day: scored[day] for day in changed}
            report_waiting(model, job, serving.obstacle, changed)
        else:
            records |= dict.fromkeys(changed, DayRecord())
            job.notes += [f"no day is scored, as {serving.obstacle}"] if serving.obstacle else []
        _publish(model, job, records, origins, rows)
        earlier = [day for day, manifest in stored.items() if manifest.rows]
        log_scores(registry, list(rows), earlier, job.reader(model.training.scores))


def _headline(day: date, rows: pa.Table) -> str:
    [row] = rows.to_pylist()
    return f"version {row['model_version']} answered {row['accuracy_at_1']:.1%} of {day} rightly"


def _origins(model: ModelSpec, job: Job) -> dict[date, Origin]:
    published, plan = job.manifests(model.training.table), digest_table(job.load(PLAN).shops)
    return {
        day: Origin(
            row_count=published[day].rows,
            rows=published[day].digest,
            deliveries=fingerprint(job.ledger.manifest(day), plan),
            reading=job.recipe,
        )
        for day in job.units
    }


def _arrival(
    job: Job, day: date, record: DayRecord, scored: Origin, now: Origin, champion: Training
) -> Arrival:
    has_fallen = record.level == "fallen"
    was_held = has_fallen and record.is_new and record.champion_changed_on == champion.changed_on
    if day > champion.newest_day or is_withdrawn(champion, job.ledger) or was_held:
        return "new"
    if not scored.rows:
        return "new" if champion.had_days_scored else "rebuilt"
    if scored.deliveries == now.deliveries or scored.reading != now.reading:
        return "resent" if has_fallen else "rebuilt"
    # The champion may have been trained on just the day's first rows.
    return "new" if now.row_count > 2 * scored.row_count else "resent"


def _judge(
    job: Job, records: dict[date, DayRecord], examination: Examination, champion: Training
) -> Judge:
    return Judge(
        records,
        examination.score,
        lambda day: examination.questions(day).cases,
        champion.test_score,
        champion.changed_on,
        job.settings.quality.max_score_fall,
    )


def _hold_back(records: dict[date, DayRecord], days: list[date], serving: Serving) -> None:
    reason = f"the champion hasn't scored it, as {serving.obstacle}"
    records |= {day: records[day].model_copy(update={"waits_because": reason}) for day in days}


def _publish(
    model: ModelSpec,
    job: Job,
    records: Mapping[date, DayRecord],
    origins: Mapping[date, Origin],
    new_rows: Mapping[date, pa.Table],
) -> None:
    """A day keeps the figures of production when it is sent again or rebuilt."""
    table = model.training.scores
    for day in job.units:
        rows = new_rows.get(day)
        if rows is None:
            is_stored = job.lake.manifest(table, day)
            rows = job.reader(table)(day) if is_stored else MODEL_SCORES.empty_table()
        record, origin = records[day].model_dump(mode="json"), origins[day].model_dump()
        job.publish(table, day, Partition(rows, details={"record": record, "origin": origin}))
