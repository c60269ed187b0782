"""Chooses the groups' exemplars by affinity propagation."""

from footfall.next_shop.affinity import find_groups
from footfall.next_shop.similarity import SimilarityGraph
from footfall.records import pack, unpack

from ..run import Run
from ..work_files import WorkFiles


def run(run: Run) -> None:
    files = WorkFiles.of(run)
    graph = unpack(SimilarityGraph, files["similarity"])
    groups = find_groups(graph, run.settings.next_shop.groups, run.settings.seed)
    files["groups"] = pack(groups)
