"""Reading any of users' tables, from a file or from memory."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

import pandas as pd
import pyarrow as pa

from ..clock import SiteClock
from ..errors import FootfallError, TransientError
from ..storage import Location
from .archives import on_local_disk, unzipped
from .batches import RawBatch, Slice
from .conform import Rows, check_reject_share, conform
from .csv_files import read_csv, slice_csv
from .files import JSON_SUFFIXES, MAP_SUFFIXES, PARQUET_SUFFIXES, SHEET_SUFFIXES, InputFile
from .header import match_header
from .kinds import Kind
from .listing import require_files
from .parquet_files import read_parquet, slice_parquet
from .settings import ReadingSettings


@contextmanager
def naming(source: Location) -> Iterator[None]:
    """Turns whatever goes wrong in reading into a message that starts with the file."""
    try:
        yield
    except FootfallError as error:
        raise type(error)(f"{source}: {str(error).removesuffix('.')}.") from None
    except (OSError, EOFError, zlib.error, pa.ArrowInvalid) as error:
        if "AWS Error" in str(error):
            raise TransientError(f"{source}: S3 didn't hand it over ({error}).") from None
        is_access = isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError)
        cause = "it can't be opened" if is_access else "it is damaged, or cut short"
        raise FootfallError(f"{source}: {cause} ({error}).") from None


def slice_file(file: InputFile, kind: Kind, settings: ReadingSettings) -> list[Slice]:
    with naming(file.path):
        match _format_of(file, kind):
            case "parquet":
                return slice_parquet(file)
            case "csv":
                return slice_csv(file, kind, settings)
        return [Slice(file)]


def read_slice(
    part: Slice, kind: Kind, settings: ReadingSettings, clock: SiteClock, first_row_number: int = 0
) -> Iterator[Rows]:
    """Batches of a few million values each, whatever the size of the file."""
    with naming(part.file.path):
        for batch in raw_batches(part, kind, settings):
            read = conform(batch, kind, settings, clock, part.file.name, first_row_number)
            first_row_number += read.rows.num_rows + read.rejects.num_rows
            yield read


def read_table(pattern: Location, kind: Kind, settings: ReadingSettings, clock: SiteClock) -> Rows:
    """All of a file, folder or glob."""
    tables, row_count = [read_frame(pd.DataFrame(), kind, settings, clock)], 0
    for file in require_files(pattern):
        read = _concatenate([tables[0], *read_slice(Slice(file), kind, settings, clock, row_count)])
        with naming(file.path):
            check_reject_share(read.rows.num_rows, read.reject_counts, settings)
        tables.append(read)
        row_count += read.rows.num_rows + read.rejects.num_rows
    return _concatenate(tables)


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
    """With the columns that only the file's path gives."""
    if _format_of(part.file, kind) == "zip":
        with unzipped(part.file) as members:
            for member in members:
                with naming(member.name):
                    yield from raw_batches(Slice(member), kind, settings)
        return
    constants = _columns_in_path(part.file, kind, settings)
    stored = replace(kind, required=tuple(name for name in kind.required if name not in constants))
    for batch in _stored_batches(part, stored, settings):
        columns = batch.columns
        for name in constants.keys() - columns.column_names:
            value = pa.scalar(constants[name], pa.string())
            columns = columns.append_column(name, pa.repeat(value, batch.columns.num_rows))
        yield replace(batch, columns=columns)


def _columns_in_path(
    file: InputFile, kind: Kind, settings: ReadingSettings
) -> dict[str, str | None]:
    columns: dict[str, str | None] = {}
    if settings.visitor_per_file and kind.table == "points":
        columns["user_id"] = file.name.partition(".")[0]
    if file.partition:
        header = match_header(list(file.partition), kind, settings.by_name)
        columns |= {name: file.partition[header.names[at]] for name, at in header.positions.items()}
    return columns


def _stored_batches(part: Slice, kind: Kind, settings: ReadingSettings) -> Iterator[RawBatch]:
    # GDAL and DuckDB take a while to load, and a served model does without them.
    match _format_of(part.file, kind):
        case "parquet":
            yield from read_parquet(part, kind, settings)
        case "gdal":
            from .gdal_files import read_with_gdal

            with on_local_disk(part.file) as path:
                yield read_with_gdal(path, kind, settings)
        case "json":
            from .json_files import read_json_lines

            yield from read_json_lines(part, kind, settings)
        case _:
            yield from read_csv(part, kind, settings)


def _format_of(file: InputFile, kind: Kind) -> Literal["parquet", "gdal", "json", "zip", "csv"]:
    plan_suffixes = (".json", ".zip") if kind.table == "shops" else ()
    if file.suffix in (*MAP_SUFFIXES, *SHEET_SUFFIXES, *plan_suffixes):
        return "gdal"
    if file.suffix in PARQUET_SUFFIXES:
        return "parquet"
    if file.suffix in JSON_SUFFIXES:
        return "json"
    return "zip" if file.suffix == ".zip" else "csv"


def _concatenate(parts: list[Rows]) -> Rows:
    return Rows(
        pa.concat_tables(part.rows for part in parts),
        pa.concat_tables(part.rejects for part in parts),
    )
