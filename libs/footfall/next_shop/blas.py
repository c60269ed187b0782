"""Keeps NumPy's matrix products on the calling thread."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def serial_blas() -> AbstractContextManager[object]:
    """The products here are small: on a busy machine BLAS's own threads slow them tenfold."""
    return _controller().limit(limits=1, user_api="blas")
