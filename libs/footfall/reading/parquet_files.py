"""Parquet, in batches of bounded size."""

from collections.abc import Iterator
from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..storage import is_on_s3, open_file
from .archives import on_local_disk
from .batches import RawBatch, Slice
from .files import InputFile
from .header import match_header
from .kinds import Kind
from .settings import ReadingSettings

SLICE_ROWS = 8_000_000
_SMALL_FILE_BYTES = 16 << 20
_BATCH_ROWS = {"points": 1 << 21}
_WIDE_BATCH_ROWS = 1 << 17


def slice_parquet(file: InputFile) -> list[Slice]:
    if file.entry.size < _SMALL_FILE_BYTES or file.compression or file.deleted_rows:
        return [Slice(file)]
    with open_file(file.path) as stream:
        metadata = pq.read_metadata(stream)
    slices, start, rows = [], 0, 0
    for group in range(metadata.num_row_groups):
        if rows >= SLICE_ROWS:
            slices.append(Slice(file, start, group))
            start, rows = group, 0
        rows += metadata.row_group(group).num_rows
    return [*slices, Slice(file, start)]


def read_parquet(part: Slice, kind: Kind, settings: ReadingSettings) -> Iterator[RawBatch]:
    with (
        on_local_disk(part.file) if part.file.compression else nullcontext(part.file.path) as path,
        open_file(path) as stream,
    ):
        file = pq.ParquetFile(stream, pre_buffer=is_on_s3(path), buffer_size=1 << 20)
        stored = file.schema_arrow.names
        names = [part.file.column_names.get(name, name) for name in stored]
        header = match_header(names, kind, settings)
        header.require_complete(kind)
        wanted = [stored[position] for position in header.positions.values()]
        batches = file.iter_batches(
            _BATCH_ROWS.get(kind.table, _WIDE_BATCH_ROWS),
            range(part.start, part.stop or file.num_row_groups),
            list(dict.fromkeys(wanted)),
            use_threads=False,
        )
        first_row = 0
        for batch in batches:
            rows = pa.table(batch).select(wanted).rename_columns(list(header.positions))
            if deleted := part.file.deleted_rows:
                rows = rows.filter(~np.isin(first_row + np.arange(len(batch)), deleted))
            first_row += len(batch)
            yield RawBatch(rows)
