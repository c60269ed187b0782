"""A trained model and its evaluation, kept in the lake between training and registration."""

import json
import tempfile
from pathlib import Path
from typing import Protocol

import pandas as pd
import pyarrow.parquet as pq

from footfall.evaluation.outcome import Evaluation

from ...lake.blobs import BlobFiles


class Saveable(Protocol):
    def save(self, folder: Path) -> None: ...


def store_candidate(files: BlobFiles, refitted: Saveable, evaluation: Evaluation) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "model").mkdir()
        (folder / "tables").mkdir()
        refitted.save(folder / "model")
        pq.write_table(evaluation.queries, folder / "queries.parquet")
        evaluation.cases.to_parquet(folder / "cases.parquet")
        for name, table in evaluation.tables.items():
            table.to_parquet(folder / "tables" / f"{name}.parquet")
        summary = {
            "chosen": evaluation.chosen,
            "baseline": evaluation.baseline,
            "metrics": evaluation.metrics,
            "curves": evaluation.curves,
        }
        (folder / "summary.json").write_text(json.dumps(summary, default=float))
        files.upload(folder)


def fetch_candidate(files: BlobFiles, folder: Path) -> Evaluation:
    """Leaves the refitted model in `folder`, as `model`."""
    files.download(folder)
    summary = json.loads((folder / "summary.json").read_text())
    return Evaluation(
        queries=pq.read_table(folder / "queries.parquet"),
        cases=pd.read_parquet(folder / "cases.parquet"),
        tables={path.stem: pd.read_parquet(path) for path in folder.glob("tables/*")},
        **summary,
    )
