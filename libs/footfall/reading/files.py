"""Which files an input setting means."""

import glob
from pathlib import Path

from ..errors import FootfallError

PARQUET_SUFFIXES = (".parquet", ".pq", ".geoparquet")
MAP_SUFFIXES = (".geojson", ".json", ".gpkg", ".shp", ".zip")
SHEET_SUFFIXES = (".xlsx",)
_CSV_SUFFIXES = (".csv", ".tsv", ".txt", ".gz")
_TABLE_SUFFIXES = (*_CSV_SUFFIXES, *PARQUET_SUFFIXES, *SHEET_SUFFIXES, ".geojson", ".gpkg", ".shp")
_UNFINISHED_SUFFIXES = (".tmp", ".part", ".partial", ".filepart", ".crdownload", ".done")


def list_files(pattern: Path) -> list[Path]:
    """The file itself, the tables anywhere under a folder, or what a glob matches.

    Hidden files, markers and uploads in progress are passed over.
    """
    matches = [pattern] if pattern.exists() else map(Path, glob.glob(str(pattern), recursive=True))  # noqa: PTH207
    files = set()
    for match in matches:
        if match.is_dir():
            files |= {
                path
                for path in match.rglob("*")
                if path.suffix.lower() in _TABLE_SUFFIXES
                and path.is_file()
                and not path.stem.lower().startswith("readme")
                and not any(map(_is_hidden, path.relative_to(match).parts))
            }
        elif match == pattern or not _is_hidden(match.name):
            files.add(match)
    return sorted(files)


def require_files(pattern: Path) -> list[Path]:
    if files := list_files(pattern):
        return files
    raise FootfallError(f"There is no CSV or Parquet file at {pattern}.")


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_", "~$")) or name.lower().endswith(_UNFINISHED_SUFFIXES)
