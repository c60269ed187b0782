"""`footfall check`: the first rows of the first and last file of each input, without Spark."""

from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from footfall.errors import FootfallError
from footfall.reading.batches import Slice
from footfall.reading.conform import check_reject_share, describe_rejects
from footfall.reading.files import require_files
from footfall.reading.kinds import SOURCES
from footfall.reading.plan_fit import check_fit, require_polygons
from footfall.reading.reader import naming, read_slice
from footfall.settings import Settings
from footfall.trajectories.detection import detect_stays
from footfall.trajectories.matching import match_shops

from .console import console, counted
from .run import Run
from .stays import describe_cleaning


def check_site(settings: Settings) -> None:
    for model in settings.models:
        run = Run(settings, model)
        if model == settings.models[0] and settings.input.shops:
            _describe_shops(run)
        files = require_files(getattr(settings.input, run.source_table))
        console.print(f"{run.source_table}: {counted(len(files), 'file')}", style="bold")
        for path in dict.fromkeys([files[0], files[-1]]):
            rows = _sample(run, path)
            if run.source_table == "points":
                _try_stays(run, rows, path)
            elif settings.input.shops and rows.num_rows:
                is_listed = pc.is_in(rows["shop_id"], run.shops["shop_id"])
                console.print(f"    {pc.mean(is_listed).as_py():.0%} are at a listed shop")
    console.print("The sample reads correctly.")


def _describe_shops(run: Run) -> None:
    shops = run.shops
    floors = sorted(pc.unique(shops["floor"].drop_null()).to_pylist())
    unit = "degrees" if run.plan.projection else "metres"
    drawn = shops.num_rows - shops["geometry"].null_count
    console.print(f"shops: {pc.count_distinct(shops['shop_id']).as_py():,}", style="bold")
    if drawn:
        console.print(f"  {drawn:,} shapes in {unit}, on floors {floors}")
    if run.plan.rejects.num_rows:
        console.print(
            f"  set aside: {describe_rejects(Counter(run.plan.rejects['reason'].to_pylist()))}"
        )


def _sample(run: Run, path: Path) -> pa.Table:
    kind, reading = SOURCES[run.source_table], run.settings.input.reading
    read = next(read_slice(Slice(path), kind, reading, run.clock), None)
    if read is None:
        raise FootfallError(f"{path}: it has no rows.")
    with naming(path):
        check_reject_share(read.rows.num_rows, read.reject_counts, reading)
    local = read.rows[kind.time_column].cast(pa.timestamp("us", run.settings.timezone))
    first, last = (str(end)[:16] for end in pc.min_max(local).as_py().values())
    console.print(
        f"  {path.name}: {read.rows.num_rows:,} rows sampled, {first} to {last} local time"
    )
    if read.rejects.num_rows:
        console.print(f"    set aside: {describe_rejects(read.reject_counts)}")
    return read.rows


def _try_stays(run: Run, points: pa.Table, path: Path) -> None:
    settings = run.settings
    with naming(settings.input.shops or ""):
        require_polygons(run.plan)
    with naming(path):
        check_fit(points, run.plan)
    found = detect_stays(
        run.plan.points_in_metres(points),
        run.clock,
        settings.cleaning,
        settings.stays,
        run.excluded_user_ids,
    )
    visits, _ = match_shops(found.stays, run.shops, settings.matching)
    console.print(f"    {describe_cleaning(found.counts)}")
    console.print(f"    {found.stays.num_rows:,} stays, {visits.num_rows:,} of them in a shop")
    if not visits.num_rows:
        console.print(
            "    To get visits, lower cleaning.min_points, stays.window_s or both.", style="yellow"
        )
