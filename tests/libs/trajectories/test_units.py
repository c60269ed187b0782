import pytest
import shapely
from shapely import box

from footfall.reading.plan import read_plan
from footfall.reading.settings import ReadingSettings
from footfall.trajectories.units import public_reasons, shop_areas
from support.points import finder_of, measured, plan, stand

ROWS = [(f"s{x}-{y}", 1, box(x, y, x + 20, y + 16)) for x in (0, 20, 40) for y in (0, 24)]


def public(units):
    return [
        i for i, why in zip(units["shop_id"].to_pylist(), public_reasons(units), strict=True) if why
    ]


def areas(units):
    shops = shop_areas(units)
    outlines = shapely.from_wkb(shops["geometry"].to_numpy())
    return dict(zip(shops["shop_id"].to_pylist(), shapely.area(outlines), strict=True))


@pytest.mark.parametrize("column", ["name", "category", "kind"])
@pytest.mark.parametrize(
    "label",
    [
        "Corridor 2 East",
        "STAIRS",
        "Men's Toilets",
        "restroom.female",
        "WC-3",
        "lift lobby",
        "卫生间",
    ],
)
def test_a_label_says_that_a_unit_is_public(column, label):
    assert public(plan(*ROWS, **{column: {"s0-0": label}})) == ["s0-0"]


@pytest.mark.parametrize(
    "name", ["The Corridor Café", "Next Level", "Toiletries", "Footlocker", "Public", "M"]
)
def test_a_shop_may_have_such_a_word_in_its_name(name):
    assert public(plan(*ROWS, name={"s0-0": name})) == []


def test_the_id_counts_only_without_a_name_and_the_name_only_without_a_category():
    units = [
        (name, 1, box(9 * at, 0, 9 * at + 5, 5)) for at, name in enumerate(["wc_1", "wc_2", "x"])
    ]
    labels = {"name": {"wc_2": "Zara", "x": "Atrium"}, "category": {"x": "food"}}
    assert public(plan(*units, **labels)) == ["wc_1"]


@pytest.mark.parametrize("prefix", ["level1-", "Floor 2 Room ", "Concourse B"])
def test_ids_that_are_addresses_are_no_labels(prefix):
    assert public(plan(*((f"{prefix}{n}", *unit[1:]) for n, unit in enumerate(ROWS)))) == []


def test_outlines_wings_and_corridors_are_known_by_their_shape():
    shapes = {"all": box(-50, -50, 150, 150), "wing": box(0, 0, 40, 16), "c": box(0, 16, 60, 24)}
    units = plan(*ROWS, *((name, 1, outline) for name, outline in shapes.items()))
    assert public(units) == ["all", "wing", "c"]
    assert areas(units) == {shop_id: 320 for shop_id, _, _ in ROWS}


def test_a_store_with_concessions_or_over_other_shops_is_a_shop_and_so_is_one_of_that_kind():
    kiosks = [(f"k{x}", 1, box(x, 50, x + 5, 55)) for x in (5, 15, 25)]
    stores = ("store", 1, box(0, 40, 40, 80)), ("cinema", 2, box(0, 0, 60, 40))
    assert public(plan(*ROWS, *kiosks, *stores)) == []
    assert public(plan(*ROWS, ("hall", 1, box(0, 0, 60, 40)), kind={"hall": "Shop"})) == []


def test_the_smallest_unit_has_a_place_and_of_equal_ones_the_least_id():
    inner = ("z", 1, box(2, 2, 6, 6)), ("toilet", 1, box(10, 2, 12, 4))
    twins = ("t2", 1, box(30, 0, 35, 5)), ("t1", 1, box(30, 0, 35, 5))
    units = plan(("a", 1, box(0, 0, 20, 16)), *inner, *twins)
    assert areas(units) == {"a": 320 - 16 - 4, "t1": 25, "z": 16}


@pytest.mark.parametrize("method", ["plan", "stays"])
def test_neither_method_visits_the_outline(method):
    finder = finder_of(plan(*ROWS, ("L1", 1, box(0, 0, 60, 40))), visits={"method": method})
    for y, expected in ((8, ["s0-0"]), (20, [])):
        track = stand(0, 900, x=10, y=y)
        assert finder.find_visits(track, measured(track))["shop_id"].to_pylist() == expected


def test_a_real_plan_keeps_all_its_shops_even_without_their_names(public_data):
    shops = read_plan(public_data / "xixi/floorplan.geojson", ReadingSettings()).shops
    unnamed = shops.drop_columns("name").append_column("name", shops["category"])
    assert public(shops) == public(unnamed) == []
