"""What has been ingested: each source file's rows, as pieces of business days.

Pieces are named by their content, and count only once the catalog lists them. The catalog is one
file, so an ingest takes effect whole or not at all. It outlives the source files.
"""

import json
from collections import Counter, defaultdict
from datetime import date, timedelta
from functools import cached_property
from typing import Self

from pydantic import BaseModel

from footfall.errors import FootfallError
from footfall.formats import FORMAT_VERSION, check_format

from .digests import fingerprint
from .store import Lake, Manifest


class Piece(BaseModel):
    day: date
    digest: str
    rows: int
    rejected_rows: float
    """Unreadable rows of this day. Those without a time are shared among their batch's days."""
    delivery: int = 0
    """How many versions of its file have come since, without replacing it."""


class Stamp(BaseModel):
    file: str
    """Of the file's size and modification time."""
    reading: str
    """Of the settings, and the version of the stage, that it was read with."""


class Source(BaseModel):
    stamp: Stamp
    pieces: list[Piece]
    reject_paths: list[str]

    def rows_by_day(self) -> Counter[date]:
        rows: Counter[date] = Counter()
        for piece in self.pieces:
            rows[piece.day] += piece.rows
        return rows

    def has_rows_of(self, other: "Source") -> bool:
        latest = [piece.digest for piece in other.pieces if not piece.delivery]
        return [piece.digest for piece in self.pieces] == latest

    def after(self, earlier: "Source") -> "Source":
        """This version of a file, with what it doesn't replace of the versions before.

        It replaces the days that it holds, and no others. But a name that is reused for later
        days, as by a rolling export, may begin in mid-day: the rest of that first day stays.
        """
        old_rows, new_rows = earlier.rows_by_day(), self.rows_by_day()
        if self.stamp.file == earlier.stamp.file:
            kept = [piece for piece in earlier.pieces if piece.delivery]
            return self.model_copy(update={"pieces": kept + self.pieces})
        first_day = min(new_rows, default=None)
        starts_mid_day = len(new_rows) > 1 and new_rows[min(new_rows)] < old_rows[min(new_rows)]
        has_moved_on = max(new_rows, default=date.min) > max(old_rows, default=date.min)
        kept = [
            piece.model_copy(update={"delivery": piece.delivery + 1})
            for piece in earlier.pieces
            if piece.day not in new_rows
            or (piece.day == first_day and starts_mid_day and (has_moved_on or piece.delivery))
        ]
        return self.model_copy(update={"pieces": kept + self.pieces})


class Refusal(BaseModel):
    message: str
    newest_day: date | None
    """That had been ingested when the file was first refused."""
    file_stamp: str = ""


class Catalog(BaseModel):
    format_version: int = FORMAT_VERSION
    table: str
    sources: dict[str, Source] = {}
    refusals: dict[str, Refusal] = {}

    @classmethod
    def load(cls, lake: Lake, table: str) -> Self:
        empty = cls(table=table)
        where = f"{lake.files.uri}/{empty.path}"
        try:
            fields = json.loads(lake.files.read(empty.path))
        except (FileNotFoundError, ValueError):
            stored = lake.files.paths(empty.folder)
            if not any(path.endswith((".parquet", ".json")) for path in stored):
                return empty
            raise FootfallError(
                f"{where} is missing or damaged. Restore it from a backup or, if you still have "
                "every raw file, delete its folder."
            ) from None
        check_format(fields["format_version"], where)
        return cls(**fields)

    @property
    def folder(self) -> str:
        return f"_ingest/{self.table}"

    @property
    def path(self) -> str:
        return f"{self.folder}/_catalog.json"

    def goes_on_without(self, name: str, file_stamp: str) -> bool:
        """A bad file stops its own night. Once later days have come, runs go on without it."""
        refusal = self.refusals.get(name)
        if refusal is None or refusal.file_stamp != file_stamp:
            return False
        return refusal.newest_day != self.newest_day

    def with_sources(self, sources: dict[str, Source]) -> "Catalog":
        return Catalog(table=self.table, sources=sources, refusals=self.refusals)

    def without_days(self, days: set[date]) -> "Catalog":
        """Sources stay listed, so that expired days aren't read again."""
        return self.with_sources(
            {
                name: source.model_copy(
                    update={"pieces": [p for p in source.pieces if p.day not in days]}
                )
                for name, source in self.sources.items()
            }
        )

    def commit(self, lake: Lake) -> None:
        """Takes effect, then deletes the pieces that it doesn't list."""
        lake.files.write(self.path, self.model_dump_json().encode(), durable=True)
        pieces = (piece for source in self.sources.values() for piece in source.pieces)
        listed = {self.path, *(piece_path(self.table, piece) for piece in pieces)}
        lake.files.delete(set(lake.files.paths(self.folder)) - listed)

    @cached_property
    def days(self) -> dict[date, list[list[Piece]]]:
        """Each day's deliveries, oldest day first. A delivery sent twice is listed once."""
        deliveries = defaultdict(list)
        for name, source in self.sources.items():
            for piece in source.pieces:
                deliveries[piece.day, name, piece.delivery].append(piece)
        days: dict[date, dict[tuple[str, ...], list[Piece]]] = defaultdict(dict)
        for (day, _, _), pieces in deliveries.items():
            days[day][tuple(piece.digest for piece in pieces)] = pieces
        return {day: [days[day][key] for key in sorted(days[day])] for day in sorted(days)}

    def pieces(self, day: date) -> list[Piece]:
        return [piece for delivery in self.days.get(day, []) for piece in delivery]

    def manifest(self, day: date) -> Manifest | None:
        if day not in self.days:
            return None
        digest = fingerprint([[piece.digest for piece in delivery] for delivery in self.days[day]])
        return Manifest(self.format_version, digest, digest, self.rows(day))

    def rows(self, day: date) -> int:
        return sum(piece.rows for piece in self.pieces(day))

    def rejected_rows(self, day: date) -> float:
        return sum(piece.rejected_rows for piece in self.pieces(day))

    @property
    def newest_day(self) -> date | None:
        """Not counting days in the future, which a wrong clock makes, unless all are."""
        tomorrow = date.today() + timedelta(days=1)
        return max([day for day in self.days if day <= tomorrow] or self.days, default=None)


def piece_path(table: str, piece: Piece) -> str:
    return f"_ingest/{table}/date={piece.day}/{piece.digest}.parquet"
