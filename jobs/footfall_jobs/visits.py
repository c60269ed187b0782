"""Stage: match each day's stays to that day's plan, or take the site's own visits."""

from datetime import date
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from footfall.clock import SiteClock
from footfall.tables import VISITS
from footfall.trajectories.finder import VisitFinder

from .catalog import Piece
from .daily import Partition, in_stated_order, profile_rows, refresh, without_visitors
from .fingerprint import digest_table, fingerprint
from .lake import Lake
from .pieces import read_deliveries
from .run import Run

_ORDER = ["user_id", "trip_id", "arrived_at", "left_at", "shop_id"]


def run(run: Run) -> None:
    if run.source_table == "points":
        published, finder = run.published("stays"), run.finder
        profiles = {day: stays.details["profile"] for day, stays in published.items()}
        # The stays' own fingerprint covers the day's plan and the method.
        fingerprints = {
            day: fingerprint(stays.digest, stays.fingerprint, finder.matching)
            for day, stays in published.items()
        }
        build = partial(_match, run.lake, finder, profiles)
    else:
        floors = run.shops.select(["shop_id", "floor"]).drop_null()
        how = fingerprint(run.excluded_user_ids, run.clock_settings, digest_table(floors))
        fingerprints = {
            day: fingerprint(run.catalog.digests(day), how) for day in run.ingested_days
        }
        build = partial(_take, run.lake, run.catalog.days, run.clock, floors, run.excluded_user_ids)
    refresh(run, "visits", fingerprints, build)


def _match(lake: Lake, finder: VisitFinder, profiles: dict[date, dict], day: date) -> Partition:
    visits, counts = finder.match(lake.read("stays", day), day)
    return Partition(in_stated_order(visits, _ORDER), counts, profiles[day])


def _take(
    lake: Lake,
    deliveries: dict[date, list[list[Piece]]],
    clock: SiteClock,
    shops: pa.Table,
    excluded_user_ids: list[str],
    day: date,
) -> Partition:
    given, resent = read_deliveries(lake, "visits", deliveries[day], VISITS)
    visits = clock.with_trip_ids(without_visitors(given, excluded_user_ids), "arrived_at")
    floors = shops["floor"].take(pc.index_in(visits["shop_id"], shops["shop_id"]))
    counts = {
        "kept": visits.num_rows,
        "dropped_excluded": given.num_rows - visits.num_rows,
        "dropped_resent": resent,
    }
    profile = profile_rows(clock, visits["arrived_at"], floors)
    return Partition(in_stated_order(visits, _ORDER), counts, profile)
