"""Scores of ranked answers. A rank counts from 1, and 0 means that the answer was missed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z_95 = 1.96
LARGE_LOSS = 0.25
"""The share of a score whose loss counts even where the two sides aren't measured quite alike."""


def hits_at(ranks: ArrayLike, k: int) -> NDArray[np.bool_]:
    ranks = np.asarray(ranks)
    return (ranks >= 1) & (ranks <= k)


def reciprocal_ranks(ranks: ArrayLike) -> NDArray[np.float64]:
    ranks = np.asarray(ranks)
    return np.divide(1.0, ranks, out=np.zeros(len(ranks)), where=ranks > 0)


@dataclass(frozen=True)
class Interval:
    """A mean with its 95% confidence interval."""

    mean: float
    low: float
    high: float


def standard_error(values: ArrayLike, units: ArrayLike) -> float:
    """Of the mean of `values`, treating each unit's rows as one draw."""
    values = np.asarray(values, np.float64)
    residuals = np.bincount(np.unique(units, return_inverse=True)[1], values - values.mean())
    unit_count = len(residuals)
    if unit_count < 2:
        return np.inf
    return float(np.sqrt(unit_count / (unit_count - 1) * (residuals**2).sum()) / len(values))


def mean_interval(values: ArrayLike, units: ArrayLike) -> Interval:
    mean, error = float(np.asarray(values, np.float64).mean()), standard_error(values, units)
    return Interval(mean, mean - _Z_95 * error, mean + _Z_95 * error)


def calibration_bins(probabilities: ArrayLike) -> NDArray[np.int64]:
    """Which of ten equally wide bins each probability is in."""
    return np.minimum((np.asarray(probabilities, np.float64) * 10).astype(np.int64), 9)


def calibration_error(probabilities: ArrayLike, is_right: ArrayLike) -> float:
    """Expected calibration error of the first answers."""
    excess = np.asarray(probabilities, np.float64) - np.asarray(is_right)
    return float(np.abs(np.bincount(calibration_bins(probabilities), excess)).sum() / len(excess))
