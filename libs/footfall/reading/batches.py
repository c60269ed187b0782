"""What the readers of each file format have in common."""

from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from .header import Header


@dataclass(frozen=True)
class Slice:
    """A part of a file that one task reads: row groups of Parquet, or bytes of CSV."""

    path: Path
    start: int = 0
    stop: int | None = None


@dataclass(frozen=True)
class RawBatch:
    columns: pa.Table
    """Under our names, but with the values and types that the file has."""
    malformed_lines: list[str] = field(default_factory=list)
    delimiter: str = ","


def select_columns(table: pa.Table, header: Header) -> pa.Table:
    return table.select(list(header.positions.values())).rename_columns(list(header.positions))
