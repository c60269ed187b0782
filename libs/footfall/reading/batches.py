"""What the readers of each file format have in common."""

from dataclasses import dataclass, field

import pyarrow as pa

from ..storage import open_file
from .files import InputFile
from .header import Header


@dataclass(frozen=True)
class Slice:
    """A part of a file that one task reads: row groups of Parquet, or bytes of CSV."""

    file: InputFile
    start: int = 0
    stop: int | None = None


@dataclass(frozen=True)
class RawBatch:
    columns: pa.Table
    """Under our names, but with the values and types that the file has."""
    malformed_lines: list[str] = field(default_factory=list)
    delimiter: str = ","


def open_stream(file: InputFile) -> pa.NativeFile:
    """The file's bytes, uncompressed."""
    return pa.input_stream(open_file(file.path), file.compression)


def select_columns(table: pa.Table, header: Header) -> pa.Table:
    return table.select(list(header.positions.values())).rename_columns(list(header.positions))
