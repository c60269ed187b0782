"""Stage: train the bottom layer's methods, choose one, evaluate it and refit it."""

from footfall.locate.preparation import Prepared
from footfall.locate.training import train

from ..candidate import publish_candidate
from ..run import Run
from ..work_files import WorkFiles
from .site import site_of


def run(run: Run) -> None:
    training = train(Prepared.load(WorkFiles.of(run)), site_of(run), run.map_tasks)
    publish_candidate(run, training.refitted, training.evaluation)
