"""The ledger of deliveries: what each file has held, and which of those rows still count.

Rows are stored as pieces of business days. Pieces are named by their content, and count only once
the ledger lists them. The ledger is one file, so a change takes effect whole or not at all. It
outlives the site's files.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import date, timedelta
from functools import cached_property
from typing import Self

from pydantic import BaseModel

from footfall import tables
from footfall.errors import FootfallError
from footfall.formats import FORMAT_VERSION, check_format

from ..datasets import Table
from ..digests import fingerprint
from ..store import Lake, Manifest
from ..version_1 import ledger_fields

REJECTS = Table("rejects", tables.REJECTS, visitor_columns=("file", "row"))


class Piece(BaseModel):
    day: date
    digest: str
    rows: int
    rejected_rows: float = 0
    """Unreadable rows of this day. Those without a time are shared among their batch's days."""
    replaced_by: int = 0
    """The version that set it aside, if one did."""


class Delivery(BaseModel):
    """What one file held at one time."""

    names: list[str]
    """The sources and files that have held it, from the one that brought it."""
    content: int = 0
    """The sum of its rows' hashes, whatever their order, format or compression. 0 for no row."""
    pieces: list[Piece] = []
    set_aside: list[Piece] = []
    reject_paths: list[str] = []
    version: int = 0
    """The version of its source that it came with. All sources share one count."""
    write: str = ""
    """The same for the parts of a folder that were written together."""
    is_whole: bool = True
    """Whether no later version has taken over or replaced any of its rows."""
    excluded_rows: dict[date, int] = {}
    """Of visitors on the exclusion list, which aren't stored."""

    def count_excluded(self, day: date, rows: int) -> None:
        self.excluded_rows[day] = self.excluded_rows.get(day, 0) + rows


class Stamp(BaseModel):
    file: str
    """Its size and modification time."""
    change: int
    """When it was last written, by the storage's own clock."""
    reading: str
    """A digest of the settings, and the version of the stage, that it was read with."""


class FileRecord(BaseModel):
    stamp: Stamp
    delivery: int
    folder: str = ""
    """The source that it is a part of."""


class FolderRecord(BaseModel):
    stamp: Stamp
    version: int
    is_marked: bool = False
    """Whether it had `_SUCCESS`, so that it is unfinished without."""


class Refusal(BaseModel):
    message: str
    newest_day: date | None
    """That had been ingested when it was first refused."""
    file_stamp: str = ""
    reject_paths: list[str] = []


class Event(BaseModel):
    name: str
    message: str
    file: str
    day: date | None = None


class AppliedPolicy(BaseModel):
    """What all that the pipeline has stored is in line with. Visitors are their pseudonyms."""

    is_pseudonymised: bool = False
    excluded: list[str] = []
    erased: list[str] = []


class Ledger(BaseModel):
    format_version: int
    table: str
    last_number: int = 0
    """Of deliveries and versions."""
    deliveries: dict[int, Delivery] = {}
    files: dict[str, FileRecord] = {}
    """What each file held when it was last read."""
    folders: dict[str, FolderRecord] = {}
    refusals: dict[str, Refusal] = {}
    unsent_events: list[Event] = []
    """Stored with their change until they reach the outbox, so that a kill can't lose them."""
    policy: AppliedPolicy = AppliedPolicy()
    closed_days: dict[date, int] = {}
    """The rows that expired days had, while tables that were made from them are kept."""
    former_digests: dict[date, tuple[str, str]] = {}
    """Of days that lost erased visitors or got pseudonyms: their digest, and the one before.

    Their tables were changed alike. To redo them might shift what is measured from a day, and so
    other people's visits.
    """

    @classmethod
    def load(cls, lake: Lake, table: str) -> Self:
        empty = cls(format_version=FORMAT_VERSION, table=table)
        where = f"{lake.files.uri}/{empty.path}"
        try:
            fields = json.loads(lake.files.read(empty.path))
        except FileNotFoundError, ValueError:
            stored = lake.files.paths(empty.folder)
            if not any(path.endswith((".parquet", ".json")) for path in stored):
                return empty
            raise FootfallError(
                f"{where} is missing or damaged. Restore it from a backup or, if you still have "
                "every raw file, delete its folder."
            ) from None
        check_format(fields["format_version"], where)
        return cls(**(ledger_fields(fields) if fields["format_version"] == 1 else fields))

    def draft(self) -> Self:
        """A copy to change and then commit."""
        return self.model_validate(self.model_dump())

    def commit(self, lake: Lake) -> None:
        """Takes effect, then deletes the pieces and rejects that it doesn't list."""
        vars(self).pop("days", None)
        content = self.model_dump_json(exclude_defaults=True).encode()
        lake.files.write(self.path, content, durable=True)
        listed = {self.path, *(piece_path(self.table, piece) for piece in self.stored_pieces)}
        listed.update(*(delivery.reject_paths for delivery in self.deliveries.values()))
        listed.update(*(refusal.reject_paths for refusal in self.refusals.values()))
        rejects = (path for path in lake.files.paths(REJECTS.name) if f"/{self.table}-" in path)
        lake.files.delete({*lake.files.paths(self.folder), *rejects} - listed)

    @property
    def folder(self) -> str:
        return f"_ingest/{self.table}"

    @property
    def path(self) -> str:
        return f"{self.folder}/_catalog.json"

    def next_number(self) -> int:
        self.last_number += 1
        return self.last_number

    def stamp_of(self, name: str) -> Stamp | None:
        record = self.folders.get(name) or self.files.get(name)
        return record.stamp if record else None

    @property
    def names(self) -> set[str]:
        """Of every source and file that it knows."""
        held = (name for delivery in self.deliveries.values() for name in delivery.names)
        return {*held, *self.files, *self.folders, *self.refusals}

    def names_by_reject_path(self) -> dict[str, list[str]]:
        return {
            **{path: [name] for name, each in self.refusals.items() for path in each.reject_paths},
            **{path: each.names for each in self.deliveries.values() for path in each.reject_paths},
        }

    def mark_unread(self, deliveries: Collection[int]) -> None:
        """So that the files which hold them are read again."""
        for record in self.files.values():
            if record.delivery in deliveries:
                record.stamp.reading = ""
                if record.folder:
                    self.folders[record.folder].stamp.reading = ""

    def goes_on_without(self, name: str, file_stamp: str) -> bool:
        """A bad file stops its own night. Once later days have come, runs go on without it."""
        refusal = self.refusals.get(name)
        if refusal is None or refusal.file_stamp != file_stamp:
            return False
        return refusal.newest_day != self.newest_day

    @property
    def stored_pieces(self) -> list[Piece]:
        """Those that count, and those set aside."""
        return [p for each in self.deliveries.values() for p in (*each.pieces, *each.set_aside)]

    def without_days(self, days: set[date]) -> Self:
        """Files stay listed, so that expired days aren't read again."""
        draft = self.draft()
        draft.former_digests = {
            d: each for d, each in draft.former_digests.items() if d not in days
        }
        for delivery in draft.deliveries.values():
            delivery.pieces = [piece for piece in delivery.pieces if piece.day not in days]
            delivery.set_aside = [piece for piece in delivery.set_aside if piece.day not in days]
        return draft

    @cached_property
    def days(self) -> dict[date, list[list[Piece]]]:
        """Each day's deliveries, oldest day first. A delivery sent twice is listed once."""
        writes = defaultdict(list)
        for number, delivery in self.deliveries.items():
            for piece in delivery.pieces:
                writes[piece.day, delivery.write or number].append(piece)
        days: dict[date, dict[tuple[str, ...], list[Piece]]] = defaultdict(dict)
        for (day, _), pieces in writes.items():
            days[day][tuple(piece.digest for piece in pieces)] = pieces
        return {day: [days[day][key] for key in sorted(days[day])] for day in sorted(days)}

    def versions_by_day(self) -> dict[date, tuple[int, ...]]:
        versions = defaultdict(set)
        for delivery in self.deliveries.values():
            for piece in delivery.pieces:
                versions[piece.day].add(delivery.version)
        return {day: tuple(sorted(numbers)) for day, numbers in versions.items()}

    def pieces(self, day: date) -> list[Piece]:
        return [piece for delivery in self.days.get(day, []) for piece in delivery]

    def manifest(self, day: date) -> Manifest | None:
        if day not in self.days:
            return None
        digest = self._digest(day)
        now, former = self.former_digests.get(day, ("", ""))
        digest = former if digest == now else digest
        return Manifest(self.format_version, digest, digest, self.rows(day))

    def keep_digests(self, before: Ledger, days: Iterable[date]) -> None:
        """So that nothing is redone for these days."""
        vars(self).pop("days", None)
        for day in self.days.keys() & set(days):
            if was := before.manifest(day):
                self.former_digests[day] = self._digest(day), was.digest

    def _digest(self, day: date) -> str:
        return fingerprint([[piece.digest for piece in delivery] for delivery in self.days[day]])

    def rows(self, day: date) -> int:
        return sum(piece.rows for piece in self.pieces(day))

    def rejected_rows(self, day: date) -> float:
        return sum(piece.rejected_rows for piece in self.pieces(day))

    def excluded_rows(self, day: date) -> int:
        """Not counting versions that were replaced."""
        whole = (each for each in self.deliveries.values() if each.is_whole)
        return sum(each.excluded_rows.get(day, 0) for each in whole)

    @property
    def newest_day(self) -> date | None:
        """Not counting days in the future, which a wrong clock makes, unless all are."""
        tomorrow = date.today() + timedelta(days=1)
        return max([day for day in self.days if day <= tomorrow] or self.days, default=None)


def rows_by_day(deliveries: Iterable[Delivery]) -> Counter[date]:
    rows: Counter[date] = Counter()
    for delivery in deliveries:
        for piece in delivery.pieces:
            rows[piece.day] += piece.rows
    return rows


def piece_path(table: str, piece: Piece) -> str:
    return f"_ingest/{table}/date={piece.day}/{piece.digest}.parquet"
