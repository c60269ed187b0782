"""python -m benchmarks.scans [SEED...]: how well visits are found from scans, for docs/scans.md."""

import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pyarrow as pa

from footfall.settings import load_settings
from footfall.simulate.day import CLOCK
from footfall.simulate.payments import build_trading_malls
from footfall.simulate.scans import app_users, simulate_scan_day, simulate_scan_site
from footfall.simulate.site import LAST_DAY
from footfall.simulate.truth import score_recovery
from footfall.trajectories.scan_visits import ScanDecoder
from footfall_jobs.engine.runner import run_target, without_spark
from footfall_jobs.engine.state import PipelineState
from footfall_jobs.pipelines.common.labeller import labeller_of
from footfall_jobs.pipelines.locate.spec import LOCATE
from footfall_jobs.pipelines.models import PIPELINES, models_of

UNTUNED_SEEDS = (101, 102, 103)
DAYS_BY_INTERVAL_S = {5: 1, 30: 2, 60: 2, 180: 2}
LONG_S = 420


def scores_of(seed: int, folder: Path) -> Iterator[dict[str, float]]:
    """A row for each interval, on days after those that locate was trained on."""
    simulate_scan_site(folder, "small", seed, interval_s=180)
    settings, mall = load_settings(folder / "footfall.toml"), build_trading_malls("small", seed)[0]
    run_target(PIPELINES, settings, "locate", without_spark)
    [(_, pipeline)] = models_of(settings, "next-shop")
    labeller = PipelineState(settings, pipeline).load(labeller_of(LOCATE))
    limits_s = settings.visits.max_silence_s, settings.matching.merge_gap_s
    decoder = ScanDecoder(CLOCK, settings.cleaning, *limits_s)
    for interval_s, day_count in DAYS_BY_INTERVAL_S.items():
        days = [
            simulate_scan_day(
                mall, LAST_DAY + timedelta(days=later), app_users("small"), seed, interval_s
            )
            for later in range(1, day_count + 1)
        ]
        started_s = time.process_time()
        found = [decoder.find_visits(day.scans, labeller.answer).visits for day in days]
        seconds = time.process_time() - started_s
        visits, truth = pa.concat_tables(found), pa.concat_tables(day.visits for day in days)
        of_all = score_recovery(visits, truth, 0)
        yield {
            "interval_s": interval_s,
            "seed": seed,
            "F1": of_all.f1,
            "precision": of_all.precision,
            "recall": of_all.recall,
            "F1 from 7 minutes": score_recovery(visits, truth, LONG_S).f1,
            "scans a CPU second": round(sum(len(day.scans) for day in days) / seconds, -2),
        }


def main() -> None:
    rows: list[dict[str, float]] = []
    for seed in [int(argument) for argument in sys.argv[1:]] or UNTUNED_SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            rows += scores_of(seed, Path(folder))
    table = pd.DataFrame(rows).set_index(["interval_s", "seed"]).sort_index()
    print(
        table.round(3).to_string(),
        table.groupby("interval_s").mean().round(3).to_string(),
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
