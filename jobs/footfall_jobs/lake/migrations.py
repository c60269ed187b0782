"""Bringing a lake of format version 1 up to version 2.

Tables and ingested pieces open as they are. The ledger is rewritten last, so an interrupted
migration starts again.
"""

from collections.abc import Callable
from contextlib import suppress

import pyarrow as pa

from footfall.formats import FORMAT_VERSION
from footfall.settings import Settings

from . import version_1
from .datasets import Blob, Table, work_name
from .deliveries.damage import DamagedPieceError
from .deliveries.ledger import Ledger
from .deliveries.sources import file_stamp, find_sources
from .privacy.paths import path_masker
from .store import Lake, partition_path

_RECORDS = ("accepted", "notified")


def migrate(lake: Lake, ledger: Ledger, pipeline: str, settings: Settings, reading: str) -> Ledger:
    """`reading` is the present digest of the settings that files are read with."""
    if ledger.format_version == FORMAT_VERSION:
        return ledger
    for name in lake.files.names(work_name(pipeline, "").rstrip("/")):
        if name in _RECORDS:
            _convert_records(lake, work_name(pipeline, name))
        else:
            # Intermediate results, which the next training makes again.
            lake.files.delete_folder(work_name(pipeline, name))

    draft = ledger.draft()
    draft.format_version = FORMAT_VERSION
    _mask_names(draft, path_masker(settings, draft.table))
    if getattr(settings.input, draft.table):
        _convert_stamps(draft, settings, reading)
    _add_contents(lake, draft)
    draft.commit(lake)
    return draft


def _convert_records(lake: Lake, name: str) -> None:
    """From tables without rows to blobs without files."""
    table = Table(name, pa.schema([]))
    for day in lake.days(table):
        if manifest := lake.manifest(table, day):
            lake.seal(Blob(name), day, manifest.fingerprint)
            lake.files.delete([partition_path(table, day)])


def _mask_names(draft: Ledger, masked: Callable[[str], str]) -> None:
    draft.files = {masked(name): record for name, record in draft.files.items()}
    draft.refusals = {masked(name): refusal for name, refusal in draft.refusals.items()}
    for delivery in draft.deliveries.values():
        delivery.names = list(map(masked, delivery.names))


def _convert_stamps(draft: Ledger, settings: Settings, reading: str) -> None:
    """Reading an unchanged file again would bring back rows that expired or were corrected."""
    same_reading = version_1.reading_stamp(settings, draft.table)
    for source in find_sources(settings, draft).values():
        for name, file in source.files.items():
            stamp, was = file_stamp(file, reading), version_1.file_stamp(file.entry)
            if (record := draft.files.get(name)) and record.stamp.file == was:
                if record.stamp.reading != same_reading:
                    stamp.reading = record.stamp.reading
                record.stamp = stamp
            if (refusal := draft.refusals.get(name)) and refusal.file_stamp == was:
                refusal.file_stamp = stamp.file


def _add_contents(lake: Lake, draft: Ledger) -> None:
    # Numba takes a while to load, and a lake that is up to date does without it.
    from footfall.hashes import sum_of_hashes

    from .deliveries.pairing import HashedRows

    for delivery in draft.deliveries.values():
        rows = (HashedRows.load(lake, draft.table, [piece]).row for piece in delivery.pieces)
        # The run that needs a damaged piece mends it, or says so.
        with suppress(DamagedPieceError):
            delivery.content = sum_of_hashes(int(hashes.sum()) for hashes in rows)
