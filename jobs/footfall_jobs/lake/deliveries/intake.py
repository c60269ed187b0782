"""Entering what was read in the ledger: which source a file is, and whether its rows are new."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from footfall.reading.listing import is_part_name, write_id

from .ledger import Delivery, FileRecord, FolderRecord, Ledger, Piece, rows_by_day
from .sources import NamedSource, file_stamp


class ReadFile(NamedTuple):
    content: int
    pieces: list[Piece]
    reject_paths: list[str]
    excluded_rows: dict[date, int]


@dataclass
class Version:
    """A source as it has just come. The sets hold the numbers of deliveries."""

    source: NamedSource
    number: int
    held_before: set[int]
    held_now: set[int] = field(default_factory=set)
    """In a folder, unchanged parts are among them."""
    new: set[int] = field(default_factory=set)
    earlier: set[int] = field(default_factory=set)
    """All that the source has ever held, and no longer does."""
    lookalikes: set[int] = field(default_factory=set)
    """Those that may be this source's or another's."""


class Intake:
    """Changes a draft of the ledger. A source takes no longer for there being many others."""

    def __init__(
        self,
        draft: Ledger,
        sources: Mapping[str, NamedSource],
        read: Mapping[str, ReadFile],
        reading: str,
    ) -> None:
        """`read` has the new and changed files of all `sources`, but not those refused."""
        self._ledger, self._read, self._reading = draft, read, reading
        self._present = {name for source in sources.values() for name in source.files}
        self._gone_folders = draft.folders.keys() - sources.keys()
        self._arriving = {file.content for file in read.values()}
        self._held_at_first = self.held()
        self._by_name: dict[str, list[int]] = defaultdict(list)
        self._by_content: dict[int, list[int]] = defaultdict(list)
        for number, delivery in draft.deliveries.items():
            self._by_content[delivery.content].append(number)
            for name in delivery.names:
                self._by_name[name].append(number)
        self._parts: dict[str, list[str]] = defaultdict(list)
        for name, record in draft.files.items():
            # Parts may have been read before their folder showed what it is.
            is_loose = not record.folder and is_part_name(posixpath.basename(name))
            for folder in _folders_above(name) if is_loose else [record.folder]:
                self._parts[folder].append(name)

    def held(self) -> set[int]:
        """The deliveries whose files are still there."""
        return {each.delivery for name, each in self._ledger.files.items() if name in self._present}

    def enter(self, source: NamedSource) -> Version:
        ledger = self._ledger
        is_new = not any(ledger.deliveries[n].content for n in self._by_name[source.name])
        version = (self._enter_folder if source.is_folder else self._enter_file)(source, is_new)
        for number in version.held_before | version.held_now:
            self._name(number, source.name)
        version.earlier = set(self._by_name[source.name]) - version.held_now
        version.lookalikes = {n for n in version.earlier if self._is_with_its_sender(n)}
        version.earlier -= version.lookalikes
        return version

    def drop_what_has_left_no_trace(self) -> None:
        """Files that are gone, and whose days have expired. A site may get one a minute."""
        ledger, held = self._ledger, self.held()
        ledger.deliveries = {
            number: each
            for number, each in ledger.deliveries.items()
            if number in held or each.pieces or each.set_aside or not each.is_whole
        }
        ledger.files = {n: r for n, r in ledger.files.items() if r.delivery in ledger.deliveries}

    def _enter_file(self, source: NamedSource, is_new: bool) -> Version:
        ledger, name = self._ledger, source.name
        ledger.folders.pop(name, None)
        record = ledger.files.get(name)
        version = Version(source, ledger.next_number(), {record.delivery} if record else set())
        if name in self._read:
            known = self._unchanged(source, name) or self._copied(name, is_new)
            self._hold(version, name, known)
        elif record:
            version.held_now.add(record.delivery)
        if is_new and version.new and (moved := self._moved_from_above(name)):
            version.held_before = {moved}
        return version

    def _enter_folder(self, source: NamedSource, is_new: bool) -> Version:
        ledger = self._ledger
        names = [*self._parts[source.name], *source.files]
        before = {name: ledger.files[name] for name in names if name in ledger.files}
        for name in before.keys() - self._present:
            del ledger.files[name]
        held_before = {record.delivery for record in before.values()}
        version = Version(source, ledger.next_number(), held_before)

        for name, file in source.files.items():
            if name in self._read:
                known = self._unchanged(source, name) or (
                    self._copied(name, True) if is_new else None
                )
                self._hold(version, name, known)
            elif name in before:
                version.held_now.add(before[name].delivery)
                if before[name].folder != source.name:
                    version.new.add(before[name].delivery)
            if record := ledger.files.get(name):
                record.folder = source.name
                if record.delivery in version.new:
                    write = f"{source.name}/{write_id(source.listed, file)}"
                    ledger.deliveries[record.delivery].write = write

        # A folder that has the parts of one that has gone is that one, moved.
        names = [name for number in version.held_now for name in ledger.deliveries[number].names]
        for folder in self._gone_folders.intersection(names if is_new else ()):
            records = (ledger.files.get(name) for name in self._parts[folder])
            version.held_before |= {record.delivery for record in records if record}
        self._record_folder(version)
        return version

    def _record_folder(self, version: Version) -> None:
        source, last = version.source, self._ledger.folders.get(version.source.name)
        stamp = source.stamp(self._reading)
        # While a part is refused, the folder stays due.
        if source.unread_files(self._ledger, self._reading):
            stamp.file = ""
        number = (
            last.version if last and version.held_now == version.held_before else version.number
        )
        self._ledger.folders[source.name] = FolderRecord(
            stamp=stamp, version=number, is_marked=source.listed.is_marked
        )

    def _hold(self, version: Version, name: str, known: int | None) -> None:
        """Records that a file holds a known delivery, or else a new one."""
        ledger, read, number = self._ledger, self._read[name], known
        if number is None:
            number = ledger.next_number()
            ledger.deliveries[number] = Delivery(names=[], version=version.number, **read._asdict())
            self._by_content[read.content].append(number)
            version.new.add(number)
        self._name(number, name)
        version.held_now.add(number)
        stamp = file_stamp(version.source.files[name], self._reading)
        ledger.files[name] = FileRecord(stamp=stamp, delivery=number)

    def _unchanged(self, source: NamedSource, name: str) -> int | None:
        """The file's own delivery, if the file was only touched, or is read in another way."""
        if not (record := self._ledger.files.get(name)):
            return None
        held, read = self._ledger.deliveries[record.delivery], self._read[name]
        is_same_content = held.content == read.content
        is_read_anew = record.stamp.reading != self._reading and (
            is_same_content or record.stamp.file == file_stamp(source.files[name], "").file
        )
        if not (is_same_content or is_read_anew):
            return None
        # Rows that were replaced must not come back, nor need those that have expired.
        fresh = Delivery(names=[], **read._asdict())
        if held.is_whole and (is_read_anew or rows_by_day([held]) == rows_by_day([fresh])):
            held.content, held.pieces, held.reject_paths, held.excluded_rows = read
            self._by_content[read.content].append(record.delivery)
        return record.delivery

    def _copied(self, name: str, is_new: bool) -> int | None:
        """The delivery that the file is a copy of. It brings nothing, even if that was replaced."""
        deliveries, read = self._ledger.deliveries, self._read[name]
        numbers = self._by_content[read.content] if read.pieces else []
        number = next((n for n in reversed(numbers) if deliveries[n].content == read.content), None)
        if number is None or is_new:
            return number
        known, record = deliveries[number], self._ledger.files.get(name)
        if name in known.names:
            # Rows that were replaced, and have come back, are a correction in their turn.
            return number if known.is_whole else None
        # Names are rotated: what this one held has gone on to another, or came from the same one.
        last = deliveries[record.delivery] if record else None
        is_rotated = last and (last.content in self._arriving or last.names[0] in known.names)
        return number if is_rotated else None

    def _name(self, number: int, name: str) -> None:
        if name not in (names := self._ledger.deliveries[number].names):
            names.append(name)
            self._by_name[name].append(number)

    def _moved_from_above(self, name: str) -> int | None:
        """What a file of this name held in a folder above, if it is gone from there."""
        for folder in _folders_above(posixpath.dirname(name)):
            record = self._ledger.files.get(posixpath.join(folder, posixpath.basename(name)))
            if record and record.delivery not in self._held_at_first:
                return record.delivery
        return None

    def _is_with_its_sender(self, number: int) -> bool:
        """Then any other file that held it was a copy, and may have been one by mistake."""
        sender = self._ledger.deliveries[number].names[0]
        record = self._ledger.files.get(sender)
        return sender in self._present and record is not None and record.delivery == number


def _folders_above(name: str) -> list[str]:
    steps = name.split("/")
    return ["/".join(steps[:depth]) for depth in range(len(steps) - 1, 0, -1)]
