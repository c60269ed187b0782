"""What holds for every DAG."""

import itertools
import sys

import pytest

from support.processes import ROOT, execute
from support.sites import SCAN_INPUTS, Site


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    Site(folder / "a", 'points = "p"\nshops = "s"\npayments = "q"')
    Site(folder / "same-name")
    app = Site(folder / "app", SCAN_INPUTS).path
    app.write_text(app.read_text().replace('"mall"', '"app"'))
    (folder / "typo.toml").write_text('sight = "b"')
    return folder


@pytest.fixture(scope="module")
def dags(sites):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIRFLOW_HOME", str(sites / "airflow"))
        from footfall_dags.sites import site_dags

        return site_dags(str(sites))


def test_a_broken_site_is_shown_and_hides_no_other(dags, sites):
    assert {"mall-next-shop", "mall-locate"} < set(dags)
    assert "did you mean 'site'" in dags[f"broken-site-{sites.name}-typo"].doc_md
    assert "already has the site 'mall'" in dags["broken-site-same-name-footfall"].doc_md


STAGES = {
    "next-shop": "ingest stays visits traffic score window sequences similarity groups "
    "train promote expire",
    "locate": "locate-ingest payments locate-score locate-window locate-features locate-train "
    "locate-promote locate-expire",
}


@pytest.mark.parametrize("model", STAGES)
def test_each_stage_is_a_guarded_task_in_order(dags, model):
    dag = dags[f"mall-{model}"]
    names = ["wait_for_data", *STAGES[model].split()]
    assert set(dag.task_ids) == {*names, "announce_champion"}
    assert all(
        after in dag.get_task(before).downstream_task_ids
        for before, after in itertools.pairwise(names)
    )
    assert (dag.catchup, dag.max_active_runs) == (False, 1)
    assert "Runbook" in dag.doc_md
    for task in dag.tasks:
        assert task.retries == 2
        assert task.execution_timeout
        assert task.on_failure_callback
        assert (task.pool == "footfall") == (task.task_id in names[1:])
    assets = {asset.name for task in dag.tasks for asset in task.outlets}
    assert {
        f"mall-{model}-model",
        "mall-payments" if model == "locate" else "mall-visits",
    } <= assets


def test_one_night_trains_locate_and_then_labels_scans_whatever_came_of_that(dags, tmp_path):
    from footfall_dags.sites import site_dags

    found = site_dags(str(Site(tmp_path, SCAN_INPUTS).path))
    night = found["mall-next-shop"]
    assert {*STAGES["locate"].split(), "locate-wait_for_data", "promote"} < set(night.task_ids)
    assert night.get_task("visits").upstream_task_ids == {"wait_for_data", "ingest", "locate-ended"}
    ended = night.get_task("locate-ended")
    assert (ended.upstream_task_ids, ended.trigger_rule) == ({"locate-promote"}, "all_done")
    assets = {asset.name for task in night.tasks for asset in task.outlets}
    assert {"mall-locate-model", "mall-next-shop-model", "mall-visits"} <= assets
    assert (bool(night.schedule), found["mall-locate"].schedule) == (True, None)


@pytest.mark.slow
def test_serialized_dags_hold_no_secret_and_need_no_variable(dags, tmp_path):
    from airflow.serialization.serialized_objects import DagSerialization

    from footfall_dags.sites import site_dags

    sound = Site(
        tmp_path / "sound",
        settings='tracking.uri = "postgresql://me:Tr0ub4dor@db/mlflow"\nspark.master = "${UNSET}"\n'
        'spark.conf = { "spark.a.secret" = "Tr0ub4dor", "spark.a.token" = "${UNSET}" }',
    )
    sound.path.write_text(sound.path.read_text() + 'webhook_url = "https://chat/Tr0ub4dor"')
    Site(tmp_path / "lake", settings='lake = "s3://me:Tr0ub4dor@bucket"')
    Site(tmp_path / "toml", settings="tracking.uri = http://me:Tr0ub4dor@mlflow")
    found = site_dags(str(tmp_path))
    assert set(found) == {
        "mall-next-shop",
        *(f"broken-site-{n}-footfall" for n in ("lake", "toml")),
    }
    assert "Tr0ub4dor" not in str([DagSerialization.to_dict(dag) for dag in found.values()])


def test_parsing_loads_no_heavy_library(sites):
    code = (
        f"import runpy, sys; runpy.run_path('{ROOT}/dags/footfall_sites.py'); print(*sys.modules)"
    )
    loaded = execute(
        sys.executable, "-c", code, FOOTFALL_SITES=str(sites), AIRFLOW_HOME=str(sites / "airflow")
    )
    assert not {"torch", "pyspark", "lightgbm", "xgboost", "mlflow", "numba"} & set(
        loaded.stdout.split()
    )
