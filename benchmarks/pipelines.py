"""Both pipelines through the command line, on a simulated site."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from footfall.simulate.day import CLOCK, CROWDS, simulate_day
from footfall.simulate.mall import Scale, build_mall
from footfall.simulate.site import LAST_DAY

from .commands import BIN, Timing, footfall, timed

Row = dict[str, Any]


class Site:
    """Simulated once and kept. Each measurement gets a new, empty home."""

    def __init__(self, quick: bool) -> None:
        self.scale: Scale = "small" if quick else "paper"
        self.folder = Path("var/bench", self.scale).resolve()
        if not (self.folder / "footfall.toml").exists():
            footfall("simulate", self.folder, "--scale", self.scale)
        self.days = sorted(self.folder.glob("raw/points/*"))
        self.point_count = ds.dataset(self.days).count_rows()

    def configure(self, name: str, points: str = "raw/points") -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        text = (self.folder / "footfall.toml").read_text()
        text = text.replace('home = "var"', f'home = "{name}"').replace("raw/points", points)
        (self.folder / f"{name}.toml").write_text(text)
        return self.folder / f"{name}.toml"

    def visits(self, name: str) -> pa.Table:
        return ds.dataset(self.folder / name / "demo/visits").to_table()

    def write_day(self, name: str, days_later: int, parts: int = 1) -> None:
        (self.folder / name).mkdir(exist_ok=True)
        mall, day = build_mall(self.scale, 0), LAST_DAY + timedelta(days=days_later)
        for seed in range(parts):
            if not (path := self.folder / name / f"{day}-{seed}.parquet").exists():
                pq.write_table(simulate_day(mall, day, CROWDS[self.scale], seed).points, path)


def row(work: str, timing: Timing, note: str = "", **rest: Any) -> Row:
    return {"work": work, "ours": timing.seconds, "unit": "s", "note": f"{note}{timing}", **rest}


def points_to_visits(quick: bool) -> Iterator[Row]:
    site = Site(quick)
    daily = footfall("run", "visits", "--config", site.configure("daily"))
    sample = site.days[-3]
    sampled = pq.read_metadata(sample).num_rows
    sample_s = _dbscan_peer_seconds(sample)
    peer_s = sample_s * site.point_count / sampled
    note = f"peer scaled from {sample_s:.0f} s on one day of {sampled:,} points; "
    work = f"{site.point_count:,} points in daily Parquet files to visits"
    yield row(work, daily, note, peer=peer_s, ratio=peer_s / daily.seconds)

    for path in _unsorted_copies(site):
        timing = footfall("run", "visits", "--config", site.configure("other", path.name))
        if not site.visits("other").equals(site.visits("daily")):
            raise RuntimeError(f"{path.name} gave other visits than the daily files")
        note = f"{timing.seconds / daily.seconds:.1f} times the daily files, same visits; "
        yield row(f"The same as one unsorted {path.suffix[1:]} file", timing, note)

    if shutil.which("taskset"):
        command = (BIN / "footfall", "run", "visits", "--config", site.configure("other"))
        timing = timed("taskset", "--cpu-list", min(os.sched_getaffinity(0)), *command)
        note = f"all cores are {timing.seconds / daily.seconds:.2f} times as fast; "
        yield row("The daily files on one core", timing, note)

    site.write_day("crowded", days_later=1, parts=10)
    timing = footfall("run", "visits", "--config", site.configure("other", "crowded"))
    yield row(f"One day of {ds.dataset(site.folder / 'crowded').count_rows():,} points", timing)


def next_shop(quick: bool) -> Iterator[Row]:
    site = Site(quick)
    configuration = site.configure("next-shop", "nights")
    shutil.rmtree(site.folder / "nights", ignore_errors=True)
    shutil.copytree(site.folder / "raw/points", site.folder / "nights", copy_function=os.link)
    command = ("run", "next-shop", "--config", configuration)
    yield row(f"{site.point_count:,} points to a registered next-shop model", footfall(*command))
    site.write_day("nights", days_later=1)
    yield row("One more night", footfall(*command))
    yield row("A run with nothing to do", footfall(*command))


def locate(quick: bool) -> Iterator[Row]:
    site = Site(quick)
    timing = footfall("run", "locate", "--config", site.configure("locate"))
    count = ds.dataset(site.folder / "locate/demo/payments").count_rows()
    scores = next(line.split() for line in timing.output.splitlines() if "(registered)" in line)
    note = f"{scores[0]}, accuracy {scores[2]}; "
    yield row(f"{count:,} payments to a registered locate model", timing, note)


def small_work(quick: bool) -> Iterator[Row]:
    site = Site(quick)
    best = min((footfall("--help") for _ in range(3)), key=lambda timing: timing.seconds)
    yield {"work": "footfall --help", "ours": best.seconds, "unit": "s"}
    # Airflow's DAG processor has Airflow itself loaded before it reads a file.
    parse = (
        "import airflow.sdk, airflow.dag_processing.processor, runpy, time\n"
        "started = time.perf_counter()\n"
        "runpy.run_path('dags/footfall_sites.py')\n"
        "print(time.perf_counter() - started)"
    )
    env = {"FOOTFALL_SITES": str(site.folder / "footfall.toml"), "AIRFLOW_HOME": str(site.folder)}
    timing = timed(sys.executable, "-c", parse, env=os.environ | env)
    note = f"{timing.seconds:.1f} s with Python's start and Airflow's own import"
    yield {
        "work": "Parsing the DAG file",
        "ours": float(timing.output.split()[-1]),
        "unit": "s",
        "note": note,
    }


def _dbscan_peer_seconds(day: Path) -> float:
    """Spark's start isn't counted for the peer, though it is for footfall."""
    from pyspark.sql import SparkSession

    from .stays import spark_dbscan_peer

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    conf = {"spark.driver.memory": "8g", "spark.ui.enabled": "false", "spark.log.level": "ERROR"}
    with SparkSession.builder.config(
        map=conf | {"spark.ui.showConsoleProgress": "false"}
    ).getOrCreate() as spark:
        started = time.perf_counter()
        spark_dbscan_peer(spark, day)
        return time.perf_counter() - started


def _unsorted_copies(site: Site) -> list[Path]:
    """Every day's points shuffled together. The CSV has local times without a zone."""
    parquet, csv = (site.folder / f"unsorted.{suffix}" for suffix in ("parquet", "csv"))
    if not csv.exists():
        columns = {
            name: ds.dataset(site.days).to_table([name])[name].combine_chunks()
            for name in pq.read_schema(site.days[0]).names
        }
        points = pa.table(columns)
        order = np.random.default_rng(0).permutation(len(points))
        draft = csv.with_suffix(".tmp")
        with pq.ParquetWriter(parquet, points.schema) as writer, draft.open("wb") as text:
            for start in range(0, len(order), 1_000_000):
                part = points.take(order[start : start + 1_000_000])
                writer.write_table(part)
                local_s = CLOCK.local_us(part["time"].cast(pa.int64()).to_numpy()) // 1_000_000
                part = part.set_column(1, "time", pa.array(local_s, pa.timestamp("s")))
                options = arrow_csv.WriteOptions(include_header=start == 0, quoting_style="none")
                arrow_csv.write_csv(part, text, options)
        draft.rename(csv)
    return [parquet, csv]
