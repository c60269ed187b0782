"""Indoor-STDBSCAN as the paper gives it (Algorithm 1), with one MinPts for every phone."""

import numpy as np

from .kernel import first_at_least, kernel, squared_length
from .tracks import Clusters, Tracks


def find_dense_clusters(
    tracks: Tracks, radius_m: float, window_us: int, min_points: int
) -> Clusters:
    """Clusters around points with more than `min_points` neighbours, themselves included.

    A neighbour is on the same floor, within the radius and the window, and not before the last
    point of the previous cluster; the paper leaves that last condition open.
    """
    point_count = tracks.offsets[-1]
    found = Clusters.with_room_for(point_count)
    next_free, seeds = np.arange(point_count + 1), np.empty(point_count, np.int64)
    cluster_count = _cluster(
        tracks.offsets, *tracks.fixes, radius_m, window_us, min_points, next_free, seeds, *found
    )
    return found.head(cluster_count)


@kernel
def _cluster(
    offsets: np.ndarray,
    time_us: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    floor: np.ndarray,
    radius_m: float,
    window_us: int,
    min_points: int,
    next_free: np.ndarray,
    seeds: np.ndarray,
    first_rows: np.ndarray,
    last_rows: np.ndarray,
    centres_x: np.ndarray,
    centres_y: np.ndarray,
    point_counts: np.ndarray,
) -> int:
    """`next_free` leads from a row to the next one in no cluster, so a scan skips the taken."""

    def is_near(one: int, other: int) -> bool:
        squared_m = squared_length(x[one] - x[other], y[one] - y[other])
        return floor[one] == floor[other] and squared_m <= radius_m * radius_m

    found = 0
    for track in range(len(offsets) - 1):
        start, end = offsets[track], offsets[track + 1]
        for origin in range(start, end):
            if origin < start or next_free[origin] != origin:
                continue
            seeds[0] = origin
            seed_count, visited = 1, 0
            while visited < seed_count:
                seed = seeds[visited]
                visited += 1
                low = first_at_least(time_us, start, seed, time_us[seed] - window_us)
                high = first_at_least(time_us, seed, end, time_us[seed] + window_us + 1)
                neighbours = 0
                for row in range(low, high):
                    neighbours += is_near(seed, row)
                    if neighbours > min_points:
                        break
                if neighbours <= min_points:
                    continue
                next_free[origin] = origin + 1
                row = low
                while row < high:
                    if next_free[row] != row:
                        next_free[row] = next_free[next_free[row]]
                        row = next_free[row]
                        continue
                    if is_near(seed, row):
                        next_free[row] = row + 1
                        seeds[seed_count] = row
                        seed_count += 1
                    row += 1
            if next_free[origin] == origin:
                continue
            first = start = origin
            shift_x = shift_y = 0.0
            for position in range(seed_count):
                member = seeds[position]
                first, start = min(first, member), max(start, member)
                shift_x += x[member] - x[origin]
                shift_y += y[member] - y[origin]
            first_rows[found], last_rows[found], point_counts[found] = first, start, seed_count
            centres_x[found] = x[origin] + shift_x / seed_count
            centres_y[found] = y[origin] + shift_y / seed_count
            found += 1
    return found
