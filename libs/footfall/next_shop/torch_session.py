"""Where torch trains, and how it is made repeatable."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def torch_session(seed: int) -> Iterator[torch.device]:
    """A GPU where there is one. Else one CPU thread, because more would change the rounding."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    has_gpu = torch.cuda.is_available()
    try:
        with torch.random.fork_rng(devices=[0] if has_gpu else []):
            torch.manual_seed(seed)
            yield torch.device("cuda:0" if has_gpu else "cpu")
    finally:
        torch.set_num_threads(thread_count)
