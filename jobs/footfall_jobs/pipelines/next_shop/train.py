"""Stage: train and score every method, and refit on all the trips."""

from footfall.next_shop.sequences import Sequences
from footfall.next_shop.sss import Groups
from footfall.next_shop.training import train_next_shop
from footfall.records import unpack

from ...engine.job import Job
from ..common.candidate import store_candidate
from ..common.inputs import CLOCK, PLAN
from .datasets import GROUPS, SEQUENCES, TRAINING


def train(job: Job) -> None:
    training = train_next_shop(
        Sequences(job.reader(SEQUENCES)(job.day)),
        unpack(Groups, job.files(GROUPS)["groups.npz"]),
        job.load(PLAN).shops,
        job.load(CLOCK),
        job.settings.next_shop,
        job.settings.seed,
    )
    store_candidate(job.files(TRAINING.candidate), training.refitted, training.evaluation)
