"""Whether Numba keeps compiled kernels on disk."""

import numba


def _can_cache() -> bool:
    """Numba refuses where neither the installation nor the user's home can be written to."""
    try:
        numba.njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


# A model's own copy of the package doesn't: Numba would write pickles among the model's artifacts.
CACHE = __package__ == "footfall" and _can_cache()
