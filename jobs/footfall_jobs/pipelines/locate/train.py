"""Stage: train the bottom layer's methods, choose one, evaluate it and refit it."""

from footfall.locate import training
from footfall.locate.preparation import Prepared

from ...engine.job import Job
from ..common.candidate import store_candidate
from .datasets import FEATURES, TRAINING
from .site import site_of


def train(job: Job) -> None:
    trained = training.train(Prepared.load(job.files(FEATURES)), site_of(job), job.map_tasks)
    store_candidate(job.files(TRAINING.candidate), trained.refitted, trained.evaluation)
