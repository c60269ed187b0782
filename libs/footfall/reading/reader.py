"""Reading any of users' tables, from a file or from memory."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ..clock import SiteClock
from ..errors import FootfallError
from .batches import RawBatch, Slice
from .conform import Rows, check_reject_share, conform
from .csv_files import read_csv, slice_csv
from .files import MAP_SUFFIXES, PARQUET_SUFFIXES, SHEET_SUFFIXES, require_files
from .header import match_header
from .kinds import Kind
from .parquet_files import read_parquet, slice_parquet
from .settings import ReadingSettings


@contextmanager
def naming(source: Path | str) -> Iterator[None]:
    """Turns whatever goes wrong in reading into a message that starts with the file."""
    try:
        yield
    except FootfallError as error:
        raise type(error)(f"{source}: {error}.") from None
    except (OSError, EOFError, zlib.error, pa.ArrowInvalid) as error:
        is_access = isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError)
        cause = "it can't be opened" if is_access else "it is damaged, or cut short"
        raise FootfallError(f"{source}: {cause} ({error}).") from None


def slice_file(path: Path, kind: Kind, settings: ReadingSettings) -> list[Slice]:
    with naming(path):
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return slice_parquet(path)
        if path.suffix.lower() in MAP_SUFFIXES + SHEET_SUFFIXES:
            return [Slice(path)]
        return slice_csv(path, kind, settings)


def read_slice(
    part: Slice, kind: Kind, settings: ReadingSettings, clock: SiteClock, first_row_number: int = 0
) -> Iterator[Rows]:
    """Batches of a few million values each, whatever the size of the file."""
    with naming(part.path):
        for batch in raw_batches(part, kind, settings):
            if "user_id" in kind.required and "user_id" not in batch.columns.column_names:
                visitor = pa.repeat(part.path.name.partition(".")[0], batch.columns.num_rows)
                batch = RawBatch(
                    batch.columns.append_column("user_id", visitor),
                    batch.malformed_lines,
                    batch.delimiter,
                )
            read = conform(batch, kind, settings, clock, part.path.name, first_row_number)
            first_row_number += read.rows.num_rows + read.rejects.num_rows
            yield read


def read_table(pattern: Path, kind: Kind, settings: ReadingSettings, clock: SiteClock) -> Rows:
    """All of a file, folder or glob."""
    files = [read_frame(pd.DataFrame(), kind, settings, clock)]
    for path in require_files(pattern):
        row_count = sum(file.rows.num_rows + file.rejects.num_rows for file in files)
        file = _concatenate([files[0], *read_slice(Slice(path), kind, settings, clock, row_count)])
        with naming(path):
            check_reject_share(file.rows.num_rows, file.reject_counts, settings)
        files.append(file)
    return _concatenate(files)


def read_frame(
    frame: pd.DataFrame, kind: Kind, settings: ReadingSettings, clock: SiteClock
) -> Rows:
    """A table in memory, by the same rules as a file."""
    with naming("The input"):
        if not len(frame):
            columns = {name: pa.nulls(0) for name in kind.required}
        else:
            header = match_header(list(map(str, frame.columns)), kind, settings)
            header.require_complete(kind)
            columns = {name: _to_arrow(frame.iloc[:, at]) for name, at in header.positions.items()}
        return conform(RawBatch(pa.table(columns)), kind, settings, clock, "input")


def _to_arrow(column: pd.Series) -> pa.Array:
    # Arrow would give every value in a column of objects the first one's zone.
    if column.dtype != object or pd.api.types.infer_dtype(column) in ("string", "empty"):
        return pa.array(column, from_pandas=True)
    return pa.array(column.map(_spell, na_action="ignore"), pa.string(), from_pandas=True)


def _spell(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def raw_batches(part: Slice, kind: Kind, settings: ReadingSettings) -> Iterator[RawBatch]:
    suffix = part.path.suffix.lower()
    if suffix in PARQUET_SUFFIXES:
        return read_parquet(part, kind, settings)
    if suffix in MAP_SUFFIXES + SHEET_SUFFIXES:
        # GDAL takes a while to load, and a served model does without it.
        from .gdal_files import read_with_gdal

        return iter([read_with_gdal(part.path, kind, settings)])
    return read_csv(part, kind, settings)


def _concatenate(parts: list[Rows]) -> Rows:
    return Rows(
        pa.concat_tables(part.rows for part in parts),
        pa.concat_tables(part.rejects for part in parts),
    )
