"""Finding visitors in what the lake stores, by reading it and not by any record."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq

from footfall.arrays import Flags
from footfall.hashes import Hashes
from footfall.privacy.stored import count_in_file
from footfall.privacy.texts import rejects_of
from footfall.privacy.visitors import Visitors

from ..datasets import Blob, Table
from ..deliveries.ledger import REJECTS
from ..store import Lake, partition_path


def stored_parts(lake: Lake, table: Table, source: str) -> list[tuple[date, Table]]:
    """Each file's day, and the table as that file alone. Of `rejects`, only those of `source`."""
    parts = []
    for path in sorted(lake.files.paths(table.name)):
        *_, folder, name = path.split("/")
        is_ours = table != REJECTS or name.startswith(f"{source}-")
        if is_ours and folder.startswith("date=") and name.endswith(".parquet"):
            part = replace(table, part=name.removesuffix(".parquet"))
            parts.append((date.fromisoformat(folder.removeprefix("date=")), part))
    return parts


def are_theirs(rows: pa.Table, visitors: Visitors, has_ids_as_file_names: bool) -> Flags:
    if "user_id" in rows.column_names:
        return visitors.among(rows["user_id"])
    return rejects_of(rows, visitors, has_ids_as_file_names)


def their_rows(
    lake: Lake, table: Table, day: date, visitors: Visitors, has_ids_as_file_names: bool = False
) -> pa.Table:
    """Where there is a `user_id`, the other columns are read only if it has a match."""
    with lake.files.open(partition_path(table, day)) as stream:
        file = pq.ParquetFile(stream)
        columns = ["user_id"] if "user_id" in table.schema.names else None
        is_theirs = are_theirs(
            file.read(columns, use_threads=False), visitors, has_ids_as_file_names
        )
        if not is_theirs.any():
            return table.schema.empty_table()
        rows = file.read(table.schema.names, use_threads=False)
    return rows.filter(is_theirs).cast(table.schema)


def counts_in_blob(
    lake: Lake, blob: Blob, day: date, visitors: Visitors, hashes: Hashes
) -> Iterator[int]:
    """Of their rows or histories, file by file."""
    files = lake.blob(blob, day)
    return (count_in_file(files[name], visitors, hashes) for name in files.names())
