"""Logistic regression over each row's candidates (a conditional logit), by Newton's method."""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from ..arrays import Flags, Floats, Groups

_MAX_STEPS = 25
_TOLERANCE = 1e-4
_MIN_SPREAD = 0.1


def log_loss(probabilities: Floats, groups: Groups, is_right: Flags) -> float:
    """Mean over the rows. Where no candidate is right, the answer was "none of these"."""
    has_right = groups.sum(is_right) > 0
    stated = np.where(
        has_right, groups.sum(probabilities * is_right), 1 - groups.sum(probabilities)
    )
    return float(-np.log(np.maximum(stated, 1e-12)).mean())


def fit_logit(
    features: Floats, groups: Groups, is_right: Flags, prior: Floats, penalty: float
) -> Floats:
    """Each feature's weight, then the intercept. `penalty` draws the weights towards `prior`."""
    if not len(features):
        return np.append(prior, 0)
    mean = features.mean(axis=0, dtype=np.float64)
    design = np.ones((len(features), len(mean) + 1), np.float32)
    np.subtract(features, mean, out=design[:, :-1], casting="unsafe")
    spread = np.sqrt(np.einsum("pf,pf->f", design, design, dtype=np.float64) / len(design))
    spread = np.maximum(spread, _MIN_SPREAD)
    design /= spread.astype(np.float32)
    centre = np.append(prior, prior @ mean) * spread
    penalties = np.append(np.full(len(mean), penalty), 0.01)

    def assess(weights: Floats) -> tuple[float, Floats]:
        probabilities = groups.softmax((design @ weights.astype(np.float32)).astype(np.float64))
        loss = log_loss(probabilities, groups, is_right)
        return loss + penalties @ (weights - centre) ** 2 / 2 / groups.row_count, probabilities

    with threadpool_limits(1):  # BLAS rounds differently with more threads
        weights = centre
        loss, probabilities = assess(weights)
        for _ in range(_MAX_STEPS):
            gradient = (probabilities - is_right).astype(np.float32) @ design
            curvature = _curvature(design, probabilities.astype(np.float32), groups)
            step = np.linalg.solve(
                curvature + np.diag(penalties), gradient + penalties * (weights - centre)
            )
            for fraction in 0.5 ** np.arange(20):
                new_loss, probabilities = assess(weights - fraction * step)
                if new_loss <= loss:
                    weights = weights - fraction * step
                    break
            if not new_loss < loss - _TOLERANCE:
                break
            loss = new_loss
    weights = weights / spread
    return np.append(weights[:-1], weights[-1] - weights[:-1] @ mean)


def _curvature(design: Floats, probabilities: Floats, groups: Groups) -> Floats:
    cells = groups.row, np.arange(len(design))
    expected = sparse.csr_matrix((probabilities, cells), (groups.row_count, len(design))) @ design
    weighted = design * np.sqrt(probabilities)[:, None]
    return (weighted.T @ weighted).astype(np.float64) - expected.T @ expected
