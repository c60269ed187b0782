"""Stage: publish each day's payments, with re-sent rows once, and ids and APs in one spelling."""

import logging
from collections.abc import Callable
from datetime import date

import pyarrow as pa

from footfall.errors import FootfallError
from footfall.locate.split import with_malls
from footfall.reading.wifi import tidy_scans

from ...engine.job import Job
from ...lake.deliveries.pieces import read_deliveries
from ...lake.store import Partition
from ..common.daily import profile_rows, profile_visitors, rows_by_value
from ..common.inputs import CLOCK, PLAN
from .datasets import INGESTED_PAYMENTS, PAYMENTS
from .signals import has_signal, lacks_signal, profile_signals, warn_if_only_gps

log = logging.getLogger(__name__)


def publish_payments(job: Job) -> None:
    lake, deliveries, clock = job.lake, job.ledger.days, job.load(CLOCK)
    shops = job.load(PLAN).shops.select(["shop_id", "mall_id"])
    excluded_rows = {day: job.ledger.excluded_rows(day) for day in job.units}

    def read(day: date) -> tuple[pa.Table, int]:
        return read_deliveries(lake, INGESTED_PAYMENTS, deliveries[day])

    def build(day: date) -> Partition:
        given, resent = read(day)
        at = given.column_names.index("wifi_infos")
        payments = given.set_column(at, "wifi_infos", tidy_scans(given[at]))
        profile = {
            **profile_rows(clock, payments["time_stamp"]),
            **profile_visitors(clock, payments["user_id"], payments["time_stamp"]),
            **profile_signals(payments),
            "rows_by_mall": rows_by_value(with_malls(payments, shops)["mall_id"]),
        }
        counts = {
            "kept": payments.num_rows,
            "dropped_excluded": excluded_rows[day],
            "dropped_resent": resent,
        }
        return Partition(PAYMENTS.in_order(payments), counts, profile)

    # Before anything is published, or the next run would train on it.
    _check_signals(job, lambda day: read(day)[0])
    job.publish_days(PAYMENTS, build)


def _check_signals(job: Job, read_day: Callable[[date], pa.Table]) -> None:
    inputs, day = job.settings.input, job.units[-1]
    if has_signal(newest := read_day(day)):
        warn_if_only_gps(newest, inputs, f"of {day}")
    elif any(has_signal(read_day(other)) for other in reversed(job.ledger.days) if other != day):
        log.warning("%s", lacks_signal(f"of {day}"))
    else:
        raise FootfallError(lacks_signal("in input.payments"))
