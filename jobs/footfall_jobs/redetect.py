"""The window's visits under other stay settings, for experiments. Nothing is published."""

import pyarrow as pa

from footfall.errors import FootfallError
from footfall.shops import valid_on
from footfall.trajectories.matching import match_shops
from footfall.trajectories.settings import StaySettings

from .run import Run
from .stays import detect_days


def visits_with(run: Run, stays: StaySettings) -> pa.Table:
    if run.source_table != "points":
        raise FootfallError("This experiment detects stays again, so it needs input.points.")
    return pa.concat_tables(
        match_shops(found.rows, valid_on(run.shops, day), run.settings.matching)[0]
        for day, found in detect_days(run, run.window.days, stays)
    )
