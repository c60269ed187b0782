"""The champions through `mlflow.pyfunc`, each in a new process, after the pipelines have run."""

import json
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

_REQUESTS = 100


def measure(quick: bool) -> Iterator[dict[str, Any]]:
    import pyarrow.dataset as ds

    from .commands import timed
    from .pipelines import Site

    site = Site(quick)
    visits = site.visits("next-shop").to_pandas()
    points = ds.dataset(site.days[-1]).to_table().to_pandas()
    scans = ds.dataset(site.folder / "locate/demo/payments").to_table()[-50_000:].to_pandas()
    queries = {
        "visits": ("next-shop", "trip_id", "trips", visits),
        "points": (
            "next-shop",
            "user_id",
            "trips",
            points[points["user_id"].isin(visits["user_id"].unique()[::20])],
        ),
        "scans": (
            "locate",
            "row_id",
            "rows",
            scans.drop(columns="shop_id").assign(row_id=scans.index),
        ),
    }
    for kind, (model, key, things, rows) in queries.items():
        rows.to_parquet(path := site.folder / "queries.parquet")
        env = os.environ | {
            "MLFLOW_TRACKING_URI": f"sqlite:///{site.folder / model}/mlflow.db",
            "MLFLOW_DISABLE_TELEMETRY": "true",
        }
        if model == "locate":
            env["FOOTFALL_USER_KEY_FILE"] = str(site.folder / "locate/demo/user.key")
        timing = timed(sys.executable, "-m", __name__, model, path, key, env=env)
        found = json.loads(timing.output.splitlines()[-1])
        work, note = f"Loaded {model}, from {kind}", f"{rows[key].nunique():,} {things}; {timing}"
        yield {
            "work": f"{work}: a batch",
            "ours": found["per_s"],
            "unit": f"{things}/s",
            "note": note,
        }
        yield {
            "work": f"{work}: one request",
            "ours": found["request_ms"],
            "unit": "ms",
            "note": "median",
        }
        yield {
            "work": f"{work}: imports, load and first answer",
            "ours": found["first_s"],
            "unit": "s",
        }


def _use(model_name: str, path: str, key: str) -> dict[str, float]:
    started = time.perf_counter()
    import mlflow
    import pandas as pd

    model = mlflow.pyfunc.load_model(f"models:/demo-{model_name}@champion")
    loaded_s = time.perf_counter() - started
    rows = pd.read_parquet(path)
    keys = rows[key].unique()
    requests = [rows[rows[key] == each] for each in keys[:: 1 + len(keys) // _REQUESTS]]

    def seconds(request: pd.DataFrame) -> float:
        started = time.perf_counter()
        model.predict(request)
        return time.perf_counter() - started

    return {
        "first_s": loaded_s + seconds(requests[0]),
        "per_s": len(keys) / seconds(rows),
        "request_ms": 1000 * pd.Series(map(seconds, requests)).median(),
    }


if __name__ == "__main__":
    print(json.dumps(_use(*sys.argv[1:])))
