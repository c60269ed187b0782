"""Stage: choose the groups' exemplars by affinity propagation."""

from footfall.next_shop.affinity import find_groups
from footfall.next_shop.similarity import SimilarityGraph
from footfall.records import pack, unpack

from ...engine.job import Job
from .datasets import GROUPS, SIMILARITY


def group_trips(job: Job) -> None:
    graph = unpack(SimilarityGraph, job.files(SIMILARITY)["graph.npz"])
    groups = find_groups(graph, job.settings.next_shop.groups, job.settings.seed)
    job.files(GROUPS)["groups.npz"] = pack(groups)
