"""What training knows of a site, beside the trips that move between shops."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..clock import microseconds
from ..tables import TRIP_STARTS, VISITS
from .first_shop import Arrivals, entrances_of
from .histories import Histories
from .trips import Recogniser, Trips, VisitorTrips, merge_repeats, run_offsets, sort_visits

END_OF_TIME_US = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Site:
    shops: pa.Table
    recogniser: Recogniser
    visits: pa.Table
    """The window's. A trip to one shop teaches no move, but it shows a habit and a first shop."""
    trip_starts: pa.Table = field(default_factory=TRIP_STARTS.empty_table)
    earlier_visits: pa.Table = field(default_factory=VISITS.empty_table)
    """From before the window. They only lengthen histories."""

    def trips_before(self, end_us: int, shop_ids: pa.Array) -> tuple[VisitorTrips, Arrivals]:
        """The window's visits to these shops until then, oldest trip first."""
        trips, keys = self._trips(self.visits, end_us, shop_ids)
        firsts, entrances = trips.offsets[:-1], entrances_of(keys, self.trip_starts)
        return trips, Arrivals(trips.visitors[firsts], trips.local_hours[firsts], entrances)

    def histories_before(self, end_us: int, shop_ids: pa.Array) -> Histories:
        # A trip that runs into the window is in both, and repeats are merged.
        visits = pa.concat_tables([self.earlier_visits, self.visits.select(VISITS.names)])
        return Histories.of(self._trips(visits, end_us, shop_ids)[0])

    def _trips(
        self, visits: pa.Table, end_us: int, shop_ids: pa.Array
    ) -> tuple[VisitorTrips, pa.Table]:
        """The trips, and the `user_id` and `trip_id` of each."""
        is_known = np.asarray(pc.is_in(visits["shop_id"], shop_ids))
        visits = visits.filter(is_known & (microseconds(visits["arrived_at"]) < end_us))
        visits = merge_repeats(sort_visits(visits.select(VISITS.names)))
        offsets = run_offsets(visits, "user_id", "trip_id")
        trips = Trips.of(visits, offsets, shop_ids)
        order = np.argsort(trips.arrived_us[offsets[:-1]], kind="stable")
        keys = visits.select(["user_id", "trip_id"]).take(offsets[order])
        visitors = self.recogniser.hashes(keys["user_id"])
        return self.recogniser.trips(trips.take(order), visitors), keys
