"""The next-shop model as it is saved and served: visits in, ranked shops out."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..arrays import Flags, Floats, Integers, offsets_of
from ..clock import SiteClock, microseconds
from ..errors import FootfallError
from ..formats import FORMAT_VERSION, check_format
from ..hours import Hours
from ..records import pack, unpack
from ..section import suggest
from ..shop_filter import EVERY_SHOP, ShopFilter
from ..shops import open_mask
from ..tables import NEXT_SHOP_PREDICTIONS, TRIP_STARTS, VISITS
from .blas import serial_blas
from .first_shop import Arrivals, entrances_of
from .predictor import METHODS, Predictor, allowed_after, chunks, normalise, top_shops
from .trips import (
    MAX_VISITS,
    Paths,
    Recogniser,
    Trips,
    VisitorTrips,
    merge_repeats,
    run_offsets,
    sort_visits,
)

REQUIREMENTS = (
    "numba",
    "numpy",
    "pyarrow",
    "pydantic",
    "scipy",
    "threadpoolctl",
    "tzdata",
)
_MAX_THREADS = 4


@dataclass(frozen=True)
class Queries:
    """The trips to predict for, ordered by user_id and trip_id."""

    keys: pa.Table
    visited: Paths
    """The visits to known shops, which may be none."""
    trips: VisitorTrips
    """The last MAX_VISITS of those."""
    arrivals: Arrivals
    day_numbers: Integers
    ends_unknown: Flags
    """Whether the trip's last visit is to an unknown shop."""

    @cached_property
    def is_fallback(self) -> Flags:
        return self.ends_unknown | (self.trips.lengths == 0)


@dataclass(frozen=True)
class NextShopModel:
    predictor: Predictor
    method: str
    shop_ids: pa.Array
    periods: pa.Table
    """`shop_id, valid_from, valid_to` from the shop list."""
    clock: SiteClock
    last_day_number: int
    """The newest business day trained on."""
    key_check: str | None
    """That of the key to visitors' histories. None if the model remembers nobody."""

    def predict(
        self,
        visits: pa.Table,
        top_k: int,
        trips: pa.Table | None = None,
        method: str | None = None,
        user_key: bytes | None = None,
        shop_filter: ShopFilter = EVERY_SHOP,
        exclude_visited: bool = False,
    ) -> pa.Table:
        """NEXT_SHOP_PREDICTIONS for the visit after each trip's last.

        `visits` is VISITS in any order. `trips` is TRIP_STARTS, whose places may be null, and may
        add trips that have no visit yet. A trip gets under `top_k` rows only if fewer other shops
        are open and wanted.
        """
        if top_k < 1:
            raise FootfallError(f"top_k must be 1 or more, not {top_k}.")
        method = method or self.method
        if method not in METHODS:
            raise FootfallError(f"Unknown method '{method}'; {suggest(method, list(METHODS))}")
        queries, is_wanted = (
            self.queries_of(visits, user_key, trips),
            shop_filter.allows(self.shop_ids),
        )
        shape = len(queries.trips), min(top_k, len(self.shop_ids))
        shops, top_probabilities = np.empty(shape, np.int32), np.empty(shape, np.float64)

        def rank(rows: Integers) -> None:
            probabilities = self._probabilities(queries, rows, method) * is_wanted
            if exclude_visited:
                visited = queries.visited.take(rows)
                probabilities[visited.owners, visited.shops] = 0
            shops[rows] = top = top_shops(probabilities, shape[1])
            top_probabilities[rows] = np.take_along_axis(probabilities, top, axis=1)

        parts = list(chunks(queries.trips, len(self.shop_ids)))
        # Arrow's count heeds OMP_NUM_THREADS, so a Spark task stays on its one core.
        with serial_blas(), ThreadPoolExecutor(min(pa.cpu_count(), _MAX_THREADS)) as threads:
            list((threads.map if len(parts) > 1 else map)(rank, parts))
        rows, places = np.nonzero(top_probabilities)
        columns = [
            *queries.keys.take(rows).columns,
            (places + 1).astype(np.int32),
            self.shop_ids.take(shops[rows, places]),
            np.minimum(top_probabilities[rows, places], 1),
            queries.is_fallback[rows],
        ]
        return pa.table(columns, schema=NEXT_SHOP_PREDICTIONS)

    def queries_of(
        self, visits: pa.Table, user_key: bytes | None, trips: pa.Table | None = None
    ) -> Queries:
        visits = visits.select(VISITS.names).cast(VISITS)
        if trips is not None:
            # A visit to no shop keeps its trip in the batch, and is then passed over.
            placeholders = trips.select(["trip_id", "user_id", "time"])
            placeholders = placeholders.rename_columns({"time": "arrived_at"})
            placeholders = placeholders.cast(
                pa.schema(VISITS.field(name) for name in placeholders.column_names)
            )
            visits = pa.concat_tables([visits, placeholders], promote_options="default")
        for name in ("trip_id", "user_id", "arrived_at"):
            if visits[name].null_count:
                raise FootfallError(f"{visits[name].null_count:,} visits have no {name}.")
        visits = sort_visits(visits)
        offsets = run_offsets(visits, "user_id", "trip_id")
        owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        is_known = pc.is_in(visits["shop_id"], self.shop_ids).to_numpy()
        is_visit = visits["shop_id"].is_valid().to_numpy()
        ends_unknown = np.zeros(len(offsets) - 1, np.bool_)
        last_visits = np.flatnonzero(is_visit)[np.diff(owners[is_visit], append=-1) != 0]
        ends_unknown[owners[last_visits]] = ~is_known[last_visits]

        numbered = visits.append_column("trip", pa.array(owners))
        known = merge_repeats(numbered.filter(is_known))
        lengths = np.bincount(known["trip"].to_numpy(), minlength=len(ends_unknown))
        whole = Trips.of(known, offsets_of(lengths), self.shop_ids)
        lengths = np.minimum(lengths, MAX_VISITS)
        keys = visits.select(["trip_id", "user_id"]).take(offsets[:-1])
        now_us = microseconds(visits["arrived_at"])[offsets[1:] - 1]
        recogniser = Recogniser(self.clock, user_key if self.key_check else None)
        visitors = recogniser.hashes(keys["user_id"])
        entrances = entrances_of(keys, TRIP_STARTS.empty_table() if trips is None else trips)
        return Queries(
            keys,
            whole,
            recogniser.trips(whole.cut(whole.offsets[1:] - lengths, lengths), visitors),
            Arrivals(visitors, recogniser.local_hours(now_us), entrances),
            np.maximum(self.clock.day_numbers(now_us), self.last_day_number),
            ends_unknown,
        )

    def probability_chunks(
        self, queries: Queries, method: str
    ) -> Iterator[tuple[Integers, Floats]]:
        """Some rows of the queries at a time, with their probabilities, rows x shops."""
        for rows in chunks(queries.trips, len(self.shop_ids)):
            yield rows, self._probabilities(queries, rows, method)

    def _probabilities(self, queries: Queries, rows: Integers, method: str) -> Floats:
        days, day_of_row = np.unique(queries.day_numbers[rows], return_inverse=True)
        is_open = open_mask(self.periods, self.shop_ids, days)[day_of_row]
        probabilities = np.empty(is_open.shape, np.float32)
        is_new = queries.trips.lengths[rows] == 0
        if is_new.any():
            features, arrivals = self.predictor.features, queries.arrivals.take(rows[is_new])
            odds = self.predictor.first_shops.odds(arrivals, features.histories, features.places)
            probabilities[is_new] = normalise(odds, is_open[is_new])
        if len(trips := queries.trips.take(rows[~is_new])):
            allowed = allowed_after(trips, is_open[~is_new])
            probabilities[~is_new] = self.predictor.probabilities(method, trips, allowed)
        # An unknown shop may be a detour, or may have taken the place of the next one.
        if (is_unsure := queries.ends_unknown[rows]).any():
            one_later = self._after_one_more(queries.trips.take(rows[is_unsure]))
            probabilities[is_unsure] += normalise(one_later, is_open[is_unsure])
            probabilities[is_unsure] /= 2
        return probabilities

    def _after_one_more(self, trips: Trips) -> Floats:
        """Trips x shops: the odds of the visit after the next."""
        counts = self.predictor.features.counts
        odds = np.tile(counts.popularity, (len(trips), 1))
        if len(begun := np.flatnonzero(trips.lengths)):
            odds[begun] = counts.after_next(trips.take(begun).last_shops)
        return odds

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        description = {
            "format_version": FORMAT_VERSION,
            "method": self.method,
            "timezone": self.clock.timezone,
            "hours": self.clock.hours.model_dump(mode="json"),
            "last_day_number": self.last_day_number,
            "key_check": self.key_check,
            "shop_ids": self.shop_ids.to_pylist(),
        }
        (folder / "model.json").write_text(json.dumps(description, indent=1))
        (folder / "predictor.npz").write_bytes(pack(self.predictor))
        pq.write_table(self.periods, folder / "periods.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = json.loads((folder / "model.json").read_text())
        check_format(description["format_version"], f"The model in {folder}")
        return cls(
            unpack(Predictor, (folder / "predictor.npz").read_bytes()),
            description["method"],
            pa.array(description["shop_ids"], pa.string()),
            pq.read_table(folder / "periods.parquet"),
            SiteClock(description["timezone"], Hours(**description["hours"])),
            description["last_day_number"],
            description["key_check"],
        )
