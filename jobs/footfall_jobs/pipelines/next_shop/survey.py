"""What a sample of each day's visitors shows: the positioning system, and how it fits the plan."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.buckets import BUCKET_COUNT
from footfall.clock import date_of, microseconds
from footfall.errors import FootfallError
from footfall.reading.ids import mixes_spellings, with_one_id_each
from footfall.reading.plan import Plan
from footfall.reading.plan_fit import OffPlanError, check_fit, check_scale, require_one_floor
from footfall.reading.reader import naming
from footfall.trajectories.alignment import describe_misfit
from footfall.trajectories.calibration import Calibration
from footfall.trajectories.detection import measure_tracks
from footfall.trajectories.finder import VisitFinder
from footfall.trajectories.units import public_reasons

from ...engine.job import Job
from ...engine.state import PipelineState
from ...lake.deliveries.ledger import Piece
from ...lake.deliveries.pieces import read_buckets
from ...lake.store import Lake
from ..common.inputs import CLOCK, PLAN
from .datasets import FINDER, INGESTED_POINTS, STAYS, SURVEYOR

_SAMPLE_POINTS, _SAMPLE_VISITORS = 200_000, 200
_RECENT_DAYS = 7


class Survey(NamedTuple):
    calibration: Calibration
    misfit: str
    """How the points would fit the plan much better; empty if they fit as they are."""
    mixes_spellings: bool
    """Whether one phone may be stored under two ids, and so in two buckets."""


@dataclass(frozen=True)
class Surveyor:
    plan: Plan
    finder: VisitFinder
    checks_alignment: bool

    @classmethod
    def of(cls, state: PipelineState) -> Self:
        return cls(state.load(PLAN), state.load(FINDER), state.settings.quality.check_alignment)

    def survey(self, points: pa.Table, day: date) -> Survey:
        """`points` are in the file's own units."""
        finder, is_mixed = self.finder, mixes_spellings(points["user_id"])
        points = self.on_plan(points)
        tracks, calibration = measure_tracks(points, finder.clock, finder.cleaning)
        if not self.checks_alignment:
            return Survey(calibration, "", is_mixed)
        misfit = describe_misfit(tracks, finder.shops_on(day), self.plan)
        return Survey(calibration, misfit, is_mixed)

    def on_plan(self, points: pa.Table) -> pa.Table:
        """Stored points as the methods take them: in the plan's terms, with one id for a phone."""
        return with_one_id_each(self.plan.points_in_metres(points))

    def require_on_plan(self, points: pa.Table) -> None:
        """Refuses points that are plainly elsewhere, with the exact correction if there is one."""
        try:
            check_fit(points, self.plan)
        except OffPlanError as error:
            day = np.median(self.finder.clock.day_numbers(microseconds(points["time"])))
            raise FootfallError(self.survey(points, date_of(int(day))).misfit or error) from None


def load_finder(state: PipelineState) -> VisitFinder:
    settings, plan = state.settings, state.load(PLAN)
    with naming(settings.input.shops or ""):
        _require_placed_shops(plan)
    how = settings.cleaning, settings.visits, settings.stays, settings.matching
    return VisitFinder(plan.drawn, state.load(CLOCK), *how)


def _require_placed_shops(plan: Plan) -> None:
    units = plan.with_geometry
    if not units.num_rows:
        raise FootfallError("no shop has a geometry, so points can't be matched to shops")
    if plan.drawn.num_rows == units.num_rows:
        return
    is_public = pa.array(public_reasons(units), pa.string()).is_valid()
    if lost := units["shop_id"].filter(pc.and_not(units["floor"].is_null(), is_public)):
        raise FootfallError(
            f"{len(lost)} shops, such as {lost[0]}, have a geometry but no known floor, and the "
            "plan has several floors. Name the column under [input.columns.shops], or number its "
            "labels under [input.floors.shops]"
        )


def load_surveyor(state: PipelineState) -> Surveyor:
    surveyor, given = Surveyor.of(state), state.settings.input
    with naming(given.shops or ""):
        check_scale(surveyor.plan, given)
    return surveyor


def survey_days(job: Job) -> dict[date, Survey]:
    """A day that doesn't fit is left out of training later. If most don't, the set-up is wrong."""
    work = [(day, job.ledger.pieces(day)) for day in job.units]
    task = partial(_survey_day, job.lake, job.load(SURVEYOR))
    surveys = dict(zip(job.units, job.map_tasks(task, work, "Measuring the points"), strict=True))

    recent, published = list(job.manifests(INGESTED_POINTS))[-_RECENT_DAYS:], job.manifests(STAYS)
    misfits = {
        day: surveys[day].misfit if day in surveys else published[day].details["profile"]["misfit"]
        for day in recent
    }
    rows = {day: job.ledger.rows(day) for day in recent}
    if misfit := prevailing_misfit(misfits, rows):
        raise FootfallError(misfit)
    return surveys


def prevailing_misfit(misfits: Mapping[date, str], rows: Mapping[date, int]) -> str:
    """That of the largest day, if most of the rows are of days that don't fit."""
    days = [day for day, misfit in misfits.items() if misfit]
    if 2 * sum(rows[day] for day in days) <= sum(rows.values()):
        return ""
    day = max(days, key=rows.__getitem__)
    return (
        f"On {day}, {misfits[day]}. If they are right as they are, set "
        "quality.check_alignment = false."
    )


def _survey_day(lake: Lake, surveyor: Surveyor, work: tuple[date, list[Piece]]) -> Survey:
    """Buckets are taken from the first on, so that how the day was delivered changes nothing."""
    day, pieces = work
    row_count, bucket_count = sum(piece.rows for piece in pieces), 1
    while bucket_count < BUCKET_COUNT and row_count * bucket_count < _SAMPLE_POINTS * BUCKET_COUNT:
        bucket_count *= 2
    points = read_buckets(lake, INGESTED_POINTS, pieces, range(bucket_count))
    while bucket_count < BUCKET_COUNT and len(points["user_id"].unique()) < _SAMPLE_VISITORS:
        bucket_count *= 2
        points = read_buckets(lake, INGESTED_POINTS, pieces, range(bucket_count))
    # Files of one floor each pass the check of each file.
    require_one_floor(points, surveyor.plan)
    return surveyor.survey(points, day)
