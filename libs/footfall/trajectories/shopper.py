"""The hidden Markov model's probabilities: how shoppers move, and what a fix says of where.

A shopper is walking through the public area, or standing at a spot: in a shop, or at rest outside
one. From a spot they stay, move to another spot of the same unit, or leave the unit. Every
probability follows from a rate and the time between two steps, so it suits any interval.
"""

import numpy as np
from numpy.typing import NDArray

from ..arrays import find
from .calibration import DRIFT_S, DRIFT_SHARE, Calibration
from .cells import FURTHEST_CELL, Cells
from .steps import Steps

WALKING = -1
"""In place of a unit."""

# Mean times: in a unit and at one spot of it, each at rest and in a shop.
_IN_UNIT_S, _AT_SPOT_S = (200.0, 900.0), (1800.0, 60.0)
# The mean time that a walk goes on, and its least probability of spanning a step, however long.
_WALK_S, _LEAST_WALKING_PROBABILITY = 110.0, 0.15
# Most tracks are passers-by, and the others too are first heard on their way in.
_FIRST_WALKING_PROBABILITY = 0.85
_FLOOR_CHANGE_S = 60.0
# A longer time between steps is no further evidence of having left, since still phones sleep.
LONGEST_EFFECTIVE_S = 180.0
_SILENT_WALK_PROBABILITY = 0.1
_SPEED_M_PER_S, _CORRIDOR_WIDTH_M, _LONGEST_WALK_S = 1.2, 8.0, 600.0
_REST_SHARE, _USUAL_SHOP_M2 = 0.2, 250.0
# The density of a fix that has nothing to do with where the phone is.
_STRAY_PER_M2 = 5e-6
_REACH_ERRORS = 3.0

STEP = np.dtype(
    [
        ("x", "f8"),  # from the cells' origin
        ("y", "f8"),
        ("floor", "i8"),  # and so the number of its public area
        ("variance_m2", "f8"),
        ("reach_m", "f8"),  # only cells whose centre is this close are considered
        ("shared_error", "f8"),  # how much of the last step's error this one is expected to repeat
        ("new_variance_m2", "f8"),  # of the rest
        ("reachable_m2", "f8"),
        ("stray_per_m2", "f8"),
        ("keeps_unit", "f8", 2),  # at rest, and in a shop
        ("keeps_spot", "f8", 2),
        ("keeps_walking", "f8"),
        ("walker_weight", "f8"),
        ("mover_weight", "f8"),
    ]
)


def step_parameters(
    steps: Steps, is_after_silence: NDArray[np.bool_], cells: Cells, calibration: Calibration
) -> np.ndarray:
    """A STEP for each step."""
    parameters = movement_parameters(steps, is_after_silence)
    far_m = FURTHEST_CELL * cells.side_m
    parameters["x"] = np.clip(steps.x - cells.origin_m[0], -far_m, far_m)
    parameters["y"] = np.clip(steps.y - cells.origin_m[1], -far_m, far_m)
    parameters["floor"] = find(cells.floors, steps.floor) % cells.first_shop
    apart_s = steps.apart_s

    # Averaging lessens the jitter, but neither the drift nor a spot's distance from its centroid.
    drift_m2, cell_m2 = DRIFT_SHARE * calibration.error_m**2, cells.side_m**2 / 12
    jitter_m2 = (calibration.error_m**2 - drift_m2) / np.diff(steps.offsets)
    parameters["variance_m2"] = variance_m2 = jitter_m2 + drift_m2 + cell_m2
    parameters["reach_m"] = _REACH_ERRORS * np.sqrt(variance_m2) + cells.side_m / 3
    covariance_m2 = drift_m2 * np.exp(-apart_s / DRIFT_S) + cell_m2 / 2
    parameters["shared_error"] = shared = covariance_m2 / np.roll(variance_m2, 1)
    parameters["new_variance_m2"] = variance_m2 - shared * covariance_m2

    walked_m = _SPEED_M_PER_S * np.minimum(apart_s, _LONGEST_WALK_S)
    reachable_m2 = _CORRIDOR_WIDTH_M * (2 * walked_m + 4 * np.sqrt(variance_m2))
    wrong_floor_per_m2 = steps.changes_floor * calibration.floor_flicker_share / reachable_m2
    parameters["reachable_m2"] = reachable_m2
    parameters["stray_per_m2"] = _STRAY_PER_M2 + wrong_floor_per_m2
    return parameters


def movement_parameters(steps: Steps, is_after_silence: NDArray[np.bool_]) -> np.ndarray:
    """A STEP for each step, with only what follows from the time that has passed."""
    parameters = np.zeros(len(steps.x), STEP)
    effective_s = np.minimum(steps.apart_s, LONGEST_EFFECTIVE_S)
    for in_shop in (0, 1):
        parameters["keeps_unit"][:, in_shop] = np.exp(-effective_s / _IN_UNIT_S[in_shop])
        parameters["keeps_spot"][:, in_shop] = np.exp(-effective_s / _AT_SPOT_S[in_shop])
    parameters["keeps_walking"] = np.maximum(
        np.exp(-effective_s / _WALK_S), _LEAST_WALKING_PROBABILITY
    )
    parameters["keeps_walking"][steps.is_first] = _FIRST_WALKING_PROBABILITY
    parameters["walker_weight"] = np.where(is_after_silence, _SILENT_WALK_PROBABILITY, 1)
    parameters["mover_weight"] = np.where(
        steps.changes_floor, np.minimum(effective_s / _FLOOR_CHANGE_S, 1), 1
    )
    return parameters


def entry_weights(cells: Cells) -> NDArray[np.float64]:
    """How readily a walker stops in a square metre of each unit.

    A shop of four times the area is taken to draw twice the visitors.
    """
    weights = (1 - _REST_SHARE) * np.sqrt(np.minimum(_USUAL_SHOP_M2 / cells.unit_area_m2, 4))
    weights[: cells.first_shop] = _REST_SHARE
    return weights
