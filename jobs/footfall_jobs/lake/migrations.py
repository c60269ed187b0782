"""Bringing a lake of format version 1 up to version 2.

Tables and ingested pieces open as they are. The catalog is rewritten last, so an interrupted
migration starts again.
"""

import pyarrow as pa

from footfall.formats import FORMAT_VERSION
from footfall.settings import Settings

from .catalog import Catalog
from .datasets import Blob, Table, work_name
from .digests import fingerprint
from .store import Lake, partition_path

_RECORDS = ("accepted", "notified")


def migrate(
    lake: Lake, catalog: Catalog, pipeline: str, settings: Settings, reading: str
) -> Catalog:
    """`reading` is the present digest of the settings that files are read with."""
    if catalog.format_version == FORMAT_VERSION:
        return catalog
    for name in lake.files.names(work_name(pipeline, "").rstrip("/")):
        if name in _RECORDS:
            _convert_records(lake, work_name(pipeline, name))
        else:
            # Intermediate results, which the next training makes again.
            lake.files.delete_folder(work_name(pipeline, name))

    # Reading an unchanged file again would bring back rows that expired or were corrected.
    unchanged = _reading_in_version_1(settings, catalog.table)
    migrated = catalog.model_copy(update={"format_version": FORMAT_VERSION}, deep=True)
    for source in migrated.sources.values():
        if source.stamp.reading == unchanged:
            source.stamp.reading = reading
    migrated.commit(lake)
    return migrated


def _convert_records(lake: Lake, name: str) -> None:
    """From tables without rows to blobs without files."""
    table = Table(name, pa.schema([]))
    for day in lake.days(table):
        if manifest := lake.manifest(table, day):
            lake.seal(Blob(name), day, manifest.fingerprint)
            lake.files.delete([partition_path(table, day)])


def _reading_in_version_1(settings: Settings, table: str) -> str:
    given = settings.input
    how = given.model_dump(include={"encoding", "day_first", "decimal_comma", "visitor_per_file"})
    names = given.model_dump(include={"columns": {table}, "floors": {table}})
    return fingerprint(how, names, (settings.timezone, settings.hours.day_start_s))
