import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.trajectories.density import find_dense_clusters
from footfall.trajectories.tracks import Fixes, Tracks
from support.points import detect, join, spans, stand


def algorithm_1(track, radius, window, min_points):
    """The paper's lines 2 to 23. A neighbourhood doesn't reach back before `start`."""

    def neighbours(index):
        t, x, y, floor = track[index]
        return [
            other
            for other, (other_t, other_x, other_y, other_floor) in enumerate(track)
            if other >= start
            and other_floor == floor
            and abs(other_t - t) <= window
            and math.dist((x, y), (other_x, other_y)) <= radius
        ]

    cluster_of, cluster_id, start = {}, 0, 0
    for index in range(len(track)):
        if index in cluster_of or index < start:
            continue
        near = neighbours(index)
        if len(near) > min_points:
            cluster_of[index] = cluster_id
            seeds = [p for p in near if p not in cluster_of]
            for seed in seeds:
                near = neighbours(seed)
                cluster_of[seed] = cluster_id
                if len(near) > min_points:
                    seeds += [p for p in near if p not in cluster_of and p not in seeds]
            start = max(p for p, cluster in cluster_of.items() if cluster == cluster_id)
            cluster_id += 1
    for cluster in range(cluster_id):
        members = sorted(p for p in cluster_of if cluster_of[p] == cluster)
        x, y = np.mean([track[p][1:3] for p in members], axis=0)
        yield members[0], members[-1], x, y, len(members)


@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(1, 30), st.integers(1, 8))
def test_the_kernel_equals_algorithm_1(seed, radius, window, min_points):
    random = np.random.default_rng(seed)
    offsets = np.append(0, random.integers(0, 90, 3).cumsum())
    count = offsets[-1]
    x, y = random.integers(-2, 3, (2, count)).cumsum(axis=1).astype(float)
    floor = (random.random(count) < 0.15).astype(np.int16)
    fixes = Fixes(random.integers(1, 4, count).cumsum(), x, y, floor)
    rows = list(zip(*fixes, strict=True))
    expected = [
        (start + first, start + last, *rest)
        for start, end in pairwise(offsets)
        for first, last, *rest in algorithm_1(rows[start:end], radius, window, min_points)
    ]
    found = find_dense_clusters(Tracks(offsets, fixes), float(radius), window, min_points)
    assert np.column_stack(found) == pytest.approx(np.reshape(expected, (-1, 5)))


def test_a_fixed_min_points_misses_the_slow_phone_that_the_default_finds():
    table = join(stand(0, 900, 2, user="fast"), stand(0, 900, 20, user="slow"))
    paper = detect(table, stays={"fixed_min_points": 140}).stays
    assert (paper["user_id"].to_pylist(), spans(paper)) == (["fast"], [(0, 900)])
    assert detect(table).stays["user_id"].to_pylist() == ["fast", "slow"]
