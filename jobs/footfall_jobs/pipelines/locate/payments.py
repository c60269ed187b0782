"""Stage: publish each day's payments, with re-sent rows once."""

from datetime import date

from ...engine.job import Job
from ...lake.pieces import read_deliveries
from ...lake.store import Partition
from ..common.daily import in_stated_order, profile_rows
from ..common.inputs import CLOCK
from .datasets import INGESTED_PAYMENTS, PAYMENTS


def publish_payments(job: Job) -> None:
    lake, deliveries, clock = job.lake, job.catalog.days, job.load(CLOCK)

    def build(day: date) -> Partition:
        payments, resent = read_deliveries(lake, INGESTED_PAYMENTS, deliveries[day])
        return Partition(
            in_stated_order(payments, ["time_stamp"]),
            {"kept": payments.num_rows, "dropped_resent": resent},
            profile_rows(clock, payments["time_stamp"]),
        )

    job.publish_days(PAYMENTS, build)
