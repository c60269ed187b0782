import json
import select
import socket
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

from footfall.errors import FootfallError
from footfall.reading.plan import read_plan
from footfall.reading.plan_fit import check_fit, check_scale
from footfall.reading.settings import ReadingSettings

SQUARES = [shapely.box(0, 0, 6, 6), shapely.box(10, 0, 16, 6)]
TABLE = pa.table({"Shop ID": ["007", "8"], "Floor ID": ["B1", "F2"], "Name": ["茶", "=1"]})
DRAWN = TABLE.append_column("geometry", [shapely.to_wkb(SQUARES)])


def geojson(path, shapes, floors=(1, 2), **settings):
    features = [
        {
            "type": "Feature",
            "properties": {"shop_id": n, "floor": floor},
            "geometry": shape.__geo_interface__,
        }
        for n, (shape, floor) in enumerate(zip(shapes, floors, strict=False))
    ]
    path = path / "shops.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return read_plan(path, ReadingSettings(**settings))


def areas(plan):
    return shapely.area(shapely.from_wkb(plan.shops["geometry"].to_numpy())).tolist()


def points(x, y, floors=(1, 2)):
    return pa.table(
        {"x": np.full(40, float(x)), "y": np.full(40, float(y)), "floor": np.resize(floors, 40)}
    )


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "shp", "parquet", "csv"])
def test_every_format_gives_the_same_plan(tmp_path, suffix):
    path = tmp_path / f"shops.{suffix}"
    if suffix == "parquet":
        pq.write_table(DRAWN, path)
    elif suffix == "csv":
        TABLE.to_pandas().assign(WKT=shapely.to_wkt(SQUARES)).to_csv(path)
    else:
        pyogrio.write_arrow(DRAWN, path, geometry_name="geometry", geometry_type="Polygon")
    plan = read_plan(path, ReadingSettings())
    assert plan.shops.select(["shop_id", "floor", "name", "x"]).to_pydict() == {
        "shop_id": ["007", "8"],
        "floor": [-1, 2],
        "name": ["茶", "=1"],
        "x": [3, 13],
    }
    assert (areas(plan), plan.projection) == ([36, 36], None)


def test_a_shop_list_as_xlsx_with_a_title(tmp_path):
    cells = pa.table({"Shops": [None, "shop_id", "007"], "2027": [None, "Valid to", "2027/1/31"]})
    pyogrio.write_arrow(cells, tmp_path / "shops.xlsx")
    shops = read_plan(tmp_path / "shops.xlsx", ReadingSettings()).shops
    assert shops.select(["shop_id", "valid_to"]).to_pylist() == [
        {"shop_id": "007", "valid_to": date(2027, 1, 31)}
    ]


def test_a_row_of_totals_is_no_shop(tmp_path):
    (tmp_path / "shops.csv").write_text("shop_id,price\na,1\nb,2\nTotal,3\n")
    plan = read_plan(tmp_path / "shops.csv", ReadingSettings())
    assert (plan.shops["shop_id"].to_pylist(), plan.rejects.num_rows) == (["a", "b"], 1)


def test_a_link_to_a_crs_is_not_followed(tmp_path):
    path = tmp_path / "shops.geojson"
    geojson(tmp_path, SQUARES)
    with socket.create_server(("127.0.0.1", 0)) as server:
        link = {"href": f"http://127.0.0.1:{server.getsockname()[1]}/", "type": "ogcwkt"}
        crs = {"crs": {"type": "link", "properties": link}}
        path.write_text(json.dumps(json.loads(path.read_text()) | crs))
        assert areas(read_plan(path, ReadingSettings())) == [36, 36]
        assert select.select([server], [], [], 0)[0] == []


def test_floors_may_mix_numbers_and_labels(tmp_path):
    assert geojson(tmp_path, SQUARES, [1, "B1"]).shops["floor"].to_pylist() == [1, -1]


def test_holes_multipolygons_and_self_intersections_keep_their_area(tmp_path):
    shapes = [
        SQUARES[0].difference(shapely.box(2, 2, 4, 4)),
        shapely.MultiPolygon(SQUARES),
        shapely.Polygon([(0, 0), (4, 4), (4, 0), (0, 4)]),
    ]
    assert areas(geojson(tmp_path, shapes, [1, 1, 1])) == [32, 72, 8]


def test_degrees_are_told_from_small_metres_by_the_size_of_the_shops(tmp_path):
    plan = geojson(tmp_path, [shapely.box(10.0, 60.0, 10.0002, 60.0001)])
    assert areas(plan) == [pytest.approx(11.12**2, rel=0.01)]
    centre = plan.points_in_metres(points(10.0001, 60.00005))
    assert centre["x"][0].as_py() == pytest.approx(plan.shops["x"][0].as_py())
    assert areas(geojson(tmp_path, [shapely.box(10, 60, 16, 66)])) == [36]


def test_latitude_first_is_refused(tmp_path):
    with pytest.raises(FootfallError, match=r"shops\.geojson.*Swap the axes"):
        geojson(tmp_path, [shapely.box(30.0, 120.0, 30.0001, 120.0001)])


@pytest.mark.parametrize(
    ("misfit", "message"),
    [
        (points(500, 5000), r"swapped.*input\.columns\.points"),
        (points(5_000_000, 500_000), r"as if their unit were millimetres.*scale = 0.001"),
        (points(120.07, 30.29), r"off the floor plan.*input\.coordinates"),
        (points(5000, 500, [0, 1]), r"floors \[0, 1\].*input\.floors\.points"),
        (points(5000, 500, [7]), r"floors \[7\]"),
    ],
)
def test_points_that_do_not_fit_the_plan_name_the_cause(tmp_path, misfit, message):
    plan = geojson(tmp_path, [shapely.box(5000, 500, 5006, 506)] * 2)
    check_fit(points(5010, 490, [1, 2, -3]), plan)
    with pytest.raises(FootfallError, match=message):
        check_fit(misfit, plan)


def test_the_public_plan_in_degrees(public_data):
    plan = read_plan(public_data / "xixi/floorplan.geojson", ReadingSettings())
    assert sorted(plan.shops["floor"].unique().to_pylist()) == [-1, 1, 2, 3, 4]
    assert 30 < np.median(areas(plan)) < 300


def test_a_plan_in_millimetres_is_refused_until_it_is_scaled(tmp_path):
    shapes = shapely.transform(SQUARES, lambda corners: 1000 * corners)
    with pytest.raises(FootfallError, match=r"millimetres.*transform\.shops = { scale = 0.001 }"):
        check_scale(geojson(tmp_path, shapes), ReadingSettings())
    plan = geojson(tmp_path, shapes, transform={"shops": {"scale": 0.001, "mirror": "y"}})
    assert (areas(plan), plan.shops["y"].to_pylist()) == ([36, 36], [-3, -3])
