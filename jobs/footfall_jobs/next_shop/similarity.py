"""Compares all pairs of training trips, as Spark tasks, and keeps a few edges for each."""

import numpy as np

from footfall.next_shop.sequences import Sequences
from footfall.next_shop.similarity import similarity_graph
from footfall.records import pack

from ..run import Run
from ..work_files import WorkFiles


def run(run: Run) -> None:
    vectors = run.lake.read(run.work_table("shop_vectors"), run.day)["vector"].to_numpy()
    graph = similarity_graph(
        Sequences(run.lake.read(run.work_table("sequences"), run.day)).part("train"),
        np.stack(vectors),
        run.settings.next_shop.similarity,
        run.settings.seed,
        run.map_tasks,
    )
    WorkFiles.of(run)["similarity"] = pack(graph)
