"""What `check` and `run` make of a site's points and plan."""

import re
from datetime import date

import pandas as pd
import pytest
import shapely

from footfall.errors import FootfallError
from footfall.simulate.day import Crowd, simulate_day
from footfall.simulate.mall import ORIGIN_M, build_mall
from footfall.simulate.plan import shops_table
from footfall.simulate.positioning import SYSTEMS
from footfall.tables import STAYS
from support.sites import Site, visits_of

pytestmark = pytest.mark.slow

MALL = build_mall("tiny", 41)
SCRIPT = "<script>alert(1)</script>"


def points_of(number):
    day = simulate_day(MALL, date(2018, 1, number), Crowd(80), 41, SYSTEMS["ble"])
    rows = day.points.to_pandas()
    return rows.assign(x=rows["x"] - ORIGIN_M[0], y=rows["y"] - ORIGIN_M[1])


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, 'points = "points"\nshops = "shops.csv"')
    shops = shops_table(MALL).to_pandas()
    outlines = shapely.transform(shapely.from_wkb(shops["geometry"]), lambda at: at - ORIGIN_M)
    others = pd.DataFrame({"shop_id": ["empty", "L1"], "floor": 1, "name": [SCRIPT, None]})
    others["wkt"] = [shapely.box(70, 70, 75, 75).wkt, shapely.box(-80, -80, 80, 80).wkt]
    shops = shops[["shop_id", "floor", "name"]].assign(wkt=shapely.to_wkt(outlines))
    site.deliver(pd.concat([shops, others]), "shops.csv")
    site.deliver(points_of(1), "points/1.csv")
    return site


def check(site):
    page = site.folder / "out" / "check.html"
    result = site.command("check", "--html", page)
    return result.exit_code, result.output, page.read_text()


def test_the_page_shows_the_set_up_and_no_visitor(site):
    status, output, page = check(site)
    assert status == 0
    assert re.search(r"a fix every 5 s, an error of 2\.\d m", output)
    assert "not taken as shops: L1" in output
    for text in ("looks right", "Floor 2", "Off the plan", "7 to 15", "an outline around"):
        assert text in page
    assert "<dt>&lt;script&gt;alert(1)&lt;/script&gt;</dt><dd>no visit" in page
    assert not re.search("<script|https?:|" + "|".join(set(points_of(1)["user_id"])), page)
    assert 'class="shade0" d="M' in page
    assert not (site.folder / "var").exists()


def test_four_visitors_leave_no_mark_on_the_map(site):
    rows = points_of(1)
    site.deliver(rows[rows["user_id"].isin(rows["user_id"].unique()[:4])], "points/1.csv")
    assert not re.search(r'class="shade\d" d="M', check(site)[2])


@pytest.mark.parametrize("shift_m", [9, 5000])
def test_a_misfit_stops_check_and_run_until_the_named_setting_is_made(site, shift_m):
    site.deliver(points_of(1).assign(x=lambda rows: rows["x"] + shift_m), "points/1.csv")
    status, output, page = check(site)
    assert status == 1
    assert "needs a change" in page
    with pytest.raises(FootfallError, match="much better shifted"):
        site.run("visits")
    setting = re.search(r"input\.(transform\.points = {.*?})", output)[1]
    site.path.write_text(site.path.read_text().replace("[input]", f"[input]\n{setting}"))
    assert check(site)[0] == 0
    site.run("visits")
    assert len(site.table()) > 400


def test_one_shifted_day_is_left_out_and_the_check_can_be_turned_off(site):
    site.deliver(points_of(2), "points/2.csv")
    site.run("window")
    site.deliver(points_of(3).assign(y=lambda rows: rows["y"] + 9), "points/3.csv")
    site.run("window")
    (event,) = site.events()
    assert (event["event"], event["day"]) == ("day_left_out", "2018-01-03")
    assert "input.transform.points" in event["text"]
    site.configure("quality.check_alignment = false")
    site.run("window")
    assert site.window.left_out == {}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("cleaning.min_points = 100_000", "Check cleaning.min_points"),
        ('hours = {opens = "23:00", closes = "23:30"}', "Check timezone and [hours]"),
        ("stays.window_s = 20_000", "Lower stays.window_s"),
    ],
)
def test_check_fails_where_a_run_would_find_no_visit(site, settings, cause):
    site.configure(settings)
    status, output, page = check(site)
    assert (status, cause in output, cause in page) == (1, True, True)
    assert "reads correctly" not in output


def test_check_fails_where_the_plan_is_of_other_days(site):
    site.deliver(
        pd.read_csv(site.folder / "shops.csv").assign(valid_from="2030-01-01"), "shops.csv"
    )
    status, output, _ = check(site)
    assert (status, "no unit of the plan is a shop on the days" in output) == (1, True)
    site.run("visits")
    assert site.table().empty


def test_check_fails_where_no_trip_has_a_second_shop(tmp_path):
    site = Site(tmp_path)
    site.deliver(visits_of(0).drop_duplicates("user_id"), "visits/0.csv")
    status, output, _ = check(site)
    assert (status, "No trip in the sample visits two shops" in output) == (1, True)


def test_a_site_that_tuned_stays_keeps_its_method_and_is_told(site):
    def shortest_s():
        site.run("visits")
        stays = site.table("stays")
        assert list(stays.columns) == [*STAYS.names, "date"]
        return (stays["left_at"] - stays["arrived_at"]).min().total_seconds()

    assert shortest_s() < 120
    site.configure("stays.window_s = 300")
    assert shortest_s() >= 300
    assert "by the paper's method" in check(site)[1]
    site.configure('stays.window_s = 300\nvisits.method = "plan"')
    assert shortest_s() < 120
    assert "[stays] has no effect" in check(site)[1]
