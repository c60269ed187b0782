"""How this package's kernels are compiled."""

from numba import njit

# A served model compiles the kernels when it loads. They allocate nothing and are called only from
# Python or each other, so leaving out reference counts and the C wrapper saves much of that time.
kernel = njit(cache=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
