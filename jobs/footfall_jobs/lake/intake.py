"""Entering what was read in the ledger: which source a file is, and whether its rows are new."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from footfall.reading.listing import is_part_name, write_id

from .catalog import Catalog, Content, Delivery, FileRecord, FolderRecord, Piece, rows_by_day
from .contents import MIN_SHARED_SAMPLES
from .sources import NamedSource, file_stamp
from .versions import Version


class ReadFile(NamedTuple):
    content: Content
    pieces: list[Piece]
    reject_paths: list[str]


class Intake:
    """Changes a draft of the ledger, in a time that doesn't depend on how many files it lists."""

    def __init__(self, draft: Catalog, sources: Mapping[str, NamedSource], reading: str) -> None:
        self._catalog, self._reading = draft, reading
        self._present = {name for source in sources.values() for name in source.files}
        self._by_name: dict[str, list[int]] = defaultdict(list)
        self._by_content: dict[int, list[int]] = defaultdict(list)
        for number, delivery in draft.deliveries.items():
            self._by_content[delivery.content.digest].append(number)
            for name in delivery.names:
                self._by_name[name].append(number)
        self._parts: dict[str, list[str]] = defaultdict(list)
        for name, record in draft.files.items():
            # Parts may have been read before their folder showed what it is.
            is_loose = not record.folder and is_part_name(posixpath.basename(name))
            for folder in _folders_above(name) if is_loose else [record.folder]:
                self._parts[folder].append(name)
        held = {record.delivery for name, record in draft.files.items() if name in self._present}
        self._gone = {record.delivery for record in draft.files.values()} - held
        self._gone_by_sample: dict[int, list[int]] = defaultdict(list)
        for number in self._gone:
            for sample in draft.deliveries[number].content.sample:
                self._gone_by_sample[sample].append(number)

    def enter(self, source: NamedSource, read: Mapping[str, ReadFile]) -> Version:
        """`read` has the source's new and changed files. Returns what is left to compare."""
        catalog, number = self._catalog, self._catalog.next_number()
        names = self._parts[source.name] if source.is_folder else [source.name]
        before = {name: catalog.files[name] for name in names if name in catalog.files}
        is_new = not any(catalog.deliveries[n].content.digest for n in self._by_name[source.name])
        adopted = [n for n, record in before.items() if source.is_folder and not record.folder]
        for name in adopted:
            self._name(before[name].delivery, source.name)
        for name in before.keys() - source.files.keys():
            del catalog.files[name]

        new = [before[name].delivery for name in adopted if name in source.files]
        for name, file in source.files.items():
            if name in read:
                stamp = file_stamp(file, self._reading)
                delivery = self._known(source, name, read[name], is_new)
                if not delivery:
                    new.append(delivery := self._add(source.name, read[name], number))
                self._name(delivery, source.name)
                self._name(delivery, name)
                catalog.files[name] = FileRecord(stamp=stamp, delivery=delivery)
            if source.is_folder:
                catalog.files[name].folder = source.name
                if (delivery := catalog.files[name].delivery) in new:
                    catalog.deliveries[
                        delivery
                    ].write = f"{source.name}/{write_id(source.listed, file)}"

        last = {record.delivery for record in before.values()}
        if is_new and new and not source.is_folder and (moved := self._moved_from(source.name)):
            self._name(moved, source.name)
            last = {moved}
        current = {catalog.files[name].delivery for name in source.files}
        earlier = set(self._by_name[source.name]) - current
        perhaps = {n for n in earlier if self._is_held_by_its_sender(n, source.name)}
        if is_new:
            perhaps |= {n for each in new for n in self._gone_like(each)} - earlier - current
        if source.is_folder:
            self._record_folder(source, number if new or last != current else 0)
        return Version(source, number, set(new), current, last, earlier | perhaps, perhaps)

    def drop_what_has_left_no_trace(self) -> None:
        """Files that are gone, and whose days have expired. A site may get one a minute."""
        catalog = self._catalog
        spent = {
            number
            for number in self._gone
            if (each := catalog.deliveries[number]).is_whole and not (each.pieces or each.set_aside)
        }
        spent -= {each.delivery for name, each in catalog.files.items() if name in self._present}
        catalog.files = {n: each for n, each in catalog.files.items() if each.delivery not in spent}
        for number in spent:
            del catalog.deliveries[number]

    def _known(self, source: NamedSource, name: str, read: ReadFile, is_new: bool) -> int:
        """The delivery that the file holds, if the ledger has it already."""
        deliveries = self._catalog.deliveries
        if record := self._catalog.files.get(name):
            held, stamp = deliveries[record.delivery], file_stamp(source.files[name], self._reading)
            is_read_anew = record.stamp.file == stamp.file and record.stamp.reading != stamp.reading
            if is_read_anew or held.content.digest == read.content.digest:
                self._refresh(record.delivery, read)
                return record.delivery
        for number in reversed(self._by_content[read.content.digest] if read.pieces else []):
            known = deliveries[number]
            if known.content.digest != read.content.digest:
                continue
            if source.name in known.names:
                # Rows that were replaced, and have come back, are a correction in their turn.
                return number if known.is_whole else 0
            # A copy brings nothing, even where a correction has replaced its rows.
            if is_new or self._shares_a_sender(known, source.name):
                return number
        return 0

    def _shares_a_sender(self, delivery: Delivery, name: str) -> bool:
        """As when `previous.csv` is given what `latest.csv` held, night after night."""
        record = self._catalog.files.get(name)
        return bool(record and self._catalog.deliveries[record.delivery].names[0] in delivery.names)

    def _refresh(self, number: int, read: ReadFile) -> None:
        """Takes the pieces of a new reading, but none that expired or that a version replaced."""
        delivery = self._catalog.deliveries[number]
        fresh = Delivery(names=[], content=read.content, pieces=read.pieces)
        if delivery.content.digest == read.content.digest:
            rows, fresh_rows = rows_by_day([delivery]), rows_by_day([fresh])
            days = {day for day in rows if rows[day] == fresh_rows[day]}
            delivery.pieces = [piece for piece in delivery.pieces if piece.day not in days]
            delivery.pieces += [piece for piece in read.pieces if piece.day in days]
        elif delivery.is_whole:
            delivery.content, delivery.pieces = read.content, read.pieces
            self._by_content[read.content.digest].append(number)
        if delivery.is_whole:
            delivery.reject_paths = read.reject_paths

    def _add(self, name: str, read: ReadFile, version: int) -> int:
        number = self._catalog.next_number()
        self._catalog.deliveries[number] = Delivery(names=[], version=version, **read._asdict())
        self._by_content[read.content.digest].append(number)
        return number

    def _name(self, number: int, name: str) -> None:
        if name not in (names := self._catalog.deliveries[number].names):
            names.append(name)
            self._by_name[name].append(number)

    def _record_folder(self, source: NamedSource, version: int) -> None:
        last = self._catalog.folders.get(source.name)
        self._catalog.folders[source.name] = FolderRecord(
            stamp=source.stamp(self._reading),
            version=version or (last.version if last else 0),
            is_marked=source.listed.is_marked,
        )

    def _moved_from(self, name: str) -> int:
        """What a file of this name held in a folder above, if it is gone from there."""
        for folder in _folders_above(posixpath.dirname(name)):
            record = self._catalog.files.get(posixpath.join(folder, posixpath.basename(name)))
            if record and record.delivery in self._gone:
                return record.delivery
        return 0

    def _is_held_by_its_sender(self, number: int, name: str) -> bool:
        """Then `name` was only a copy, and may have been one by mistake."""
        sender = self._catalog.deliveries[number].names[0]
        record = self._catalog.files.get(sender)
        return (
            sender != name
            and sender in self._present
            and bool(record and record.delivery == number)
        )

    def _gone_like(self, number: int) -> list[int]:
        sample = self._catalog.deliveries[number].content.sample
        shared = Counter(gone for each in sample for gone in self._gone_by_sample.get(each, ()))
        return [gone for gone, count in shared.items() if count >= MIN_SHARED_SAMPLES]


def _folders_above(name: str) -> list[str]:
    steps = name.split("/")
    return ["/".join(steps[:depth]) for depth in range(len(steps) - 1, 0, -1)]
