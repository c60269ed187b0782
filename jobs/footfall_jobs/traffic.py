"""Stage: each day's visitors by shop and hour, and its flows between shops."""

from collections.abc import Callable
from datetime import date
from functools import partial

import pyarrow as pa

from footfall.trajectories.traffic import shop_flows, shop_traffic

from .daily import Partition, refresh
from .fingerprint import fingerprint
from .lake import Lake
from .run import Run


def run(run: Run) -> None:
    fingerprints = {
        day: fingerprint(visits.digest, run.clock_settings)
        for day, visits in run.published("visits").items()
    }
    summaries: dict[str, Callable[[pa.Table], pa.Table]] = {
        "shop_traffic": partial(shop_traffic, clock=run.clock),
        "shop_flows": shop_flows,
    }
    for table, summarise in summaries.items():
        refresh(run, table, fingerprints, partial(_build, run.lake, summarise))


def _build(lake: Lake, summarise: Callable[[pa.Table], pa.Table], day: date) -> Partition:
    return Partition(summarise(lake.read("visits", day)))
