import json

import pyarrow.parquet as pq
import shapely

from footfall.settings import load_settings
from footfall.simulate.site import simulate_site


def test_a_site_is_whole_and_the_same_for_the_same_seed(tmp_path):
    steps = []
    counts = simulate_site(tmp_path / "one", "tiny", 5, lambda *step: steps.append(step))
    simulate_site(tmp_path / "two", "tiny", 5)
    folder = tmp_path / "one"
    for path in folder.rglob("*.*"):
        assert path.read_bytes() == (tmp_path / "two" / path.relative_to(folder)).read_bytes()

    assert load_settings(folder / "footfall.toml").site == "demo"
    assert ("points", 6, 6) in steps
    assert len(pq.read_table(folder / "raw" / "points")) == counts["points"]
    features = json.loads((folder / "raw" / "shops.geojson").read_bytes())["features"]
    tracked = [feature for feature in features if feature["geometry"]]
    assert len(tracked) == 24 < len(features) == counts["shops"]
    assert all(feature["properties"]["longitude"] for feature in features)
    truth = pq.read_table(folder / "truth" / "visits.parquet")
    assert set(truth["shop_id"].to_pylist()) <= {one["properties"]["shop_id"] for one in tracked}

    ground = [
        shapely.geometry.shape(f["geometry"]) for f in tracked if f["properties"]["floor"] == 1
    ]
    assert shapely.union_all(ground).area > 0.999 * shapely.area(ground).sum()
