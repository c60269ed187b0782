"""Stage: clean each day's points and detect stays, a range of visitors to a task."""

import itertools
import logging
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa

from footfall.buckets import BUCKET_COUNT, buckets_of
from footfall.parallel import MapTasks
from footfall.reading.ids import address_keys
from footfall.reading.values import on_distinct
from footfall.settings import Settings
from footfall.shops import valid_on
from footfall.trajectories.calibration import Calibration
from footfall.trajectories.decoding import Decoder
from footfall.trajectories.detection import detect_stays
from footfall.trajectories.settings import StaySettings
from footfall.trajectories.units import describe_public_units

from ...engine.job import Job
from ...lake.deliveries.ledger import Ledger, Piece
from ...lake.deliveries.pieces import read_buckets
from ...lake.store import Lake, Partition
from ..common.daily import add_up, profile_rows
from .datasets import STAYS, SURVEYOR, TRIP_STARTS
from .survey import Surveyor, survey_days

log = logging.getLogger(__name__)
POINTS_PER_TASK = 2_500_000
# A long backlog is published as it goes, so that an interruption costs little.
_DAYS_PER_JOB = 64


def find_stays(job: Job) -> None:
    if advice := method_advice(job.settings):
        log.warning("%s", advice)
    surveyor, surveys = job.load(SURVEYOR), survey_days(job)
    detectors = {day: surveyor.finder.detector(day, surveys[day].calibration) for day in job.units}
    counts: Counter[str] = Counter()
    mixed = {day for day, survey in surveys.items() if survey.mixes_spellings}
    detected = detect_days(job.lake, job.ledger, surveyor, detectors, job.map_tasks, mixed)
    for day, stays, starts in detected:
        calibration, misfit, _ = surveys[day]
        details = {**(stays.details or {}), "calibration": calibration.model_dump()}
        details["profile"] |= {"misfit": misfit}
        of_day = {**(stays.counts or {}), "dropped_excluded": job.ledger.excluded_rows(day)}
        job.publish(TRIP_STARTS, day, Partition(starts))
        job.publish(STAYS, day, Partition(stays.rows, of_day, details))
        counts.update(of_day)
    job.notes.append(describe_cleaning(counts))
    job.notes.append(
        f"measured {Calibration.typical([each.calibration for each in surveys.values()])}"
    )
    if public := describe_public_units(valid_on(surveyor.plan.drawn, job.units[-1])):
        job.notes.append(public)


def method_advice(settings: Settings) -> str:
    """What a site that has set `[stays]` should know."""
    if not settings.stays.model_fields_set:
        return ""
    if settings.visits.method == "plan":
        return '[stays] has no effect on visits, since visits.method is "plan".'
    return (
        "Visits are found by the paper's method, with your [stays] settings. "
        'visits.method = "plan" needs none, and also finds short visits and people who browse.'
    )


def describe_cleaning(counts: Mapping[str, int]) -> str:
    dropped = ", ".join(
        f"{count:,} {rule.removeprefix('dropped_').replace('_', ' ')}"
        for rule, count in Counter(counts).most_common()
        if count and rule != "kept"
    )
    return (
        f"kept {counts['kept']:,} of {sum(counts.values()):,} points; dropped {dropped or 'none'}"
    )


def detect_days(
    lake: Lake,
    ledger: Ledger,
    surveyor: Surveyor,
    detectors: Mapping[date, Decoder | StaySettings],
    map_tasks: MapTasks,
    mixed_days: Collection[date] = (),
) -> Iterator[tuple[date, Partition, pa.Table]]:
    """Each day with its stays and its trips' starts.

    `mixed_days` are those whose points have MAC addresses in several spellings.
    """
    days = list(detectors)
    for start in range(0, len(days), _DAYS_PER_JOB):
        of_job = {day: detectors[day] for day in days[start : start + _DAYS_PER_JOB]}
        work = [
            (day, ledger.pieces(day), buckets, day in mixed_days)
            for day in of_job
            for buckets in _bucket_ranges(ledger.rows(day))
        ]
        found = map_tasks(partial(_detect, lake, surveyor, of_job), work, "Detecting stays")
        for day, parts in itertools.groupby(zip(work, found, strict=True), lambda done: done[0][0]):
            stays, starts = zip(*(part for _, part in parts), strict=True)
            yield day, _merge(stays), TRIP_STARTS.in_order(pa.concat_tables(starts))


def _detect(
    lake: Lake,
    surveyor: Surveyor,
    detectors: Mapping[date, Decoder | StaySettings],
    work: tuple[date, list[Piece], range, bool],
) -> tuple[Partition, pa.Table]:
    day, pieces, buckets, is_mixed = work
    clock, cleaning = surveyor.finder.clock, surveyor.finder.cleaning
    read = _read_in_any_spelling if is_mixed else read_buckets
    points = read(lake, pieces, buckets)
    # Encoded once, for both the spelling of ids and the tracks.
    points = surveyor.on_plan(points.set_column(0, "user_id", points[0].dictionary_encode()))
    found = detect_stays(points, clock, cleaning, detectors[day])
    profile = profile_rows(clock, points["time"], points["floor"])
    details = {"profile": profile, "histograms": found.histograms}
    return Partition(found.stays, found.counts, details), found.trip_starts


def _read_in_any_spelling(lake: Lake, pieces: list[Piece], buckets: range) -> pa.Table:
    """A stored bucket is that of the id as it was spelt, so each has to be looked through."""
    parts = []
    for stored in _bucket_ranges(sum(piece.rows for piece in pieces)):
        points = read_buckets(lake, pieces, stored)
        of_phone = on_distinct(
            points["user_id"], lambda ids: pa.array(buckets_of(address_keys(ids)))
        )
        parts.append(points.filter(np.isin(of_phone, buckets)))
    return pa.concat_tables(parts)


def _bucket_ranges(rows: int) -> list[range]:
    wanted = math.ceil(rows / POINTS_PER_TASK)
    edges = np.linspace(0, BUCKET_COUNT, min(max(wanted, 1), BUCKET_COUNT) + 1).astype(int)
    return [range(start, stop) for start, stop in itertools.pairwise(edges)]


def _merge(parts: Sequence[Partition]) -> Partition:
    return Partition(
        STAYS.in_order(pa.concat_tables(part.rows for part in parts)),
        add_up([part.counts for part in parts]),
        add_up([part.details for part in parts]),
    )
