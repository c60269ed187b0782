"""python -m benchmarks.visits [DATA]: how well each method finds visits, for docs/stays.md."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from footfall.reading import kinds
from footfall.reading.reader import read_table
from footfall.settings import load_settings
from footfall.simulate.day import CLOCK, Crowd, simulate_day
from footfall.simulate.mall import ARCADE, SHOPPING_CENTRE, Layout, build_mall
from footfall.simulate.plan import shops_table
from footfall.simulate.positioning import SYSTEMS
from footfall.simulate.site import LAST_DAY
from footfall.simulate.truth import recovery_of_each, score_recovery
from footfall.tables import VISITS
from footfall.trajectories.calibration import Calibration
from footfall.trajectories.detection import measure_tracks
from footfall.trajectories.finder import VisitFinder
from footfall.trajectories.settings import (
    CleaningSettings,
    MatchingSettings,
    StaySettings,
    VisitSettings,
)
from footfall_jobs.engine.runner import run_target, without_spark
from footfall_jobs.engine.state import PipelineState
from footfall_jobs.pipelines.models import models_of
from footfall_jobs.pipelines.next_shop import datasets

UNTUNED_SEEDS = (101, 102, 103)
CROWD = Crowd(shoppers=1000, strollers=500, passers_by=80_000, staff=3, fixed_devices=2)
LONG_S, BRIEF_S = 420, 90
MINIMUM_LENGTHS_S = (0, 5, 10, 20, 30, 60, 90, 120, 180, 240, 300, 420)
EXAMPLE = Path(__file__).parents[1] / "examples" / "mobilitynet.toml"


def simulated_scores(name: str, layout: Layout, seed: int) -> pd.DataFrame:
    """A row for each method."""
    mall = build_mall("paper", seed, layout)
    points, truth = simulate_day(mall, LAST_DAY, CROWD, seed, SYSTEMS[name])
    how = CleaningSettings(), VisitSettings(), StaySettings(), MatchingSettings()
    finder = VisitFinder(shops_table(mall), CLOCK, *how)
    calibration = measure_tracks(points, CLOCK, finder.cleaning)[1]
    anchor_ids = np.compress(mall.is_anchor, mall.shop_ids)

    def f1(visits: pa.Table) -> float:
        return score_recovery(visits, truth, LONG_S).f1

    def scores(visits: pa.Table) -> dict[str, float]:
        true, found = recovery_of_each(visits, truth), visits.to_pandas()
        true_s, found_s = _lengths_s(true), _lengths_s(found)
        in_anchor = true["shop_id"].isin(anchor_ids)
        dwell = found_s.groupby(found["shop_id"]).sum() / true_s.groupby(true["shop_id"]).sum()
        return {
            "F1": f1(visits),
            "anchor recall": true["is_recovered"][in_anchor & (true_s >= LONG_S)].mean(),
            "recall from 90 s": true["is_recovered"][true_s >= BRIEF_S].mean(),
            "dwell error": (dwell.fillna(0) - 1).abs().median(),
        }

    methods = {
        "plan": finder.find_visits(points, calibration),
        **dict(paper_visits(finder, points, calibration)),
        "point in polygon": max(point_in_polygon(finder, points), key=f1),
    }
    table = pd.DataFrame({method: scores(visits) for method, visits in methods.items()}).T
    table.loc["plan", "measured error"] = calibration.error_m
    return table


def paper_visits(
    finder: VisitFinder, points: pa.Table, calibration: Calibration
) -> Iterator[tuple[str, pa.Table]]:
    """With its defaults, and as Algorithm 1 with the paper's MinPts and no shortest track."""
    finder = replace(finder, visits=VisitSettings(method="stays"))
    yield "stays", finder.find_visits(points, calibration)
    min_points = int(finder.stays.window_s / calibration.interval_s)
    cleaning = finder.cleaning.model_copy(update={"min_points": 1})
    finder = replace(finder, cleaning=cleaning, stays=StaySettings(fixed_min_points=min_points))
    yield "Algorithm 1", finder.find_visits(points, calibration)


def point_in_polygon(finder: VisitFinder, points: pa.Table) -> Iterator[pa.Table]:
    """VISITS for each minimum length: runs of fixes in one shop, joined where a shop repeats.

    It is spared staff, fixed devices and wrong floors, as footfall's cleaning spares the others.
    """
    rows = points.to_pandas().sort_values(["user_id", "time"], ignore_index=True)
    by_visitor = rows.groupby("user_id")
    before, after = (by_visitor["floor"].shift(step) for step in (1, -1))
    hours = by_visitor["time"].transform("max") - by_visitor["time"].transform("min")
    is_flicker = (before == after) & (before != rows["floor"])
    rows = rows[~is_flicker & (hours < pd.Timedelta(hours=finder.cleaning.staff_hours))]
    outlines = shapely.STRtree(shapely.from_wkb(finder.units["geometry"].to_numpy()))
    row, unit = outlines.query(shapely.points(rows["x"], rows["y"]), "within")
    is_on_floor = rows["floor"].to_numpy()[row] == finder.units["floor"].to_numpy()[unit]
    shop = np.full(len(rows), "", object)
    shop[row[is_on_floor]] = finder.units["shop_id"].to_numpy()[unit[is_on_floor]]
    runs = _join_repeats(rows.assign(shop_id=shop, arrived_at=rows["time"], left_at=rows["time"]))
    for minimum_s in MINIMUM_LENGTHS_S:
        visits = _join_repeats(runs[(runs["shop_id"] != "") & (_lengths_s(runs) >= minimum_s)])
        yield pa.Table.from_pandas(visits.assign(trip_id=""), VISITS)


def _join_repeats(rows: pd.DataFrame) -> pd.DataFrame:
    keys = rows[["user_id", "shop_id"]]
    run = (keys != keys.shift()).any(axis=1).cumsum()
    ends = {"user_id": "first", "shop_id": "first", "arrived_at": "first", "left_at": "last"}
    return rows.groupby(run).agg(ends)


def _lengths_s(visits: pd.DataFrame) -> pd.Series:
    return (visits["left_at"] - visits["arrived_at"]).dt.total_seconds()


def mobilitynet_scores(data: Path) -> dict[str, float]:
    """The plan method's visits are those of `footfall run visits`. Every one of them counts."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(shutil.copy(EXAMPLE, scratch))
        text = path.read_text().replace("../../shared/data", data.resolve().as_posix())
        path.write_text(text.replace("../var", "var"))
        settings = load_settings(path)
        [(_, pipeline)] = models_of(settings)
        run_target([pipeline], settings, "visits", without_spark)
        state = PipelineState(settings, pipeline)
        visits = pa.concat_tables(
            state.lake.read(datasets.VISITS, day) for day in state.ledger.days
        )
    finder = state.load(datasets.FINDER)
    points, truth = (
        read_table(data / "mobilitynet" / name, kind, settings.input, finder.clock).rows
        for name, kind in (("points.csv.gz", kinds.POINTS), ("true_visits.csv", kinds.VISITS))
    )

    def f1(found: pa.Table) -> float:
        """A found stop is right when it shares over half of what it and a true one cover."""
        pairs = found.join(truth, ["user_id", "shop_id"], None, "inner", "", "_true").to_pandas()
        arrivals, departures = pairs.filter(like="arrived_at"), pairs.filter(like="left_at")
        shared = departures.min(axis=1) - arrivals.max(axis=1)
        covered = departures.max(axis=1) - arrivals.min(axis=1)
        return 2 * int((2 * shared > covered).sum()) / (len(found) + len(truth))

    calibration = measure_tracks(points, finder.clock, settings.cleaning)[1]
    return {
        "plan": f1(visits),
        **{name: f1(found) for name, found in paper_visits(finder, points, calibration)},
        "point in polygon": max(map(f1, point_in_polygon(finder, points))),
    }


def main(data: str = "../shared/data") -> None:
    cases = [(name, name, SHOPPING_CENTRE) for name in SYSTEMS]
    cases += [(f"{name}, arcade", name, ARCADE) for name in ("ble", "cloud-wifi")]
    table = {}
    for label, name, layout in cases:
        seeds = pd.concat(simulated_scores(name, layout, seed) for seed in UNTUNED_SEEDS)
        scores = seeds.groupby(level=0, sort=False)
        table[f"{label} (simulated)"] = scores.mean().assign(worst_F1=scores["F1"].min())
    if Path(data, "mobilitynet").is_dir():
        table["MobilityNet"] = pd.DataFrame({"F1": mobilitynet_scores(Path(data))})
    print(pd.concat(table).round(3).to_string(na_rep="", sparsify=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
