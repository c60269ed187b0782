"""Splits the window's trips in time, and embeds the shops of the training part."""

import pyarrow as pa

from footfall.next_shop.node2vec import shop_vectors
from footfall.next_shop.sequences import make_sequences

from ..run import Run


def run(run: Run) -> None:
    settings = run.settings.next_shop.sequences
    sequences = make_sequences(run.training_rows(), settings)
    vectors = shop_vectors(sequences.part("train"), settings, run.settings.seed)
    by_shop = {"shop_id": sequences.shop_ids[: len(vectors)], "vector": list(vectors)}
    run.lake.publish(run.work_table("sequences"), run.day, sequences.table)
    run.lake.publish(run.work_table("shop_vectors"), run.day, pa.table(by_shop))
