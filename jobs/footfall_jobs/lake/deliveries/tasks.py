"""Spreading comparisons over tasks, where they are large enough."""

from collections.abc import Callable, Iterable, Sequence

from footfall.parallel import MapTasks, map_serially

from .ledger import Piece

_ROWS_WORTH_TASKS = 1_000_000


def map_days[Item, Result](
    task: Callable[[Item], Result], days: Sequence[Item], read: Iterable[Piece], map_tasks: MapTasks
) -> list[Result]:
    is_large = sum(piece.rows for piece in read) >= _ROWS_WORTH_TASKS
    return (map_tasks if is_large else map_serially)(task, days, "Comparing versions")
