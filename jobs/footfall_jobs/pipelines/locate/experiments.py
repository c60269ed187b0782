"""SP-Loc's Tables 5 to 8 on the site's training window."""

from footfall.evaluation.experiment import ExperimentResult
from footfall.locate import experiments
from footfall.parallel import MapTasks

from ...engine.state import PipelineState
from ..common.inputs import USER_KEY
from .datasets import TRAINING
from .site import site_of


def features(state: PipelineState, map_tasks: MapTasks) -> ExperimentResult:
    return experiments.compare_features(_sample(state), map_tasks)


def candidates(state: PipelineState, map_tasks: MapTasks) -> ExperimentResult:
    return experiments.compare_candidates(_sample(state), map_tasks)


def normalisation(state: PipelineState, map_tasks: MapTasks) -> ExperimentResult:
    return experiments.compare_normalisations(_sample(state), map_tasks)


def timing(state: PipelineState, map_tasks: MapTasks) -> ExperimentResult:
    return experiments.compare_times(_sample(state))


def _sample(state: PipelineState) -> experiments.Sample:
    payments = state.load(TRAINING.window).read()
    return experiments.Sample.of(payments, site_of(state), state.load(USER_KEY).key)
