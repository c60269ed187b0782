"""The next-shop experiments, on the site's training window."""

import pyarrow as pa

from footfall.evaluation.experiment import ExperimentResult
from footfall.next_shop import experiments
from footfall.next_shop.sequences import make_sequences

from ..redetect import visits_with
from ..run import Run


def alpha(run: Run) -> ExperimentResult:
    """Accuracy by the weight of spatial similarity (Figure 7)."""
    return experiments.alpha_sweep(_study(run))


def hmm(run: Run) -> ExperimentResult:
    """HMMs beside LSTMs, for all visitors and by group (Figures 9 and 10)."""
    return experiments.hmm_comparison(_study(run))


def routing(run: Run) -> ExperimentResult:
    """Group LSTMs routed by the visits so far, and by the whole trip."""
    return experiments.routing_comparison(_study(run))


def window(run: Run) -> ExperimentResult:
    """Accuracy by the stay window (Figure 6)."""
    settings = run.settings

    def visits_at(window_s: float) -> pa.Table:
        return visits_with(run, settings.stays.model_copy(update={"window_s": window_s}))

    windows_s = [round(settings.stays.window_s * share, 1) for share in experiments.WINDOW_SHARES]
    return experiments.window_sweep(
        visits_at, windows_s, settings.next_shop, settings.seed, run.map_tasks
    )


def _study(run: Run) -> experiments.Study:
    settings = run.settings.next_shop
    sequences = make_sequences(run.training_rows(), settings.sequences)
    return experiments.Study(sequences, settings, run.settings.seed, run.map_tasks)
