"""Stay detection beside its peers."""

import time
import warnings
from collections.abc import Callable
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from footfall.clock import DAY_US, SiteClock
from footfall.reading.plan import METRES_PER_DEGREE
from footfall.simulate.day import CLOCK, CLOSES, CROWDS, OPENS, Crowd, simulate_day
from footfall.simulate.mall import LATITUDE, LONGITUDE, ORIGIN_M, build_mall
from footfall.simulate.plan import shops_table
from footfall.simulate.site import LAST_DAY
from footfall.tables import POINTS
from footfall.trajectories.decoding import Decoder
from footfall.trajectories.detection import detect_stays, measure_tracks
from footfall.trajectories.finder import VisitFinder
from footfall.trajectories.settings import (
    CleaningSettings,
    MatchingSettings,
    StaySettings,
    VisitSettings,
)

CLEANING, STAYS = CleaningSettings(), StaySettings()
# The window over the mean interval between a shopper's points, which is 3.8 s.
PAPER_MIN_POINTS = 110

Row = dict[str, Any]


def measure(quick: bool) -> list[Row]:
    """CPU time on one core. footfall's includes grouping, sorting and cleaning, not compiling."""
    mall = build_mall("paper", 0)
    _stay_count(simulate_day(mall, LAST_DAY, Crowd(2), 0).points)
    rows = []
    for name, peer, shoppers in (
        ("trackintel", _trackintel, 400),
        ("movingpandas", _movingpandas, 40),
    ):
        points = simulate_day(mall, LAST_DAY, Crowd(shoppers // 4 if quick else shoppers), 0).points
        ours_s, our_stays = min(_timed(lambda: _stay_count(points)) for _ in range(3))  # noqa: B023
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            peer_s, peer_stays = _timed(peer(points))
        rows.append(
            {
                "work": f"Stay detection on one core, beside {name}",
                "ours": len(points) / ours_s,
                "peer": len(points) / peer_s,
                "ratio": peer_s / ours_s,
                "unit": "points/s",
                "note": f"the same {len(points):,} points of shoppers; {our_stays:,} stays, and "
                f"{peer_stays:,} by the peer, which cleans nothing; footfall's best of three runs",
            }
        )
    feed = simulate_day(mall, LAST_DAY, CROWDS["paper"].times(0.1 if quick else 0.5), 0).points
    rows.append(_rate("Cleaning and stays of a raw feed, one core", feed, _stay_count))
    for per_second in (1, 10) if quick else (10, 100):
        work = f"One device that reports all day at {per_second} Hz"
        rows.append(_rate(work, _chatty_device(per_second), _stay_count_of_any_device))
    return rows


def _timed(work: Callable[[], int]) -> tuple[float, int]:
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def _rate(work: str, points: pa.Table, detect: Callable[[pa.Table], int]) -> Row:
    seconds, stay_count = _timed(lambda: detect(points))
    return {
        "work": work,
        "ours": len(points) / seconds,
        "peer": None,
        "ratio": None,
        "unit": "points/s",
        "note": f"{len(points):,} points, {stay_count:,} stays",
    }


@cache
def _decoder() -> Decoder | StaySettings:
    """As the stage makes it: once for a day, from a sample."""
    mall = build_mall("paper", 0)
    sample = simulate_day(mall, LAST_DAY, Crowd(100), 1).points
    how = CLEANING, VisitSettings(), STAYS, MatchingSettings()
    finder = VisitFinder(shops_table(mall), CLOCK, *how)
    return finder.detector(LAST_DAY, measure_tracks(sample, CLOCK, CLEANING)[1])


def _stay_count(points: pa.Table) -> int:
    return len(detect_stays(points, CLOCK, CLEANING, _decoder()).stays)


def _stay_count_of_any_device(points: pa.Table) -> int:
    """As at prediction, since training would drop the device before looking for its stays."""
    return len(
        detect_stays(points, SiteClock("UTC"), CLEANING, _decoder(), for_prediction=True).stays
    )


def _chatty_device(per_second: int) -> pa.Table:
    """It moves to another shop every hour."""
    time_us = np.linspace(0, DAY_US, 86_400 * per_second, endpoint=False).astype(np.int64)
    x, y = np.random.default_rng(0).normal(0, 2.4, (2, len(time_us)))
    mall, shop = build_mall("paper", 0), 24 * time_us // DAY_US
    x, y = mall.in_files(mall.x_m[shop] + x, mall.y_m[shop] + y)
    columns = [pa.repeat("device", len(x)), time_us, x, y, np.ones(len(x), np.int16)]
    return pa.table(columns, POINTS.names).cast(POINTS)


def _trackintel(points: pa.Table) -> Callable[[], int]:
    """Building its input isn't timed. It knows nothing of floors, and needs degrees."""
    import geopandas
    import trackintel

    rows = points.to_pandas().rename(columns={"time": "tracked_at"})
    north, east = (
        (rows[axis] - origin) / METRES_PER_DEGREE
        for axis, origin in zip("yx", ORIGIN_M[::-1], strict=True)
    )
    geometry = geopandas.points_from_xy(
        LONGITUDE + east / np.cos(np.radians(LATITUDE)), LATITUDE + north
    )
    fixes = trackintel.Positionfixes(rows[["user_id", "tracked_at"]], geometry=geometry, crs=4326)
    # Its threshold is from a stay's first point, not its centre, so it is given the diameter.
    minutes = STAYS.window_s / 60
    limits = {"time_threshold": minutes, "gap_threshold": minutes, "include_last": True}
    return lambda: len(fixes.generate_staypoints(dist_threshold=2 * STAYS.radius_m, **limits)[1])


def _movingpandas(points: pa.Table) -> Callable[[], int]:
    import movingpandas

    rows = points.to_pandas().assign(time=lambda rows: rows["time"].dt.tz_localize(None))
    tracks = movingpandas.TrajectoryCollection(rows, "user_id", t="time", x="x", y="y", crs=3857)
    detector = movingpandas.TrajectoryStopDetector(tracks)
    shortest = timedelta(seconds=STAYS.window_s)
    return lambda: len(detector.get_stop_time_ranges(2 * STAYS.radius_m, shortest))


def spark_dbscan_peer(spark: Any, parquet_path: Path) -> int:
    """The usual way to find one day's stays on Spark. Returns how many it found.

    Closed hours and short tracks are dropped in the JVM, so Python sees only tracks worth a call.
    It has no rule for jumps or staff, matches no shops and writes nothing.
    """
    from pyspark.sql import Window, functions

    scales = [STAYS.radius_m, STAYS.radius_m, STAYS.window_s, 0.1]
    min_samples = PAPER_MIN_POINTS + 1

    def stays_of(track: pd.DataFrame) -> pd.DataFrame:
        from sklearn.cluster import DBSCAN

        features = track[["x", "y", "second", "floor"]].to_numpy(float) / scales
        labels = DBSCAN(1.0, min_samples=min_samples, metric="chebyshev").fit_predict(features)
        return (
            track[labels >= 0]
            .groupby(labels[labels >= 0])
            .agg(
                user_id=("user_id", "first"),
                arrived=("second", "min"),
                departed=("second", "max"),
                x=("x", "mean"),
                y=("y", "mean"),
            )
        )

    spark.conf.set("spark.sql.session.timeZone", CLOCK.timezone)
    return (
        spark.read.parquet(str(parquet_path))
        .where(functions.hour("time").between(OPENS.hour, CLOSES.hour - 1))
        .select("user_id", functions.unix_seconds("time").alias("second"), "x", "y", "floor")
        .repartition("user_id")
        .dropDuplicates(["user_id", "second"])
        .withColumn("points", functions.count("*").over(Window.partitionBy("user_id")))
        .where(functions.col("points") >= STAYS.min_points)
        .groupBy("user_id")
        .applyInPandas(stays_of, "user_id string, arrived long, departed long, x double, y double")
        .count()
    )
