"""The whole path, from the command line on Spark."""

import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest

from footfall.settings import load_settings
from footfall_jobs.engine.runner import run_target, without_spark
from footfall_jobs.pipelines.models import MODEL_NAMES, PIPELINES
from footfall_jobs.pipelines.next_shop import stays
from footfall_jobs.tracking.registry import CHAMPION, open_registry
from support.processes import execute
from support.sites import read_lake_table
from support.traces import files_under, traces

pytestmark = pytest.mark.spark


def champion_run(settings, model):
    with open_registry(settings, model) as registry:
        return registry.client.get_run(registry.aliased(CHAMPION).run_id)


def scores(settings, model):
    metrics = champion_run(settings, model).data.metrics
    return {
        name: value for name, value in metrics.items() if name.startswith(("test/", "validation/"))
    }


def copy_of(simulated, folder):
    shutil.copytree(simulated.folder / "raw", folder / "raw")
    return shutil.copy(simulated.path, folder / "footfall.toml")


def test_the_run_is_quiet_and_ends_with_a_summary(simulated):
    assert "demo-next-shop version 1 is champion" in simulated.output
    assert "demo-locate version 1 is champion" in simulated.output
    assert not any(noise in simulated.output for noise in ("WARN", "Warning", "INFO", "log4j"))
    again = execute("footfall", "run", "all", "--config", simulated.path)
    assert again.stdout == "Everything is up to date.\n"


def test_the_run_records_settings_inputs_counts_and_curves(simulated):
    run = champion_run(simulated.settings, "next-shop")
    metrics = run.data.metrics
    points = sum(pq.read_metadata(path).num_rows for path in simulated.folder.glob("raw/points/*"))
    assert sum(count for name, count in metrics.items() if name.startswith("rows/stays/")) == points
    assert run.data.params["visits.method"] == "plan"
    assert metrics["positioning/interval_s"] == 4
    assert {each.dataset.name for each in run.inputs.dataset_inputs} == {"visits", "shops"}
    for method in ("popularity", "markov", "lstm", "group_lstm", "registered"):
        assert {
            f"test/{method}/{s}_at_{k}" for s in ("accuracy", "precision") for k in (1, 3, 5, 7, 9)
        } <= set(metrics)
    with open_registry(simulated.settings, "next-shop") as registry:
        assert len(registry.client.get_metric_history(run.info.run_id, "lstm/training_loss")) > 1
        assert "report.html" in [
            each.path for each in registry.client.list_artifacts(run.info.run_id)
        ]


def test_order_partitioning_and_the_machines_zone_change_nothing(simulated, tmp_path, monkeypatch):
    settings = load_settings(copy_of(simulated, tmp_path))
    points = pd.read_parquet(tmp_path / "raw/points").sample(frac=1, random_state=0)
    shutil.rmtree(tmp_path / "raw/points")
    (tmp_path / "raw/points").mkdir()
    points[::2].to_parquet(tmp_path / "raw/points/a.parquet", row_group_size=9999)
    points[1::2].to_csv(tmp_path / "raw/points/b.csv", index=False)
    monkeypatch.setattr(stays, "POINTS_PER_TASK", len(points) // 20)
    run_target(PIPELINES, settings, "all", without_spark)
    for table in ("stays", "visits", "shop_traffic", "shop_flows", "payments"):
        ours, theirs = (
            read_lake_table(s.home / "demo" / table) for s in (settings, simulated.settings)
        )
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    for model in MODEL_NAMES:
        assert scores(settings, model) == pytest.approx(
            scores(simulated.settings, model), abs=1e-6, nan_ok=True
        )


def test_a_changed_setting_or_plan_redoes_only_what_depends_on_it(simulated, tmp_path):
    path = copy_of(simulated, tmp_path)

    def redone():
        reports = run_target(PIPELINES, load_settings(path), "visits", without_spark)
        return {report.stage: report.notes[0] for report in reports if report.notes}

    redone()
    path.write_text(path.read_text() + "\n[matching]\nmerge_gap_s = 30\n")
    assert list(redone()) == ["visits"]
    path.write_text(path.read_text() + "\n[stays]\nwindow_s = 400\n")
    assert list(redone()) == ["stays", "visits"]
    path.write_text(path.read_text().replace("merge_gap_s = 30", "max_distance_m = 5"))
    assert list(redone()) == ["visits"]

    visits = read_lake_table(tmp_path / "var/demo/visits")
    closing, last_open = visits["shop_id"].mode()[0], sorted(set(visits["date"]))[-3]
    plan = tmp_path / "raw/shops.geojson"
    shop = f'"shop_id": "{closing}"'
    plan.write_text(plan.read_text().replace(shop, f'{shop}, "valid_to": "{last_open}"'))
    assert redone()["visits"].endswith("in 2 days")
    assert (
        read_lake_table(tmp_path / "var/demo/visits").query("shop_id == @closing")["date"].max()
        == last_open
    )


def test_a_day_with_no_stay_is_an_empty_table(simulated, tmp_path):
    settings = load_settings(copy_of(simulated, tmp_path))
    for path in sorted(tmp_path.glob("raw/points/*")):
        pq.write_table(pq.read_table(path).slice(0, 30), path)
    run_target(PIPELINES, settings, "traffic", without_spark)
    days = [pq.read_metadata(path).num_rows for path in tmp_path.glob("var/demo/visits/*/*")]
    assert days == [0] * len(list(tmp_path.glob("raw/points/*")))


def test_no_visitor_id_reaches_mlflow_reports_or_logs(simulated, tmp_path):
    lake = simulated.settings.home / "demo"
    user_ids = {
        *read_lake_table(lake / "stays")["user_id"],
        *read_lake_table(lake / "payments")["user_id"],
    }
    home, log = simulated.settings.home, tmp_path / "output.txt"
    log.write_text(simulated.output)
    files = [log, home / "mlflow.db", lake / "spark.log", *files_under(home / "mlartifacts")]
    assert any(path.name == "report.html" for path in files)
    secrets = [*user_ids, (lake / "user.key").read_text().strip()]
    assert len(secrets) > 500
    assert traces(files, secrets) == {}
