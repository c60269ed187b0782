"""From points to visits by either method, each day on its plan, in training and in serving."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from ..clock import SiteClock, date_of, microseconds
from ..shops import plan_period, valid_on
from ..tables import TRIP_STARTS, VISITS
from .calibration import Calibration
from .cells import Cells, cell_side_m, split_into_cells
from .decoding import Decoder
from .detection import detect_stays
from .matching import match_shops
from .settings import CleaningSettings, MatchingSettings, StaySettings, VisitSettings
from .units import shop_areas

# How far a shop that is drawn as a point reaches, and how far the paper's method looks for a shop.
_REACH_M = 3.0
_ERRORS_IN_REACH = 3


@dataclass(frozen=True)
class VisitFinder:
    """Keeps what it works out about each period of the plan."""

    units: pa.Table
    """SHOPS, with the public units among them."""
    clock: SiteClock
    cleaning: CleaningSettings
    visits: VisitSettings
    stays: StaySettings
    matching: MatchingSettings
    _shops: dict[int, pa.Table] = field(default_factory=dict, init=False)
    _cells: dict[tuple[int, float], Cells] = field(default_factory=dict, init=False)

    def shops_on(self, day: date) -> pa.Table:
        """The `shop_areas` of that day."""
        period = plan_period(self.units, day)
        if period not in self._shops:
            point_radius_m = _REACH_M if self.visits.method == "plan" else 0
            self._shops[period] = shop_areas(valid_on(self.units, day), point_radius_m)
        return self._shops[period]

    def detector(self, day: date, calibration: Calibration) -> Decoder | StaySettings:
        """What `detect_stays` takes for the site's method."""
        if self.visits.method == "stays":
            return self.stays
        # A site that sets a reach knows that its fixes are that far off, if only at times.
        least_error_m = (self.matching.max_distance_m or 0) / _ERRORS_IN_REACH
        if calibration.error_m < least_error_m:
            calibration = calibration.model_copy(update={"error_m": least_error_m})
        shops = self.shops_on(day)
        key = plan_period(self.units, day), cell_side_m(shops, calibration.error_m)
        if key not in self._cells:
            self._cells[key] = split_into_cells(shops, key[1])
        limits = self.visits.max_silence_s, self.cleaning.max_speed_m_per_s
        return Decoder(shops, self._cells[key], calibration, *limits)

    def match(self, stays: pa.Table, day: date) -> tuple[pa.Table, dict[str, int]]:
        reach_m = self.matching.max_distance_m
        if reach_m is None:
            # The decoder has weighed the error already: what it leaves outside a shop was outside.
            reach_m = 0 if self.visits.method == "plan" else _REACH_M
        return match_shops(stays, self.shops_on(day), reach_m, self.matching.merge_gap_s)

    def find_visits(
        self,
        points: pa.Table,
        calibration: Calibration,
        of_days: Mapping[date, Calibration] | None = None,
    ) -> pa.Table:
        """VISITS from POINTS of any days. `calibration` is for those without their own."""
        return self.find_trips(points, calibration, of_days, for_prediction=False)[0]

    def find_trips(
        self,
        points: pa.Table,
        calibration: Calibration,
        of_days: Mapping[date, Calibration] | None,
        *,
        for_prediction: bool,
    ) -> tuple[pa.Table, pa.Table]:
        """VISITS and TRIP_STARTS."""
        day_of_row = self.clock.day_numbers(microseconds(points["time"]))
        alike: dict[tuple[int, Calibration], list[int]] = defaultdict(list)
        for number in np.sort(pd.unique(day_of_row)):
            day = date_of(number)
            of_day = (of_days or {}).get(day, calibration)
            alike[plan_period(self.units, day), of_day].append(number)
        found, starts = [VISITS.empty_table()], [TRIP_STARTS.empty_table()]
        for (_, of_day), numbers in alike.items():
            day = date_of(numbers[0])
            detection = detect_stays(
                points if len(alike) == 1 else points.filter(np.isin(day_of_row, numbers)),
                self.clock,
                self.cleaning,
                self.detector(day, of_day),
                for_prediction=for_prediction,
            )
            found.append(self.match(detection.stays, day)[0])
            starts.append(detection.trip_starts)
        return pa.concat_tables(found), pa.concat_tables(starts)
