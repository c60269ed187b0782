"""All pairs of training trips, compared in blocks and kept as a few edges for each trip."""

from dataclasses import dataclass
from functools import partial

import numba
import numpy as np

from ..arrays import Floats, Integers
from ..compiled import CACHE
from ..parallel import MapTasks, map_serially
from .settings import SimilaritySettings
from .sss import LANES, Comparer, Metric
from .trips import Paths

_PAIRS_PER_TASK = 100_000_000
_MAX_TASKS = 64
_NO_EDGE = np.iinfo(np.int64).max

Block = tuple[Integers, Integers]


@dataclass(frozen=True)
class SimilarityGraph:
    """The distinct trips, and for each the trips that it may choose as its exemplar."""

    metric: Metric
    paths: Paths
    weights: Integers
    """How many trips took each path."""
    targets: Integers
    """Paths x edges: the nearest paths, nearest first, then the shared candidates."""
    distances: Floats
    """Paths x edges; infinite where an edge repeats another or leads to the path itself."""


def similarity_graph(
    trips: Paths,
    vectors: Floats,
    settings: SimilaritySettings,
    seed: int,
    map_tasks: MapTasks = map_serially,
) -> SimilarityGraph:
    random = np.random.default_rng(seed)
    paths, weights = distinct_paths(
        trips.take(random.permutation(len(trips))[: settings.max_trips])
    )
    metric = Metric(vectors, settings.alpha, *_maxima(paths, vectors, map_tasks))
    neighbours, near_distances = _nearest(paths, metric, settings.neighbours, map_tasks)

    # Neighbours alone give thousands of tiny groups. A large group needs an exemplar that all
    # its trips can reach, and the trips that many others are near make the best.
    votes = weights + np.bincount(
        neighbours.ravel(), np.repeat(weights, neighbours.shape[1]), len(paths)
    )
    shared = np.argsort(-votes, kind="stable")[: settings.shared_candidates]
    shared_distances = metric.between(paths, paths.take(shared))
    shared_distances[shared, np.arange(len(shared))] = np.inf
    near_distances[np.isin(neighbours, shared)] = np.inf
    targets = np.hstack([neighbours, np.tile(shared, (len(paths), 1))], dtype=np.int32)
    distances = np.hstack([near_distances, shared_distances])
    return SimilarityGraph(metric, paths, weights, targets, distances)


def distinct_paths(trips: Paths) -> tuple[Paths, Integers]:
    """Each path once, shortest first, and how often it occurs."""
    rows, counts = [], []
    for alike, visits in trips.blocks(len(trips)):
        _, first, count = np.unique(
            trips.shops[visits], axis=0, return_index=True, return_counts=True
        )
        rows.append(alike[first])
        counts.append(count)
    return Paths(trips.offsets, trips.shops).take(np.concatenate(rows)), np.concatenate(counts)


def _run(task: partial, blocks: list[Block], paths: Paths, map_tasks: MapTasks, label: str) -> list:
    """Assigns the blocks round-robin, so that tasks cost alike. A small job isn't spread."""
    pairs = len(paths) * sum(len(rows) for rows, _ in blocks) // 2
    task_count = min(pairs // _PAIRS_PER_TASK, len(blocks), _MAX_TASKS)
    if task_count < 2:
        return [task(blocks)]
    return map_tasks(task, [blocks[first::task_count] for first in range(task_count)], label)


def _maxima(paths: Paths, vectors: Floats, map_tasks: MapTasks) -> tuple[float, float]:
    """The exact maxima of Formula 5, without comparing the pairs that can't hold them."""
    longest_first = paths.take(np.arange(len(paths))[::-1])
    task = partial(_block_maxima, longest_first, vectors)
    spatial, semantic = task(
        [max(longest_first.blocks(LANES), key=lambda block: block[1].shape[1])]
    )
    bounds = Comparer(longest_first, vectors).semantic_bounds()
    blocks = [
        (rows, visits)
        for rows, visits in longest_first.blocks(LANES)
        if spatial < 1 or bounds[rows].max() > semantic
    ]
    found = _run(task, blocks, paths, map_tasks, "Scaling trip distances")
    spatial, semantic = np.max([(spatial, semantic), *found], axis=0).tolist()
    return spatial, semantic


def _block_maxima(paths: Paths, vectors: Floats, blocks: list[Block]) -> tuple[float, float]:
    comparer = Comparer(paths, vectors)
    max_spatial = max_semantic = 0.0
    for rows, visits in blocks:
        for _, spatial, semantic in comparer.tiles(paths.shops[visits], rows[0]):
            max_spatial = max(max_spatial, float(spatial.max()))
            max_semantic = max(max_semantic, float(semantic.max()))
    return max_spatial, max_semantic


def _nearest(
    paths: Paths, metric: Metric, count: int, map_tasks: MapTasks
) -> tuple[Integers, Floats]:
    """Each path's `count` nearest others and their distances; of equals, the lowest numbers."""
    task = partial(_block_nearest, paths, metric, count)
    found = _run(task, list(paths.blocks(LANES)), paths, map_tasks, "Comparing trips")
    edges = np.sort(np.hstack(found), axis=1)[:, : min(count, len(paths) - 1)]
    return edges.astype(np.int32), (edges >> 32).astype(np.int32).view(np.float32)


def _block_nearest(paths: Paths, metric: Metric, count: int, blocks: list[Block]) -> Integers:
    """Edges, each as the distance's bits above the target's number, which sort as the pair does."""
    comparer = Comparer(paths, metric.vectors)
    edges = np.full((len(paths), count), _NO_EDGE)
    limits = (edges[:, -1] >> 32).astype(np.int32)
    for rows, visits in blocks:
        for start, spatial, semantic in comparer.tiles(paths.shops[visits], rows[0]):
            distance_bits = metric.combine(spatial, semantic).view(np.int32)
            _keep_nearest(distance_bits, start, rows[0], edges, limits)
    return edges


@numba.njit(cache=CACHE)
def _keep_nearest(
    tile: Integers, first_row: int, first_column: int, edges: Integers, limits: Integers
) -> None:
    """Offers each pair below the diagonal to both its paths. `limits` are their worst distances."""
    column_limits = limits[first_column:]
    for row in range(first_row, first_row + len(tile)):
        distances = tile[row - first_row]
        for lane in range(min(len(distances), row - first_column)):
            if distances[lane] <= max(limits[row], column_limits[lane]):
                column = first_column + lane
                for source, target in ((row, column), (column, row)):
                    edge, place = np.int64(distances[lane]) << 32 | target, edges.shape[1] - 1
                    if edge < edges[source, place]:
                        while place and edge < edges[source, place - 1]:
                            edges[source, place] = edges[source, place - 1]
                            place -= 1
                        edges[source, place] = edge
                        limits[source] = edges[source, -1] >> 32
