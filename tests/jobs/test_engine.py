"""Declared stages: what makes one stale, running one alone, and adding one."""

import ast
import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from footfall.errors import FootfallError, TransientError
from footfall_jobs.engine.runner import run_stage, run_target, without_spark
from footfall_jobs.engine.scopes import each_day_of
from footfall_jobs.engine.spark_conf import needs_spark
from footfall_jobs.engine.stage import Stage
from footfall_jobs.engine.staleness import stale_work
from footfall_jobs.lake.datasets import Table
from footfall_jobs.lake.store import Partition
from footfall_jobs.pipelines.common.inputs import PLAN
from footfall_jobs.pipelines.common.stages import pipeline_of
from footfall_jobs.pipelines.models import MODEL_NAMES, PIPELINES
from footfall_jobs.pipelines.next_shop.datasets import SHOP_FLOWS, STAYS, VISITS
from footfall_jobs.pipelines.next_shop.spec import COUNT_TRAFFIC, NEXT_SHOP_FROM_VISITS, TAKE_VISITS
from support.processes import ROOT
from support.sites import Site, day, payments_of, visits_of


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.deliver_days(range(2))
    return site


def with_daily_stages(*stages):
    return [pipeline_of(replace(NEXT_SHOP_FROM_VISITS, daily_stages=stages))]


def test_the_manuals_example_adds_a_stage_and_a_table(site):
    [code] = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text())
    exec(code, example := {})
    pipelines = with_daily_stages(TAKE_VISITS, example["FIND_ENTRANCES"])

    assert site.run("entrances", pipelines=pipelines) == ["ingest", "visits", "entrances"]
    firsts = visits_of(1).groupby("user_id")["shop_id"].first()
    found = site.table("entrances").query(f"date == '{day(1)}'")
    assert dict(zip(found["shop_id"], found["trips"], strict=True)) == dict(firsts.value_counts())

    before = site.written_at("entrances")
    site.deliver_days(range(2, 12))
    site.run("entrances", pipelines=pipelines)
    assert before.items() < site.written_at("entrances").items()

    site.configure("window = {days = 1, min_rows = 0}\nretention.keep_days = 1")
    [pipeline] = pipelines
    untrained = replace(pipeline, stages=(*pipeline.stages[:5], pipeline.stages[-1]))
    site.run(pipelines=[untrained])
    assert min(site.written_at("entrances")) == min(site.written_at()) == day(4)


def test_a_broken_day_stays_out_when_the_days_before_it_expire(tmp_path):
    site = Site(tmp_path, 'payments = "payments"', "window = {days = 3, min_rows = 0}")
    for number in range(7):
        rows = pd.concat([payments_of(number).assign(user_id=f"u{copy}") for copy in range(4)])
        site.deliver(rows[:9] if number == 5 else rows, f"payments/{number}.csv")
    site.configure("window = {days = 3, min_rows = 0}\nretention.keep_days = 1")
    [pipeline] = [each for each in PIPELINES if each.name == "locate"]
    untrained = [replace(pipeline, stages=(*pipeline.stages[:4], pipeline.stages[-1]))]
    site.run("locate", pipelines=untrained)
    assert min(site.written_at("payments")) == day(4)
    assert (site.window.days, list(site.window.left_out)) == ([day(4), day(6)], [day(5)])
    assert site.run("locate", pipelines=untrained) == []

    # What is known of expired days goes in its turn, and so do files that have left no rows.
    shutil.rmtree(tmp_path / "payments")
    for number in range(38, 42):
        site.deliver(payments_of(number), f"payments/{number}.csv")
        site.run("locate", pipelines=untrained)
    profiles = tmp_path.glob("var/mall/_work/locate/expired_profiles/*")
    assert [folder.name for folder in profiles] == [f"date={day(38)}"]
    assert [name[-6:] for name in site.state.ledger.files] == [f"{n}.csv" for n in range(38, 42)]


def test_a_stages_version_redoes_it_and_no_stage_whose_input_is_unchanged(site):
    site.run("traffic")
    pipelines = with_daily_stages(
        replace(TAKE_VISITS, version=TAKE_VISITS.version + 1), COUNT_TRAFFIC
    )
    assert site.run("traffic", pipelines=pipelines) == ["visits"]
    assert site.run("traffic", pipelines=pipelines) == []


def test_a_missing_output_is_made_again(site):
    site.run("traffic")
    site.state.lake.drop(SHOP_FLOWS, day(1))
    assert site.run("traffic") == ["traffic"]
    assert list(site.state.manifests(SHOP_FLOWS)) == [day(0), day(1)]


@pytest.mark.parametrize(
    ("run", "error"),
    [
        (lambda job: job.settings.seed, AttributeError),
        (lambda job: job.settings.hours.closes, AttributeError),
        (lambda job: job.load(PLAN), LookupError),
        (lambda job: job.reader(STAYS), LookupError),
        (
            lambda job: job.publish(SHOP_FLOWS, day(0), Partition(job.reader(VISITS)(day(0)))),
            TypeError,
        ),
    ],
)
def test_a_stage_can_use_only_what_it_declares(site, run, error):
    stage = Stage(
        "new", "New", run, each_day_of(VISITS), (VISITS,), (SHOP_FLOWS,), ("hours.opens",)
    )
    with pytest.raises(error):
        site.run("new", pipelines=with_daily_stages(TAKE_VISITS, stage))


def test_a_stage_runs_alone_only_on_fresh_inputs(site):
    def refused(stage, stale, as_of=None):
        with pytest.raises(FootfallError, match=f"'{stale}' before it is stale"):
            site.run(stage, as_of, only=True)

    refused("visits", "ingest")
    refused("visits", "ingest", day(1))
    assert site.run("ingest", only=True) == ["ingest"]
    refused("window", "visits")
    assert site.run("visits", only=True) == ["visits"]
    refused("window", "score")
    assert site.run("score", only=True) == ["score"]
    refused("sequences", "window")
    # It doesn't read the traffic tables.
    assert site.run("window", only=True) == ["window"]
    assert not site.written_at("shop_traffic")

    site.deliver_days([0], trips=10)
    refused("traffic", "ingest")
    assert site.run("traffic", day(1), only=True) == ["traffic"]
    site.run("ingest", only=True)
    refused("sequences", "visits")
    site.configure('hours.day_starts_at = "03:00"')
    refused("visits", "ingest", day(1))


def test_only_work_that_is_worth_it_needs_spark(site):
    def need_spark(*names):
        state = site.state
        stages = (stage for stage in state.pipeline.stages if stage.name in names)
        return [needs_spark(stale_work(stage, state), state.settings) for stage in stages]

    assert need_spark("ingest") == [True]
    site.run("ingest")
    assert need_spark("ingest", "visits") == [False, False]
    site.configure('spark.master = "spark://localhost:7077"')
    assert need_spark("ingest", "visits", "window") == [False, True, False]

    (site.folder / "visits/empty.csv").touch()
    with pytest.raises(FootfallError, match=r"empty\.csv"):
        site.run("ingest")
    site.deliver_days([2])
    site.run("ingest")
    assert need_spark("ingest") == [False]
    site.deliver(visits_of(3), "visits/empty.csv")
    assert need_spark("ingest") == [True]


def test_a_file_that_changes_while_it_is_read_is_worth_a_retry(site):
    def appending(task, items, label):
        site.deliver_days([1], trips=200)
        return map(task, items)

    with pytest.raises(TransientError, match="changed while it was read"):
        run_target(PIPELINES, site.settings, "ingest", lambda _: appending)
    site.run("visits")
    assert len(site.table()) == 1400


def test_retention_spares_a_backfills_unfinished_training(site):
    site.configure("retention.keep_days = 1")
    site.run("sequences", day(0))
    site.run("window")
    run_stage(site.state.pipeline.stages[-1], site.state, without_spark)
    assert site.run("sequences", day(0), only=True) == []


def test_no_shared_module_names_a_model():
    own = {name.replace("-", "_") for name in MODEL_NAMES}
    sources = (path for top in ("libs", "jobs", "dags") for path in (ROOT / top).rglob("*.py"))
    naming = [
        path.relative_to(ROOT)
        for path in sources
        if own.isdisjoint(path.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and node.value in {*own, *MODEL_NAMES}
    ]
    assert naming == []


def test_the_manual_lists_every_public_table_with_its_columns():
    rows = re.findall(r"(?m)^\| `(\w+)` \| .+ \| `(.+)` \|$", (ROOT / "docs/tables.md").read_text())
    datasets = (each for pipeline in PIPELINES for each in pipeline.datasets if each.is_public)
    assert dict(rows) == {table.name: ", ".join(table.schema.names) for table in datasets}


def test_every_table_declares_the_columns_that_name_a_visitor():
    tables = {
        each for pipeline in PIPELINES for each in pipeline.datasets if isinstance(each, Table)
    }
    for table in tables:
        names = set(table.schema.names)
        assert names & {"user_id", "trip_id"} <= set(table.visitor_columns) <= names
