"""A site's sources as they are now, under the names that the ledger knows them by."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from footfall.reading.files import InputFile, Source
from footfall.reading.listing import list_sources
from footfall.settings import Settings
from footfall.storage import Location, is_on_s3

from ..digests import fingerprint
from ..privacy.paths import path_masker
from .ledger import Ledger, Stamp


@dataclass(frozen=True)
class NamedSource:
    name: str
    listed: Source
    files: dict[str, InputFile]
    """By name. A source that is one file has that file's."""

    @property
    def is_folder(self) -> bool:
        return self.listed.kind != "file"

    def stamp(self, reading: str) -> Stamp:
        if not self.is_folder:
            return file_stamp(self.files[self.name], reading)
        stamps = {name: file_stamp(file, "") for name, file in self.files.items()}
        return Stamp(file=fingerprint(stamps, self.listed.is_marked), change=0, reading=reading)

    def unread_files(self, ledger: Ledger, reading: str) -> dict[str, InputFile]:
        """Those that are new, have changed, or were read with other settings."""
        if self.listed.why_unread:
            return {}
        return {
            name: file
            for name, file in self.files.items()
            if name not in ledger.files or ledger.files[name].stamp != file_stamp(file, reading)
        }


def file_stamp(file: InputFile, reading: str) -> Stamp:
    entry, deleted = file.entry, f":{len(file.deleted_rows)}" if file.deleted_rows else ""
    look = f"{entry.size}:{entry.modified_ns}{deleted}"
    return Stamp(file=look, change=entry.changed_ns, reading=reading)


def find_sources(settings: Settings, ledger: Ledger) -> dict[str, NamedSource]:
    name_of = namer(settings, ledger.table)

    def was_marked(folder: str) -> bool:
        record = ledger.folders.get(name_of(folder))
        return record is not None and record.is_marked

    sources = (
        NamedSource(name_of(each.path), each, {name_of(file.path): file for file in each.files})
        for each in list_sources(getattr(settings.input, ledger.table), was_marked)
    )
    return {source.name: source for source in sources}


def namer(settings: Settings, table: str) -> Callable[[Location], str]:
    """Local names are relative to `home`, so that moving a site's folder changes nothing."""
    folder_name, masked = cache(partial(_relative_to, settings.home)), path_masker(settings, table)

    def name_of(location: Location) -> str:
        if is_on_s3(location):
            return masked(str(location))
        folder, name = os.path.split(location)
        return masked(os.path.normpath(f"{folder_name(folder)}/{name}"))

    return name_of


def _relative_to(home: Path, folder: str) -> str:
    return os.path.relpath(Path(folder).resolve(), home)
