"""Parquet, in batches of bounded size."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .batches import RawBatch, Slice
from .header import match_header
from .kinds import Kind
from .settings import ReadingSettings

SLICE_ROWS = 8_000_000
_BATCH_ROWS = {"points": 1 << 21}
_WIDE_BATCH_ROWS = 1 << 17


def slice_parquet(path: Path) -> list[Slice]:
    metadata = pq.read_metadata(path)
    slices, start, rows = [], 0, 0
    for group in range(metadata.num_row_groups):
        if rows >= SLICE_ROWS:
            slices.append(Slice(path, start, group))
            start, rows = group, 0
        rows += metadata.row_group(group).num_rows
    return [*slices, Slice(path, start)]


def read_parquet(part: Slice, kind: Kind, settings: ReadingSettings) -> Iterator[RawBatch]:
    with pq.ParquetFile(part.path, pre_buffer=False, buffer_size=1 << 20) as file:
        header = match_header(file.schema_arrow.names, kind, settings)
        header.require_complete(kind)
        names = [header.names[position] for position in header.positions.values()]
        batches = file.iter_batches(
            _BATCH_ROWS.get(kind.table, _WIDE_BATCH_ROWS),
            range(part.start, part.stop or file.num_row_groups),
            list(dict.fromkeys(names)),
            use_threads=False,
        )
        for batch in batches:
            yield RawBatch(pa.table(batch).select(names).rename_columns(list(header.positions)))
