"""Whether Numba keeps compiled kernels on disk."""

# A model's own copy of the package doesn't: Numba would write pickles among the model's artifacts.
CACHE = __package__ == "footfall"
