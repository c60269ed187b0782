"""What training knows of a site, beside the trips that move between shops."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..clock import microseconds
from ..tables import TRIP_STARTS, VISITS
from .first_shop import Arrivals, entrances_of
from .trips import Recogniser, Trips, VisitorTrips, merge_repeats, run_offsets, sort_visits


@dataclass(frozen=True)
class Site:
    shops: pa.Table
    recogniser: Recogniser
    visits: pa.Table
    """The window's. A trip to one shop teaches no move, but it shows a habit and a first shop."""
    trip_starts: pa.Table = field(default_factory=TRIP_STARTS.empty_table)

    def trips_before(self, end_us: int, shop_ids: pa.Array) -> tuple[VisitorTrips, Arrivals]:
        """Every visit to these shops until then, oldest trip first."""
        is_known = np.asarray(pc.is_in(self.visits["shop_id"], shop_ids))
        visits = self.visits.filter(is_known & (microseconds(self.visits["arrived_at"]) < end_us))
        visits = merge_repeats(sort_visits(visits.select(VISITS.names)))
        offsets = run_offsets(visits, "user_id", "trip_id")
        trips = Trips.of(visits, offsets, shop_ids)
        order = np.argsort(trips.arrived_us[offsets[:-1]], kind="stable")
        keys = visits.select(["user_id", "trip_id"]).take(offsets[order])
        visitors = self.recogniser.hashes(keys["user_id"])
        known = self.recogniser.trips(trips.take(order), visitors)
        hours = known.local_hours[known.offsets[:-1]]
        return known, Arrivals(visitors, hours, entrances_of(keys, self.trip_starts))
