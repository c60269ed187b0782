"""Which shop each step of a track is in, from what the locate model says of its scans.

locate knows only shops, so it gives a scan from a corridor to those nearby. What tells the two
apart is time: in a shop one answer keeps coming, and on a walk it keeps changing. Each candidate
shop is one spot, and the public area has none.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Flags, Floats, Integers
from .forward_backward import (
    add_spot,
    close_layer,
    open_layer,
    trace_back,
    weigh_spot,
    working_arrays,
)
from .kernel import kernel
from .shopper import movement_parameters
from .steps import Steps

FIRST_SHOP = 1
"""The unit before it is the public area."""

# A shop is the unit of area. A walker's scan is given to any of about this many.
_SHOPS_IN_REACH = 20.0
# The likelihood of a scan that has nothing to do with where the phone is.
_STRAY_LIKELIHOOD = 0.02


class Answers(NamedTuple):
    """What locate says of each step, as the mean over its scans."""

    offsets: Integers
    """Step `k` has the candidates from `offsets[k]` up to `offsets[k + 1]`."""
    shop: Integers
    """From 0, and rising within a step."""
    probability: Floats
    """Given that the phone is in the mall."""
    probability_outside: Floats
    """For each step."""


def likeliest_shops(
    answers: Answers, steps: Steps, is_after_silence: Flags
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each step's unit or `WALKING`, and the probability of that shop, or of being in none."""
    offsets = np.append(np.flatnonzero(steps.is_first), len(steps.is_first))
    unit_count = FIRST_SHOP + answers.shop.max(initial=0) + 1
    unit_area = entry_weight = np.ones(unit_count)
    outside, sizes = answers.probability_outside, np.diff(answers.offsets)
    units, posteriors = np.empty(offsets[-1], np.int64), np.empty(offsets[-1])
    _decode(
        offsets,
        scan_parameters(steps, is_after_silence),
        answers.offsets,
        FIRST_SHOP + answers.shop,
        answers.probability * np.repeat(1 - outside, sizes),
        # From outside, a scan speaks as surely for no shop as one from inside can for a shop.
        (1 - outside) + outside * _SHOPS_IN_REACH,
        unit_area,
        entry_weight,
        *working_arrays(offsets, sizes.max(initial=0), unit_count),
        units,
        posteriors,
    )
    return units, posteriors


def scan_parameters(steps: Steps, is_after_silence: Flags) -> np.ndarray:
    """A STEP for each step."""
    parameters = movement_parameters(steps, is_after_silence)
    parameters["reachable_m2"], parameters["stray_per_m2"] = _SHOPS_IN_REACH, _STRAY_LIKELIHOOD
    # A shop has one spot, so one who strayed is back at it as readily as one who stayed.
    parameters["keeps_spot"] = 0
    return parameters


@kernel
def _decode(
    offsets: np.ndarray,
    steps: np.ndarray,
    spot_offsets: np.ndarray,
    spot_unit: np.ndarray,
    spot_likelihood: np.ndarray,
    public_share: np.ndarray,
    unit_area: np.ndarray,
    entry_weight: np.ndarray,
    layers: np.ndarray,
    states: np.ndarray,
    spots: np.ndarray,
    state_of_unit: np.ndarray,
    units: np.ndarray,
    posteriors: np.ndarray,
) -> None:
    for track in range(len(offsets) - 1):
        start, count = offsets[track], offsets[track + 1] - offsets[track]
        for at in range(count):
            step, layer = steps[start + at], layers[at]
            state_end = open_layer(at, step, FIRST_SHOP, unit_area, layers, states, state_of_unit)
            before, spot_end = layers[max(at - 1, 0)].first_spot, layer.first_spot
            for number in range(spot_offsets[start + at], spot_offsets[start + at + 1]):
                spot, unit, fit = spots[spot_end], spot_unit[number], spot_likelihood[number]
                before, state_end = add_spot(
                    spot, unit, unit, before, layer.first_spot, state_end,
                    states, spots, state_of_unit,
                )  # fmt: skip
                weigh_spot(spot, fit, fit, layer.stopping_per_m2, states, spots)
                spot_end += 1
            close_layer(
                at, step, public_share[start + at], state_end, spot_end, entry_weight,
                layers, states, spots, state_of_unit,
            )  # fmt: skip
        trace_back(start, count, FIRST_SHOP, layers, states, spots, units, posteriors)
