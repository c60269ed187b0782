"""Which unit each step of a track is in, from the spots within reach of its fix."""

import math

import numpy as np
from numpy.typing import NDArray

from .cells import FURTHEST_CELL, Cells
from .forward_backward import (
    add_spot,
    close_layer,
    open_layer,
    trace_back,
    weigh_spot,
    working_arrays,
)
from .kernel import first_at_least, inner_kernel, kernel, squared_length
from .shopper import entry_weights

_KEYS_PER_CELL = 32


def likeliest_units(
    steps: np.ndarray, is_first: NDArray[np.bool_], cells: Cells
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each STEP's unit or `WALKING`, and the probability of that shop, or of being in none."""
    offsets = np.append(np.flatnonzero(is_first), len(steps))
    reach_cells = steps["reach_m"].max(initial=0) / cells.side_m
    most_spots = math.ceil(2 * reach_cells + 1) ** 2 * cells.most_parts
    units, posteriors = np.empty(len(steps), np.int64), np.empty(len(steps))
    _decode(
        offsets,
        steps,
        cells,
        cells.first_shop,
        entry_weights(cells),
        *working_arrays(offsets, most_spots, len(cells.unit_area_m2)),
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
        for at in range(count):
            step, last_step = steps[start + at], steps[start + max(at - 1, 0)]
            _forward(
                at, step, last_step, cells, first_shop, entry_weight,
                layers, states, spots, state_of_unit,
            )  # fmt: skip
        trace_back(start, count, first_shop, layers, states, spots, units, posteriors)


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
    state_end = open_layer(at, step, first_shop, cells.unit_area_m2, layers, states, state_of_unit)
    spot_end, stopping_per_m2 = layer.first_spot, layer.stopping_per_m2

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

            spot, fit = spots[spot_end], 0.0
            before, state_end = add_spot(
                spot, key, unit, before, layer.first_spot, state_end, states, spots, state_of_unit
            )
            if spot.before >= 0:
                fit = _density(
                    new_x - new_share * spot_x, new_y - new_share * spot_y, new_precision
                )
            share = area_m2 * _density(step.x - spot_x, step.y - spot_y, precision)
            weigh_spot(spot, fit, share, stopping_per_m2 * entry_weight[unit], states, spots)
            public_share += share if unit < first_shop else 0.0
            spot_end += 1
    close_layer(
        at, step, public_share, state_end, spot_end, entry_weight,
        layers, states, spots, state_of_unit,
    )  # fmt: skip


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
