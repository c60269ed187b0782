"""A vector for each shop, from random walks on the graph of moves between shops."""

import numpy as np
from gensim.models import Word2Vec
from scipy import sparse

from ..arrays import Floats, Integers
from .settings import SequenceSettings
from .trips import Paths

_WALKS_PER_SHOP = 10
_WALK_LENGTH = 40


def shop_vectors(trips: Paths, settings: SequenceSettings, seed: int) -> Floats:
    """Shops x `vector_size`. Every shop up to the highest number in `trips` must have a move."""
    graph = move_graph(trips)
    walks = random_walks(graph, settings, np.random.default_rng(seed))
    # More than one worker would make the result depend on thread timing.
    skip_gram = Word2Vec(
        walks.tolist(),
        vector_size=settings.vector_size,
        sg=1,
        min_count=1,
        sample=0,
        epochs=1,
        workers=1,
        seed=seed,
    )
    return skip_gram.wv.vectors[[skip_gram.wv.key_to_index[shop] for shop in range(graph.shape[0])]]


def move_graph(trips: Paths) -> sparse.csr_array:
    """Shops x shops: the number of moves between two shops, in either direction."""
    ends = trips.shops[trips.moves], trips.shops[trips.moves + 1]
    shop_count = int(trips.shops.max()) + 1
    directed = sparse.csr_array((np.ones(len(trips.moves)), ends), shape=(shop_count, shop_count))
    return directed + directed.T


def random_walks(
    graph: sparse.csr_array, settings: SequenceSettings, random: np.random.Generator
) -> Integers:
    """Walks x steps. The second-order bias is applied by rejecting first-order steps."""
    weight_before = np.concatenate([[0], np.cumsum(graph.data)])

    def step_from(shops: Integers) -> Integers:
        low, high = weight_before[graph.indptr[shops]], weight_before[graph.indptr[shops + 1]]
        return graph.indices[
            np.searchsorted(weight_before, random.integers(low, high), "right") - 1
        ]

    back, outward = 1 / settings.return_parameter, 1 / settings.in_out_parameter
    walks = np.empty((_WALKS_PER_SHOP * graph.shape[0], _WALK_LENGTH), np.int64)
    walks[:, 0] = random.permutation(len(walks)) % graph.shape[0]
    walks[:, 1] = step_from(walks[:, 0])
    for step in range(2, _WALK_LENGTH):
        waiting = np.arange(len(walks))
        while len(waiting):
            previous = walks[waiting, step - 2]
            walks[waiting, step] = proposed = step_from(walks[waiting, step - 1])
            bias = np.select(
                [proposed == previous, graph[previous, proposed] > 0], [back, 1], outward
            )
            waiting = waiting[random.uniform(0, max(back, 1, outward), len(waiting)) >= bias]
    return walks
