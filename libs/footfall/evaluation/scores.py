"""Scores of ranked answers. A rank counts from 1, and 0 means that the answer was missed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z_95 = 1.96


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


def mean_interval(values: ArrayLike, units: ArrayLike) -> Interval:
    """The mean of `values`, with a standard error that treats each unit's rows as one draw."""
    values = np.asarray(values, np.float64)
    mean = float(values.mean())
    residuals = np.bincount(np.unique(units, return_inverse=True)[1], values - mean)
    unit_count = len(residuals)
    if unit_count < 2:
        return Interval(mean, -np.inf, np.inf)
    error = float(np.sqrt(unit_count / (unit_count - 1) * (residuals**2).sum()) / len(values))
    return Interval(mean, mean - _Z_95 * error, mean + _Z_95 * error)


def calibration_bins(
    probabilities: ArrayLike, is_right: ArrayLike, bin_count: int = 10
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
    """Rows, mean probability and accuracy in each equal-width bin that has rows."""
    probabilities = np.asarray(probabilities, np.float64)
    bins = np.minimum((probabilities * bin_count).astype(np.int64), bin_count - 1)
    rows = np.bincount(bins)
    used = rows > 0
    stated = np.bincount(bins, probabilities)[used] / rows[used]
    return rows[used], stated, np.bincount(bins, np.asarray(is_right))[used] / rows[used]


def calibration_error(probabilities: ArrayLike, is_right: ArrayLike) -> float:
    """Expected calibration error of the first answers."""
    rows, stated, observed = calibration_bins(probabilities, is_right)
    return float(np.average(np.abs(stated - observed), weights=rows))
