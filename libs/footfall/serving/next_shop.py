"""The registered next-shop model, which takes visits or raw points."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..clock import microseconds
from ..errors import FootfallError
from ..next_shop.model import REQUIREMENTS, NextShopModel
from ..reading import kinds
from ..reading.ids import with_one_id_each
from ..reading.plan import Plan, Projection
from ..tables import NEXT_SHOP_PREDICTIONS, VISITS
from ..trajectories.calibration import Calibration
from ..trajectories.finder import VisitFinder
from .service import Service


class NextShopService(Service):
    kinds = (kinds.VISITS, kinds.QUERY_POINTS)
    predictions = NEXT_SHOP_PREDICTIONS
    requirements = (*Service.requirements, *REQUIREMENTS, "sedonadb", "geoarrow-pyarrow")

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.model = NextShopModel.load(folder / "model")
        site, units = self.site, pq.read_table(folder / "shops.parquet")
        projection = Projection(*site.origin) if site.origin else None
        self.plan = Plan(units, projection, transforms=site.reading.transform)
        self.calibration = Calibration.recent(site.calibration_of_days)
        self.finder = VisitFinder(
            self.plan.drawn, self.clock, site.cleaning, site.visits, site.stays, site.matching
        )

    def rank(self, rows: pa.Table, top_k: int, **options: Any) -> pa.Table:
        rows = with_one_id_each(rows)
        if "shop_id" in rows.column_names:
            visits = self.clock.with_trip_ids(rows, "arrived_at").select(VISITS.names)
            return self.model.predict(visits, top_k, **options)
        # A row for each day of a trip is enough to name it, and far fewer than its points.
        days = rows.append_column("day", [self.clock.day_numbers(microseconds(rows["time"]))])
        trips = days.group_by(["trip_id", "user_id", "day"], use_threads=False)
        trips = trips.aggregate([("time", "max")]).rename_columns({"time_max": "time"})
        trips = self.clock.with_trip_ids(trips, "time")
        return self.model.predict(self._visits(rows), top_k, trips, **options)

    def _visits(self, points: pa.Table) -> pa.Table:
        """By the same functions, and with the same settings, as in training."""
        if not self.plan.drawn.num_rows:
            raise FootfallError("This model has no floor plan, so it takes visits only.")
        points = self.plan.points_in_metres(points)
        calibrations = self.calibration, self.site.calibration_of_days
        return self.finder.find_visits(points, *calibrations, for_prediction=True)
