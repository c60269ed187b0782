"""What the readers of each file format have in common."""

import lzma
import shutil
import tempfile
from dataclasses import dataclass, field

import pyarrow as pa

from ..storage import open_file
from .files import InputFile
from .floors import floor_in_name
from .kinds import Kind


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
    if file.compression != "xz":
        return pa.input_stream(open_file(file.path), file.compression)
    # Arrow has no xz. The copy outlives its name for as long as the stream is open.
    with open_file(file.path) as packed, tempfile.NamedTemporaryFile(prefix="footfall-") as copy:
        with lzma.open(packed) as content:
            shutil.copyfileobj(content, copy)
        copy.flush()
        return pa.OSFile(copy.name)


def with_floor_in_name(rows: pa.Table, name: str, kind: Kind) -> pa.Table:
    """Plans often have a layer, and lists a sheet, for each floor."""
    floor = floor_in_name(name)
    if not floor or "floor" in rows.column_names or "floor" not in kind.columns:
        return rows
    return rows.append_column("floor", pa.repeat(floor, len(rows)))
