"""Finding deliveries that came under other names, but have a new version's visitors and times."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np

from footfall.parallel import MapTasks

from ..store import Lake
from .comparison import MINOR_SHARE
from .damage import DamagedPieceError
from .intake import Version
from .ledger import Ledger, Piece, rows_by_day
from .pairing import HashedRows, is_among
from .tasks import map_days

_MIN_SHARED_ROWS = 5


class Lookalike(NamedTuple):
    version: int
    delivery: int
    changed_rows: int
    """That the version has with other values."""


class _Day(NamedTuple):
    new: dict[int, list[Piece]]
    """By version."""
    old: dict[int, list[Piece]]
    """By delivery."""


def find_lookalikes(
    lake: Lake, draft: Ledger, versions: Sequence[Version], map_tasks: MapTasks
) -> list[Lookalike]:
    """One for each day on which half the rows of either side are shared."""
    own = {each.number: each.held_now | each.earlier for each in versions}
    new_deliveries = {number: each.number for each in versions for number in each.new}
    days: dict[date, _Day] = defaultdict(lambda: _Day(defaultdict(list), defaultdict(list)))
    for number, version in new_deliveries.items():
        for piece in draft.deliveries[number].pieces:
            days[piece.day].new[version].append(piece)
    new_rows = rows_by_day(draft.deliveries[number] for number in new_deliveries)
    for number in sorted(draft.deliveries.keys() - new_deliveries.keys()):
        rows = rows_by_day([delivery := draft.deliveries[number]])
        for piece in delivery.pieces:
            # A few late rows are no reason to read a whole day.
            is_enough = new_rows[piece.day] >= max(_MIN_SHARED_ROWS, MINOR_SHARE * rows[piece.day])
            if is_enough and any(number not in own[version] for version in days[piece.day].new):
                days[piece.day].old[number].append(piece)

    work = [day for day in days.values() if day.old]
    pieces = (piece for day in work for of_one in day.old.values() for piece in of_one)
    found = map_days(partial(_search, lake, draft.table), work, pieces, map_tasks)
    return [each for of_day in found for each in of_day if each.delivery not in own[each.version]]


def _search(lake: Lake, table: str, day: _Day) -> list[Lookalike]:
    new = HashedRows.load(lake, table, [piece for pieces in day.new.values() for piece in pieces])
    new_rows = {version: sum(piece.rows for piece in pieces) for version, pieces in day.new.items()}
    order = np.argsort(new.key)
    keys, rows = new.key[order], np.sort(new.row)
    versions = np.repeat(list(new_rows), list(new_rows.values()))[order]

    def like(delivery: int, old: HashedRows) -> Iterator[Lookalike]:
        is_shared = is_among(old.key, keys)
        version_of_row = versions[np.searchsorted(keys, old.key[is_shared])]
        changed = Counter(version_of_row[~is_among(old.row[is_shared], rows)].tolist())
        for version, shared in zip(*np.unique(version_of_row, return_counts=True), strict=True):
            if shared >= max(_MIN_SHARED_ROWS, min(len(old), new_rows[version]) / 2):
                yield Lookalike(int(version), delivery, changed[version])

    found: list[Lookalike] = []
    for delivery, pieces in day.old.items():
        # The stage that needs a damaged piece mends it, or says so.
        with suppress(DamagedPieceError):
            found += like(delivery, HashedRows.load(lake, table, pieces))
    return found
