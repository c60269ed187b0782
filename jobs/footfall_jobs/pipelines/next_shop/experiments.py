"""The next-shop experiments, on the site's training window. Nothing is published."""

from dataclasses import replace

import pyarrow as pa

from footfall.errors import FootfallError
from footfall.evaluation.experiment import ExperimentResult
from footfall.next_shop import experiments
from footfall.next_shop.sequences import make_sequences
from footfall.parallel import MapTasks
from footfall.trajectories.settings import VisitSettings

from ...engine.state import PipelineState
from .datasets import INGESTED_POINTS, SURVEYOR, TRAINING
from .stays import detect_days


def alpha(state: PipelineState, map_tasks: MapTasks) -> ExperimentResult:
    """Accuracy by the weight of spatial similarity (Figure 7)."""
    return experiments.alpha_sweep(_study(state, map_tasks))


def hmm(state: PipelineState, map_tasks: MapTasks) -> ExperimentResult:
    """HMMs beside LSTMs, for all visitors and by group (Figures 9 and 10)."""
    return experiments.hmm_comparison(_study(state, map_tasks))


def routing(state: PipelineState, map_tasks: MapTasks) -> ExperimentResult:
    """Group LSTMs routed by the visits so far, and by the whole trip."""
    return experiments.routing_comparison(_study(state, map_tasks))


def window(state: PipelineState, map_tasks: MapTasks) -> ExperimentResult:
    """Accuracy by the stay window of the paper's method (Figure 6)."""
    if state.pipeline.source != INGESTED_POINTS:
        raise FootfallError("This experiment detects stays again, so it needs input.points.")
    settings, surveyor = state.settings, state.load(SURVEYOR)
    finder = replace(surveyor.finder, visits=VisitSettings(method="stays"))

    def visits_at(window_s: float) -> pa.Table:
        stays = settings.stays.model_copy(update={"window_s": window_s})
        detectors = dict.fromkeys(state.load(TRAINING.window).days, stays)
        detected = detect_days(state.lake, state.ledger, surveyor, detectors, map_tasks)
        return pa.concat_tables(finder.match(found.rows, day)[0] for day, found, _ in detected)

    windows_s = [round(settings.stays.window_s * share, 1) for share in experiments.WINDOW_SHARES]
    return experiments.window_sweep(
        visits_at, windows_s, settings.next_shop, settings.seed, map_tasks
    )


def _study(state: PipelineState, map_tasks: MapTasks) -> experiments.Study:
    settings = state.settings.next_shop
    sequences = make_sequences(state.load(TRAINING.window).read(), settings.sequences)
    return experiments.Study(sequences, settings, state.settings.seed, map_tasks)
