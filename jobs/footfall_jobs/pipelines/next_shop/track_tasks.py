"""Days of points or scans as tasks of bounded size, each with all the rows of some visitors."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from footfall.buckets import BUCKET_COUNT, buckets_of
from footfall.parallel import MapTasks
from footfall.reading.ids import address_keys
from footfall.reading.values import on_distinct

from ...lake.datasets import IngestedTable, Table
from ...lake.deliveries.ledger import Ledger, Piece
from ...lake.deliveries.pieces import read_buckets
from ...lake.store import Lake, Partition
from ..common.daily import add_up

# A long backlog is published as it goes, so that an interruption costs little.
_DAYS_PER_JOB = 64


@dataclass(frozen=True)
class TrackTask:
    day: date
    source: IngestedTable
    pieces: list[Piece]
    buckets: range
    stored_in: list[range] | None
    """Where a phone's id may be stored in several spellings, the ranges to look through."""

    def read(self, lake: Lake) -> pa.Table:
        if self.stored_in is None:
            return read_buckets(lake, self.source, self.pieces, self.buckets)
        parts = []
        for stored in self.stored_in:
            rows = read_buckets(lake, self.source, self.pieces, stored)
            of_phone = on_distinct(
                rows["user_id"], lambda ids: pa.array(buckets_of(address_keys(ids)))
            )
            parts.append(rows.filter(np.isin(of_phone, self.buckets)))
        return pa.concat_tables(parts)


@dataclass(frozen=True)
class TrackWork:
    source: IngestedTable
    rows_per_task: int
    label: str

    def run[Result](
        self,
        ledger: Ledger,
        days: Sequence[date],
        mixed_days: Collection[date],
        function_for: Callable[[Sequence[date]], Callable[[TrackTask], Result]],
        map_tasks: MapTasks,
    ) -> Iterator[tuple[date, list[Result]]]:
        """Each day with its tasks' results. `mixed_days` have MAC addresses in several spellings.

        `function_for` is given the days of one job, so that it needn't carry what others need.
        """
        for of_job in itertools.batched(days, _DAYS_PER_JOB, strict=False):
            tasks = [task for day in of_job for task in self._tasks(ledger, day, day in mixed_days)]
            done = zip(tasks, map_tasks(function_for(of_job), tasks, self.label), strict=True)
            for day, parts in itertools.groupby(done, lambda each: each[0].day):
                yield day, [part for _, part in parts]

    def _tasks(self, ledger: Ledger, day: date, is_mixed: bool) -> list[TrackTask]:
        wanted = math.ceil(ledger.rows(day) / self.rows_per_task)
        edges = np.linspace(0, BUCKET_COUNT, min(max(wanted, 1), BUCKET_COUNT) + 1).astype(int)
        ranges = [range(start, stop) for start, stop in itertools.pairwise(edges)]
        pieces, stored_in = ledger.pieces(day), ranges if is_mixed else None
        return [TrackTask(day, self.source, pieces, buckets, stored_in) for buckets in ranges]


def merged(table: Table, parts: Sequence[Partition]) -> Partition:
    """One day of `table`, from what its tasks found."""
    return Partition(
        table.in_order(pa.concat_tables(part.rows for part in parts)),
        add_up([part.counts for part in parts]),
        add_up([part.details for part in parts]),
    )
