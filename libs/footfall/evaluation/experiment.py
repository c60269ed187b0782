"""What an experiment hands to tracking."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class ExperimentResult:
    """One row for each trial; each becomes a nested MLflow run."""

    title: str
    trials: pd.DataFrame
    varied: tuple[str, ...]
    """The columns that say what was tried. The others are numeric results."""
    plotted: tuple[str, ...] = ()
    """The results to draw against the first of `varied`; with none, there is only the table."""
