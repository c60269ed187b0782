"""A whole simulated site: raw inputs, ground truth and a configuration."""

from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .day import CLOCK, CLOSES, CROWDS, OPENS, simulate_day
from .mall import Scale, build_mall
from .payments import simulate_payments
from .plan import write_plan
from .positioning import SYSTEMS, System

LAST_DAY = date(2018, 1, 6)
DAY_COUNTS: dict[Scale, int] = {"tiny": 6, "small": 10, "paper": 15}

_WEEKEND_FACTOR, _WEEKDAY_FACTOR = 1.2, 0.9
_ROW_GROUP_SIZE = 500_000
_CONFIGURATION = f"""\
site = "demo"
home = "var"
timezone = "{CLOCK.timezone}"

[input]
{{inputs}}

[hours]
opens = "{OPENS:%H:%M}"
closes = "{CLOSES:%H:%M}"
"""


def simulate_site(
    folder: Path,
    scale: Scale,
    seed: int,
    on_progress: Callable[[str, int, int], None] | None = None,
    system: System = SYSTEMS["paper"],
) -> dict[str, int]:
    """Write `raw/`, `truth/visits.parquet` and `footfall.toml`, and return what they hold.

    One day is in memory at a time. `on_progress` gets a label, the steps done and their total.
    """
    mall, day_count = build_mall(scale, seed), DAY_COUNTS[scale]
    first_day = LAST_DAY - timedelta(days=day_count - 1)
    for name in ("raw/points", "raw/payments", "truth"):
        (folder / name).mkdir(parents=True, exist_ok=True)

    point_count, true_visits = 0, []
    for done in range(day_count):
        day = first_day + timedelta(days=done)
        crowd = CROWDS[scale].times(_WEEKEND_FACTOR if day.weekday() >= 5 else _WEEKDAY_FACTOR)
        points, visits = simulate_day(mall, day, crowd, seed, system)
        pq.write_table(
            points,
            folder / "raw" / "points" / f"{day}.parquet",
            row_group_size=_ROW_GROUP_SIZE,
            use_dictionary=["user_id", "time", "floor"],
        )
        point_count += len(points)
        true_visits.append(visits)
        del points
        if on_progress:
            on_progress("points", done + 1, day_count)
    truth = pa.concat_tables(true_visits)
    pq.write_table(truth, folder / "truth" / "visits.parquet")

    payment_shops, payment_count = simulate_payments(
        folder / "raw" / "payments", scale, seed, LAST_DAY, on_progress
    )
    shop_count = write_plan(folder / "raw" / "shops.geojson", mall, payment_shops)
    inputs = {"shops": "raw/shops.geojson", "points": "raw/points", "payments": "raw/payments"}
    write_configuration(folder, inputs)
    return {
        "days": day_count,
        "shops": shop_count,
        "points": point_count,
        "true_visits": len(truth),
        "payments": payment_count,
    }


def write_configuration(folder: Path, inputs: dict[str, str]) -> None:
    """To be written last, so that a folder with a configuration is a whole site."""
    lines = "\n".join(f'{name} = "{path}"' for name, path in inputs.items())
    (folder / "footfall.toml").write_text(_CONFIGURATION.format(inputs=lines), encoding="utf-8")
