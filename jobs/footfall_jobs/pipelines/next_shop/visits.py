"""Stage: match each day's stays to that day's plan, or take the site's own visits."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from footfall.clock import SiteClock

from ...engine.job import Job
from ...lake.deliveries.pieces import read_deliveries
from ...lake.store import Partition
from ..common.daily import profile_rows, profile_visitors
from ..common.inputs import CLOCK, PLAN
from .datasets import FINDER, INGESTED_VISITS, STAYS, VISITS


def match_stays(job: Job) -> None:
    finder, read_stays = job.load(FINDER), job.reader(STAYS)
    profiles = {day: stays.details["profile"] for day, stays in job.manifests(STAYS).items()}

    def match(day: date) -> Partition:
        visits, counts = finder.match(read_stays(day), day)
        return visits_partition(finder.clock, visits, counts, profiles[day])

    job.publish_days(VISITS, match)


def take_visits(job: Job) -> None:
    lake, deliveries, clock = job.lake, job.ledger.days, job.load(CLOCK)
    shops = job.load(PLAN).shops.select(["shop_id", "floor"]).drop_null()
    excluded_rows = {day: job.ledger.excluded_rows(day) for day in job.units}

    def take(day: date) -> Partition:
        given, resent = read_deliveries(lake, INGESTED_VISITS, deliveries[day])
        known = given.filter(given["user_id"].is_valid())
        visits = clock.with_trip_ids(known, "arrived_at")
        floors = shops["floor"].take(pc.index_in(visits["shop_id"], shops["shop_id"]))
        counts = {
            "kept": visits.num_rows,
            "dropped_excluded": excluded_rows[day],
            "dropped_resent": resent,
        }
        if anonymous := given["user_id"].null_count:
            counts["dropped_invalid"] = anonymous
        return visits_partition(
            clock, visits, counts, profile_rows(clock, visits["arrived_at"], floors)
        )

    job.publish_days(VISITS, take)


def visits_partition(
    clock: SiteClock, visits: pa.Table, counts: Mapping[str, int], profile: dict[str, Any]
) -> Partition:
    visitors = profile_visitors(clock, visits["user_id"], visits["arrived_at"])
    return Partition(VISITS.in_order(visits), counts, profile | visitors)
