"""SP-Loc's Tables 5 to 8 on the site's training window."""

from footfall.evaluation.experiment import ExperimentResult
from footfall.locate import experiments

from ..run import Run
from .site import site_of


def features(run: Run) -> ExperimentResult:
    return experiments.compare_features(_sample(run), run.map_tasks)


def candidates(run: Run) -> ExperimentResult:
    return experiments.compare_candidates(_sample(run), run.map_tasks)


def normalisation(run: Run) -> ExperimentResult:
    return experiments.compare_normalisations(_sample(run), run.map_tasks)


def timing(run: Run) -> ExperimentResult:
    return experiments.compare_times(_sample(run))


def _sample(run: Run) -> experiments.Sample:
    return experiments.Sample.of(run.training_rows(), site_of(run), run.user_key())
