"""Gathering what the analysts' report shows."""

import json
from pathlib import Path

import mlflow
import pyarrow as pa
from mlflow.entities.model_registry import ModelVersion

from footfall.evaluation.outcome import Evaluation
from footfall.evaluation.promotion import Verdict
from footfall.report.content import ReportContent, visitors_by_shop
from footfall.report.page import render_report

from .daily import add_up
from .run import Run

_VISITORS_FILE_NAME = "visitors_by_shop.json"


def row_counts(run: Run) -> dict[str, dict[str, int]]:
    """What became of the window's rows, by stage and rule."""
    pieces = [piece for day in run.window.days for piece in run.catalog.pieces(day)]
    rejected = round(sum(piece.rejected_rows for piece in pieces))
    counts = {
        "ingest": {"kept": sum(piece.rows for piece in pieces), "dropped_unreadable": rejected}
    }
    for table in ("stays", "visits") if run.source_table == "points" else (run.training_table,):
        manifests = run.published(table)
        counts[table] = add_up(
            [manifests[day].counts for day in run.window.days if day in manifests]
        )
    return counts


def write_report(
    folder: Path,
    run: Run,
    rows: pa.Table,
    evaluation: Evaluation,
    verdict: Verdict,
    champion: ModelVersion | None,
) -> None:
    """Beside the page go the counts from which a later report measures drift."""
    days = run.window.days
    stays = run.published("stays") if run.source_table == "points" else {}
    content = ReportContent(
        site=run.settings.site,
        model_name=run.settings.registered_name(run.model),
        day=run.day,
        verdict=verdict,
        evaluation=evaluation,
        shops=run.shops,
        rows=rows,
        counts=row_counts(run),
        histograms=add_up([stays[day].details["histograms"] for day in days if day in stays]),
        days_left_out={day: why for day, why in run.window.left_out.items() if day > days[0]},
        champion_visitors=_visitors_of(champion) if champion else None,
    )
    (folder / "report.html").write_text(render_report(content), encoding="utf-8")
    (folder / _VISITORS_FILE_NAME).write_text(json.dumps(visitors_by_shop(rows)))


def _visitors_of(champion: ModelVersion) -> dict[str, int] | None:
    run_id = str(champion.run_id)
    if _VISITORS_FILE_NAME not in [
        file.path for file in mlflow.MlflowClient().list_artifacts(run_id)
    ]:
        return None
    return mlflow.artifacts.load_dict(f"runs:/{run_id}/{_VISITORS_FILE_NAME}")
