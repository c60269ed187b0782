"""Stage: split the window's trips in time, and embed the shops of the training part."""

import io

import numpy as np

from footfall.next_shop.node2vec import shop_vectors
from footfall.next_shop.sequences import make_sequences

from ...engine.job import Job
from ...lake.store import Partition
from .datasets import SEQUENCES, SHOP_VECTORS, TRAINING


def split_and_embed(job: Job) -> None:
    settings = job.settings.next_shop.sequences
    sequences = make_sequences(job.load(TRAINING.window).read(), settings)
    job.publish(SEQUENCES, job.day, Partition(sequences.table))
    vectors = io.BytesIO()
    np.save(vectors, shop_vectors(sequences.part("train"), settings, job.settings.seed))
    job.files(SHOP_VECTORS)["vectors.npy"] = vectors.getvalue()
