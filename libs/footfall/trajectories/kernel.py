"""How this package's kernels are compiled.

A served model compiles them when it loads, so compile time counts. They allocate nothing, which
lets them do without reference counts, and they have only the wrappers that are called.
"""

from typing import Any

import numpy as np
from numba import njit

from ..compiled import CACHE

_OPTIONS: dict[str, Any] = {
    "cache": CACHE,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_INNER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}

kernel = njit(**_OPTIONS)
inner_kernel = njit(**_INNER_OPTIONS)
"""For a function that only kernels call. Python must not."""


@inner_kernel
def squared_length(along_x: float, along_y: float) -> float:
    return along_x * along_x + along_y * along_y


@inner_kernel
def first_at_least(rising: np.ndarray, low: int, high: int, least: int) -> int:
    """The first position from `low` up to `high` whose value is `least` or more; else `high`."""
    while low < high:
        middle = (low + high) >> 1
        if rising[middle] < least:
            low = middle + 1
        else:
            high = middle
    return low
