"""The files that make up a Delta table's newest version."""

import os
from collections import defaultdict
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from ..storage import Entry
from .files import InputFile, Source


def delta_source(folder: str) -> Source:
    is_plain_http = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
    try:
        table = DeltaTable(folder, storage_options={"allow_http": str(is_plain_http).lower()})
        return Source(folder, tuple(_files(table, folder)), "delta")
    except DeltaError as error:
        cause = str(error).strip().partition("\n")[0]
        why = f"its Delta log can't be read ({cause})"
        return Source(folder, (), "delta", why_unread=why, is_refused=True)


def _files(table: DeltaTable, folder: str) -> list[InputFile]:
    additions = pa.table(table.get_add_actions())
    used = "path", "size_bytes", "modification_time", "partition", "deletion_vector"
    rows = additions.select([name for name in used if name in additions.column_names]).to_pylist()
    column_names = {
        stored: column.name
        for column in table.schema().fields
        if (stored := column.metadata.get("delta.columnMapping.physicalName"))
    }
    deleted = _deleted_rows(table) if any(row.get("deletion_vector") for row in rows) else {}
    files = []
    for row in sorted(rows, key=lambda row: row["path"]):
        path = unquote(row["path"]).removeprefix("file://")
        name = path.rpartition("/")[2]
        # From the log, since a table's files never change.
        entry = Entry(name, False, row["size_bytes"], row["modification_time"] * 10**6)
        partition = {
            column: None if value is None else str(value)
            for column, value in (row.get("partition") or {}).items()
        }
        files.append(
            InputFile(
                path if path.startswith("/") or "://" in path else f"{folder}/{path}",
                entry,
                partition,
                column_names,
                _of_file(deleted[name], path) if row.get("deletion_vector") else (),
            )
        )
    return files


def _deleted_rows(table: DeltaTable) -> dict[str, dict[str, tuple[int, ...]]]:
    """By a file's name, and then by its address, since partitions may share names."""
    vectors = pa.table(table.deletion_vectors())
    deleted: dict[str, dict[str, tuple[int, ...]]] = defaultdict(dict)
    for uri, is_kept in zip(vectors["filepath"], vectors["selection_vector"], strict=True):
        address, rows = unquote(uri.as_py()), np.flatnonzero(~np.asarray(is_kept.values))
        deleted[address.rpartition("/")[2]][address] = tuple(rows.tolist())
    return deleted


def _of_file(deleted: dict[str, tuple[int, ...]], path: str) -> tuple[int, ...]:
    [rows] = (rows for uri, rows in deleted.items() if uri.endswith(f"/{path.lstrip('/')}"))
    return rows
