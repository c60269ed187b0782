"""Chooses the groups' exemplars by affinity propagation."""

from footfall.next_shop.affinity import find_groups
from footfall.next_shop.similarity import SimilarityGraph

from ..run import Run
from .work import publish_arrays, read_arrays


def run(run: Run) -> None:
    graph = read_arrays(run, "similarity", SimilarityGraph)
    groups = find_groups(graph, run.settings.next_shop.groups, run.settings.seed)
    publish_arrays(run, "groups", groups)
