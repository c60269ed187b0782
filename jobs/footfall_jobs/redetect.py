"""The window's visits by the paper's method, for experiments. Nothing is published."""

from dataclasses import replace

import pyarrow as pa

from footfall.errors import FootfallError
from footfall.trajectories.settings import StaySettings, VisitSettings

from .run import Run
from .stays import detect_days


def visits_with(run: Run, stays: StaySettings) -> pa.Table:
    if run.source_table != "points":
        raise FootfallError("This experiment detects stays again, so it needs input.points.")
    finder = replace(run.finder, visits=VisitSettings(method="stays"))
    detected = detect_days(run, dict.fromkeys(run.window.days, stays))
    return pa.concat_tables(finder.match(found.rows, day)[0] for day, found in detected)
