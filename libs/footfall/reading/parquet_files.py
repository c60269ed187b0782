"""Parquet, in batches of bounded size."""

import base64
import json
from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..storage import is_on_s3, open_file
from ..tables import INSTANT
from .archives import on_local_disk
from .batches import RawBatch, Slice
from .files import InputFile
from .header import match_header
from .kinds import LABELS, Kind
from .nested import FieldPath, name_of, paths_in_schema, select_fields
from .settings import ReadingSettings

SLICE_ROWS = 8_000_000
_SMALL_FILE_BYTES = 16 << 20
_BATCH_ROWS = {"points": 1 << 21}
_WIDE_BATCH_ROWS = 1 << 17
_MOST_BATCH_VALUES = 1 << 24


def slice_parquet(file: InputFile, kind: Kind, settings: ReadingSettings) -> list[Slice]:
    if file.entry.size < _SMALL_FILE_BYTES or file.compression or file.deleted_rows:
        return [Slice(file)]
    with open_file(file.path) as stream:
        parquet = pq.ParquetFile(stream)
    # A slice might end within a scan that has a row for each AP.
    if "bssid" in _find_fields(parquet, file, kind, settings):
        return [Slice(file)]
    slices, start, rows = [], 0, 0
    for group in range(parquet.num_row_groups):
        if rows >= SLICE_ROWS:
            slices.append(Slice(file, start, group))
            start, rows = group, 0
        rows += parquet.metadata.row_group(group).num_rows
    return [*slices, Slice(file, start)]


def read_parquet(part: Slice, kind: Kind, settings: ReadingSettings) -> Iterator[RawBatch]:
    with (
        on_local_disk(part.file) if part.file.compression else nullcontext(part.file.path) as path,
        open_file(path) as stream,
    ):
        described = pq.ParquetFile(stream)
        paths = _find_fields(described, part.file, kind, settings)
        labels = [paths[name][0] for name in kind.columns_of(*LABELS) if name in paths]
        texts = {field.name for field in described.schema_arrow if field.type == pa.string()}
        file = pq.ParquetFile(
            stream,
            metadata=described.metadata,
            read_dictionary=[name for name in labels if name in texts],
            pre_buffer=is_on_s3(path),
            buffer_size=1 << 20,
            # In nanoseconds, dates such as the year 9999 would wrap around.
            coerce_int96_timestamp_unit="us",
        )
        instants = _int96_instants(file)
        batches = file.iter_batches(
            min(_BATCH_ROWS.get(kind.table, _WIDE_BATCH_ROWS), _MOST_BATCH_VALUES // len(paths)),
            range(part.start, part.stop or file.num_row_groups),
            list(dict.fromkeys(path[0] for path in paths.values())),
            use_threads=False,
        )
        first_row = 0
        for batch in batches:
            rows = pa.table(batch)
            if deleted := part.file.deleted_rows:
                rows = rows.filter(~np.isin(first_row + np.arange(len(batch)), deleted))
            first_row += len(batch)
            rows = select_fields(rows, paths, kind.required)
            for at, name in enumerate(rows.column_names):
                if name_of(paths[name]) in instants:
                    rows = rows.set_column(at, name, rows[name].cast(INSTANT))
            yield RawBatch(rows)


def _find_fields(
    parquet: pq.ParquetFile, file: InputFile, kind: Kind, settings: ReadingSettings
) -> dict[str, FieldPath]:
    paths = paths_in_schema(parquet.schema_arrow)
    names = [file.column_names.get(name, name) for name in map(name_of, paths)]
    header = match_header(names, kind, settings)
    header.require_complete(kind)
    return {name: paths[at] for name, at in header.positions.items()}


def _int96_instants(file: pq.ParquetFile) -> set[str]:
    """INT96 has no zone. Spark and Hive mean UTC by it; Impala, Arrow and pandas a wall time."""
    names = {
        column.path.replace(".list.element", "")
        for column in file.schema
        if column.physical_type == "INT96"
    }
    notes = file.metadata.metadata or {}
    if not names or any(key.startswith(b"org.apache.spark") for key in notes):
        return names
    if schema := notes.get(b"ARROW:schema"):
        fields = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(schema)))
        return names - {field.name for field in fields if not getattr(field.type, "tz", None)}
    if frame := notes.get(b"pandas"):
        columns = json.loads(frame)["columns"]
        return names - {column["name"] for column in columns if column["pandas_type"] == "datetime"}
    return set() if (file.metadata.created_by or "").startswith("impala") else names
