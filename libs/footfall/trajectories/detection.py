"""From a table of raw points to stays, for training and for prediction alike."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..clock import SECOND_US, Column, SiteClock, microseconds
from ..errors import FootfallError
from ..tables import INSTANT, POINTS, STAYS, TRIP_STARTS
from .calibration import Calibration, calibrate
from .cleaning import TRACK_RULES, clean_tracks
from .decoding import Decoder
from .density import find_dense_clusters
from .dwell import find_dwell_clusters
from .histograms import track_histograms
from .settings import CleaningSettings, StaySettings
from .tracks import Fixes, Stays, Tracks, group_into_tracks

RULES = ("invalid", "closed_hours", "long_track", *TRACK_RULES)
"""The cleaning rules, in the order in which they apply."""

STAY_ORDER = [(name, "ascending") for name in ("user_id", "trip_id", "arrived_at")]


@dataclass(frozen=True)
class Detection:
    stays: pa.Table
    """STAYS, by `user_id`, `trip_id` and `arrived_at`."""
    trip_starts: pa.Table
    """TRIP_STARTS. At prediction, also of the trips that have no stay yet."""
    counts: dict[str, int]
    """`kept`, and `dropped_<rule>` for each of `RULES`. They add up to the input."""
    histograms: dict[str, list[int]]
    """Of the tracks in opening hours, on `histograms.BIN_TOPS`. Empty at prediction."""
    tracks: Tracks = field(compare=False)
    """The points that were kept."""


def detect_stays(
    points: pa.Table,
    clock: SiteClock,
    cleaning: CleaningSettings,
    detector: Decoder | StaySettings,
    *,
    for_prediction: bool = False,
) -> Detection:
    """Clean POINTS, in any order, and find the stays of each track.

    A track is one visitor's points under one `trip_id`, or in one business day where that column
    is absent or null. Its stays depend on no other track. `for_prediction` keeps short tracks,
    staff and fixed devices, since every trip that is asked about needs an answer. It also counts
    a visit that has only just begun.
    """
    tracks, trips, dropped = _raw_tracks(points, clock, cleaning)
    if for_prediction and dropped["long_track"]:
        raise FootfallError(
            f"A trip has more points than the limit of {cleaning.max_points:,}. "
            "Check that user_id names one device, or raise cleaning.max_points."
        )
    histograms = {} if for_prediction else track_histograms(tracks)
    min_points = 1 if for_prediction else cleaning.min_points or detector.min_points
    tracks, dropped_from_tracks = clean_tracks(tracks, cleaning, min_points, for_prediction)

    counts = {"kept": int(tracks.offsets[-1])}
    counts |= {f"dropped_{rule}": count for rule, count in (dropped | dropped_from_tracks).items()}
    stays = _find_stays(tracks, detector, for_prediction)
    of_stays = np.searchsorted(tracks.offsets, stays.first_row, "right") - 1
    started = np.flatnonzero(np.diff(tracks.offsets)) if for_prediction else np.unique(of_stays)
    return Detection(
        _stays_table(stays, trips.keys(of_stays, stays.arrived_us, clock)),
        _starts_table(tracks, started, trips, clock),
        counts,
        histograms,
        tracks,
    )


def measure_tracks(
    points: pa.Table,
    clock: SiteClock,
    cleaning: CleaningSettings,
) -> tuple[Tracks, Calibration]:
    """The clean tracks of POINTS, short and long, and what they show of the positioning system."""
    tracks, _, _ = _raw_tracks(points, clock, cleaning)
    tracks, dropped = clean_tracks(tracks, cleaning, min_points=2, keep_residents=True)
    return tracks, calibrate(tracks, dropped["floor_flicker"])


def _raw_tracks(
    points: pa.Table,
    clock: SiteClock,
    cleaning: CleaningSettings,
) -> tuple[Tracks, _Trips, dict[str, int]]:
    """The tracks, whose each is, and the count that each rule dropped before grouping."""
    row_count = len(points)
    if any(points[name].null_count for name in POINTS.names):
        for name in POINTS.names:
            points = points.filter(points[name].is_valid())
    fixes = Fixes(
        microseconds(points["time"].cast(INSTANT, safe=False)),
        points["x"].cast(pa.float64()).to_numpy(),
        points["y"].cast(pa.float64()).to_numpy(),
        points["floor"].cast(pa.int16()).to_numpy(),
    )
    user_of_row, user_ids = _encode(points["user_id"])

    is_kept = np.isfinite(fixes.x) & np.isfinite(fixes.y)
    left = [row_count, np.count_nonzero(is_kept)]
    is_kept &= clock.is_open(fixes.time_us)
    left.append(np.count_nonzero(is_kept))
    trips = _Trips.of(points, fixes.time_us, user_of_row, user_ids, clock)
    if row_count > cleaning.max_points:
        is_kept &= (np.bincount(trips.of_row, is_kept) <= cleaning.max_points)[trips.of_row]
    rows = np.flatnonzero(is_kept)
    dropped = dict(zip(RULES, (-np.diff([*left, len(rows)])).tolist(), strict=False))
    return group_into_tracks(fixes, rows, trips.of_row, len(trips.user_ids)), trips, dropped


@dataclass(frozen=True)
class _Trips:
    """The number of each row's track, and whose each track is."""

    of_row: NDArray[np.int32]
    user_ids: pa.Array
    given_ids: pa.Array | None = None

    @classmethod
    def of(
        cls,
        points: pa.Table,
        time_us: NDArray[np.int64],
        user_of_row: NDArray[np.int32],
        user_ids: pa.Array,
        clock: SiteClock,
    ) -> _Trips:
        given_ids = None
        if len(points) == 0:
            return cls(user_of_row, user_ids)
        if "trip_id" in points.column_names and points["trip_id"].null_count < len(points):
            given = points["trip_id"].cast(pa.string())
            named = given
            if given.null_count:
                default = clock.trip_ids(user_ids.take(user_of_row), pa.array(time_us, INSTANT))
                named = pc.coalesce(given, default)
            part_of_row, given_ids = _encode(named)
            part = part_of_row.astype(np.int64)
        elif _is_within_one_day(time_us, clock):
            return cls(user_of_row, user_ids)
        else:
            part = clock.day_numbers(time_us)
            part -= part.min()
        pairs = pa.array(part * len(user_ids) + user_of_row).dictionary_encode()
        part, user = np.divmod(pairs.dictionary.to_numpy(), len(user_ids))
        trip_ids = None if given_ids is None else given_ids.take(part)
        return cls(pairs.indices.to_numpy(), user_ids.take(user), trip_ids)

    def keys(
        self, tracks: NDArray[np.int64], time_us: NDArray[np.int64], clock: SiteClock
    ) -> dict[str, Column]:
        """The `trip_id` and `user_id` of these tracks, each at some time."""
        user_ids = self.user_ids.take(tracks)
        if self.given_ids is not None:
            return {"trip_id": self.given_ids.take(tracks), "user_id": user_ids}
        return {
            "trip_id": clock.trip_ids(user_ids, pa.array(time_us, INSTANT)),
            "user_id": user_ids,
        }


def _is_within_one_day(time_us: NDArray[np.int64], clock: SiteClock) -> bool:
    """Judged by the ends alone, which is safe unless the clocks change between them."""
    ends_us = np.array([time_us.min(), time_us.max()])
    return not np.ptp(clock.day_numbers(ends_us)) and not np.ptp(clock.local_us(ends_us) - ends_us)


def _encode(ids: Column) -> tuple[NDArray[np.int32], pa.Array]:
    """A number for each row, and the distinct texts that the numbers stand for."""
    if len(ids) == 0:
        return np.empty(0, np.int32), pa.array([], pa.string())
    encoded = pc.dictionary_encode(ids).combine_chunks()
    numbers = encoded.indices.cast(pa.int32()).to_numpy()
    return numbers, encoded.dictionary.cast(pa.string())


def _find_stays(tracks: Tracks, detector: Decoder | StaySettings, may_go_on: bool) -> Stays:
    # Most tracks are empty by now.
    tracks = Tracks(np.append(0, tracks.offsets[1:][np.diff(tracks.offsets) > 0]), tracks.fixes)
    if isinstance(detector, Decoder):
        return detector.find_stays(tracks, may_go_on)
    limits = detector.radius_m, round(detector.window_s * SECOND_US)
    if detector.fixed_min_points is None:
        clusters = find_dwell_clusters(tracks, *limits)
    else:
        clusters = find_dense_clusters(tracks, *limits, detector.fixed_min_points)
    return Stays.of_clusters(clusters, tracks.fixes)


def _starts_table(
    tracks: Tracks, started: NDArray[np.int64], trips: _Trips, clock: SiteClock
) -> pa.Table:
    first = Fixes._make(column[tracks.offsets[started]] for column in tracks.fixes)
    columns = [*trips.keys(started, first.time_us, clock).values(), *first]
    return pa.table(columns, TRIP_STARTS).sort_by(STAY_ORDER[:2])


def _stays_table(stays: Stays, keys: dict[str, Column]) -> pa.Table:
    columns = {
        **keys,
        "arrived_at": stays.arrived_us,
        "left_at": stays.left_us,
        "x": stays.x,
        "y": stays.y,
        "floor": stays.floor,
        "point_count": stays.point_count,
    }
    return pa.table(columns, STAYS).sort_by(STAY_ORDER)
