"""Stage: clean each day's points and detect stays, a range of visitors to a task."""

import itertools
import logging
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from footfall.buckets import BUCKET_COUNT
from footfall.clock import SiteClock
from footfall.reading.plan import Plan
from footfall.settings import Settings
from footfall.shops import valid_on
from footfall.trajectories.calibration import Calibration
from footfall.trajectories.decoding import Decoder
from footfall.trajectories.detection import detect_stays
from footfall.trajectories.settings import CleaningSettings, StaySettings
from footfall.trajectories.units import describe_public_units

from .catalog import Piece
from .daily import Partition, add_up, in_stated_order, profile_rows, stale_days
from .fingerprint import digest_table, fingerprint
from .lake import Lake
from .pieces import read_buckets
from .run import Run
from .survey import survey_days

log = logging.getLogger(__name__)
POINTS_PER_TASK = 2_500_000
# A long backlog is published as it goes, so that an interruption costs little.
_DAYS_PER_JOB = 64


def run(run: Run) -> None:
    settings = run.settings
    how = fingerprint(
        settings.cleaning,
        settings.visits,
        settings.stays if settings.visits.method == "stays" else settings.matching.max_distance_m,
        settings.quality.check_alignment,
        (settings.hours.opens, settings.hours.closes),
        run.clock_settings,
        run.plan.projection,
        run.plan.transforms,
        run.excluded_user_ids,
    )
    fingerprints = {
        day: fingerprint(run.catalog.digests(day), digest_table(run.finder.shops_on(day)), how)
        for day in run.ingested_days
    }
    days = stale_days(run, "stays", fingerprints)
    if not days:
        return
    if advice := method_advice(settings):
        log.warning("%s", advice)
    surveys = survey_days(run, days)
    detectors = {day: run.finder.detector(day, surveys[day].calibration) for day in days}
    counts: Counter[str] = Counter()
    for day, stays in detect_days(run, detectors):
        calibration, misfit = surveys[day]
        details = {**(stays.details or {}), "calibration": calibration.model_dump()}
        details["profile"] |= {"misfit": misfit}
        run.published("stays")[day] = run.lake.publish(
            "stays", day, stays.rows, fingerprints[day], stays.counts, details
        )
        counts.update(stays.counts)
    run.notes.append(describe_cleaning(counts))
    run.notes.append(f"measured {Calibration.typical([surveys[day].calibration for day in days])}")
    run.notes.append(describe_public_units(valid_on(run.plan.drawn, days[-1])))


def window_calibrations(run: Run) -> dict[date, Calibration]:
    """A site without points has none."""
    if run.source_table != "points":
        return {}
    stays = run.published("stays")
    return {day: Calibration(**stays[day].details["calibration"]) for day in run.window.days}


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
    run: Run, detectors: Mapping[date, Decoder | StaySettings]
) -> Iterator[tuple[date, Partition]]:
    days = list(detectors)
    for start in range(0, len(days), _DAYS_PER_JOB):
        of_job = {day: detectors[day] for day in days[start : start + _DAYS_PER_JOB]}
        detect = _Detector(
            run.lake, run.clock, run.plan, run.settings.cleaning, of_job, run.excluded_user_ids
        )
        work = [
            (day, run.catalog.pieces(day), buckets)
            for day in of_job
            for buckets in _bucket_ranges(run.catalog.pieces(day))
        ]
        results = zip(work, run.map_tasks(detect, work, "Detecting stays"), strict=True)
        for day, parts in itertools.groupby(results, key=lambda result: result[0][0]):
            yield day, _merge([part for _, part in parts])


@dataclass(frozen=True)
class _Detector:
    lake: Lake
    clock: SiteClock
    plan: Plan
    cleaning: CleaningSettings
    detectors: Mapping[date, Decoder | StaySettings]
    excluded_user_ids: list[str]

    def __call__(self, work: tuple[date, list[Piece], range]) -> Partition:
        day, pieces, buckets = work
        points = self.plan.points_in_metres(read_buckets(self.lake, pieces, buckets))
        detector = self.detectors[day]
        found = detect_stays(points, self.clock, self.cleaning, detector, self.excluded_user_ids)
        profile = profile_rows(self.clock, points["time"], points["floor"])
        return Partition(
            found.stays, found.counts, {"profile": profile, "histograms": found.histograms}
        )


def _bucket_ranges(pieces: list[Piece]) -> list[range]:
    wanted = math.ceil(sum(piece.rows for piece in pieces) / POINTS_PER_TASK)
    edges = np.linspace(0, BUCKET_COUNT, min(max(wanted, 1), BUCKET_COUNT) + 1).astype(int)
    return [range(start, stop) for start, stop in itertools.pairwise(edges)]


def _merge(parts: list[Partition]) -> Partition:
    return Partition(
        in_stated_order(pa.concat_tables(part.rows for part in parts), ["user_id", "arrived_at"]),
        add_up([part.counts for part in parts]),
        add_up([part.details for part in parts]),
    )
