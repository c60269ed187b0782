"""Stage: the serving champion answers each new or changed day, before anything trains on it."""

from collections.abc import Mapping
from datetime import date

import pyarrow as pa

from footfall.evaluation.changes import DayRecord
from footfall.evaluation.judging import Arrival, Judge
from footfall.tables import MODEL_SCORES

from ...engine.job import Job
from ...lake.store import Partition
from ...tracking.registry import open_registry
from ...tracking.scores import log_scores
from ...tracking.store import has_store
from ...tracking.training import Training
from .champion import Serving, find_champion, is_withdrawn, stand_in
from .examination import Examination
from .model import ModelSpec
from .origins import Origin, arrival_of, origin_in, origins_of
from .score_notices import report_falls, report_waiting
from .training_window import record_of


def score_days(model: ModelSpec, job: Job) -> None:
    stored, now = job.manifests(model.training.scores), job.load(origins_of(model))
    records = {day: record_of(manifest) for day, manifest in stored.items()}
    scored = {day: origin_in(stored[day]) if day in stored else Origin() for day in job.units}
    origins, changed = {day: now[day] for day in job.units}, []
    published = job.manifests(model.training.table)
    may_have_champion = has_store(job.settings) or job.manifests(model.training.registered)
    for day in job.units:
        record = records.get(day, DayRecord())
        records[day] = record.model_copy(update={"waits_because": ""})
        # Points that don't fit the plan are left out however long that lasts.
        if published[day].details.get("misfit") or not may_have_champion:
            records[day] = DayRecord()
        elif scored[day].rows != origins[day].rows or record.waits_because:
            changed.append(day)
    if not changed:
        _publish(model, job, records, origins, {})
        return

    with open_registry(job.settings, model.name) as registry:
        serving, rows = find_champion(model, job, registry), {}
        serving = serving if serving.number else stand_in(model, job)
        if (champion := serving.training) and serving.model:
            arrivals: dict[date, Arrival] = {
                day: "new"
                if is_withdrawn(champion, job.ledger)
                else arrival_of(day, records[day], scored[day], origins[day], champion)
                for day in changed
            }
            examination = Examination(model, job, serving.model, serving.number, arrivals)
            _judge(model, job, records, examination, champion).judge(arrivals)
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


def _judge(
    model: ModelSpec,
    job: Job,
    records: dict[date, DayRecord],
    examination: Examination,
    champion: Training,
) -> Judge:
    return Judge(
        records,
        examination.score,
        lambda day: examination.questions(day).cases,
        DayRecord(
            champion=champion.number, champion_changed_on=champion.changed_on, night=job.as_of
        ),
        champion.test_score,
        job.settings.quality.max_score_fall,
        job.lake.days(model.training.accepted),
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
