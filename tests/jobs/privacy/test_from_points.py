"""Erasure and pseudonyms from raw points to both registered models, on the simulated mall."""

import os
import shutil

import pandas as pd
import pytest

from footfall.settings import load_settings
from footfall_jobs.engine.runner import run_target, without_spark
from footfall_jobs.pipelines.models import PIPELINES
from support.sites import SMALL_MODELS, footfall, read_lake_table
from support.traces import files_under, traces

pytestmark = pytest.mark.slow


def test_a_planted_visitor_is_erased_for_good_and_then_nobodys_id_is_left(tmp_path):
    footfall("simulate", tmp_path, "--scale", "tiny")
    path, lake, raw = tmp_path / "footfall.toml", tmp_path / "var/demo", tmp_path / "raw"
    path.write_text(SMALL_MODELS + path.read_text())
    truth = pd.read_parquet(tmp_path / "truth/visits.parquet")
    planted = truth["user_id"].value_counts().index[0]
    payments = pd.read_csv(last := max(raw.glob("payments/*")), dtype=str)
    payments.loc[:2, "user_id"], payments.loc[0, "time_stamp"] = planted, "never"
    payments.to_csv(last, index=False)

    def run():
        run_target(PIPELINES, load_settings(path), "all", without_spark)

    def command(*arguments):
        return footfall(*arguments, "--config", path)

    def held(ids):
        found = traces(files_under(tmp_path / "var"), ids)
        return {file.relative_to(lake).as_posix().partition("/date=")[0] for file in found}

    run()
    places = {"_ingest/points", "_ingest/payments", "stays", "visits", "payments", "rejects"}
    places |= {"_work/next-shop/sequences", "_work/locate/features", "_work/locate/candidate"}
    places |= {"trip_starts"}
    # A training holds its test trips' ids, and everyone's hashed history.
    assert held([planted]) - {"_work/next-shop/candidate"} == places
    audit = command("audit", planted).output
    assert {line.partition(":")[0] for line in audit.splitlines()} == {
        *places,
        "_work/next-shop/candidate",
        "demo-next-shop version 1",
        "demo-locate version 1",
    }
    visits = read_lake_table(lake / "visits").query("user_id != @planted").reset_index(drop=True)

    assert (
        "demo-locate version 1 still holds" in command("erase", planted, "--delete-models").output
    )
    assert held([planted]) == set()
    shutil.copytree(raw / "points", raw / "points/again")
    for file in files_under(raw):
        os.utime(file)
    run()
    assert held([planted]) == set()
    pd.testing.assert_frame_equal(read_lake_table(lake / "visits"), visits)
    assert command("audit", planted).output.splitlines() == [
        f"demo-{model} version 1: their hashed history" for model in ("next-shop", "locate")
    ]

    everyone = [*truth["user_id"].unique(), *read_lake_table(lake / "payments")["user_id"].unique()]
    path.write_text(path.read_text() + "\n[privacy]\npseudonymise = true\n")
    run()
    assert held(everyone) == set()
    in_any_order = ["arrived_at", "left_at", "shop_id"]
    now, then = (
        each[in_any_order].value_counts() for each in (read_lake_table(lake / "visits"), visits)
    )
    assert now.to_dict() == then.to_dict()
    assert "demo-locate version 1 is deleted" in command("erase", planted, "--delete-models").output
    assert command("audit", planted).exit_code == 0
