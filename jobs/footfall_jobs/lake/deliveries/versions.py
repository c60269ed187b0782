"""What new versions of sources do to earlier rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial

from footfall.parallel import MapTasks
from footfall.reading.settings import Habit

from ..store import Lake
from .comparison import MINOR_SHARE, DayToCompare, Division, Earlier, Outcome, Rule, compare_day
from .intake import Version
from .ledger import Ledger, Piece, rows_by_day
from .lookalikes import find_lookalikes
from .restating import DayContext
from .tasks import map_days

_RULES: dict[Habit, Rule] = {
    "auto": "evidence",
    "append": "nothing",
    "replace": "everything",
    "snapshot": "everything",
}
OwnedPieces = list[tuple[int, Piece]]
"""With the numbers of their deliveries."""


@dataclass
class Replacement:
    """What one version did, in rows by day."""

    changed: Counter[date] = field(default_factory=Counter)
    removed: Counter[date] = field(default_factory=Counter)
    lost: Counter[date] = field(default_factory=Counter)
    """By how many rows a day has shrunk."""
    doubted: Counter[date] = field(default_factory=Counter)
    """Kept, though the version lacks them and may have been meant to replace them."""
    contested: Counter[str] = field(default_factory=Counter)
    """By name, other sources' rows that it may have been meant to replace."""


def apply_versions(
    lake: Lake,
    draft: Ledger,
    versions: Sequence[Version],
    held: set[int],
    habit: Habit,
    map_tasks: MapTasks,
) -> list[Replacement]:
    """`held` are the deliveries whose files are still there."""
    by_number = {version.number: version for version in versions}
    results = {number: Replacement() for number in by_number}
    for each in find_lookalikes(lake, draft, versions, map_tasks) if habit != "append" else ():
        version = by_number[each.version]
        if each.delivery not in held:
            version.lookalikes.add(each.delivery)
        elif each.changed_rows and each.delivery not in version.lookalikes:
            name = draft.deliveries[each.delivery].names[-1]
            results[each.version].contested[name] += each.changed_rows

    new = {number for version in versions for number in version.new}
    all_rows = rows_by_day(each for number, each in draft.deliveries.items() if number not in new)
    for version in versions:
        if version.new or version.held_now != version.held_before:
            comparison = _VersionComparison(draft, version, habit, all_rows)
            comparison.record(comparison.outcomes(lake, map_tasks), results[version.number])
    # Unary plus drops the counts that aren't above zero.
    return [Replacement(*(+rows for rows in vars(each).values())) for each in results.values()]


def divide_pieces(
    draft: Ledger, owned: OwnedPieces, divisions: list[Division], version: int
) -> None:
    for (number, piece), (kept, set_aside) in zip(owned, divisions, strict=True):
        if kept != [piece]:
            delivery = draft.deliveries[number]
            at = delivery.pieces.index(piece)
            delivery.pieces[at : at + 1] = kept
            delivery.set_aside += [p.model_copy(update={"replaced_by": version}) for p in set_aside]
            # The new version has brought the unreadable rows again, or has mended them.
            delivery.is_whole, delivery.reject_paths = False, []


class _VersionComparison:
    """Of one version with the rows that it may replace."""

    def __init__(
        self, draft: Ledger, version: Version, habit: Habit, all_rows: Counter[date]
    ) -> None:
        self._draft, self._version, self._habit, self._all_rows = draft, version, habit, all_rows
        self._is_delta = habit == "auto" and version.source.listed.kind == "delta"
        self._rows = self._rows_of(version.held_now)
        self._rows_before = self._rows_of(version.held_before)
        self._main_days = _main_days(self._rows)
        kept_days = (
            day
            for day in _main_days(self._rows_before)
            if 2 * self._rows[day] >= self._rows_before[day]
        )
        self._first_kept_day = min(kept_days, default=max(self._main_days, default=date.max))
        self._earlier = self._earlier_pieces()

    def outcomes(self, lake: Lake, map_tasks: MapTasks) -> dict[date, list[Outcome]]:
        version, new = self._version, self._new_pieces() if self._earlier else {}
        work = {
            day: DayToCompare(
                new[day],
                [
                    Earlier([p for _, p in each], self._rule(day, each))
                    for each in self._earlier[day]
                ],
                DayContext(
                    may_begin_here=day <= self._first_kept_day,
                    has_other_days=self._rows.keys() != self._rows_before.keys(),
                    is_minor=day not in self._main_days,
                    all_rows=self._all_rows[day],
                ),
            )
            for day in sorted(new.keys() & self._earlier.keys())
        }
        pieces = (piece for day in work.values() for each in day.earlier for piece in each.pieces)
        task = partial(compare_day, lake, self._draft.table)
        compared = map_days(task, list(work.values()), pieces, map_tasks)
        outcomes = dict(zip(work, compared, strict=True))
        resent = sum(
            outcome.equal_rows + outcome.changed_rows
            for day in outcomes
            for owned, outcome in zip(self._earlier[day], outcomes[day], strict=True)
            if owned[0][0] in version.held_before
        )
        shares_rows = (
            bool(version.held_now & version.held_before) or 2 * resent > self._rows.total()
        )
        return outcomes | {
            day: [self._of_lacking_day(day, each, shares_rows) for each in self._earlier[day]]
            for day in self._earlier.keys() - self._rows.keys()
        }

    def record(self, outcomes: dict[date, list[Outcome]], result: Replacement) -> None:
        version, last_day = self._version, max(self._main_days, default=date.min)
        has_moved_on = last_day > max(_main_days(self._rows_before), default=date.min) or any(
            each.is_overtaken for each in outcomes.get(last_day, [])
        )
        new_rows = self._rows_of(version.new)
        for day, of_day in outcomes.items():
            for owned, outcome in zip(self._earlier[day], of_day, strict=True):
                divide_pieces(self._draft, owned, outcome.divisions, version.number)
                result.changed[day] += outcome.changed_rows
                result.removed[day] += outcome.removed_rows
                if (number := owned[0][0]) in version.lookalikes:
                    name = self._draft.deliveries[number].names[-1]
                    result.contested[name] += outcome.kept_among_new_rows
                elif self._habit == "auto" and number in version.held_before:
                    kept = outcome.kept_among_new_rows if has_moved_on else outcome.kept_rows
                    result.doubted[day] += kept
            taken = sum(each.equal_rows + each.changed_rows + each.removed_rows for each in of_day)
            result.lost[day] += min(taken - new_rows[day], result.removed[day])

    def _of_lacking_day(self, day: date, owned: OwnedPieces, shares_rows: bool) -> Outcome:
        rows, number = sum(piece.rows for _, piece in owned), owned[0][0]
        is_deleted = self._is_delta and shares_rows and day > self._first_kept_day
        if (is_deleted and number in self._version.held_before) or (
            self._habit == "snapshot" and number in self._version.earlier
        ):
            return Outcome([Division([], [piece]) for _, piece in owned], removed_rows=rows)
        return Outcome([Division([piece], []) for _, piece in owned], kept_rows=rows)

    def _new_pieces(self) -> dict[date, list[Piece]]:
        """With those of the same write that came before, on the days that may have changed."""
        version, deliveries = self._version, self._draft.deliveries
        writes = {deliveries[number].write for number in version.new}
        is_whole_source = self._is_delta or self._habit == "snapshot"
        gone = version.held_before - version.held_now if is_whole_source else set()
        days, pieces = self._rows_of(version.new | gone), defaultdict(list)
        for delivery in map(deliveries.__getitem__, sorted(version.held_now)):
            for piece in delivery.pieces if is_whole_source or delivery.write in writes else ():
                if piece.day in days:
                    pieces[piece.day].append(piece)
        return pieces

    def _earlier_pieces(self) -> dict[date, list[OwnedPieces]]:
        """Each day's, by the write that brought them, oldest first."""
        version = self._version
        writes: dict[date, dict[object, OwnedPieces]] = defaultdict(lambda: defaultdict(list))
        for number in sorted(version.earlier | version.lookalikes):
            delivery = self._draft.deliveries[number]
            write = delivery.write or number, number in version.held_before
            for piece in delivery.pieces:
                writes[piece.day][write].append((number, piece))
        return {day: list(of_day.values()) for day, of_day in writes.items()}

    def _rule(self, day: date, owned: OwnedPieces) -> Rule:
        version, number = self._version, owned[0][0]
        if number in version.lookalikes and self._habit != "append":
            return "lookalike"
        is_within_table = (
            day >= self._first_kept_day or self._rows.keys() == self._rows_before.keys()
        )
        if self._is_delta and is_within_table and number in version.held_before:
            return "commit" if version.held_now & version.held_before else "rewrite"
        return _RULES[self._habit]

    def _rows_of(self, numbers: Iterable[int]) -> Counter[date]:
        return rows_by_day(map(self._draft.deliveries.__getitem__, numbers))


def _main_days(rows: Counter[date]) -> set[date]:
    """Those that aren't just late or stray rows."""
    least = MINOR_SHARE * max(rows.values(), default=0)
    return {day for day in rows if rows[day] >= least}
