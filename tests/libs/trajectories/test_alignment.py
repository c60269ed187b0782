import re
import tomllib
from datetime import date

import numpy as np
import pytest
import shapely

from footfall.reading.plan import Plan
from footfall.reading.transform import Transform, Transforms
from footfall.simulate.day import CLOCK, Crowd, simulate_day
from footfall.simulate.mall import build_mall
from footfall.simulate.plan import shops_table
from footfall.simulate.positioning import SYSTEMS
from footfall.trajectories.alignment import describe_misfit
from footfall.trajectories.detection import measure_tracks
from footfall.trajectories.settings import CleaningSettings
from footfall.trajectories.units import shop_areas
from support.points import UTC_CLOCK, join, plan, points, stand

MALL = build_mall("small", 31)
UNITS = shops_table(MALL)
POINTS = simulate_day(MALL, date(2018, 1, 3), Crowd(150), 31, SYSTEMS["ble"]).points


def moved(table, transform):
    return Plan(UNITS, None, transforms=Transforms(points=transform)).points_in_metres(table)


def misfit(table, units=UNITS, transforms=None, clock=CLOCK):
    site = Plan(units, None, transforms=transforms or Transforms())
    tracks, _ = measure_tracks(site.points_in_metres(table), clock, CleaningSettings())
    return describe_misfit(tracks, shop_areas(units), site)


def advised(message):
    lines = re.findall(r"input\.transform\.(\w+ = {.*?})", message)
    return Transforms(**tomllib.loads("\n".join(lines)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "word"),
    [
        (Transform(offset_m=(7, -5)), "shifted"),
        (Transform(offset_m=(-300, 40)), "shifted"),
        (Transform(mirror="y", offset_m=(0, 2 * 4_390_400)), "mirrored in y"),
        (Transform(scale=1 / 0.3048), "their unit were feet"),
        (Transform(scale=0.3048), "its unit were feet"),
        (Transform(scale=7.3, mirror="x"), "scaled and mirrored in x"),
    ],
)
def test_the_named_setting_puts_the_points_back(fault, word):
    wrong = moved(POINTS, fault)
    message = misfit(wrong)
    assert word in message
    fix = advised(message)
    places, true = (np.column_stack([of["x"], of["y"]]) for of in (wrong, POINTS))
    errors_m = np.hypot(*(fix.points.apply(places) - fix.shops.apply(true)).T) / fix.shops.scale
    assert np.median(errors_m) < 2


def test_the_advice_includes_what_is_set_already():
    already = Transforms(points=Transform(scale=0.5))
    wrong = moved(POINTS, Transform(scale=2, offset_m=(20, 0)))
    fix = advised(misfit(wrong, transforms=already)).points
    assert (fix.scale, fix.offset_m) == (0.5, pytest.approx((-10, 0), abs=1))


@pytest.mark.parametrize("shown", [slice(None), slice(0, 3), slice(0, 30), slice(0, None, 4)])
def test_points_that_fit_are_left_alone_even_if_the_plan_shows_few_shops(shown):
    assert misfit(POINTS, UNITS.take(np.arange(len(UNITS))[shown])) == ""


def test_on_a_symmetric_plan_a_plain_mirror_is_preferred_to_a_shift():
    corners = [(x, y) for x in (0, 12, 24) for y in (0, 20)]
    units = plan(*((f"s{x}-{y}", 1, shapely.box(x, y, x + 12, y + 12)) for x, y in corners))
    random, tracks = np.random.default_rng(0), []
    for number, corner in enumerate(corners * 10):
        x, y = (corner + random.uniform(0.5, 11.5, (60, 2))).T
        tracks.append(points(20 * np.arange(60), x, -y, user=f"u{number}"))
    assert advised(misfit(join(*tracks), units, clock=UTC_CLOCK)).points == Transform(mirror="y")


def test_a_few_visitors_prove_a_mirror_but_no_shift():
    units = plan(("a", 1, shapely.box(0, 0, 20, 16)), ("b", 1, shapely.box(0, 24, 20, 40)))

    def of_two_at(*ys):
        tracks = (stand(0, 900, x=10, y=y, user=f"u{y}") for y in ys)
        return misfit(join(*tracks), units, clock=UTC_CLOCK)

    assert advised(of_two_at(-8, -30)).points == Transform(mirror="y")
    assert of_two_at(19, 21) == ""


def test_a_few_visitors_prove_a_plan_in_feet():
    units = plan(*((f"s{x}", 1, shapely.box(x, 0, x + 66, 52)) for x in (0, 66, 132)))

    def of_three_at(*xs):
        return misfit(
            join(*(stand(0, 900, x=x, y=8, user=f"u{x}") for x in xs)), units, None, UTC_CLOCK
        )

    assert advised(of_three_at(10, 30, 50)).shops.scale == pytest.approx(0.3048)
    assert of_three_at(10, 90, 150) == of_three_at(5, 10, 30) == ""
