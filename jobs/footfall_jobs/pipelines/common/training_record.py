"""Gathering what a training's MLflow run shows: parameters, inputs, metrics and the report."""

import json
from datetime import date
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic_core import to_jsonable_python

from footfall.evaluation.outcome import Evaluation
from footfall.evaluation.promotion import Verdict
from footfall.report.content import ReportContent, visitors_by_shop
from footfall.report.page import render_report
from footfall.trajectories.calibration import Calibration

from ...engine.job import Job
from ...lake.digests import digest_table, fingerprint
from ...tracking.runs import TrainingRecord, read_run_file
from ...tracking.training import Training
from .daily import add_up
from .inputs import PLAN
from .model import ModelSpec

# Beside the report go the counts from which a later one measures drift.
_VISITORS_FILE_NAME = "visitors_by_shop.json"


def record_training(
    model: ModelSpec,
    job: Job,
    rows: pa.Table,
    evaluation: Evaluation,
    verdict: Verdict,
    champion: Training | None,
) -> TrainingRecord:
    window, shops = job.load(model.training.window), job.load(PLAN).shops
    counts = _row_counts(model, job)
    content = ReportContent(
        site=job.settings.site,
        model_name=job.settings.registered_name(model.name),
        day=job.day,
        verdict=verdict,
        evaluation=evaluation,
        shops=shops,
        rows=rows,
        counts=counts,
        histograms=add_up(list(_details_by_day(model, job, "histograms").values())),
        days_left_out=window.gaps,
        champion_visitors=champion_visitors(champion) if champion else None,
    )
    period = {"first_day": str(window.days[0]), "newest_day": str(job.day)}
    logged = {name: getattr(job.settings, name) for name in model.logged_settings}
    parameters = to_jsonable_python(logged) | {"data": period | {"days": len(window.days)}}
    return TrainingRecord(
        parameters=pd.json_normalize(parameters).iloc[0].to_dict(),
        period=period,
        input_digests={
            model.training.table.name: fingerprint(window.digests),
            "shops": digest_table(shops),
        },
        curves=_curves(evaluation, verdict, counts, calibrations(model, job)),
        files={
            "report.html": render_report(content),
            _VISITORS_FILE_NAME: json.dumps(visitors_by_shop(rows)),
        },
    )


def champion_visitors(champion: Training) -> dict[str, int] | None:
    """By shop, in its training window."""
    return read_run_file(champion.run_id, _VISITORS_FILE_NAME) if champion.run_id else None


def calibrations(model: ModelSpec, job: Job) -> dict[date, Calibration]:
    """Of the window's days. A site without points has none."""
    by_day = _details_by_day(model, job, "calibration")
    return {day: Calibration(**fields) for day, fields in by_day.items()}


def _details_by_day(model: ModelSpec, job: Job, key: str) -> dict[date, Any]:
    days = set(job.load(model.training.window).days)
    return {
        day: manifest.details[key]
        for table in model.daily_tables
        for day, manifest in job.manifests(table).items()
        if day in days and key in manifest.details
    }


def _row_counts(model: ModelSpec, job: Job) -> dict[str, dict[str, int]]:
    """What became of the window's rows, by stage and rule."""
    days, ledger = job.load(model.training.window).days, job.ledger
    rejected = round(sum(map(ledger.rejected_rows, days)))
    counts = {"ingest": {"kept": sum(map(ledger.rows, days)), "dropped_unreadable": rejected}}
    for table in model.daily_tables:
        manifests = job.manifests(table)
        counts[table.name] = add_up([manifests[day].counts for day in days if day in manifests])
    return counts


def _curves(
    evaluation: Evaluation,
    verdict: Verdict,
    counts: dict[str, dict[str, int]],
    calibration_of_days: dict[date, Calibration],
) -> dict[str, list[float]]:
    values = dict(evaluation.metrics)
    # Under one name whichever method won, so that MLflow can chart the nights.
    for name, value in evaluation.metrics.items():
        if name.split("/")[1:2] == [evaluation.chosen]:
            values[name.replace(f"/{evaluation.chosen}/", "/registered/", 1)] = value
    for stage, by_rule in counts.items():
        values |= {f"rows/{stage}/{rule}": count for rule, count in by_rule.items()}
    if calibration_of_days:
        recent = Calibration.recent(calibration_of_days)
        values |= {f"positioning/{name}": value for name, value in recent}
    values["promotion/promoted"] = verdict.promoted
    for rival, comparison in (
        ("baseline", verdict.against_baseline),
        ("champion", verdict.against_champion),
    ):
        if comparison:
            values[f"promotion/gain_over_{rival}"] = comparison.difference.mean
    return {name: [value] for name, value in values.items()} | evaluation.curves
