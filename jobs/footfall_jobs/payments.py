"""Stage: publish each day's payments, with re-sent rows once."""

from datetime import date
from functools import partial

from footfall.clock import SiteClock
from footfall.tables import PAYMENTS

from .catalog import Piece
from .daily import Partition, in_stated_order, profile_rows, refresh
from .fingerprint import fingerprint
from .lake import Lake
from .pieces import read_deliveries
from .run import Run


def run(run: Run) -> None:
    fingerprints = {
        day: fingerprint(run.catalog.digests(day), run.clock_settings) for day in run.ingested_days
    }
    refresh(run, "payments", fingerprints, partial(_build, run.lake, run.catalog.days, run.clock))


def _build(
    lake: Lake, deliveries: dict[date, list[list[Piece]]], clock: SiteClock, day: date
) -> Partition:
    payments, resent = read_deliveries(lake, "payments", deliveries[day], PAYMENTS)
    return Partition(
        in_stated_order(payments, ["time_stamp"]),
        {"kept": payments.num_rows, "dropped_resent": resent},
        profile_rows(clock, payments["time_stamp"]),
    )
