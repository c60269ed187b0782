"""Writing ingested rows as pieces of days, and reading a day, or some of its visitors, back."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from footfall.buckets import BUCKET_COUNT, buckets_of
from footfall.clock import SiteClock, date_of, microseconds
from footfall.reading.conform import Rows
from footfall.reading.kinds import Kind
from footfall.tables import POINTS

from .catalog import Piece, piece_path
from .datasets import IngestedTable
from .digests import digest_bytes
from .store import Lake

_ROW_GROUP_ROWS = 1 << 16


def write_pieces(lake: Lake, read: Rows, kind: Kind, clock: SiteClock) -> Iterator[Piece]:
    rows = read.rows.combine_chunks()
    if not rows.num_rows:
        return
    days = clock.day_numbers(microseconds(rows[kind.time_column]))
    first_day = int(days.min())
    keys = days - first_day
    rows_by_day = np.bincount(keys)
    if kind.table == "points":
        buckets = buckets_of(rows["user_id"].chunk(0))
        rows = rows.append_column("bucket", [buckets])
        keys = keys * BUCKET_COUNT + buckets
    # NumPy sorts 16-bit keys by radix, in linear time.
    rows = rows.take(np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable"))

    reject_times = read.rejects["time"]
    reject_days = clock.day_numbers(microseconds(reject_times.drop_null())) - first_day
    ends = np.cumsum(rows_by_day)
    for day in np.flatnonzero(rows_by_day):
        count = int(rows_by_day[day])
        content = _to_parquet(rows.slice(ends[day] - count, count))
        piece = Piece(
            day=date_of(first_day + day),
            digest=digest_bytes(content),
            rows=count,
            rejected_rows=(reject_days == day).sum() + reject_times.null_count * count / len(days),
        )
        lake.files.write(piece_path(kind.table, piece), content, durable=True)
        yield piece


def read_buckets(lake: Lake, pieces: list[Piece], buckets: range) -> pa.Table:
    """The points of the visitors in `buckets`."""
    parts = [POINTS.empty_table()]
    for piece in pieces:
        file = pq.ParquetFile(lake.files.open(piece_path("points", piece)))
        column = file.schema_arrow.get_field_index("bucket")
        spans = (
            file.metadata.row_group(g).column(column).statistics for g in range(file.num_row_groups)
        )
        groups = [
            g
            for g, span in enumerate(spans)
            if span.max >= buckets.start and span.min < buckets.stop
        ]
        rows = file.read_row_groups(groups, use_threads=False)
        start, stop = (
            pc.less(rows["bucket"], end).to_numpy().sum() for end in (buckets.start, buckets.stop)
        )
        parts.append(rows.slice(start, stop - start).select(POINTS.names))
    return pa.concat_tables(parts)


def read_deliveries(
    lake: Lake, table: IngestedTable, deliveries: list[list[Piece]]
) -> tuple[pa.Table, int]:
    """A day's rows, and the number dropped as re-sent.

    Equal rows in one file are all real, such as two coffees in ten minutes. Across files they are
    the same rows sent again, so a row is kept as often as any one file has it.
    """
    schema = table.schema
    files = [
        pa.concat_tables(
            pq.ParquetFile(lake.files.open(piece_path(table.input, piece))).read(
                schema.names, use_threads=False
            )
            for piece in pieces
        ).select(schema.names)
        for pieces in deliveries
    ]
    rows = pa.concat_tables([schema.empty_table(), *files])
    if len(files) < 2:
        return rows, 0
    frame: pd.DataFrame = rows.to_pandas()
    file_of_row = np.repeat(np.arange(len(files)), [file.num_rows for file in files])
    occurrence = frame.groupby([file_of_row, *schema.names], dropna=False, sort=False).cumcount()
    is_resent = frame.assign(occurrence=occurrence).duplicated().to_numpy()
    return rows.filter(~is_resent), int(is_resent.sum())


def _to_parquet(rows: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    # Read back once, so speed counts for more than size.
    pq.write_table(
        rows,
        sink,
        row_group_size=_ROW_GROUP_ROWS,
        compression="lz4",
        use_dictionary=False,
        write_statistics=["bucket"],
    )
    return sink.getvalue()
