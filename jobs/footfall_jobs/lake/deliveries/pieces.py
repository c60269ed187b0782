"""Writing ingested rows as pieces of days, and reading a day, or some of its visitors, back."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from footfall.buckets import BUCKET_COUNT, buckets_of, buckets_of_hashes
from footfall.clock import SiteClock, date_of, microseconds
from footfall.hashes import Hashes
from footfall.reading.conform import Rows
from footfall.reading.ids import with_one_id_each
from footfall.reading.kinds import Kind
from footfall.storage import is_s3_fault

from ..datasets import IngestedTable
from ..digests import digest_bytes
from ..store import Lake
from .damage import DamagedPieceError
from .ledger import Piece, piece_path

_ROW_GROUP_ROWS = 1 << 16


def write_pieces(
    lake: Lake, read: Rows, visitors: Hashes, kind: Kind, clock: SiteClock
) -> Iterator[Piece]:
    """`visitors` has each row's hash of `user_id`."""
    rows = read.rows.combine_chunks()
    days = clock.day_numbers(microseconds(rows[kind.time_column]))
    first_day = int(days.min())
    keys = days - first_day
    rows_by_day = np.bincount(keys)
    if kind.holds_tracks:
        buckets = buckets_of_hashes(visitors)
        rows = rows.append_column("bucket", [buckets])
        keys = keys * BUCKET_COUNT + buckets
    # NumPy sorts 16-bit keys by radix, in linear time.
    rows = rows.take(np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable"))

    reject_times = read.rejects["time"]
    reject_days = clock.day_numbers(microseconds(reject_times.drop_null())) - first_day
    ends = np.cumsum(rows_by_day)
    for day in np.flatnonzero(rows_by_day):
        count = int(rows_by_day[day])
        rejected = (reject_days == day).sum() + reject_times.null_count * count / len(days)
        of_day = rows.slice(ends[day] - count, count)
        yield write_piece(lake, kind.table, date_of(first_day + day), of_day, rejected)


def write_piece(lake: Lake, table: str, day: date, rows: pa.Table, rejected_rows: float) -> Piece:
    sink = pa.BufferOutputStream()
    # Read back once, so speed counts for more than size.
    pq.write_table(
        rows,
        sink,
        row_group_size=_ROW_GROUP_ROWS,
        compression="lz4",
        use_dictionary=False,
        write_statistics=["bucket"],
        write_page_checksum=True,
    )
    content = sink.getvalue()
    piece = Piece(
        day=day, digest=digest_bytes(content), rows=rows.num_rows, rejected_rows=rejected_rows
    )
    lake.files.write(piece_path(table, piece), content, durable=True)
    return piece


def in_buckets(rows: pa.Table) -> pa.Table:
    """A piece of tracks whose ids have changed, as `write_pieces` would have stored it."""
    buckets = buckets_of(rows["user_id"].combine_chunks())
    rows = rows.drop_columns("bucket").append_column("bucket", [buckets])
    return rows.take(np.argsort(buckets, kind="stable"))


def read_piece(lake: Lake, table: str, piece: Piece, columns: list[str] | None = None) -> pa.Table:
    with _opened(lake, table, piece) as file:
        return file.read(columns, use_threads=False)


def read_buckets(lake: Lake, table: IngestedTable, pieces: list[Piece], buckets: range) -> pa.Table:
    """The rows of the visitors in `buckets`."""
    parts = [table.schema.empty_table()]
    for piece in pieces:
        with _opened(lake, table.input, piece) as file:
            column = file.schema_arrow.get_field_index("bucket")
            groups = [
                group
                for group in range(file.num_row_groups)
                if (span := file.metadata.row_group(group).column(column).statistics)
                and span.max >= buckets.start
                and span.min < buckets.stop
            ]
            rows = file.read_row_groups(groups, use_threads=False)
        start, stop = (
            pc.less(rows["bucket"], end).to_numpy().sum() for end in (buckets.start, buckets.stop)
        )
        parts.append(rows.slice(start, stop - start).select(table.schema.names))
    return pa.concat_tables(parts)


def read_deliveries(
    lake: Lake, table: IngestedTable, deliveries: list[list[Piece]]
) -> tuple[pa.Table, int]:
    """A day's rows, with each id in one spelling, and the number dropped as re-sent.

    Equal rows in one file are all real, such as two coffees in ten minutes. Across files they are
    the same rows sent again, so a row is kept as often as any one file has it.
    """
    schema = table.schema
    files = [
        pa.concat_tables(read_piece(lake, table.input, p).select(schema.names) for p in pieces)
        for pieces in deliveries
    ]
    rows = with_one_id_each(pa.concat_tables([schema.empty_table(), *files]))
    if len(files) < 2:
        return rows, 0
    frame: pd.DataFrame = rows.to_pandas()
    file_of_row = np.repeat(np.arange(len(files)), [file.num_rows for file in files])
    occurrence = frame.groupby([file_of_row, *schema.names], dropna=False, sort=False).cumcount()
    is_resent = frame.assign(occurrence=occurrence).duplicated().to_numpy()
    return rows.filter(~is_resent), int(is_resent.sum())


@contextmanager
def _opened(lake: Lake, table: str, piece: Piece) -> Iterator[pq.ParquetFile]:
    try:
        with lake.files.open(piece_path(table, piece)) as stream:
            file = pq.ParquetFile(stream, page_checksum_verification=True)
            if file.metadata.num_rows != piece.rows:
                raise pa.ArrowInvalid
            yield file
    except (OSError, pa.ArrowInvalid) as error:
        if isinstance(error, PermissionError) or is_s3_fault(error):
            raise
        raise DamagedPieceError.about(lake, table, piece) from None
