"""The forward-backward algorithm over the shopper's states, whatever the evidence is.

Only the spots that a step's evidence supports are states of that step, so time is linear in the
steps, whatever the size of the plan. The forward pass records where each state's probability came
from, and the backward pass returns it along the same ways.

For each step a caller's kernel calls `open_layer`, then `add_spot` and `weigh_spot` for each spot
in the order of their keys, then `close_layer`. It ends each track with `trace_back`.
"""

import numpy as np
from numpy.typing import NDArray

from .kernel import inner_kernel
from .shopper import WALKING

# A unit with no spot is still a state, as the evidence may be a stray. These bound how many.
_LEAST_CARRIED_PROBABILITY, _MOST_CARRIED = 1e-7, 32
_TINY = 1e-300

# One place within a unit, at one step.
_SPOT = np.dtype(
    [
        ("key", "i8"),  # the same at every step, and rising within one
        ("state", "i4"),  # of its unit
        ("before", "i4"),  # itself at the step before, or -1
        ("forward", "f8"),
        ("stayed", "f8"),  # the part of `forward` that was at this spot before
        ("stays_on", "f8"),  # the posterior of being here and at this spot next
    ]
)
# One unit, at one step.
_STATE = np.dtype(
    [
        ("unit", "i4"),
        ("before", "i4"),
        ("forward", "f8"),
        ("strayed", "f8"),  # the part of `forward` that is at no spot
        ("keeps_spot", "f8"),
        ("from_within", "f8"),  # per square metre, of those who come to a new spot
        ("from_outside", "f8"),
        ("leaves", "f8"),  # the part of `forward` that is outside the unit next
        ("moves_on", "f8"),  # the posterior of being here and not at the same spot next
        ("posterior", "f8"),
        ("arrived", "f8"),  # the part of `posterior` that came to a new spot
    ]
)
# One step. Its spots and states end where the next step's begin.
_LAYER = np.dtype(
    [
        ("first_spot", "i8"),
        ("first_state", "i8"),
        ("walking", "f8"),
        ("between_units", "f8"),  # of those who may walk on, or stop at any spot
        ("stopping_per_m2", "f8"),
        ("walked", "f8"),  # of those between units since the last step, the share that walked
        ("left", "f8"),  # and the forward probability of the others
    ]
)


def working_arrays(
    track_offsets: NDArray[np.int64], most_spots: int, unit_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`layers`, `states`, `spots` and `state_of_unit`, for `most_spots` at each step."""
    longest = np.diff(track_offsets).max(initial=0)
    return (
        np.zeros(longest + 1, _LAYER),
        np.empty(longest * (most_spots + _MOST_CARRIED), _STATE),
        np.empty(longest * most_spots, _SPOT),
        np.full(unit_count, -1),
    )


@inner_kernel
def open_layer(
    at: int,
    step: np.record,
    first_shop: int,
    unit_area_m2: np.ndarray,
    layers: np.ndarray,
    states: np.ndarray,
    state_of_unit: np.ndarray,
) -> int:
    """Carries the likely units of the step before into layer `at`. Returns where its states end."""
    layer, last_layer = layers[at], layers[max(at - 1, 0)]
    state_end = layer.first_state
    layer.left = 0.0
    for before in range(last_layer.first_state, layer.first_state):
        last = states[before]
        in_shop = int(last.unit >= first_shop)
        kept = last.forward * step.keeps_unit[in_shop]
        last.leaves = last.forward - kept
        layer.left += last.leaves
        if kept > _LEAST_CARRIED_PROBABILITY and state_end - layer.first_state < _MOST_CARRIED:
            state = states[state_end]
            state.unit, state.before, state_of_unit[last.unit] = last.unit, before, state_end
            state.forward = state.strayed = kept * step.stray_per_m2
            state.keeps_spot = step.keeps_unit[in_shop] * step.keeps_spot[in_shop]
            area_m2 = min(unit_area_m2[last.unit], step.reachable_m2)
            state.from_within = kept * (1 - step.keeps_spot[in_shop]) / area_m2
            state_end += 1
    walked = last_layer.walking * step.walker_weight if at else 1.0
    layer.walked = walked / (walked + layer.left + _TINY)
    layer.between_units = (walked + layer.left) * step.mover_weight
    layer.stopping_per_m2 = layer.between_units * (1 - step.keeps_walking) / step.reachable_m2
    return state_end


@inner_kernel
def add_spot(
    spot: np.record,
    key: int,
    unit: int,
    before: int,
    before_end: int,
    state_end: int,
    states: np.ndarray,
    spots: np.ndarray,
    state_of_unit: np.ndarray,
) -> tuple[int, int]:
    """Links `spot` to its unit, and to itself among the last step's spots from `before` on.

    Returns `before` and `state_end` for the next spot.
    """
    if state_of_unit[unit] < 0:
        state = states[state_end]
        state.unit, state.before, state_of_unit[unit] = unit, -1, state_end
        state.forward = state.strayed = state.keeps_spot = state.from_within = 0.0
        state_end += 1
    while before < before_end and spots[before].key < key:
        before += 1
    spot.key, spot.state, spot.stays_on = key, state_of_unit[unit], 0.0
    spot.before = before if before < before_end and spots[before].key == key else -1
    return before, state_end


@inner_kernel
def weigh_spot(
    spot: np.record,
    staying_fit: float,
    arriving_fit: float,
    entering_per_m2: float,
    states: np.ndarray,
    spots: np.ndarray,
) -> None:
    """The fits are the evidence's likelihood if the phone stayed, and that over the spot's area."""
    state = states[spot.state]
    was_here = spots[spot.before].forward if spot.before >= 0 else 0.0
    spot.stayed = was_here * state.keeps_spot * staying_fit
    spot.forward = spot.stayed + (state.from_within + entering_per_m2) * arriving_fit
    state.forward += spot.forward


@inner_kernel
def close_layer(
    at: int,
    step: np.record,
    public_share: float,
    state_end: int,
    spot_end: int,
    entry_weight: np.ndarray,
    layers: np.ndarray,
    states: np.ndarray,
    spots: np.ndarray,
    state_of_unit: np.ndarray,
) -> None:
    """Leaves the probability of each state, given the steps up to this one."""
    layer = layers[at]
    walking_per_m2 = public_share / step.reachable_m2 + step.stray_per_m2
    total = layer.walking = layer.between_units * step.keeps_walking * walking_per_m2
    for number in range(layer.first_state, state_end):
        total += states[number].forward
    scale = 1 / total
    layer.walking *= scale
    for number in range(layer.first_state, state_end):
        state = states[number]
        state.forward, state.strayed = state.forward * scale, state.strayed * scale
        state.from_outside, state.moves_on = layer.stopping_per_m2 * entry_weight[state.unit], 0.0
        state_of_unit[state.unit] = -1
    for number in range(layer.first_spot, spot_end):
        spots[number].forward *= scale
        spots[number].stayed *= scale
    layers[at + 1].first_state, layers[at + 1].first_spot = state_end, spot_end


@inner_kernel
def trace_back(
    start: int,
    count: int,
    first_shop: int,
    layers: np.ndarray,
    states: np.ndarray,
    spots: np.ndarray,
    units: np.ndarray,
    posteriors: np.ndarray,
) -> None:
    """Fills in `units` and `posteriors` for the `count` steps of a track."""
    walking = layers[count - 1].walking
    for number in range(layers[count - 1].first_state, layers[count].first_state):
        states[number].moves_on = states[number].forward
    for at in range(count - 1, -1, -1):
        units[start + at], posteriors[start + at], walking = _backward(
            at, walking, first_shop, layers, states, spots
        )


@inner_kernel
def _backward(
    at: int,
    walking: float,
    first_shop: int,
    layers: np.ndarray,
    states: np.ndarray,
    spots: np.ndarray,
) -> tuple[int, float, float]:
    """The likeliest unit at `at` with its posterior, and the posterior of walking a step before."""
    layer, next_layer = layers[at], layers[at + 1]
    for number in range(layer.first_state, next_layer.first_state):
        state = states[number]
        # What follows a move doesn't depend on the spot, so spots share in it as they are likely.
        state.moves_on /= state.forward + _TINY
        state.posterior, state.arrived = state.moves_on * state.strayed, 0.0
    for number in range(layer.first_spot, next_layer.first_spot):
        spot = spots[number]
        state = states[spot.state]
        posterior = spot.stays_on + state.moves_on * spot.forward
        stayed = 0.0
        if spot.before >= 0:
            stayed = spots[spot.before].stays_on = posterior * spot.stayed / (spot.forward + _TINY)
        state.posterior += posterior
        state.arrived += posterior - stayed

    shop, public = WALKING, WALKING
    in_shop, in_public, in_no_shop, between_units = 0.0, walking, walking, walking
    for number in range(layer.first_state, next_layer.first_state):
        state = states[number]
        entered = state.arrived * state.from_outside
        entered /= state.from_outside + state.from_within + _TINY
        between_units += entered
        if state.before >= 0:
            states[state.before].moves_on = state.moves_on * state.strayed + state.arrived - entered
        if state.unit < first_shop:
            in_no_shop += state.posterior
            if state.posterior > in_public:
                public, in_public = state.unit, state.posterior
        elif state.posterior > in_shop:
            shop, in_shop = state.unit, state.posterior
    left = between_units * (1 - layer.walked) / (layer.left + _TINY)
    for number in range(layers[max(at - 1, 0)].first_state, layer.first_state):
        states[number].moves_on += left * states[number].leaves
    unit = shop if in_shop > in_no_shop else public
    return unit, max(in_shop, in_no_shop), between_units * layer.walked
