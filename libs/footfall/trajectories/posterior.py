"""The forward-backward algorithm over the spots near a track: which unit each step is in.

Only spots within reach of a step's fix are states of that step, so time is linear in the steps,
whatever the size of the plan. The forward pass records where each state's probability came from,
and the backward pass returns it along the same ways.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .cells import FURTHEST_CELL, Cells
from .kernel import first_at_least, inner_kernel, kernel, squared_length
from .shopper import WALKING, entry_weights

# A unit with no spot in reach is still a state, as the fix may be a stray. These bound how many.
_LEAST_CARRIED_PROBABILITY, _MOST_CARRIED = 1e-7, 32
_TINY = 1e-300
_KEYS_PER_CELL = 32

# One part of a cell, at one step.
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
        ("walked", "f8"),  # of those between units since the last step, the share that walked
        ("left", "f8"),  # and the forward probability of the others
    ]
)


def likeliest_units(
    steps: np.ndarray, is_first: NDArray[np.bool_], cells: Cells
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each STEP's unit or `WALKING`, and the probability of that shop, or of being in none."""
    offsets = np.append(np.flatnonzero(is_first), len(steps))
    longest = np.diff(offsets).max(initial=0)
    reach_cells = steps["reach_m"].max(initial=0) / cells.side_m
    most_spots = math.ceil(2 * reach_cells + 1) ** 2 * cells.most_parts
    units, posteriors = np.empty(len(steps), np.int64), np.empty(len(steps))
    _decode(
        offsets,
        steps,
        cells,
        cells.first_shop,
        entry_weights(cells),
        np.empty(longest + 1, _LAYER),
        np.empty(longest * (most_spots + _MOST_CARRIED), _STATE),
        np.empty(longest * most_spots, _SPOT),
        np.full(len(cells.unit_area_m2), -1),
        units,
        posteriors,
    )
    return units, posteriors


@kernel
def _decode(
    offsets: np.ndarray,
    steps: np.ndarray,
    cells: Cells,
    first_shop: int,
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
        layers[0].first_spot = layers[0].first_state = 0
        for at in range(count):
            step, last_step = steps[start + at], steps[start + max(at - 1, 0)]
            _forward(
                at, step, last_step, cells, first_shop, entry_weight,
                layers, states, spots, state_of_unit,
            )  # fmt: skip
        walking = layers[count - 1].walking
        for number in range(layers[count - 1].first_state, layers[count].first_state):
            states[number].moves_on = states[number].forward
        for at in range(count - 1, -1, -1):
            units[start + at], posteriors[start + at], walking = _backward(
                at, walking, first_shop, layers, states, spots
            )


@inner_kernel
def _forward(
    at: int,
    step: np.record,
    last_step: np.record,
    cells: Cells,
    first_shop: int,
    entry_weight: np.ndarray,
    layers: np.ndarray,
    states: np.ndarray,
    spots: np.ndarray,
    state_of_unit: np.ndarray,
) -> None:
    """Fill in layer `at`: the probability of each state, given the steps up to this one."""
    layer, last_layer = layers[at], layers[max(at - 1, 0)]
    state_end, spot_end = layer.first_state, layer.first_spot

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
            area_m2 = min(cells.unit_area_m2[last.unit], step.reachable_m2)
            state.from_within = kept * (1 - step.keeps_spot[in_shop]) / area_m2
            state_end += 1
    walked = last_layer.walking * step.walker_weight if at else 1.0
    layer.walked = walked / (walked + layer.left + _TINY)
    between_units = (walked + layer.left) * step.mover_weight
    stopping_per_m2 = between_units * (1 - step.keeps_walking) / step.reachable_m2

    # For one who stayed, the fix is judged by the part of its error that is new.
    new_x, new_y = (
        step.x - step.shared_error * last_step.x,
        step.y - step.shared_error * last_step.y,
    )
    new_share, public_share = 1 - step.shared_error, 0.0
    precision, new_precision = 1 / step.variance_m2, 1 / step.new_variance_m2
    side_m, key = cells.side_m, -(2**62)
    before = last_layer.first_spot if step.floor == last_step.floor else layer.first_spot
    x, y, reach = step.x / side_m, step.y / side_m, step.reach_m / side_m
    for row in range(math.floor(y - reach + 0.5), math.floor(y + reach + 0.5)):
        half_chord = math.sqrt(max(reach * reach - (row + 0.5 - y) ** 2, 0.0))
        column, column_end = math.floor(x - half_chord + 0.5), math.floor(x + half_chord + 0.5)
        part, part_end = _parts_from(cells, step.floor, row, column)
        while column < column_end:
            key = max(key + 1, (row * 4 * FURTHEST_CELL + column) * _KEYS_PER_CELL)
            if part < part_end and cells.column[part] == column:
                unit, area_m2 = cells.unit[part], cells.area_m2[part]
                spot_x, spot_y = cells.x[part], cells.y[part]
                part += 1
                column += part == part_end or cells.column[part] != column
            else:
                unit, area_m2 = step.floor, side_m * side_m
                spot_x, spot_y = (column + 0.5) * side_m, (row + 0.5) * side_m
                column += 1
            if state_of_unit[unit] < 0:
                state = states[state_end]
                state.unit, state.before, state_of_unit[unit] = unit, -1, state_end
                state.forward = state.strayed = state.keeps_spot = state.from_within = 0.0
                state_end += 1

            spot, state = spots[spot_end], states[state_of_unit[unit]]
            spot.key, spot.state, spot.before = key, state_of_unit[unit], -1
            spot.stayed = spot.stays_on = 0.0
            while before < layer.first_spot and spots[before].key < spot.key:
                before += 1
            if before < layer.first_spot and spots[before].key == spot.key:
                fit = _density(
                    new_x - new_share * spot_x, new_y - new_share * spot_y, new_precision
                )
                spot.before, spot.stayed = before, spots[before].forward * state.keeps_spot * fit
            share = area_m2 * _density(step.x - spot_x, step.y - spot_y, precision)
            arriving_per_m2 = state.from_within + stopping_per_m2 * entry_weight[unit]
            spot.forward = spot.stayed + arriving_per_m2 * share
            state.forward += spot.forward
            public_share += share if unit < first_shop else 0.0
            spot_end += 1

    walking_per_m2 = public_share / step.reachable_m2 + step.stray_per_m2
    total = layer.walking = between_units * step.keeps_walking * walking_per_m2
    for number in range(layer.first_state, state_end):
        total += states[number].forward
    scale = 1 / total
    layer.walking *= scale
    for number in range(layer.first_state, state_end):
        state = states[number]
        state.forward, state.strayed = state.forward * scale, state.strayed * scale
        state.from_outside, state.moves_on = stopping_per_m2 * entry_weight[state.unit], 0.0
        state_of_unit[state.unit] = -1
    for number in range(layer.first_spot, spot_end):
        spots[number].forward *= scale
        spots[number].stayed *= scale
    layers[at + 1].first_state, layers[at + 1].first_spot = state_end, spot_end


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


@inner_kernel
def _parts_from(cells: Cells, floor: int, row: int, column: int) -> tuple[int, int]:
    """The range of a row's parts, from `column` on."""
    if floor == len(cells.floors) or not 0 <= row < cells.row_count:
        return 0, 0
    row += floor * cells.row_count
    at = first_at_least(cells.rows, 0, len(cells.rows), row)
    if at == len(cells.rows) or cells.rows[at] != row:
        return 0, 0
    end = cells.row_offsets[at + 1]
    return first_at_least(cells.column, cells.row_offsets[at], end, column), end


@inner_kernel
def _density(along_x: float, along_y: float, precision: float) -> float:
    """Student's t with 14 degrees of freedom: heavier tails than a normal's, and quicker."""
    falloff = 1 / (1 + squared_length(along_x, along_y) * precision * (1 / 14))
    falloff *= falloff
    falloff *= falloff
    return falloff * falloff * precision * (0.5 / math.pi)
