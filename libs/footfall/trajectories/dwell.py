"""The stay detector of the "stays" method. It measures density in time, not in points.

It keeps Indoor-STDBSCAN's radius, window, floor constraint and order constraint. It departs from
the paper in what a cluster is: not a chain of neighbours, which runs on into the next shop, but
successive pieces of a track (see `pieces`) that lie around one centre for at least the window.
"""

import numpy as np

from .kernel import inner_kernel, kernel, squared_length
from .pieces import cut_into_pieces
from .tracks import Clusters, Tracks

# In radii: how far a piece's mean may be from the centre of the cluster that it joins, when
# neither, one or both of them would be a stay alone. Parting two stays loses neither.
_JOIN_RADII = (1.15, 1.0, 0.6)
# In radii: points beyond this are left out of a stay's centre.
_MEMBER_RADII = 2.0
# In windows: how much longer a phone may be away than it is back, before its stay has ended.
_AWAY_WINDOWS = 1 / 4
# In windows: how much of a stay each point covers, and how much must be covered.
_COVERED_WINDOWS = 1 / 4
_EVIDENCE_WINDOWS = 1 / 2


def find_dwell_clusters(tracks: Tracks, radius_m: float, window_us: int) -> Clusters:
    time_us, _, _, floor = tracks.fixes
    pieces = cut_into_pieces(tracks, radius_m, window_us)
    first_rows, last_rows = pieces.offsets[:-1], pieces.offsets[1:] - 1
    found = Clusters.with_room_for(len(first_rows))
    candidate_count = _join_pieces(
        *pieces,
        np.searchsorted(tracks.offsets, first_rows, "right"),
        floor[first_rows],
        time_us[first_rows],
        time_us[last_rows],
        radius_m,
        window_us,
        *found[:4],
    )
    found = found.head(candidate_count)
    track = np.searchsorted(tracks.offsets, found.first_row, "right") - 1
    bounds = tracks.offsets[track], tracks.offsets[track + 1]
    return found.head(_settle_edges(*tracks.fixes, *bounds, radius_m, window_us, *found))


@kernel
def _join_pieces(
    offsets: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    track: np.ndarray,
    floor: np.ndarray,
    began_us: np.ndarray,
    ended_us: np.ndarray,
    radius_m: float,
    window_us: int,
    first_rows: np.ndarray,
    last_rows: np.ndarray,
    centres_x: np.ndarray,
    centres_y: np.ndarray,
) -> int:
    """Grow a candidate stay from each free piece, stepping over brief spells elsewhere."""
    found = first = 0
    while first < len(x):
        centre_x, centre_y, points = x[first], y[first], offsets[first + 1] - offsets[first]
        last, away_us = first, 0
        for piece in range(first + 1, len(x)):
            if track[piece] != track[first] or began_us[piece] - ended_us[last] > window_us:
                break
            lasted_us = ended_us[piece] - began_us[piece]
            stay_count = (ended_us[last] - began_us[first] >= window_us) + (lasted_us >= window_us)
            limit_m = _JOIN_RADII[stay_count] * radius_m
            shift_x, shift_y = x[piece] - centre_x, y[piece] - centre_y
            is_close = squared_length(shift_x, shift_y) <= limit_m * limit_m
            joins = floor[piece] == floor[first] and is_close
            # The time between leaving and arriving counts for neither side.
            if joins == (last == piece - 1):
                lasted_us = ended_us[piece] - ended_us[piece - 1]
            if joins:
                added = offsets[piece + 1] - offsets[piece]
                points += added
                centre_x += shift_x * added / points
                centre_y += shift_y * added / points
                last, away_us = piece, away_us - lasted_us if away_us > lasted_us else 0
            else:
                away_us += lasted_us
                if away_us > _AWAY_WINDOWS * window_us:
                    break
        # The edges are not settled yet, so one that is a little short may still be a stay.
        if ended_us[last] - began_us[first] >= (1 - _AWAY_WINDOWS) * window_us:
            first_rows[found], last_rows[found] = offsets[first], offsets[last + 1] - 1
            centres_x[found], centres_y[found] = centre_x, centre_y
            found += 1
            first = last
        first += 1
    return found


@kernel
def _settle_edges(
    time_us: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    floor: np.ndarray,
    track_starts: np.ndarray,
    track_ends: np.ndarray,
    radius_m: float,
    window_us: int,
    first_rows: np.ndarray,
    last_rows: np.ndarray,
    centres_x: np.ndarray,
    centres_y: np.ndarray,
    point_counts: np.ndarray,
) -> int:
    """Make each candidate begin and end on a point within its radius, and keep the true stays."""
    # All shrink before any grows, so that each can take the points that its neighbour gave up.
    for stay in range(len(first_rows)):
        first, last = first_rows[stay], last_rows[stay]
        centre = centres_x[stay], centres_y[stay], floor[first]
        while first < last and not _is_within(x, y, floor, first, centre, radius_m):
            first += 1
        while first < last and not _is_within(x, y, floor, last, centre, radius_m):
            last -= 1
        first_rows[stay], last_rows[stay] = first, last

    found = taken = 0
    for stay in range(len(first_rows)):
        first, last = first_rows[stay], last_rows[stay]
        centre_x, centre_y = centres_x[stay], centres_y[stay]
        low = taken if taken > track_starts[stay] else track_starts[stay]
        high = track_ends[stay]
        if stay + 1 < len(first_rows) and first_rows[stay + 1] < high:
            high = first_rows[stay + 1]
        centre = centre_x, centre_y, floor[first]

        while first > low and time_us[first] - time_us[first - 1] <= window_us:
            if not _is_within(x, y, floor, first - 1, centre, radius_m):
                break
            first -= 1
        while last + 1 < high and time_us[last + 1] - time_us[last] <= window_us:
            if not _is_within(x, y, floor, last + 1, centre, radius_m):
                break
            last += 1

        members, previous = 0, first
        shift_x = shift_y = covered_us = 0.0
        most_us = _COVERED_WINDOWS * window_us
        for row in range(first, last + 1):
            if _is_within(x, y, floor, row, centre, _MEMBER_RADII * radius_m):
                shift_x += x[row] - centre_x
                shift_y += y[row] - centre_y
                interval_us = time_us[row] - time_us[previous]
                covered_us += interval_us if interval_us < most_us else most_us
                members, previous = members + 1, row
        if (
            time_us[last] - time_us[first] >= window_us
            and covered_us >= _EVIDENCE_WINDOWS * window_us
            and 2 * members > last + 1 - first
        ):
            first_rows[found], last_rows[found], point_counts[found] = first, last, members
            centres_x[found] = centre_x + shift_x / members
            centres_y[found] = centre_y + shift_y / members
            found += 1
            taken = last + 1
    return found


@inner_kernel
def _is_within(
    x: np.ndarray,
    y: np.ndarray,
    floor: np.ndarray,
    row: int,
    centre: tuple[float, float, int],
    reach_m: float,
) -> bool:
    squared_m = squared_length(x[row] - centre[0], y[row] - centre[1])
    return floor[row] == centre[2] and squared_m <= reach_m * reach_m
