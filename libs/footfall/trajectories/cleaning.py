"""The rules that drop points from tracks.

The kernels move the points that they keep to the front of the columns, in place, and add what
they drop to `dropped`. So a point is counted under the first rule that drops it, and no other.
"""

import numpy as np

from ..clock import SECOND_US
from .kernel import inner_kernel, kernel, squared_length
from .settings import CleaningSettings
from .tracks import Fixes, Tracks

TRACK_RULES = (
    "duplicate",
    "zero_interval",
    "short_track",
    "jump",
    "floor_flicker",
    "fixed_device",
    "staff",
)
_DUPLICATE, _ZERO_INTERVAL, _SHORT_TRACK, _JUMP, _FLICKER, _FIXED_DEVICE, _STAFF = range(7)

# A jump or a flicker is at most this many points, over at most this long.
_BURST_POINTS = 3
_BURST_US = 60 * SECOND_US
# A longer silence doesn't count as presence.
_ABSENCE_US = 15 * 60 * SECOND_US
_FIXED_SHARE = 0.98
_HOUR_US = 3600 * SECOND_US


def clean_tracks(
    tracks: Tracks, settings: CleaningSettings, min_points: int, keep_residents: bool
) -> tuple[Tracks, dict[str, int]]:
    """The points that pass, and the count that each rule dropped. `tracks` is used up.

    Tracks keep their numbers: one that is dropped becomes empty.
    """
    offsets, fixes = tracks
    dropped = np.zeros(len(TRACK_RULES), np.int64)
    _drop_repeats(offsets, *fixes, min_points, dropped)
    reach = settings.jump_margin_m, settings.max_speed_m_per_s / SECOND_US
    _drop_jumps(offsets, *fixes, reach, dropped)
    if not keep_residents:
        _drop_residents(
            offsets,
            *fixes,
            settings.staff_hours * _HOUR_US,
            settings.fixed_device_hours * _HOUR_US,
            settings.fixed_device_radius_m,
            dropped,
        )
    kept = Fixes._make(column[: offsets[-1]] for column in fixes)
    return Tracks(offsets, kept), dict(zip(TRACK_RULES, dropped.tolist(), strict=True))


@kernel
def _drop_repeats(
    offsets: np.ndarray,
    time_us: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    floor: np.ndarray,
    min_points: int,
    dropped: np.ndarray,
) -> None:
    """Of points at one time, keep the one nearest the point before. Then drop short tracks."""
    row = kept = offsets[0]
    for track in range(len(offsets) - 1):
        end, first_kept = offsets[track + 1], kept
        while row < end:
            tie_end = row + 1
            while tie_end < end and time_us[tie_end] == time_us[row]:
                tie_end += 1
            chosen = row
            if tie_end > row + 1:
                _sort_by_place(x, y, floor, row, tie_end)
                # A track's first point has none before it, so it looks to the next time.
                guide = kept - 1 if kept > first_kept else tie_end if tie_end < end else row
                if guide == tie_end:
                    for other in range(tie_end + 1, end):
                        if time_us[other] > time_us[tie_end]:
                            break
                        if _comes_before(x, y, floor, other, guide):
                            guide = other
                least = np.inf
                for other in range(row, tie_end):
                    if other > row:
                        is_new = _comes_before(x, y, floor, other - 1, other)
                        dropped[_ZERO_INTERVAL if is_new else _DUPLICATE] += 1
                    distance = squared_length(x[other] - x[guide], y[other] - y[guide])
                    if floor[other] != floor[guide]:
                        distance += 1e9
                    if distance < least:
                        chosen, least = other, distance
            time_us[kept], floor[kept] = time_us[chosen], floor[chosen]
            x[kept], y[kept] = x[chosen], y[chosen]
            kept += 1
            row = tie_end
        if kept - first_kept < min_points:
            dropped[_SHORT_TRACK] += kept - first_kept
            kept = first_kept
        offsets[track + 1] = kept


@inner_kernel
def _comes_before(x: np.ndarray, y: np.ndarray, floor: np.ndarray, one: int, other: int) -> bool:
    if x[one] != x[other]:
        return x[one] < x[other]
    return y[one] < y[other] or (y[one] == y[other] and floor[one] < floor[other])


@inner_kernel
def _sort_by_place(x: np.ndarray, y: np.ndarray, floor: np.ndarray, start: int, end: int) -> None:
    """Shell's sort. Numba's own sorts take seconds to compile, which a served model can't spare."""
    stride = end - start
    while stride > 1:
        stride = stride * 5 // 11 if stride > 4 else 1
        for row in range(start + stride, end):
            lower = row - stride
            while lower >= start and _comes_before(x, y, floor, lower + stride, lower):
                upper = lower + stride
                x[lower], x[upper] = x[upper], x[lower]
                y[lower], y[upper] = y[upper], y[lower]
                floor[lower], floor[upper] = floor[upper], floor[lower]
                lower -= stride


@kernel
def _drop_jumps(
    offsets: np.ndarray,
    time_us: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    floor: np.ndarray,
    reach: tuple[float, float],
    dropped: np.ndarray,
) -> None:
    """Drop points that leap away, or to another floor, and leap straight back.

    A leap with no return is kept, as nothing says which side of it is wrong, unless a track's first
    or last point is all there is on one side.
    """
    row = kept = offsets[0]
    for track in range(len(offsets) - 1):
        end, first_kept = offsets[track + 1], kept
        while row < end:
            last = kept - 1
            leaps = kept > first_kept and _is_too_far(time_us, x, y, last, row, reach)
            if leaps or (kept > first_kept and floor[last] != floor[row]):
                back = _first_back(time_us, x, y, floor, last, row, end, reach)
                if back > row:
                    dropped[_JUMP if floor[row] == floor[last] else _FLICKER] += back - row
                    row = back
                elif leaps and last > first_kept and row + 1 == end:
                    dropped[_JUMP] += 1
                    row = end
                    break
                elif (
                    leaps
                    and last == first_kept
                    and row + 1 < end
                    and not _is_too_far(time_us, x, y, row, row + 1, reach)
                ):
                    dropped[_JUMP] += 1
                    kept = first_kept
            time_us[kept], floor[kept] = time_us[row], floor[row]
            x[kept], y[kept] = x[row], y[row]
            kept += 1
            row += 1
        offsets[track + 1] = kept


@inner_kernel
def _first_back(
    time_us: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    floor: np.ndarray,
    last: int,
    away: int,
    end: int,
    reach: tuple[float, float],
) -> int:
    """The row that leaps back to `last` after a burst from `away`; `away` itself if none does."""
    for back in range(away + 1, away + 1 + _BURST_POINTS):
        if back == end or time_us[back - 1] - time_us[away] > _BURST_US:
            break
        leaps = floor[back - 1] != floor[back] or _is_too_far(time_us, x, y, back - 1, back, reach)
        is_back = floor[back] == floor[last] and not _is_too_far(time_us, x, y, last, back, reach)
        if leaps and is_back:
            return back
    return away


@inner_kernel
def _is_too_far(
    time_us: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    earlier: int,
    later: int,
    reach: tuple[float, float],
) -> bool:
    margin_m, speed_m_per_us = reach
    reach_m = margin_m + speed_m_per_us * (time_us[later] - time_us[earlier])
    return squared_length(x[later] - x[earlier], y[later] - y[earlier]) > reach_m * reach_m


@kernel
def _drop_residents(
    offsets: np.ndarray,
    time_us: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    floor: np.ndarray,
    staff_us: float,
    fixed_device_us: float,
    fixed_device_radius_m: float,
    dropped: np.ndarray,
) -> None:
    """Drop the whole tracks of fixed devices and of staff."""
    end = kept = offsets[0]
    for track in range(len(offsets) - 1):
        start, end = end, offsets[track + 1]
        present_us = presence_us(time_us, start, end)
        if present_us >= fixed_device_us and _never_moves(
            x, y, floor, start, end, fixed_device_radius_m
        ):
            dropped[_FIXED_DEVICE] += end - start
        elif present_us >= staff_us:
            dropped[_STAFF] += end - start
        elif kept == start:
            kept = end
        else:
            for row in range(start, end):
                time_us[kept], floor[kept] = time_us[row], floor[row]
                x[kept], y[kept] = x[row], y[row]
                kept += 1
        offsets[track + 1] = kept


@kernel
def presence_us(time_us: np.ndarray, start: int, end: int) -> int:
    """For how long the rows from `start` up to `end` show their phone to be there."""
    present_us = 0
    for row in range(start + 1, end):
        interval_us = time_us[row] - time_us[row - 1]
        if interval_us <= _ABSENCE_US:
            present_us += interval_us
    return present_us


@inner_kernel
def _never_moves(
    x: np.ndarray, y: np.ndarray, floor: np.ndarray, start: int, end: int, radius_m: float
) -> bool:
    centre_x = centre_y = usual_floor = 0.0
    for row in range(start, end):
        centre_x += x[row] / (end - start)
        centre_y += y[row] / (end - start)
        usual_floor += floor[row] / (end - start)
    near = 0
    for row in range(start, end):
        is_close = squared_length(x[row] - centre_x, y[row] - centre_y) <= radius_m * radius_m
        near += is_close and abs(floor[row] - usual_floor) < 0.5
    return near >= _FIXED_SHARE * (end - start)
