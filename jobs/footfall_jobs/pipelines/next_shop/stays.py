"""Stage: clean each day's points and detect stays, a range of visitors to a task."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import date
from functools import partial

import pyarrow as pa

from footfall.parallel import MapTasks
from footfall.settings import Settings
from footfall.shops import valid_on
from footfall.trajectories.calibration import Calibration
from footfall.trajectories.decoding import Decoder
from footfall.trajectories.detection import detect_stays
from footfall.trajectories.settings import StaySettings
from footfall.trajectories.units import describe_public_units

from ...engine.job import Job
from ...lake.deliveries.ledger import Ledger
from ...lake.store import Lake, Partition
from ..common.daily import profile_rows
from .datasets import INGESTED_POINTS, STAYS, SURVEYOR, TRIP_STARTS
from .survey import Surveyor, survey_days
from .track_tasks import TrackTask, TrackWork, merged

log = logging.getLogger(__name__)
POINTS_PER_TASK = 2_500_000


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


def describe_cleaning(counts: Mapping[str, int], noun: str = "points") -> str:
    dropped = ", ".join(
        f"{count:,} {rule.removeprefix('dropped_').replace('_', ' ')}"
        for rule, count in Counter(counts).most_common()
        if count and rule != "kept"
    )
    return (
        f"kept {counts['kept']:,} of {sum(counts.values()):,} {noun}; dropped {dropped or 'none'}"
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

    def detect_on(days: Sequence[date]) -> Callable[[TrackTask], tuple[Partition, pa.Table]]:
        return partial(_detect, lake, surveyor, {day: detectors[day] for day in days})

    work = TrackWork(INGESTED_POINTS, POINTS_PER_TASK, "Detecting stays")
    for day, parts in work.run(ledger, list(detectors), mixed_days, detect_on, map_tasks):
        stays, starts = zip(*parts, strict=True)
        yield day, merged(STAYS, stays), TRIP_STARTS.in_order(pa.concat_tables(starts))


def _detect(
    lake: Lake,
    surveyor: Surveyor,
    detectors: Mapping[date, Decoder | StaySettings],
    task: TrackTask,
) -> tuple[Partition, pa.Table]:
    clock, cleaning, points = surveyor.finder.clock, surveyor.finder.cleaning, task.read(lake)
    # Encoded once, for both the spelling of ids and the tracks.
    points = surveyor.on_plan(points.set_column(0, "user_id", points[0].dictionary_encode()))
    found = detect_stays(points, clock, cleaning, detectors[task.day])
    profile = profile_rows(clock, points["time"], points["floor"])
    details = {"profile": profile, "histograms": found.histograms}
    return Partition(found.stays, found.counts, details), found.trip_starts
