"""Reading any of users' tables, from a file or from memory."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from lzma import LZMAError
from tarfile import TarError
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from ..clock import SiteClock
from ..errors import FootfallError, TransientError
from ..storage import Location, is_s3_fault
from .archives import member_names, on_local_disk, unpacked
from .batches import RawBatch, Slice
from .conform import Rows, check_reject_share, conform
from .csv_files import read_csv, slice_csv
from .files import (
    ARCHIVE_SUFFIXES,
    JSON_SUFFIXES,
    MAP_SUFFIXES,
    PARQUET_SUFFIXES,
    SHEET_SUFFIXES,
    InputFile,
)
from .frames import Frame
from .header import match_header
from .imdf import without_imdf_companions
from .kinds import Kind
from .listing import require_files
from .parquet_files import read_parquet, slice_parquet
from .scan_layouts import with_whole_scans
from .settings import ReadingSettings


@contextmanager
def naming(source: Location) -> Iterator[None]:
    """Turns whatever goes wrong in reading into a message that starts with the file."""
    try:
        yield
    except FootfallError as error:
        raise type(error)(f"{source}: {str(error).removesuffix('.')}.") from None
    except (OSError, EOFError, zlib.error, LZMAError, TarError, pa.ArrowInvalid) as error:
        if is_s3_fault(error):
            raise TransientError(f"{source}: S3 didn't hand it over ({error}).") from None
        is_access = isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError)
        cause = "it can't be opened" if is_access else "it is damaged, or cut short"
        raise FootfallError(f"{source}: {cause} ({error}).") from None


def slice_file(file: InputFile, kind: Kind, settings: ReadingSettings) -> list[Slice]:
    with naming(file.path):
        match _format_of(file, kind):
            case "parquet":
                return slice_parquet(file, _with_path(file, kind, settings)[0], settings)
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
    for file in without_imdf_companions(require_files(pattern)):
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
        if len(frame):
            batch = Frame(frame).batch(kind, settings)
        else:
            batch = RawBatch(pa.table({name: pa.nulls(0) for name in kind.required}))
        parts, row_count = [], 0
        for whole in with_whole_scans([batch]):
            parts.append(conform(whole, kind, settings, clock, "input", row_count))
            row_count += parts[-1].rows.num_rows + parts[-1].rejects.num_rows
        return _concatenate(parts)


def raw_batches(part: Slice, kind: Kind, settings: ReadingSettings) -> Iterator[RawBatch]:
    """With whole scans, and with the columns that only the file's path gives."""
    if _format_of(part.file, kind) == "zip":
        with unpacked(part.file) as members:
            for member in without_imdf_companions(members):
                with naming(member.name):
                    yield from raw_batches(Slice(member), kind, settings)
        return
    kind, constants = _with_path(part.file, kind, settings)
    for batch in with_whole_scans(_stored_batches(part, kind, settings)):
        columns = batch.columns
        for name in constants.keys() - columns.column_names:
            value, zeros = (
                pa.array([constants[name]], pa.string()),
                np.zeros(len(columns), np.int32),
            )
            columns = columns.append_column(name, pa.DictionaryArray.from_arrays(zeros, value))
        yield replace(batch, columns=columns)


def _with_path(
    file: InputFile, kind: Kind, settings: ReadingSettings
) -> tuple[Kind, dict[str, str | None]]:
    """The kind as this file must have it, and the columns that its path gives."""
    columns: dict[str, str | None] = {}
    if settings.visitor_per_file and kind.holds_tracks:
        columns["user_id"] = file.name.partition(".")[0]
    if file.partition:
        header = match_header(list(file.partition), kind, settings.by_name)
        columns |= {name: file.partition[header.names[at]] for name, at in header.positions.items()}
    return replace(kind, in_path=frozenset(columns)), columns


def _stored_batches(part: Slice, kind: Kind, settings: ReadingSettings) -> Iterator[RawBatch]:
    # GDAL, DuckDB and calamine take a while to load, and a served model does without them.
    match _format_of(part.file, kind):
        case "parquet":
            yield from read_parquet(part, kind, settings)
        case "map":
            from .map_files import read_map

            yield from read_map(part.file, kind, settings)
        case "sheet":
            from .sheets import read_sheets

            with on_local_disk(part.file) as path:
                yield from read_sheets(path, kind, settings)
        case "json":
            from .json_files import read_json

            yield from read_json(part.file, kind, settings)
        case _:
            yield from read_csv(part, kind, settings)


def _format_of(
    file: InputFile, kind: Kind
) -> Literal["parquet", "map", "sheet", "json", "zip", "csv"]:
    is_plan = kind.table == "shops"
    if file.suffix in ARCHIVE_SUFFIXES:
        # GDAL reads the Shapefiles in an archive as its layers.
        names = member_names(file) if is_plan and file.suffix == ".zip" else []
        return "map" if any(re.fullmatch(r"(?i)[^/]+\.shp", name) for name in names) else "zip"
    if file.suffix in MAP_SUFFIXES or (is_plan and file.suffix == ".json"):
        return "map"
    if file.suffix in SHEET_SUFFIXES:
        return "sheet"
    if file.suffix in PARQUET_SUFFIXES:
        return "parquet"
    return "json" if file.suffix in JSON_SUFFIXES else "csv"


def _concatenate(parts: list[Rows]) -> Rows:
    return Rows(
        pa.concat_tables(part.rows for part in parts),
        pa.concat_tables(part.rejects for part in parts),
    )
