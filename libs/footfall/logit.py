"""Logistic regression over each row's candidates (a conditional logit)."""

import numpy as np
from scipy import optimize, sparse
from threadpoolctl import threadpool_limits

from .arrays import Flags, Floats, Groups

_GRADIENT_TOLERANCE = 1e-4  # per row, on standardised features
_MAX_FIRST_STEP = 10.0
_MIN_SCALE = 0.1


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
    scale = np.sqrt(np.einsum("pf,pf->f", design, design, dtype=np.float64) / len(design))
    scale = np.maximum(scale, _MIN_SCALE)
    design /= scale.astype(np.float32)
    centre = np.append(prior, prior @ mean) * scale
    penalties = np.append(np.full(len(mean), penalty), 0.01)

    def probabilities_at(weights: Floats) -> Floats:
        return groups.softmax((design @ weights.astype(np.float32)).astype(np.float64))

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        probabilities = probabilities_at(weights)
        penalty_gradient = penalties * (weights - centre)
        loss = log_loss(probabilities, groups, is_right) * groups.row_count
        gradient = (probabilities - is_right).astype(np.float32) @ design
        return loss + penalty_gradient @ (weights - centre) / 2, gradient + penalty_gradient

    def hessian(weights: Floats) -> Floats:
        probabilities = probabilities_at(weights).astype(np.float32)
        return _hessian(design, probabilities, groups) + np.diag(penalties)

    options = {
        "gtol": _GRADIENT_TOLERANCE * groups.row_count,
        "initial_trust_radius": _MAX_FIRST_STEP,
    }
    with threadpool_limits(1):  # BLAS rounds differently with more threads
        optimum = optimize.minimize(
            loss_and_gradient, centre, method="trust-exact", jac=True, hess=hessian, options=options
        )
    weights = optimum.x / scale
    return np.append(weights[:-1], weights[-1] - weights[:-1] @ mean)


def _hessian(design: Floats, probabilities: Floats, groups: Groups) -> Floats:
    cells = groups.row, np.arange(len(design))
    expected = sparse.csr_matrix((probabilities, cells), (groups.row_count, len(design))) @ design
    weighted = design * np.sqrt(probabilities)[:, None]
    return (weighted.T @ weighted).astype(np.float64) - expected.T @ expected
