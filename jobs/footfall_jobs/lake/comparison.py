"""Comparing one day of a source's new version with its earlier rows, and dividing their pieces."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from footfall.clock import microseconds
from footfall.hashes import Hashes, RowHashes, hash_rows
from footfall.reading.kinds import SOURCES

from .catalog import Piece
from .pieces import read_piece, write_piece
from .restating import DayContext, Mask, Times, restated_rows
from .store import Lake

Rule = Literal["evidence", "corrections", "nothing", "everything", "commit", "rewrite"]
"""What a new version replaces on a day:

- `evidence`: the period that it restates;
- `corrections`: the same, but only if it has changed rows, since it may be another source;
- `nothing` and `everything`: as the site has stated;
- `commit`: all that a Delta table no longer has, from its start on;
- `rewrite`: the same if the table's new rows were there before, and otherwise by evidence.
"""
_FEW = 0.1


class Earlier(NamedTuple):
    """The pieces that one write brought for the day."""

    pieces: list[Piece]
    rule: Rule


class DayToCompare(NamedTuple):
    new: list[Piece]
    earlier: list[Earlier]
    context: DayContext


class Division(NamedTuple):
    """What becomes of a piece. A row that is in neither list is in the new version."""

    kept: list[Piece]
    set_aside: list[Piece]


@dataclass
class Outcome:
    """For one `Earlier`."""

    divisions: list[Division] = field(default_factory=list)
    """One for each of its pieces."""
    equal_rows: int = 0
    changed_rows: int = 0
    removed_rows: int = 0
    kept_rows: int = 0
    kept_among_new_rows: int = 0
    """Kept though the new version has more than a few rows in their time."""
    is_overtaken: bool = False
    """Whether the new version goes on past its last row."""


class _Rows(NamedTuple):
    """In the order of their pieces."""

    time_us: Times
    key: Hashes
    row: Hashes


class _Pairing(NamedTuple):
    is_equal: Mask
    is_changed: Mask
    """Has a row on the other side with the same visitor and time, but other values."""

    @property
    def is_paired(self) -> Mask:
        return self.is_equal | self.is_changed


def compare_day(lake: Lake, table: str, day: DayToCompare) -> list[Outcome]:
    """`day.earlier` is oldest first."""
    digests = [piece.digest for piece in day.new]
    if all([piece.digest for piece in each.pieces] == digests for each in day.earlier):
        rows = sum(piece.rows for piece in day.new)
        return [Outcome([Division([], [])] * len(day.new), rows) for _ in day.earlier]

    new, outcomes = _load(lake, table, day.new), []
    restated_us: list[Times] = []
    for pieces, rule in day.earlier:
        old = _load(lake, table, pieces)
        ours, theirs = _pair(old, new)
        added_us = np.sort(new.time_us[~theirs.is_paired])
        is_restated = _restated(old.time_us, ours, added_us, rule, day.context)
        # What restates a period restates the few rows that came late for it too.
        for period_us in restated_us if rule == "evidence" else ():
            if len(old.time_us) <= _FEW * len(period_us):
                is_restated |= (period_us.min() <= old.time_us) & (old.time_us <= period_us.max())
        restated_us.append(old.time_us[is_restated])

        is_kept = ~(is_restated | ours.is_equal)
        changed = int(np.count_nonzero(is_restated & ours.is_changed))
        removed = int(np.count_nonzero(is_restated & ~ours.is_paired))
        # With the rows that came again, so that `restore` can tell them from corrected ones.
        is_set_aside = is_restated & bool(changed or removed)
        outcomes.append(
            Outcome(
                list(_divide(lake, table, pieces, is_kept, is_set_aside)),
                int(np.count_nonzero(ours.is_equal)),
                changed,
                removed,
                int(np.count_nonzero(is_kept)),
                _count_among(old.time_us[is_kept], new.time_us),
                bool(len(added_us) and added_us[-1] > old.time_us.max()),
            )
        )
    return outcomes


def divide_for_restored(
    lake: Lake, table: str, new: list[Piece], restored: list[Piece]
) -> list[Division]:
    """The rows that came in place of restored ones give way to them."""
    ours, _ = _pair(_load(lake, table, new), _load(lake, table, restored))
    return list(_divide(lake, table, new, ~ours.is_paired, ours.is_changed))


def hashes_of(lake: Lake, table: str, piece: Piece) -> tuple[Times, RowHashes]:
    kind = SOURCES[table]
    rows = read_piece(lake, table, piece).select(kind.schema.names)
    return microseconds(rows[kind.time_column]), hash_rows(rows, kind.time_column)


def _restated(
    old_us: Times, pairing: _Pairing, added_us: Times, rule: Rule, context: DayContext
) -> Mask:
    is_resent = pairing.is_paired
    if rule == "nothing" or (rule == "corrections" and not pairing.is_changed.any()):
        return np.zeros(len(old_us), np.bool_)
    if rule == "everything":
        return np.ones(len(old_us), np.bool_)
    if rule == "commit" or (rule == "rewrite" and np.count_nonzero(is_resent) > len(added_us)):
        return old_us >= _table_start_us(old_us, is_resent, added_us, context)
    order = np.argsort(old_us, kind="stable")
    is_restated = np.empty(len(old_us), np.bool_)
    is_restated[order] = restated_rows(old_us[order], is_resent[order], added_us, context)
    return is_restated


def _table_start_us(old_us: Times, is_resent: Mask, added_us: Times, context: DayContext) -> int:
    """A table that has gained rows at one end and lost them at the other has slid forward."""
    has_moved = context.has_other_days or (len(added_us) and added_us[-1] > old_us.max())
    if has_moved and context.may_begin_here:
        return int(np.concatenate([old_us[is_resent], added_us]).min())
    return int(old_us.min())


def _load(lake: Lake, table: str, pieces: list[Piece]) -> _Rows:
    loaded = (hashes_of(lake, table, piece) for piece in pieces)
    columns = zip(*((time_us, each.key, each.row) for time_us, each in loaded), strict=True)
    return _Rows._make(map(np.concatenate, columns))


def _pair(left: _Rows, right: _Rows) -> tuple[_Pairing, _Pairing]:
    """Each row pairs with at most one of the other side, an equal one if it can."""
    left_equal, right_equal = _has_match(left.row, right.row), _has_match(right.row, left.row)
    left_keys, right_keys = left.key[~left_equal], right.key[~right_equal]
    left_changed, right_changed = np.zeros_like(left_equal), np.zeros_like(right_equal)
    left_changed[~left_equal] = _has_match(left_keys, right_keys)
    right_changed[~right_equal] = _has_match(right_keys, left_keys)
    return _Pairing(left_equal, left_changed), _Pairing(right_equal, right_changed)


def _has_match(ours: Hashes, theirs: Hashes) -> Mask:
    """A value that they have twice matches two of ours."""
    order, theirs = np.argsort(ours), np.sort(theirs)
    ours = ours[order]
    occurrence = np.arange(len(ours)) - np.searchsorted(ours, ours)
    matches = np.searchsorted(theirs, ours, "right") - np.searchsorted(theirs, ours)
    has_match = np.empty(len(ours), np.bool_)
    has_match[order] = occurrence < matches
    return has_match


def _count_among(kept_us: Times, new_us: Times) -> int:
    among_us = kept_us[(new_us.min() < kept_us) & (kept_us < new_us.max())]
    if not len(among_us):
        return 0
    around = np.count_nonzero((among_us.min() <= new_us) & (new_us <= among_us.max()))
    return len(among_us) if around >= _FEW * len(among_us) else 0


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
