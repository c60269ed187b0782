"""Stage: compare all pairs of training trips, in blocks, and keep a few edges for each."""

import io

import numpy as np

from footfall.next_shop.sequences import Sequences
from footfall.next_shop.similarity import similarity_graph
from footfall.records import pack

from ...engine.job import Job
from .datasets import SEQUENCES, SHOP_VECTORS, SIMILARITY


def compare_trips(job: Job) -> None:
    graph = similarity_graph(
        Sequences(job.reader(SEQUENCES)(job.day)).part("train"),
        np.load(io.BytesIO(job.files(SHOP_VECTORS)["vectors.npy"])),
        job.settings.next_shop.similarity,
        job.settings.seed,
        job.map_tasks,
    )
    job.files(SIMILARITY)["graph.npz"] = pack(graph)
