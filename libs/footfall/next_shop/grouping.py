"""The steps from sequences to groups in one call, for experiments and benchmarks."""

from ..parallel import MapTasks, map_serially
from .affinity import find_groups
from .node2vec import shop_vectors
from .sequences import Sequences
from .settings import NextShopSettings
from .similarity import similarity_graph
from .sss import Groups


def group_trips(
    sequences: Sequences, settings: NextShopSettings, seed: int, map_tasks: MapTasks = map_serially
) -> Groups:
    train = sequences.part("train")
    vectors = shop_vectors(train, settings.sequences, seed)
    graph = similarity_graph(train, vectors, settings.similarity, seed, map_tasks)
    return find_groups(graph, settings.groups, seed)
