"""Plans as GIS tools, CAD, OpenStreetMap and IMDF give them."""

import json
import math
import struct
import zipfile
from datetime import date

import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

from footfall.errors import FootfallError
from footfall.reading.floors import parse_floors
from footfall.reading.plan import read_plan
from footfall.reading.plan_fit import check_fit
from footfall.reading.settings import ReadingSettings

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")

LEFT, RIGHT, BOTH = shapely.box(0, 0, 10, 10), shapely.box(10, 0, 20, 10), shapely.box(0, 0, 20, 10)


def feature(feature_id, shape, **properties):
    geometry = shape and shape.__geo_interface__
    return {"type": "Feature", "id": feature_id, "geometry": geometry, "properties": properties}


def collection(*features):
    return json.dumps({"type": "FeatureCollection", "features": features})


def plan_of(path, **settings):
    return read_plan(path, ReadingSettings(**settings))


def from_geojson(folder, *features, **settings):
    (folder / "shops.geojson").write_text(collection(*features))
    return plan_of(folder / "shops.geojson", **settings)


def from_csv(folder, **columns):
    arrow_csv.write_csv(pa.table(columns), folder / "shops.csv")
    return plan_of(folder / "shops.csv")


def from_layers(folder, layers, **settings):
    path = folder / "plan.gpkg"
    for name, (shape, columns) in {} if path.exists() else layers.items():
        rows = pa.Table.from_pylist([columns | {"outline": getattr(shape, "wkb", shape)}])
        options = {"geometry_name": "outline", "geometry_type": "Unknown", "SPATIAL_INDEX": "NO"}
        pyogrio.write_arrow(rows, path, layer=name, **options)
    return plan_of(path, **settings)


def rows(plan, *names):
    areas = shapely.area(shapely.from_wkb(plan.shops["geometry"].to_numpy())).tolist()
    shops = plan.shops.append_column("area", [areas])
    return [tuple(row.values()) for row in shops.select(names).to_pylist()]


def points(floors):
    return pa.table(
        {
            "x": [5.0] * 20,
            "y": [5.0] * 20,
            "floor": pa.array(floors * (20 // len(floors)), pa.int16()),
        }
    )


def test_geojson_properties_keep_their_meaning(tmp_path):
    plan = from_geojson(
        tmp_path,
        feature(1, LEFT, shop_id="03-01-05", floor=[1, 2], category=["food"], name={"en": "Tea"}),
        feature(2, RIGHT, shop_id="03-01-06", floor=1, category="toys"),
    )
    assert rows(plan, "shop_id", "floor", "category", "name") == [
        ("03-01-05", 1, "food", "Tea"),
        ("03-01-05", 2, "food", "Tea"),
        ("03-01-06", 1, "toys", None),
    ]


def test_parquet_may_have_lists_too(tmp_path):
    columns = {"shop_id": ["a"], "floor": [[1, 2]], "category": [["food", "tea"]]}
    pq.write_table(pa.table(columns), tmp_path / "shops.parquet")
    assert rows(plan_of(tmp_path), *columns) == [("a", 1, "food;tea"), ("a", 2, "food;tea")]


def test_no_feature_or_outline_is_lost_without_a_word(tmp_path):
    odd, faulty = feature("a", LEFT) | {"type": "feature"}, feature("b", RIGHT)
    faulty["geometry"]["coordinates"] = [[["ten", 0]]]
    plan = from_geojson(tmp_path, odd, faulty)
    assert (rows(plan, "shop_id", "area"), plan.rejects.num_rows) == ([("a", 100)], 1)


@pytest.mark.parametrize(
    ("label", "floors"),
    [
        ("1;2", [1, 2]),
        ("1, 3", [1, 3]),
        ("F1-F3", [1, 2, 3]),
        ("-2--1", [-2, -1]),
        ("G/1", [0, 1]),
        ("0;0.5", [0]),
        ("1,0", [1]),
        ("2nd floor", [2]),
        ("B2F", [-2]),
    ],
)
def test_a_shop_has_a_row_for_each_of_its_floors(tmp_path, label, floors):
    assert from_csv(tmp_path, shop_id=["a"], floor=[label]).shops["floor"].to_pylist() == floors


def test_a_bad_optional_value_costs_only_itself(tmp_path, caplog):
    columns = {"price": ["20-40", "5 €"], "valid_to": ["open", "46095"], "name": ["NULL", "B\xa0C"]}
    plan = from_csv(tmp_path, shop_id=[*"ab"], lon=[0, 9.5], lat=[0, 50.5], **columns)
    assert rows(plan, *columns, "longitude") == [
        (None, None, None, None),
        (5, date(2026, 3, 14), "B C", 9.5),
    ]
    assert "price is not a number, such as '20-40'" in caplog.text


def test_other_spellings_of_outlines(tmp_path):
    outlines = [
        "CURVEPOLYGON (CIRCULARSTRING (0 0, 10 0, 0 0))",
        "SRID=3857;" + LEFT.wkt,
        LEFT.wkb_hex,
        shapely.to_geojson(LEFT),
        LEFT.boundary.wkt,
        "MULTILINESTRING ((0 0, 10 0, 10 10), (10 10, 0 10, 0 0))",
        "\\x" + LEFT.wkb_hex,
    ]
    plan = from_csv(tmp_path, shop_id=[*"abcdefg"], geometry=outlines)
    assert rows(plan, "area") == [(pytest.approx(25 * math.pi, rel=0.01),)] + [(100,)] * 6


def test_layers_may_differ_in_types_and_have_curves_or_their_floor_in_their_name(tmp_path):
    circle = struct.pack("<BIIBII6d", 1, 10, 1, 1, 8, 3, 0, 0, 10, 0, 0, 0)
    layers = {
        "upper": (LEFT, {"shop_id": 1, "floor": "F2"}),
        "lower": (circle, {"shop_id": "b", "floor": 1}),
        "shops_B1": (LEFT, {"shop_id": "c"}),
        "walls": (BOTH, {"id": 7}),
    }
    assert rows(from_layers(tmp_path, layers), "shop_id", "floor", "area") == [
        ("1", 2, 100),
        ("b", 1, pytest.approx(25 * math.pi, rel=0.01)),
        ("c", -1, 100),
    ]


def test_layers_of_other_things_are_left_out_or_asked_about(tmp_path):
    shapes = {"shops": LEFT, "fire_zones": BOTH, "phase_two": BOTH}
    layers = {name: (shape, {"shop_id": name, "floor": 1}) for name, shape in shapes.items()}
    with pytest.raises(FootfallError, match=r"'shops' and 'phase_two'.*input\.shop_layers"):
        from_layers(tmp_path, layers)
    assert rows(from_layers(tmp_path, layers, shop_layers=["shops"]), "shop_id") == [("shops",)]
    with pytest.raises(FootfallError, match="did you mean 'shops'"):
        from_layers(tmp_path, layers, shop_layers=["shop"])


def test_an_openstreetmap_export_needs_no_settings(tmp_path):
    features = [
        feature("way/1", BOTH, indoor="level", level="0"),
        feature("way/2", LEFT, indoor="room", amenity="cafe", level="0", repeat_on="1"),
        feature("way/3", RIGHT, indoor="room", level="0"),
        feature("node/4", RIGHT.centroid, shop="books", level="0"),
        feature("way/5", RIGHT, indoor="room", amenity="toilets", level="1"),
        feature("node/6", LEFT.centroid, door="yes", level="0"),
        feature("way/7", BOTH, building="retail", shop="mall"),
    ]
    for each in features:
        each["properties"]["@id"] = each["id"]
    assert rows(
        from_geojson(tmp_path, *features), "shop_id", "floor", "kind", "category", "area"
    ) == [
        ("node/4", 0, "shop", "books", 100),
        ("way/1", 0, "public", None, 200),
        ("way/2", 0, "shop", "cafe", 100),
        ("way/2", 1, "shop", "cafe", 100),
        ("way/5", 1, "public", None, 100),
    ]


@pytest.mark.parametrize("is_zipped", [True, False])
def test_imdf(tmp_path, is_zipped):
    def occupant(name, anchor_id, **more):
        return feature(name, None, name={"en": name.title()}, anchor_id=anchor_id, **more)

    units = {"room": (BOTH, "room"), "hall": (LEFT, "walkway"), "empty": (RIGHT, "room")}
    files = {
        "venue": [feature("v", BOTH, category="shoppingcenter")],
        "level": [feature("l", BOTH, ordinal=-1, short_name={"en": "LG"})],
        "unit": [
            feature(n, s, category=category, level_id="l") for n, (s, category) in units.items()
        ],
        "anchor": [feature(x, shapely.Point(x, 5), unit_id="room") for x in (2, 10)],
        "occupant": [
            occupant("old", 2, validity={"start": None, "end": "2020-12-31T00:00:00Z"}),
            occupant("soup", 2, validity={"start": "2021-01-01T00:00:00Z", "end": None}),
            occupant("tea", 10, validity={"start": "2021-01-01T00:00:00Z", "end": None}),
            occupant("unplaced", None),
        ],
    }
    (tmp_path / "venue").mkdir()
    with zipfile.ZipFile(tmp_path / "venue.zip", "w") as archive:
        for name, features in files.items():
            (tmp_path / f"venue/{name}.geojson").write_text(collection(*features))
            archive.writestr(f"venue/{name}.geojson", collection(*features))
    plan = plan_of(tmp_path / ("venue.zip" if is_zipped else "venue"))
    assert rows(plan, "shop_id", "name", "kind", "floor", "area", "valid_to") == [
        ("empty", None, "public", -1, 100, None),
        ("hall", None, "public", -1, 100, None),
        ("old", "Old", "shop", -1, 200, date(2020, 12, 31)),
        ("soup", "Soup", "shop", -1, 60, None),
        ("tea", "Tea", "shop", -1, 140, None),
    ]


@pytest.mark.parametrize(
    ("of_shops", "of_points", "floor"), [(None, None, 0), (None, 3, 0), (2, None, 2)]
)
def test_on_one_floor_either_side_may_leave_it_out(tmp_path, of_shops, of_points, floor):
    plan = from_csv(tmp_path, shop_id=[*"ab"], floor=[of_shops, None], wkt=[LEFT.wkt, RIGHT.wkt])
    check_fit(points([of_points]), plan)
    assert plan.drawn["floor"].to_pylist() == [floor] * 2
    assert set(plan.points_in_metres(points([of_points]))["floor"].to_pylist()) == {floor}


def test_on_several_floors_neither_may(tmp_path):
    with pytest.raises(FootfallError, match=r"input\.columns\.shops"):
        check_fit(points([1, 2]), from_csv(tmp_path, shop_id=["a"], wkt=[LEFT.wkt]))
    stacked = {"shop_id": [*"ab"], "wkt": [LEFT.wkt] * 2}
    with pytest.raises(FootfallError, match=r"input\.columns\.points"):
        check_fit(points([None]), from_csv(tmp_path, **stacked, floor=[1, 2]))
    assert from_csv(tmp_path, **stacked, etage=[1, 2]).drawn.num_rows == 0


def test_floors_may_be_ids_that_points_and_plan_share(tmp_path):
    ids = ["739764660256899136", "g_64351", "Campus>Mall>Upper"]
    plan = from_csv(tmp_path, shop_id=[*"abc"], floor=ids, wkt=[LEFT.wkt] * 3)
    floors = [parse_floors(pa.array([each]), {})[0].as_py() for each in (int(ids[0]), *ids[1:])]
    assert (plan.drawn["floor"].to_pylist(), len(set(floors))) == (floors, 3)
    with pytest.raises(FootfallError, match=r"\[an id, an id, an id\].*input\.floors\.points"):
        check_fit(points([1]), plan)
    assert parse_floors(pa.array(ids), {"G_64351": 1}).to_pylist() == [None, 1, None]


def test_a_point_at_the_origin_has_no_place_wherever_the_points_are_moved(tmp_path):
    plan = from_geojson(tmp_path, feature(1, LEFT), transform={"points": {"offset_m": [1, 1]}})
    given = pa.table({"x": [0.0, 0.0], "y": [0.0, 2.0], "floor": [1, 1]})
    assert plan.points_in_metres(given)["x"].to_pylist() == [None, 1]


def test_a_shop_may_be_called_na_and_keeps_its_place_despite_odd_values(tmp_path):
    names, days = ["NA", "None", "Nil"], [date(2026, 1, 1)] * 3
    columns = {"shop_id": names, "name": names, "price": days, "valid_from": days}
    pq.write_table(pa.table(columns | {"valid_to": [date(1900, 1, 1)] * 3}), tmp_path / "a.parquet")
    found = rows(plan_of(tmp_path), "shop_id", "name", "price", "valid_to")
    assert found == [(name, name, None, None) for name in sorted(names)]


@pytest.mark.parametrize(
    "geometry",
    ["GEOMETRYCOLLECTION (CURVEPOLYGON ((0 0, 1 0, 1 1, 0 0)))", [[{"x": 0.0, "y": 0.0}]]],
)
def test_a_geometry_that_no_library_takes_is_refused(tmp_path, geometry):
    pq.write_table(pa.table({"shop_id": ["a"], "geometry": [geometry]}), tmp_path / "a.parquet")
    with pytest.raises(FootfallError, match="Save it as"):
        plan_of(tmp_path)


@pytest.mark.parametrize("names", [("shops", "seating"), ("plan", "fire_zones")])
def test_a_layer_of_unknown_use_beside_another_is_asked_about(tmp_path, names):
    shapes = zip(names, (LEFT, RIGHT), strict=True)
    with pytest.raises(FootfallError, match=r"input\.shop_layers"):
        from_layers(tmp_path, {name: (s, {"shop_id": name, "floor": 1}) for name, s in shapes})


def test_openstreetmap_as_gdal_converts_it(tmp_path):
    tags = {"osm_id": "", "osm_way_id": "7", "amenity": "internet_cafe"}
    tags["other_tags"] = '"indoor"=>"room","level"=>"2"'
    plan = from_layers(tmp_path, {"multipolygons": (LEFT, tags)})
    assert rows(plan, "shop_id", "floor", "kind") == [("7", 2, "shop")]


def test_openstreetmap_areas_are_the_rooms_of_a_map_that_has_no_others(tmp_path):
    plan = from_geojson(tmp_path, feature("way/1", LEFT, indoor="area", level="1"))
    assert rows(plan, "kind") == [("room",)]
