"""What a new version of a source does to the source's earlier rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Literal

from footfall.parallel import MapTasks, map_serially

from .catalog import Catalog, Delivery, Piece, rows_by_day
from .comparison import DayToCompare, Division, Earlier, Outcome, Rule, compare_day
from .restating import DayContext
from .sources import NamedSource
from .store import Lake

Habit = Literal["auto", "append", "replace", "snapshot"]
# A day with less than this share of a version's largest one holds late or stray rows.
_MINOR_DAY_SHARE = 0.1
_ROWS_WORTH_TASKS = 1_000_000
_STATED_RULES: dict[Habit, Rule] = {
    "append": "nothing",
    "replace": "everything",
    "snapshot": "everything",
}


@dataclass(frozen=True)
class Version:
    """Its sets hold the numbers of deliveries."""

    source: NamedSource
    number: int
    new: set[int]
    current: set[int]
    """All that the source holds now. In a folder, unchanged parts are among them."""
    last: set[int]
    """All that it held before."""
    earlier: set[int]
    """All that it has held, and no longer does."""
    perhaps_others: set[int]
    """Those of `earlier` that may be another source's."""


@dataclass
class Replacement:
    """Rows by day."""

    changed: Counter[date] = field(default_factory=Counter)
    removed: Counter[date] = field(default_factory=Counter)
    lost: Counter[date] = field(default_factory=Counter)
    """By how many rows a day has shrunk."""
    doubted: Counter[date] = field(default_factory=Counter)
    """Kept, though the version lacks them and may have been meant to replace them."""


_Owned = list[tuple[int, Piece]]
"""Pieces, with the numbers of their deliveries."""


def apply_version(
    lake: Lake, draft: Catalog, version: Version, habit: Habit, map_tasks: MapTasks
) -> Replacement:
    if not version.earlier or (version.current == version.last and not version.new):
        return Replacement()
    return _Application(lake, draft, version, habit).apply(map_tasks)


def divide_pieces(draft: Catalog, owned: _Owned, divisions: list[Division], version: int) -> None:
    for (number, piece), (kept, set_aside) in zip(owned, divisions, strict=True):
        if kept != [piece]:
            delivery = draft.deliveries[number]
            at = delivery.pieces.index(piece)
            delivery.pieces[at : at + 1] = kept
            delivery.set_aside += [p.model_copy(update={"replaced_by": version}) for p in set_aside]
            # The new version has brought the unreadable rows again, or has mended them.
            delivery.is_whole, delivery.reject_paths = False, []


class _Application:
    def __init__(self, lake: Lake, draft: Catalog, version: Version, habit: Habit) -> None:
        self._lake, self._draft, self._version, self._habit = lake, draft, version, habit
        self._is_table = habit == "auto" and version.source.listed.kind == "delta"
        self._rows = rows_by_day(self._deliveries(version.current))
        self._last_rows = rows_by_day(self._deliveries(version.last))
        self._main_days, self._last_main_days = _main_days(self._rows), _main_days(self._last_rows)
        self._first_day = min(self._main_days, default=date.max)
        self._result = Replacement()

    def apply(self, map_tasks: MapTasks) -> Replacement:
        version, new, earlier = self._version, self._new_pieces(), self._earlier_pieces()
        work = {
            day: DayToCompare(
                new[day],
                [Earlier([p for _, p in owned], self._rule(day, owned)) for owned in earlier[day]],
                self._context(day),
            )
            for day in sorted(new.keys() & earlier.keys())
        }
        rows = sum(p.rows for day in work for owned in earlier[day] for _, p in owned)
        compared = (map_tasks if rows >= _ROWS_WORTH_TASKS else map_serially)(
            partial(compare_day, self._lake, self._draft.table),
            list(work.values()),
            "Comparing versions",
        )
        outcomes = dict(zip(work, compared, strict=True))
        shares_rows = bool(version.current & version.last) or any(
            each.equal_rows or each.changed_rows for of_day in compared for each in of_day
        )
        last_day = max(self._main_days, default=date.min)
        has_moved_on = last_day > max(self._last_main_days, default=date.min) or any(
            each.is_overtaken for each in outcomes.get(last_day, [])
        )
        for day in earlier.keys() - self._rows.keys():
            is_removed = self._habit == "snapshot" or (
                self._is_table and shares_rows and day > self._first_day
            )
            outcomes[day] = [self._lacking(owned, is_removed) for owned in earlier[day]]

        new_rows = rows_by_day(self._deliveries(version.new))
        for day, of_day in outcomes.items():
            taken = sum(
                self._record(day, owned, outcome, has_moved_on)
                for owned, outcome in zip(earlier[day], of_day, strict=True)
            )
            self._result.lost[day] = min(taken - new_rows[day], self._result.removed[day])
        result = self._result
        return Replacement(+result.changed, +result.removed, +result.lost, +result.doubted)

    def _record(self, day: date, owned: _Owned, outcome: Outcome, has_moved_on: bool) -> int:
        """Returns how many rows the earlier deliveries have given up."""
        version, numbers = self._version, {number for number, _ in owned}
        if self._habit == "auto" and numbers & version.last:
            doubted = outcome.kept_among_new_rows if has_moved_on else outcome.kept_rows
            self._result.doubted[day] += doubted
        if numbers & version.perhaps_others:
            if not outcome.changed_rows:
                return 0
            for delivery in self._deliveries(numbers):
                delivery.names = list(dict.fromkeys([*delivery.names, version.source.name]))
        divide_pieces(self._draft, owned, outcome.divisions, version.number)
        self._result.changed[day] += outcome.changed_rows
        self._result.removed[day] += outcome.removed_rows
        return outcome.equal_rows + outcome.changed_rows + outcome.removed_rows

    def _lacking(self, owned: _Owned, is_removed: bool) -> Outcome:
        """For a day that the new version has no row of."""
        rows = sum(piece.rows for _, piece in owned)
        if is_removed and (self._habit == "snapshot" or owned[0][0] in self._version.last):
            return Outcome([Division([], [piece]) for _, piece in owned], removed_rows=rows)
        return Outcome([Division([piece], []) for _, piece in owned], kept_rows=rows)

    def _new_pieces(self) -> dict[date, list[Piece]]:
        """With those of the same write that came before, on the days that may have changed."""
        version = self._version
        writes = {delivery.write for delivery in self._deliveries(version.new)}
        is_exact = self._is_table or self._habit == "snapshot"
        changed = version.new | (version.last ^ version.current) if is_exact else version.new
        days, pieces = rows_by_day(self._deliveries(changed)), defaultdict(list)
        for delivery in self._deliveries(version.current):
            for piece in delivery.pieces if is_exact or delivery.write in writes else ():
                if piece.day in days:
                    pieces[piece.day].append(piece)
        return pieces

    def _earlier_pieces(self) -> dict[date, list[_Owned]]:
        """Each day's, by the write that brought them, oldest first."""
        version = self._version
        writes: dict[date, dict[object, _Owned]] = defaultdict(lambda: defaultdict(list))
        for number in sorted(version.earlier):
            delivery = self._draft.deliveries[number]
            write = delivery.write or number, number in version.last
            for piece in delivery.pieces:
                writes[piece.day][write].append((number, piece))
        return {day: list(of_day.values()) for day, of_day in writes.items()}

    def _rule(self, day: date, owned: _Owned) -> Rule:
        version, number = self._version, owned[0][0]
        if number in version.perhaps_others and self._habit != "append":
            return "corrections"
        if self._is_table and day >= self._first_day and number in version.last:
            return "commit" if version.current & version.last else "rewrite"
        return _STATED_RULES.get(self._habit, "evidence")

    def _context(self, day: date) -> DayContext:
        return DayContext(
            may_begin_here=day <= self._first_day or self._first_day not in self._last_main_days,
            has_other_days=self._rows.keys() != self._last_rows.keys(),
            is_minor=day not in self._main_days,
        )

    def _deliveries(self, numbers: Iterable[int]) -> list[Delivery]:
        return [self._draft.deliveries[number] for number in sorted(numbers)]


def _main_days(rows: Counter[date]) -> set[date]:
    least = _MINOR_DAY_SHARE * max(rows.values(), default=0)
    return {day for day in rows if rows[day] >= least}
