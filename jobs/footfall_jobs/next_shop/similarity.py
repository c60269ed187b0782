"""Compares all pairs of training trips, as Spark tasks, and keeps a few edges for each."""

import numpy as np

from footfall.next_shop.similarity import similarity_graph

from ..run import Run
from .work import publish_arrays, read_sequences


def run(run: Run) -> None:
    vectors = run.lake.read(run.work_table("shop_vectors"), run.day)["vector"].to_numpy()
    graph = similarity_graph(
        read_sequences(run).part("train"),
        np.stack(vectors),
        run.settings.next_shop.similarity,
        run.settings.seed,
        run.map_tasks,
    )
    publish_arrays(run, "similarity", graph)
