"""Local folders and S3, behind one interface. A location is a path or starts with `s3://`."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyarrow import fs

type Location = Path | str
_S3 = "s3://"
_CREDENTIALS = re.compile(r"^[^/]*(:.*)?@|\?\w+=")


def to_location(given: Location) -> Location:
    """A `Path` would drop one slash of `s3://`, so such a location stays text."""
    scheme, is_address, rest = str(given).partition("://")
    if not is_address:
        return Path(given)
    if scheme.lower() not in ("s3", "s3a"):
        raise ValueError(f"a location is a path or starts with s3://, not {scheme}://")
    # Addresses are shown in Airflow, stored in the lake and sent to workers.
    if _CREDENTIALS.search(rest):
        raise ValueError(
            "an S3 address takes no credentials or options; "
            "set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and the like"
        )
    return _S3 + rest.rstrip("/")


def is_on_s3(location: Location) -> bool:
    return str(location).startswith(_S3)


def is_s3_fault(error: Exception) -> bool:
    """Whether S3 was away or refused, which says nothing about the file."""
    return "AWS Error" in str(error)


def file_system(location: Location) -> tuple[fs.FileSystem, str]:
    """The file system, and the path within it."""
    if not is_on_s3(location):
        return fs.LocalFileSystem(), str(location)
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return _s3(os.environ.get("AWS_ENDPOINT_URL"), region), str(location).removeprefix(_S3)


@cache
def _s3(endpoint: str | None, region: str | None) -> fs.S3FileSystem:
    # Delayed, a small object takes one request and not three.
    return fs.S3FileSystem(endpoint_override=endpoint, region=region, allow_delayed_open=True)


def open_file(location: Location) -> pa.NativeFile:
    system, path = file_system(location)
    return system.open_input_file(path)


def read_bytes(location: Location) -> bytes:
    with open_file(location) as file:
        return file.read()


class Entry(NamedTuple):
    """A file or folder, with all that tells cheaply whether it has changed."""

    name: str
    is_folder: bool
    size: int = 0
    modified_ns: int = 0
    changed_ns: int = 0
    """When it was last written, which no sender can set back. On S3 that is `modified_ns`."""


def entry_at(location: Location) -> Entry | None:
    if not is_on_s3(location):
        path = Path(location)
        return _local_entry(path) if path.exists() else None
    system, key = file_system(location)
    info = system.get_file_info(key)
    return None if info.type == fs.FileType.NotFound else _s3_entry(info)


def wait_until_changes_show(location: Location, modified_ns: int) -> None:
    """S3 gives times in whole seconds, so a second write within that one would look the same."""
    if is_on_s3(location):
        time.sleep(min(max(modified_ns // 10**9 + 1 - time.time(), 0), 1))


class FolderTree:
    """The folders under `root`. On S3, one paged listing serves them all."""

    def __init__(self, root: str) -> None:
        self._root = root

    def entries(self, folder: str) -> list[Entry]:
        """What is directly in `folder`, by name."""
        if is_on_s3(folder):
            return sorted(self._s3_entries.get(folder, []))
        return sorted(_local_entries(folder))

    @cached_property
    def _s3_entries(self) -> dict[str, list[Entry]]:
        system, path = file_system(self._root)
        entries = defaultdict(list)
        for info in system.get_file_info(fs.FileSelector(path, True, recursive=True)):
            entries[_S3 + info.path.rpartition("/")[0]].append(_s3_entry(info))
        return entries


def _local_entries(folder: str) -> Iterator[Entry]:
    with os.scandir(folder) as found:
        for each in found:
            try:
                yield _local_entry(each)
            except FileNotFoundError:
                # A broken link stays, so that reading it says so. Anything else was just moved.
                if each.is_symlink():
                    yield Entry(each.name, False)


def _local_entry(path: Path | os.DirEntry[str]) -> Entry:
    status = path.stat()
    return Entry(path.name, path.is_dir(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _s3_entry(info: fs.FileInfo) -> Entry:
    if not info.is_file:
        return Entry(info.base_name, True)
    # A listing may have fractions of a second that a single object's header lacks.
    modified_ns = info.mtime_ns // 10**9 * 10**9
    return Entry(info.base_name, False, info.size, modified_ns, modified_ns)
