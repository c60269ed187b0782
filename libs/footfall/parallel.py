"""How the library asks for work to be spread, without knowing of Spark."""

from collections.abc import Callable, Sequence
from typing import Protocol


class MapTasks(Protocol):
    """Runs `task` on each item, perhaps on other machines, and returns the results in order.

    `task` may be a closure or a partial: what it holds travels once, however many items there are.
    """

    def __call__[Item, Result](
        self, task: Callable[[Item], Result], items: Sequence[Item], label: str
    ) -> list[Result]: ...


def map_serially[Item, Result](
    task: Callable[[Item], Result], items: Sequence[Item], label: str
) -> list[Result]:
    return [task(item) for item in items]
