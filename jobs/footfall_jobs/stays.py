"""Stage: clean each day's points and detect stays, a range of visitors to a task."""

import itertools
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
from footfall.trajectories.detection import detect_stays
from footfall.trajectories.settings import CleaningSettings, StaySettings

from .catalog import Piece
from .daily import Partition, add_up, in_stated_order, profile_rows, stale_days
from .fingerprint import fingerprint
from .lake import Lake
from .pieces import read_buckets
from .run import Run

POINTS_PER_TASK = 2_500_000
# A long backlog is published as it goes, so that an interruption costs little.
_DAYS_PER_JOB = 64


def run(run: Run) -> None:
    settings = run.settings
    how = fingerprint(
        settings.cleaning,
        settings.stays,
        (settings.hours.opens, settings.hours.closes),
        run.clock_settings,
        run.plan.projection,
        run.excluded_user_ids,
    )
    fingerprints = {day: fingerprint(run.catalog.digests(day), how) for day in run.ingested_days}
    days = stale_days(run, "stays", fingerprints)
    counts: Counter[str] = Counter()
    for day, stays in detect_days(run, days, settings.stays):
        run.published("stays")[day] = run.lake.publish(
            "stays", day, stays.rows, fingerprints[day], stays.counts, stays.details
        )
        counts.update(stays.counts)
    if days:
        run.notes.append(describe_cleaning(counts))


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
    run: Run, days: list[date], stays: StaySettings
) -> Iterator[tuple[date, Partition]]:
    detect = _Detector(
        run.lake, run.clock, run.plan, run.settings.cleaning, stays, run.excluded_user_ids
    )
    for start in range(0, len(days), _DAYS_PER_JOB):
        work = [
            (day, run.catalog.pieces(day), buckets)
            for day in days[start : start + _DAYS_PER_JOB]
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
    stays: StaySettings
    excluded_user_ids: list[str]

    def __call__(self, work: tuple[date, list[Piece], range]) -> Partition:
        _, pieces, buckets = work
        points = self.plan.points_in_metres(read_buckets(self.lake, pieces, buckets))
        found = detect_stays(points, self.clock, self.cleaning, self.stays, self.excluded_user_ids)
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
