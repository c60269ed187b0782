"""What has been ingested: each source file's rows, as pieces of business days.

Pieces are named by their content, and count only once the catalog lists them. The catalog is one
file, so an ingest takes effect whole or not at all. It outlives the source files.
"""

from collections import defaultdict
from datetime import date, timedelta
from functools import cached_property
from typing import Self

from pydantic import BaseModel

from footfall.errors import FootfallError

from .lake import FORMAT_VERSION, Lake, check_format


class Piece(BaseModel):
    day: date
    digest: str
    rows: int
    rejected_rows: float
    """Unreadable rows of this day. Those without a time are shared among their batch's days."""
    delivery: int = 0
    """Tells apart versions of one file whose rows are kept side by side."""


class Source(BaseModel):
    stamp: str
    """The file's size and modification time, and the settings it was read with."""
    pieces: list[Piece]
    reject_paths: list[str]

    def rows_by_day(self) -> dict[date, int]:
        rows: dict[date, int] = defaultdict(int)
        for piece in self.pieces:
            rows[piece.day] += piece.rows
        return rows

    def after(self, earlier: "Source") -> "Source":
        """This version of a file, with what it doesn't replace of the version before.

        A correction covers days that it covered before, and no later one: it replaces everything.
        Any other change means that the name is being reused, as by a rolling export, so days that
        the file no longer holds in full stay.
        """
        old_rows, new_rows = earlier.rows_by_day(), self.rows_by_day()
        if old_rows.keys() & new_rows.keys() and max(new_rows) <= max(old_rows):
            # Days kept from still earlier versions were never this version's to correct.
            kept = [p for p in earlier.pieces if p.delivery]
        else:
            kept = [
                piece.model_copy(update={"delivery": piece.delivery + 1})
                for piece in earlier.pieces
                if new_rows.get(piece.day, 0) < old_rows[piece.day]
            ]
        return self.model_copy(update={"pieces": kept + self.pieces})


class Catalog(BaseModel):
    format_version: int = FORMAT_VERSION
    table: str
    sources: dict[str, Source] = {}
    emptied_days: set[date] = set()
    """Days whose rows were all withdrawn, so that their tables must become empty."""

    @classmethod
    def load(cls, lake: Lake, table: str) -> Self:
        path = f"{cls(table=table).folder}/_catalog.json"
        if (content := lake.read_bytes(path)) is None:
            return cls(table=table)
        check_format(_Versioned.model_validate_json(content).format_version, f"{lake.uri}/{path}")
        return cls.model_validate_json(content)

    @property
    def folder(self) -> str:
        return f"_ingest/{self.table}"

    def with_sources(self, sources: dict[str, Source]) -> "Catalog":
        remaining = {piece.day for source in sources.values() for piece in source.pieces}
        return Catalog(table=self.table, sources=sources, emptied_days=self.days.keys() - remaining)

    def without_days(self, days: set[date]) -> "Catalog":
        """Sources stay listed, so that expired days aren't read again."""
        sources = {
            name: source.model_copy(
                update={"pieces": [p for p in source.pieces if p.day not in days]}
            )
            for name, source in self.sources.items()
        }
        return Catalog(table=self.table, sources=sources, emptied_days=self.emptied_days - days)

    def commit(self, lake: Lake) -> None:
        """Takes effect, then deletes the pieces that it doesn't list."""
        path = f"{self.folder}/_catalog.json"
        lake.write_bytes(path, self.model_dump_json().encode())
        pieces = (piece for source in self.sources.values() for piece in source.pieces)
        listed = {path, *(piece_path(self.table, piece) for piece in pieces)}
        lake.delete(set(lake.paths(self.folder)) - listed)

    @cached_property
    def days(self) -> dict[date, list[list[Piece]]]:
        """Each day's deliveries, oldest day first. A delivery sent twice is listed once."""
        deliveries = defaultdict(list)
        for name, source in self.sources.items():
            for piece in source.pieces:
                deliveries[piece.day, name, piece.delivery].append(piece)
        days: dict[date, dict[tuple[str, ...], list[Piece]]] = {
            day: {} for day in self.emptied_days
        }
        for (day, _, _), pieces in deliveries.items():
            days.setdefault(day, {})[tuple(piece.digest for piece in pieces)] = pieces
        return {day: [days[day][key] for key in sorted(days[day])] for day in sorted(days)}

    def pieces(self, day: date) -> list[Piece]:
        return [piece for delivery in self.days.get(day, []) for piece in delivery]

    def digests(self, day: date) -> list[list[str]]:
        return [[piece.digest for piece in delivery] for delivery in self.days[day]]

    def newest_day(self) -> date:
        """Not counting a few rows from the future, which a device with a wrong clock sends."""
        rows = {day: sum(piece.rows for piece in self.pieces(day)) for day in self.days}
        tomorrow, few_rows = date.today() + timedelta(days=1), max(rows.values(), default=0) / 100
        days = [day for day, count in rows.items() if count > (few_rows if day > tomorrow else 0)]
        if not days:
            raise FootfallError(f"input.{self.table} holds no rows.")
        return max(days)


class _Versioned(BaseModel):
    format_version: int


def piece_path(table: str, piece: Piece) -> str:
    return f"_ingest/{table}/date={piece.day}/{piece.digest}.parquet"
