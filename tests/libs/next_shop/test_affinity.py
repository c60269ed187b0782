import numpy as np
import pytest
from hypothesis import given
from sklearn.cluster import AffinityPropagation

from footfall.next_shop.affinity import Messages, find_groups
from footfall.next_shop.settings import GroupSettings, SimilaritySettings
from footfall.next_shop.similarity import similarity_graph
from support.trips import lists_of, paths_of, shop_lists

# Three wings of ten shops.
VECTORS = np.random.default_rng(0).normal(size=(30, 3)) + 5 * np.eye(3).repeat(10, axis=0)


def wing_trips(*counts):
    random, wings = np.random.default_rng(0), np.repeat(np.arange(len(counts)), counts)
    return paths_of([(random.permutation(10)[:4] + 10 * wing).tolist() for wing in wings]), wings


def groups_of(trips, **settings):
    graph = similarity_graph(trips, VECTORS, SimilaritySettings(), 0)
    return find_groups(graph, GroupSettings(**settings), 0)


def test_messages_on_a_full_graph_follow_the_published_equations():
    size, damping = 7, 0.6
    similarity = -np.random.default_rng(0).random((size, size))
    np.fill_diagonal(similarity, -0.5)
    others = np.array([np.delete(np.arange(size), i) for i in range(size)])
    messages = Messages(others, np.take_along_axis(similarity, others, axis=1), damping)
    r, a = np.zeros((2, size, size))
    for _ in range(12):
        messages.exchange(-0.5)
        for i, k in np.ndindex(size, size):
            support = sum(max(0, r[j, k]) for j in range(size) if j not in (i, k))
            fresh = support if i == k else min(0, r[k, k] + support)
            a[i, k] = damping * a[i, k] + (1 - damping) * fresh
        for i, k in np.ndindex(size, size):
            fresh = similarity[i, k] - np.delete(a[i] + similarity[i], k).max()
            r[i, k] = damping * r[i, k] + (1 - damping) * fresh
    for sparse, dense in ((messages.responsibilities, r), (messages.availabilities, a)):
        np.testing.assert_allclose(
            sparse, np.take_along_axis(dense, messages.targets, 1), atol=1e-5
        )


def test_planted_groups_are_found_largest_first():
    trips, wings = wing_trips(120, 90, 60)
    assert groups_of(trips, max_groups=3).route(trips).tolist() == wings.tolist()


def test_a_small_group_is_dissolved():
    trips, _ = wing_trips(100, 100, 20)
    sizes = np.bincount(groups_of(trips, max_groups=3).route(trips))
    assert len(sizes) == 2
    assert sizes.min() >= 50


def test_net_similarity_is_near_scikit_learns():
    trips, _ = wing_trips(100, 100, 100)
    distances = groups_of(trips).metric.between(trips, trips)
    peer = AffinityPropagation(affinity="precomputed", damping=0.8, preference=-1, random_state=0)
    centres = peer.fit(-distances).cluster_centers_indices_
    groups = groups_of(trips, max_groups=len(centres), min_trips=1)
    assert len(groups) == len(centres) > 5
    ours = groups.metric.between(trips, groups.exemplars).min(axis=1).sum()
    assert ours <= 1.03 * distances[:, centres].min(axis=1).sum()


def test_identical_trips_are_one_group():
    assert lists_of(groups_of(paths_of([[1, 2]] * 200)).exemplars) == [[1, 2]]


def test_equally_distant_trips_settle(caplog):
    trips = paths_of([[2 * pair, 2 * pair + 1] for pair in range(15)] * 10)
    graph = similarity_graph(trips, VECTORS, SimilaritySettings(alpha=1), 0)
    assert len(find_groups(graph, GroupSettings(max_groups=3, min_trips=1), 0)) == 3
    assert not caplog.records


def test_an_unsettled_fit_says_so(caplog):
    trips, wings = wing_trips(120, 90, 60)
    assert groups_of(trips, max_groups=3, max_iterations=2).route(trips).tolist() == wings.tolist()
    assert "didn't settle" in caplog.text


@pytest.mark.parametrize("max_groups", [1, 3])
@given(lists=shop_lists)
def test_any_trips_give_distinct_exemplars_from_among_them(max_groups, lists):
    exemplars = lists_of(groups_of(paths_of(lists), max_groups=max_groups, min_trips=2).exemplars)
    assert 1 <= len(set(map(tuple, exemplars))) == len(exemplars) <= max_groups
    assert all(exemplar in lists for exemplar in exemplars)
