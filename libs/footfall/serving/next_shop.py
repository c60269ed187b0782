"""The registered next-shop model, which takes visits or raw points."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..clock import microseconds
from ..errors import FootfallError
from ..next_shop.model import REQUIREMENTS, NextShopModel
from ..reading import kinds
from ..reading.ids import with_one_id_each
from ..reading.plan import Plan, Projection
from ..tables import NEXT_SHOP_PREDICTIONS, TRIP_STARTS, VISITS
from ..trajectories.calibration import Calibration
from ..trajectories.finder import VisitFinder
from ..trajectories.units import public_reasons
from .service import Service

_PLACE = ["x", "y", "floor"]


class NextShopService(Service):
    kinds = (kinds.VISITS, kinds.QUERY_POINTS)
    predictions = NEXT_SHOP_PREDICTIONS
    switches = ("exclude_visited",)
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

    @cached_property
    def shop_ids(self) -> frozenset[str]:
        return frozenset(self.model.shop_ids.to_pylist())

    def rank(self, rows: pa.Table, top_k: int, **options: Any) -> pa.Table:
        rows = with_one_id_each(rows)
        visits, trips = (self._of_visits if "shop_id" in rows.column_names else self._of_points)(
            rows
        )
        return self.model.predict(visits, top_k, trips, **options)

    def _of_visits(self, rows: pa.Table) -> tuple[pa.Table, pa.Table | None]:
        """A visit to an entrance or another public unit only says where the visitor was."""
        visits = self.clock.with_trip_ids(rows, "arrived_at").select(VISITS.names)
        unit = pc.index_in(visits["shop_id"], self._public_units["shop_id"].combine_chunks())
        if unit.null_count == len(unit):
            return visits, None
        outside, units = visits.filter(unit.is_valid()), self._public_units.take(unit.drop_null())
        columns = *outside.select(["trip_id", "user_id", "arrived_at"]), *units.select(_PLACE)
        return visits.filter(unit.is_null()), pa.table(list(columns), TRIP_STARTS)

    @cached_property
    def _public_units(self) -> pa.Table:
        """Those that the model doesn't count as shops."""
        units = self.plan.drawn
        units = units.filter(np.array(public_reasons(units), np.bool_))
        return units.filter(pc.invert(pc.is_in(units["shop_id"], self.model.shop_ids)))

    def _of_points(self, points: pa.Table) -> tuple[pa.Table, pa.Table]:
        """By the same functions, and with the same settings, as in training."""
        if not self.plan.drawn.num_rows:
            raise FootfallError("This model has no floor plan, so it takes visits only.")
        visits, starts = self.finder.find_trips(
            self.plan.points_in_metres(points),
            self.calibration,
            self.site.calibration_of_days,
            for_prediction=True,
        )
        # A row for each day of a trip names it and its latest time, even if cleaning left nothing.
        day_numbers = self.clock.day_numbers(microseconds(points["time"]))
        days = points.append_column("day", [day_numbers])
        ends = days.group_by(["trip_id", "user_id", "day"], use_threads=False)
        ends = ends.aggregate([("time", "max")]).rename_columns({"time_max": "time"})
        ends = self.clock.with_trip_ids(ends.drop_columns("day"), "time")
        return visits, pa.concat_tables([starts, ends], promote_options="default")
