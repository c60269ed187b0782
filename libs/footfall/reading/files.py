"""A file of a site's, and what its name says about it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from ..storage import Entry

PARQUET_SUFFIXES = (".parquet", ".pq", ".geoparquet")
MAP_SUFFIXES = (".geojson", ".gpkg", ".shp")
SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TAR_SUFFIXES = (".tar", ".tgz")
ARCHIVE_SUFFIXES = (".zip", ".imdf", *TAR_SUFFIXES)
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_CSV_SUFFIXES = (".csv", ".tsv", ".txt")
_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2", ".lz4": "lz4", ".xz": "xz"}
_TABLE_SUFFIXES = {
    *_CSV_SUFFIXES, *PARQUET_SUFFIXES, *MAP_SUFFIXES, *SHEET_SUFFIXES, *JSON_SUFFIXES,
    *ARCHIVE_SUFFIXES,
}  # fmt: skip
UNREAD_DATA_SUFFIXES = (
    ".orc", ".avro", ".feather", ".arrow", ".ipc", ".h5", ".hdf5", ".dta", ".sav", ".rds", ".dat",
    ".numbers", ".7z", ".rar", ".br", ".snappy", ".lzo", ".deflate", ".z",
)  # fmt: skip
_UNFINISHED_SUFFIXES = (".tmp", ".part", ".partial", ".filepart", ".crdownload", ".done")
# Documents, checksums, and the files that go with a Shapefile or a GeoPackage.
_NOT_DATA = re.compile(
    r"readme.*|license(\.txt)?|(.*[._-])?(manifest|metadata|schema)\.json|thumbs\.db|desktop\.ini"
    r"|.*\.(md|pdf|docx?|html?|png|jpe?g|svg|toml|ya?ml|ini|lock|py|sh|sql|ipynb"
    r"|crc|md5|sha\d*|sig|asc|dbf|shx|prj|cpg|qix|sbn|sbx|qmd|shp\.xml|gpkg-(wal|shm))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class InputFile:
    path: str
    entry: Entry
    partition: Mapping[str, str | None] = field(default_factory=dict)
    """Columns that have one value in the file and aren't stored in it, as in `floor=2/`."""
    column_names: Mapping[str, str] = field(default_factory=dict)
    """A Delta table's name for each stored column, where the two differ."""
    deleted_rows: tuple[int, ...] = ()
    """The numbers of the rows that a Delta table has deleted without rewriting the file."""

    @property
    def name(self) -> str:
        return self.entry.name

    @cached_property
    def compression(self) -> str | None:
        return _COMPRESSIONS.get(_suffix(self.name))

    @cached_property
    def suffix(self) -> str:
        """In lower case, and inside any compression: `.csv` for `A.CSV.gz`."""
        return _suffix(self.name.rpartition(".")[0] if self.compression else self.name)

    @property
    def is_readable(self) -> bool:
        """Whether it has a format that can be read. Compressed text needs no suffix of its own."""
        return self.suffix in _TABLE_SUFFIXES or bool(self.compression)


@dataclass(frozen=True)
class Source:
    """What a sender means by one delivery: a file, or a folder that Spark or Delta has written."""

    path: str
    files: tuple[InputFile, ...]
    kind: Literal["file", "spark", "delta"] = "file"
    is_marked: bool = False
    """Whether it is a Spark folder with `_SUCCESS`."""
    why_unread: str = ""
    """Why it is only named, and not read."""
    is_refused: bool = False
    """Whether it is unread and surely finished data, so that a result without it is wrong."""


def is_hidden(name: str) -> bool:
    """Markers, Spark's and editors' own files, and uploads in progress."""
    is_private = name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)
    return is_private or name.lower().endswith(_UNFINISHED_SUFFIXES)


def may_be_data(name: str) -> bool:
    return not _NOT_DATA.fullmatch(name)


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower() if "." in name else ""
