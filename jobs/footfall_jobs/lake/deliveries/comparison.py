"""Comparing one day of a source's new version with its earlier rows, and dividing their pieces."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..store import Lake
from .damage import DamagedPieceError
from .ledger import Piece
from .pairing import HashedRows, Pairing, is_among
from .pieces import read_piece, write_piece
from .restating import (
    AddedRows,
    DayContext,
    EarlierRows,
    Mask,
    Times,
    count_between,
    restated_rows,
)

Rule = Literal["evidence", "lookalike", "nothing", "everything", "commit", "rewrite"]
"""What a new version replaces on a day:

- `evidence`: the period that it restates;
- `lookalike`: the same, but only if it has changed rows, since they may be another source's;
- `nothing` and `everything`: as the site has stated;
- `commit`: all that a Delta table no longer has, from its start on;
- `rewrite`: the same if most of the table's rows were there before, and otherwise by evidence.
"""
MINOR_SHARE = 0.1
"""Rows that are fewer than this share of the others look late or stray."""


class Earlier(NamedTuple):
    """The pieces that one write brought for the day."""

    pieces: list[Piece]
    rule: Rule


class DayToCompare(NamedTuple):
    new: list[Piece]
    earlier: list[Earlier]
    """Oldest first."""
    context: DayContext


class Division(NamedTuple):
    """What becomes of a piece. A row that is in neither list is in the new version."""

    kept: list[Piece]
    set_aside: list[Piece]


@dataclass(frozen=True)
class Outcome:
    """For one `Earlier`."""

    divisions: list[Division]
    """One for each of its pieces."""
    equal_rows: int = 0
    changed_rows: int = 0
    removed_rows: int = 0
    kept_rows: int = 0
    kept_among_new_rows: int = 0
    """Kept though the new version has some of their fellows, and many rows in their time."""
    is_overtaken: bool = False
    """Whether the new version goes on past its last row."""


def compare_day(lake: Lake, table: str, day: DayToCompare) -> list[Outcome]:
    digests, new_rows = [piece.digest for piece in day.new], sum(piece.rows for piece in day.new)
    if all(
        [piece.digest for piece in pieces] == digests and rule != "lookalike"
        for pieces, rule in day.earlier
    ):
        return [Outcome([Division([], [])] * len(day.new), new_rows)] * len(day.earlier)
    earlier = [_load_unless_lost(lake, table, each, new_rows) for each in day.earlier]
    comparer = _Comparer(lake, table, day, [rows for rows in earlier if rows])
    return [
        comparer.compare(each, rows)
        if rows
        else Outcome([Division([], [])] * len(each.pieces), 0, 0, sum(p.rows for p in each.pieces))
        for each, rows in zip(day.earlier, earlier, strict=True)
    ]


def divide_for_restored(
    lake: Lake, table: str, new: list[Piece], restored: list[Piece]
) -> list[Division]:
    """The rows that came in place of restored ones give way to them."""
    ours, theirs = HashedRows.load(lake, table, new), HashedRows.load(lake, table, restored)
    is_equal, gives_way = ours.paired_with(theirs)
    # Rows that were given other times are known only by their visitors.
    if np.count_nonzero(gives_way) < min(len(ours), len(theirs)) / 2:
        gives_way = is_among(ours.visitor, np.sort(theirs.visitor))
    return list(_divide(lake, table, new, ~gives_way, gives_way & ~is_equal))


def _load_unless_lost(lake: Lake, table: str, earlier: Earlier, new_rows: int) -> HashedRows | None:
    """Damaged rows can't be compared. They go if the new version has at least as many."""
    try:
        return HashedRows.load(lake, table, earlier.pieces)
    except DamagedPieceError:
        if earlier.rule == "nothing" or new_rows < sum(piece.rows for piece in earlier.pieces):
            raise
        return None


class _Comparer:
    """Sorts the new rows once, for any number of earlier writes."""

    def __init__(self, lake: Lake, table: str, day: DayToCompare, earlier: list[HashedRows]):
        self._lake, self._table, self._context = lake, table, day.context
        self._new = new = HashedRows.load(lake, table, day.new)
        self._new_us = np.sort(new.time_us)
        earlier_keys = np.concatenate([new.key[:0], *(old.key for old in earlier)])
        is_added = ~is_among(new.key, np.sort(earlier_keys))
        self._added = AddedRows(np.sort(new.time_us[is_added]), np.sort(new.end_us[is_added]))
        self._added_visitors = np.sort(new.visitor[is_added])
        self._periods: list[tuple[int, int, int]] = []
        """That were restated so far: the rows, and the first and last time."""

    def compare(self, earlier: Earlier, old: HashedRows) -> Outcome:
        pairing = old.paired_with(self._new)
        is_restated = self._restated(old, pairing, earlier.rule)
        # What restates a period restates the few rows that came late for it too.
        for rows, first_us, last_us in self._periods if earlier.rule == "evidence" else ():
            if len(old) <= MINOR_SHARE * rows:
                is_restated |= (first_us <= old.time_us) & (old.time_us <= last_us)
        if len(restated_us := old.time_us[is_restated]):
            self._periods.append((len(restated_us), int(restated_us.min()), int(restated_us.max())))

        is_kept = ~(is_restated | pairing.is_equal)
        changed = int(np.count_nonzero(is_restated & pairing.is_changed))
        removed = int(np.count_nonzero(is_restated & ~pairing.is_paired))
        # With the rows that came again, so that `restore` can tell them from corrected ones.
        # Another source's all stay within reach, in case this one is forgotten.
        is_set_aside = (
            ~is_kept if earlier.rule == "lookalike" else is_restated & bool(changed + removed)
        )
        return Outcome(
            list(_divide(self._lake, self._table, earlier.pieces, is_kept, is_set_aside)),
            int(np.count_nonzero(pairing.is_equal)),
            changed,
            removed,
            int(np.count_nonzero(is_kept)),
            self._count_among_new(old.time_us[is_kept]) if pairing.is_paired.any() else 0,
            self._goes_past(old),
        )

    def _restated(self, old: HashedRows, pairing: Pairing, rule: Rule) -> Mask:
        is_resent, added = pairing.is_paired, self._added
        if rule == "nothing" or (rule == "lookalike" and not pairing.is_changed.any()):
            return np.zeros(len(old), np.bool_)
        if rule == "everything" or is_resent.all():
            return np.ones(len(old), np.bool_)
        if rule == "commit" or (rule == "rewrite" and is_resent.sum() > len(added.time_us)):
            # A table that has gained rows at one end and lost them at the other has slid forward.
            has_moved = self._context.has_other_days or self._goes_past(old)
            has_slid = has_moved and self._context.may_begin_here
            return old.time_us >= (self._new_us[0] if has_slid else old.time_us.min())
        order = np.argsort(old.time_us)
        columns = old.time_us, old.end_us, is_resent, is_among(old.visitor, self._added_visitors)
        in_order = EarlierRows._make(column[order] for column in columns)
        is_restated = np.empty(len(old), np.bool_)
        is_restated[order] = restated_rows(in_order, added, self._context)
        return is_restated

    def _goes_past(self, old: HashedRows) -> bool:
        return bool(self._new_us[-1] > old.time_us.max())

    def _count_among_new(self, kept_us: Times) -> int:
        among_us = kept_us[(self._new_us[0] < kept_us) & (kept_us < self._new_us[-1])]
        if not len(among_us):
            return 0
        around = count_between(self._new_us, among_us.min(), among_us.max())
        return len(among_us) if around >= MINOR_SHARE * len(among_us) else 0


def _divide(
    lake: Lake, table: str, pieces: list[Piece], is_kept: Mask, is_set_aside: Mask
) -> Iterator[Division]:
    start = 0
    for piece in pieces:
        of_piece, start = slice(start, start + piece.rows), start + piece.rows
        yield Division._make(
            _part_of(lake, table, piece, is_chosen[of_piece])
            for is_chosen in (is_kept, is_set_aside)
        )


def _part_of(lake: Lake, table: str, piece: Piece, is_chosen: Mask) -> list[Piece]:
    if is_chosen.all():
        return [piece]
    if not is_chosen.any():
        return []
    rows = read_piece(lake, table, piece).filter(is_chosen)
    return [write_piece(lake, table, piece.day, rows, piece.rejected_rows * is_chosen.mean())]
