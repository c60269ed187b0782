"""Each table may have an age of its own."""

from dataclasses import replace

import pandas as pd
import pytest

from footfall_jobs.pipelines.models import models_of
from support.sites import Site, day, payments_of, visits_of

pytestmark = pytest.mark.slow

SHOPS = pd.DataFrame(
    {"shop_id": ["a"], "floor": 1, "geometry": "POLYGON ((0 0, 20 0, 20 20, 0 20, 0 0))"}
)


def points_of(number, visitors=3):
    times = pd.Timestamp(day(number)) + pd.to_timedelta(range(43_200, 43_800, 10), "s")
    tracks = (pd.DataFrame({"user_id": f"v{n}", "time": times}) for n in range(visitors))
    return pd.concat(tracks).assign(x=10, y=10, floor=1)


def night(site):
    """Without training."""
    model, pipeline = models_of(site.settings)[0]
    stages = pipeline.stages[: pipeline.stages.index(model.training_stages[0])]
    return site.run(pipelines=[replace(pipeline, stages=(*stages, pipeline.stages[-1]))])


def first_days(site, *tables):
    firsts = min(site.state.ledger.days), *(min(site.written_at(table)) for table in tables)
    return [(first - day(0)).days for first in firsts]


def test_points_go_first_then_visits_and_aggregates_never(tmp_path):
    ages = 'keep_days = 1, tables = {points = 2, visits = 4, shop_traffic = "forever"}'
    site = Site(tmp_path, 'points = "points"\nshops = "shops.csv"', f"retention = {{{ages}}}")
    site.deliver(SHOPS, "shops.csv")
    for number in range(7):
        site.deliver(points_of(number), f"points/{number}.csv")
        if number > 4:
            night(site)
    assert first_days(site, "stays", "trip_starts", "visits", "shop_traffic") == [5, 3, 3, 3, 0]
    assert site.window.days == [day(number) for number in range(3, 7)]
    assert night(site) == []

    # A few late points mustn't take the place of a day whose own have gone.
    before = site.table("shop_traffic")
    site.deliver(pd.concat(points_of(number, 1) for number in (1, 4)), "points/late.csv")
    night(site)
    pd.testing.assert_frame_equal(site.table("shop_traffic"), before)
    site.deliver(points_of(0, visitors=4), "points/0.csv")
    night(site)
    assert first_days(site, "visits") == [5, 3]
    assert f"the points of {day(3)}, {day(4)}," in site.command("erase", "v0").output
    assert site.table("shop_traffic")["visitors"].tolist() == [4, 3, 3, 2, 2, 2, 2]


def test_erasing_a_whole_file_of_one_visitor_redoes_no_day(tmp_path):
    site = Site(tmp_path, 'points = "points"\nshops = "shops.csv"\nvisitor_per_file = true')
    site.deliver(SHOPS, "shops.csv")
    for name in ("025ac4109eb1", "025AC4109EB1", "other"):
        site.deliver(points_of(0, 1).drop(columns="user_id"), f"points/{name}.csv")
    site.run("visits")
    assert len(site.state.ledger.files) == 3
    site.command("erase", "other")
    assert "stays" not in site.run("visits")
    assert len(site.table()) == 1


def test_each_input_expires_its_own_rejects(tmp_path):
    ages = "retention.tables = {visits = 1, payments = 9}"
    site = Site(tmp_path, 'visits = "visits"\npayments = "payments"', ages)
    site.deliver_days(range(2), trips=5)
    with site.deliver(payments_of(0), "payments/0.csv").open("a") as file:
        file.write("unreadable\n")
    site.run("payments")
    night(site)
    assert (first_days(site, "visits"), len(site.table("rejects"))) == ([1, 1], 1)


@pytest.mark.parametrize("retention", ["keep_days = 1", "tables.visits = 5"])
@pytest.mark.parametrize(("number", "trips"), [(200, 50), (9, 50), (6, 1)])
def test_a_misdated_file_expires_nothing(tmp_path, retention, number, trips):
    site = Site(tmp_path, settings=f"window = {{days = 5, min_rows = 0}}\nretention.{retention}")
    site.deliver_days(range(4), trips=50)
    site.deliver(visits_of(number, trips), "visits/misdated.csv")
    night(site)
    assert first_days(site, "visits") == [0, 0]


def test_no_training_outlives_the_visits_that_it_holds(tmp_path):
    site = Site(tmp_path, settings="retention.tables.visits = 2")
    for numbers in ([0, 1], [2]):
        site.deliver_days(numbers, trips=40)
        site.run()
    assert site.command("audit", visits_of(0)["user_id"][0]).exit_code == 0
    assert first_days(site, "visits", "shop_traffic") == [1, 1, 0]
    assert site.run() == []


@pytest.mark.parametrize(
    ("ages", "said"),
    [("vists = 9", "did you mean 'visits'"), ("shop_flows = 9", "made again from visits")],
)
def test_ages_that_cant_hold_stop_the_run_before_it_begins(tmp_path, ages, said):
    site = Site(tmp_path, settings=f"retention.tables = {{{ages}}}")
    assert said in site.command("run", "all").output
