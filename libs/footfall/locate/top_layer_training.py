"""Fitting one mall's top layer."""

import numba
import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Integers
from ..boosters import Dataset, fit_booster
from ..compiled import CACHE
from .observations import NO_AP, Readings
from .scans import WEAKEST_DBM
from .settings import TopLayerSettings
from .top_layer import INPUT_LENGTH, Network, TopLayer, as_matrix, normalise

_HIDDEN_UNITS = 128
_MAX_STEPS = 1_000_000
_LEARNING_RATE = 0.02
_INPUT_RATE_FACTOR = 4.0  # an AP's weights are updated only by the few scans that hear it
_NOISE_DB = 2.5
_AP_DROPOUT = 0.1
_HIDDEN_DROPOUT = 0.3
_BOOSTER_OPTIONS = {
    "xgboost": {"objective": "multi:softprob", "eta": 0.2, "min_child_weight": 0.1},
    "lightgbm": {"objective": "multiclass", "min_data_in_leaf": 5, "lambda_l2": 1},
}


def fit_top_layer(
    readings: Readings,
    shop: Integers,
    ap_count: int,
    shop_count: int,
    settings: TopLayerSettings,
    random: np.random.Generator,
) -> TopLayer:
    """Fit on rows that all have Wi-Fi."""
    input_by_dbm = input_table(readings.rssi_dbm[readings.is_heard], settings)
    model = settings.model if len(shop) and shop_count > 1 else "none"
    nothing = np.empty(0, np.float32)
    network, booster_file = Network(nothing, nothing, nothing), np.empty(0, np.uint8)
    if model == "network":
        steps = min(settings.epochs * len(shop), settings.max_steps_per_shop * shop_count)
        network = Network(
            0.05 * random.standard_normal((ap_count, _HIDDEN_UNITS), np.float32),
            np.full(_HIDDEN_UNITS, 0.05, np.float32),
            0.05 * random.standard_normal((_HIDDEN_UNITS, shop_count), np.float32),
        )
        sample_order = random.integers(len(shop), size=min(steps, _MAX_STEPS))
        weights = network.input_weights, network.hidden_biases, network.output_weights
        labels = shop.astype(np.int64)
        _run_sgd(
            *weights, readings.ap, readings.rssi_dbm, labels, input_by_dbm, sample_order, random
        )
    elif model != "none":
        inputs = as_matrix(normalise(readings, input_by_dbm), readings, ap_count)
        options = _BOOSTER_OPTIONS[model] | {"num_class": shop_count, "max_depth": 6}
        training, seed = Dataset(inputs, shop), int(random.integers(2**31))
        booster_file = fit_booster(model, options, training, settings.rounds, seed).file
    return TopLayer(model, ap_count, shop_count, input_by_dbm, network, booster_file)


def input_table(heard_dbm: Floats, settings: TopLayerSettings) -> Floats:
    """The input for each whole strength. An AP that wasn't heard is always 0."""
    dbm = np.arange(WEAKEST_DBM, 1.0)
    sample = heard_dbm.astype(np.float64) if len(heard_dbm) else dbm
    match settings.normalisation:
        case "exponential":
            return settings.base**dbm
        case "min_max":
            return np.clip((dbm - sample.min()) / max(np.ptp(sample), 1), 0, 1)
        case "z_score":
            return (dbm - sample.mean()) / max(sample.std(), 1)
        case "none":
            return dbm + 99  # the paper fills in -99 dBm; shifted, so that absent stays 0


# Not torch: one scan a step, it is 100 times slower. It keeps up only in batches of hundreds,
# which fit another model, and it would share a Spark worker with the boosters (a crash on macOS).
@numba.njit(cache=CACHE, fastmath=True)
def _run_sgd(
    input_weights: NDArray[np.float32],
    hidden_biases: NDArray[np.float32],
    output_weights: NDArray[np.float32],
    ap: NDArray[np.int32],
    rssi_dbm: NDArray[np.float32],
    shop: NDArray[np.int64],
    input_by_dbm: Floats,
    sample_order: Integers,
    random: np.random.Generator,
) -> None:
    """Gradient descent on the cross-entropy, one noisy scan at a time, at a falling rate."""
    unit_count, shop_count = output_weights.shape
    inputs = np.empty(ap.shape[1], np.float64)
    hidden = np.empty(unit_count, np.float32)
    hidden_steps = np.empty(unit_count, np.float32)
    outputs = np.empty(shop_count, np.float32)
    for step, row in enumerate(sample_order):
        rate = np.float32(_LEARNING_RATE * (1 - step / len(sample_order)))
        heard = _augment(ap[row], rssi_dbm[row], input_by_dbm, inputs, random)

        hidden.fill(0)
        _add(hidden, np.float32(1), hidden_biases)
        for rank in range(heard):
            _add(hidden, np.float32(inputs[rank]), input_weights[ap[row, rank]])
        outputs.fill(0)
        for unit in range(unit_count):
            is_active = hidden[unit] > 0 and random.random() >= _HIDDEN_DROPOUT
            hidden[unit] = hidden[unit] / (1 - _HIDDEN_DROPOUT) if is_active else 0
            if is_active:
                _add(outputs, hidden[unit], output_weights[unit])

        highest, total = outputs.max(), np.float32(0)
        for index in range(shop_count):
            # The floor keeps clear of subnormal numbers, which are many times slower.
            outputs[index] = np.exp(max(outputs[index] - highest, np.float32(-30)))
            total += outputs[index]
        for index in range(shop_count):
            outputs[index] *= -rate / total
        outputs[shop[row]] += rate

        for unit in range(unit_count):
            unit_step = np.float32(0)
            if hidden[unit] > 0:
                weights, activation = output_weights[unit], hidden[unit]
                for index in range(shop_count):
                    unit_step += weights[index] * outputs[index]
                    weights[index] += activation * outputs[index]
            hidden_steps[unit] = unit_step
        _add(hidden_biases, np.float32(0.1), hidden_steps)
        for rank in range(heard):
            factor = np.float32(_INPUT_RATE_FACTOR * inputs[rank])
            _add(input_weights[ap[row, rank]], factor, hidden_steps)


@numba.njit(cache=CACHE, fastmath=True)
def _augment(
    ap: NDArray[np.int32],
    rssi_dbm: NDArray[np.float32],
    input_by_dbm: Floats,
    inputs: Floats,
    random: np.random.Generator,
) -> int:
    """Fill `inputs` with the scan as it might be heard again, and return its length."""
    heard, squares = 0, 0.0
    while heard < len(ap) and ap[heard] != NO_AP:
        step = round(rssi_dbm[heard] - WEAKEST_DBM + _NOISE_DB * random.standard_normal())
        is_lost = random.random() < _AP_DROPOUT
        inputs[heard] = 0 if is_lost else input_by_dbm[min(max(step, 0), -WEAKEST_DBM)]
        squares += inputs[heard] ** 2
        heard += 1
    for rank in range(heard if squares else 0):
        inputs[rank] *= INPUT_LENGTH / np.sqrt(squares)
    return heard


@numba.njit(cache=CACHE, fastmath=True, inline="always")
def _add(target: NDArray[np.float32], factor: np.float32, source: NDArray[np.float32]) -> None:
    for index in range(len(target)):
        target[index] += factor * source[index]
