"""The top layer: one mall's probability of each shop, from the strengths in a scan."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from ..arrays import Floats, offsets_of, ratio
from ..boosters import Library, ModelFile, load_booster
from .observations import Readings
from .scans import WEAKEST_DBM

INPUT_LENGTH = 2.0
"""The network scales each scan to this length, which cancels a phone's gain."""


@dataclass(frozen=True)
class Network:
    """One hidden layer of rectified units."""

    input_weights: NDArray[np.float32]
    hidden_biases: NDArray[np.float32]
    output_weights: NDArray[np.float32]

    def probabilities(self, inputs: Floats, readings: Readings) -> Floats:
        scaled = INPUT_LENGTH * ratio(inputs, np.sqrt((inputs**2).sum(axis=1, keepdims=True)))
        matrix = as_matrix(scaled, readings, len(self.input_weights))
        hidden = np.maximum(matrix @ self.input_weights + self.hidden_biases, 0)
        # A sparse product sums each row in one order; BLAS would round by the batch's size.
        return special.softmax(sparse.csr_matrix(hidden) @ self.output_weights, axis=1)


@dataclass(frozen=True)
class TopLayer:
    model: str
    """One of the settings' choices, or "none" where there was nothing to learn."""
    ap_count: int
    shop_count: int
    input_by_dbm: Floats
    """The normalised input for each whole strength from WEAKEST_DBM up to 0."""
    network: Network
    booster_file: ModelFile

    def probabilities(self, readings: Readings) -> Floats:
        """Rows x shops; all zero for a row without Wi-Fi."""
        result = np.zeros((len(readings.ap), self.shop_count), np.float32)
        rows = np.flatnonzero(readings.has_wifi)
        readings = readings.take(rows)
        inputs = normalise(readings, self.input_by_dbm)
        if self.model == "none" or not len(rows):
            result[rows] = 1 / self.shop_count
        elif self.model == "network":
            result[rows] = self.network.probabilities(inputs, readings)
        else:
            result[rows] = self._boosted(as_matrix(inputs, readings, self.ap_count))
        return result

    @cached_property
    def _boosted(self) -> Callable[[sparse.csr_matrix], Floats]:
        return load_booster(cast(Library, self.model), self.booster_file, raw_scores=False)


def normalise(readings: Readings, input_by_dbm: Floats) -> Floats:
    """Each reading's input, and 0 for the padding."""
    steps = np.rint(readings.rssi_dbm - WEAKEST_DBM).astype(np.int64)
    return input_by_dbm[steps] * readings.is_heard


def as_matrix(values: Floats, readings: Readings, ap_count: int) -> sparse.csr_matrix:
    """Rows x APs."""
    is_heard = readings.is_heard
    content = values[is_heard].astype(np.float32), readings.ap[is_heard]
    offsets = offsets_of(is_heard.sum(axis=1))
    return sparse.csr_matrix((*content, offsets), shape=(len(values), ap_count))
