from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.next_shop import similarity, sss
from footfall.next_shop.settings import SimilaritySettings
from footfall.next_shop.similarity import similarity_graph
from footfall.next_shop.sss import Groups, Metric
from support.trips import lists_of, paths_of, shop_lists

VECTORS = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)
DISTANCES = np.linalg.norm(VECTORS[:, None] - VECTORS, axis=2).tolist()


@cache
def lcss(u, v):
    """Formula 1."""
    if not u or not v:
        return 0
    if u[-1] == v[-1]:
        return 1 + lcss(u[:-1], v[:-1])
    return max(lcss(u, v[:-1]), lcss(u[:-1], v))


@cache
def dtw(u, v):
    """Formula 3."""
    if not u or not v:
        return np.inf if u or v else 0
    return DISTANCES[u[-1]][v[-1]] + min(dtw(u[:-1], v[:-1]), dtw(u, v[:-1]), dtw(u[:-1], v))


def plain_sss(lists, alpha):
    """Formulas 2, 4 and 5."""
    trips = [tuple(shops) for shops in lists]
    spatial = np.array([[1 - lcss(u, v) / min(len(u), len(v)) for v in trips] for u in trips])
    semantic = np.array([[dtw(u, v) for v in trips] for u in trips], float)
    spatial, semantic = ((m - m.min()) / (np.ptp(m) or 1) for m in (spatial, semantic))
    return alpha * spatial + (1 - alpha) * semantic


def random_lists(count):
    random = np.random.default_rng(0)
    return [
        random.integers(6, size=random.choice([2, 4, 4, 4, 4, 4, 6])).tolist() for _ in range(count)
    ]


@given(shop_lists, st.sampled_from([0, 0.4, 1]))
def test_sss_equals_the_plain_recursions(lists, alpha):
    trips = paths_of(lists)
    metric = similarity_graph(trips, VECTORS, SimilaritySettings(alpha=alpha), 0).metric
    np.testing.assert_allclose(metric.between(trips, trips), plain_sss(lists, alpha), atol=1e-5)


def test_edges_are_the_exact_nearest_across_blocks_tiles_and_tasks(monkeypatch):
    trips, settings = (
        paths_of(random_lists(220)),
        SimilaritySettings(neighbours=4, shared_candidates=3),
    )
    in_one_task = similarity_graph(trips, VECTORS, settings, 0)
    monkeypatch.setattr(similarity, "_PAIRS_PER_TASK", 10_000)
    monkeypatch.setattr(sss, "_TILE_ROWS", 50)
    task_counts = []

    def map_tasks(task, items, label):
        task_counts.append(len(items))
        return [task(item) for item in items]

    graph = similarity_graph(trips, VECTORS, settings, 0, map_tasks)
    assert max(task_counts) > 1
    assert np.bincount(graph.paths.lengths).max() > sss.LANES
    np.testing.assert_array_equal(graph.targets, in_one_task.targets)
    plain = plain_sss(lists_of(graph.paths), 0.4)
    np.fill_diagonal(plain, np.inf)
    along_edges = np.take_along_axis(plain, graph.targets, axis=1)
    np.testing.assert_allclose(along_edges[:, :4], np.sort(plain)[:, :4], atol=1e-5)
    is_kept = np.isfinite(graph.distances)
    np.testing.assert_allclose(graph.distances[is_kept], along_edges[is_kept], atol=1e-5)
    for path, (targets, kept) in enumerate(zip(graph.targets, is_kept, strict=True)):
        assert sorted(targets[kept]) == sorted(set(targets) - {path})


def test_equal_trips_are_one_weighted_path():
    graph = similarity_graph(
        paths_of([[1, 2, 3], [0, 1], [1, 2, 3]]), VECTORS, SimilaritySettings(), 0
    )
    assert (lists_of(graph.paths), graph.weights.tolist()) == ([[0, 1], [1, 2, 3]], [1, 2])


def test_past_the_limit_a_sample_is_compared():
    graph = similarity_graph(
        paths_of(random_lists(99)), VECTORS, SimilaritySettings(max_trips=20), 0
    )
    assert graph.weights.sum() == 20


def test_routing_keeps_the_training_scale_and_takes_the_nearest():
    metric = Metric(np.array([[0.0], [1.0], [10.0], [11.0]], np.float32), 0.5, 1, 4)
    groups = Groups(metric, paths_of([[0, 1], [2, 3]]))
    assert metric.between(paths_of([[3]]), groups.exemplars).tolist() == [[0.5 + 21 / 8, 1 / 8]]
    assert groups.route(paths_of([[3], [1, 0], [0, 2, 3]])).tolist() == [1, 0, 1]
    assert groups.route(paths_of([])).size == 0


def test_a_shop_without_a_vector_is_at_the_centre_and_matches_only_itself():
    metric = Metric(np.array([[0.0], [4.0]], np.float32), 0.5, 1, 1)
    distances = metric.between(paths_of([[7]]), paths_of([[0], [7], [8]]))
    assert distances[0] == pytest.approx([0.5 + 1, 0, 0.5])
