"""A site's Parquet tables, at `<root>/<table>/date=YYYY-MM-DD/`, on a file system or S3.

A partition's manifest is in its file's footer. One rename, or one PUT, therefore publishes rows
and manifest together, and a reader that knows nothing of footfall never sees half of either.
"""

import json
import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from footfall.errors import FootfallError
from footfall.formats import FORMAT_VERSION, check_format

from .fingerprint import digest_table

WHOLE = "part-0"
_MANIFEST_KEY = b"footfall.manifest"


@dataclass(frozen=True)
class Manifest:
    format_version: int
    fingerprint: str
    """Of the inputs and settings that the partition was made from."""
    digest: str
    """Of its rows, so that what follows is redone only when they change."""
    rows: int
    counts: dict[str, int]
    details: dict[str, Any]


class Lake:
    """Cheap to send to a Spark task, which opens its own connection."""

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self._is_local = not uri.startswith("s3://")
        self._root = uri.removeprefix("s3://")

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Lake, (self.uri,)

    @cached_property
    def _files(self) -> fs.FileSystem:
        if self._is_local:
            return fs.LocalFileSystem()
        return fs.S3FileSystem(
            endpoint_override=os.environ.get("AWS_ENDPOINT_URL"),
            region=os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"),
        )

    def publish(
        self,
        table: str,
        day: date,
        rows: pa.Table,
        fingerprint: str = "",
        counts: Mapping[str, int] | None = None,
        details: Mapping[str, Any] | None = None,
        part: str = WHOLE,
    ) -> Manifest:
        """Replaces a partition, whole or not at all. `part` must be safe as a file name."""
        manifest = Manifest(
            FORMAT_VERSION,
            fingerprint,
            digest_table(rows),
            rows.num_rows,
            {name: int(count) for name, count in (counts or {}).items()},
            dict(details or {}),
        )
        sink = pa.BufferOutputStream()
        with pq.ParquetWriter(sink, rows.schema, compression="zstd") as writer:
            writer.write_table(rows)
            writer.add_key_value_metadata({_MANIFEST_KEY: json.dumps(asdict(manifest))})
        self.write_bytes(partition_path(table, day, part), sink.getvalue())
        return manifest

    def manifest(self, table: str, day: date, part: str = WHOLE) -> Manifest | None:
        try:
            return self._open_partition(table, day, part)[1]
        except FileNotFoundError:
            return None

    def manifests(self, table: str, until: date = date.max) -> dict[date, Manifest]:
        """Every published day up to `until`, oldest first."""
        found = {day: self.manifest(table, day) for day in self.days(table) if day <= until}
        return {day: manifest for day, manifest in found.items() if manifest}

    def read(
        self, table: str, day: date, part: str = WHOLE, columns: list[str] | None = None
    ) -> pa.Table:
        return self._open_partition(table, day, part)[0].read(columns, use_threads=False)

    def days(self, table: str) -> list[date]:
        names = (info.base_name for info in self._list(table, recursive=False))
        return sorted(date.fromisoformat(name[5:]) for name in names if name.startswith("date="))

    def drop(self, table: str, day: date) -> None:
        with suppress(FileNotFoundError):
            self._files.delete_dir(f"{self._root}/{table}/date={day}")

    def publish_folder(self, table: str, day: date, folder: Path, part: str = WHOLE) -> Manifest:
        """Publishes a folder of files, such as a saved model, as one partition."""
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {
            "path": pa.array([path.relative_to(folder).as_posix() for path in paths], pa.string()),
            "content": pa.array([path.read_bytes() for path in paths], pa.large_binary()),
        }
        return self.publish(table, day, pa.table(files), part=part)

    def fetch_folder(self, table: str, day: date, folder: Path, part: str = WHOLE) -> Path:
        for file in self.read(table, day, part).to_pylist():
            path = folder / file["path"]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file["content"])
        return folder

    def write_bytes(self, path: str, content: bytes | pa.Buffer, durable: bool = False) -> None:
        """What can't be made again is `durable`: on the disk before it appears."""
        if not self._is_local:
            with self._files.open_output_stream(f"{self._root}/{path}") as upload:
                upload.write(content)
            return
        target = Path(self._root, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        # Parquet readers pass over names that start with a dot.
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            with draft.open("wb") as file:
                file.write(content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def read_bytes(self, path: str) -> bytes | None:
        try:
            with self.open(path) as file:
                return file.read()
        except FileNotFoundError:
            return None

    def open(self, path: str) -> pa.NativeFile:
        return self._files.open_input_file(f"{self._root}/{path}")

    def paths(self, folder: str) -> list[str]:
        files = (info for info in self._list(folder, recursive=True) if info.is_file)
        return [info.path.removeprefix(f"{self._root}/") for info in files]

    def delete(self, paths: Iterable[str]) -> None:
        for path in paths:
            with suppress(FileNotFoundError):
                self._files.delete_file(f"{self._root}/{path}")

    def _list(self, folder: str, recursive: bool) -> list[fs.FileInfo]:
        selector = fs.FileSelector(f"{self._root}/{folder}", True, recursive)
        return self._files.get_file_info(selector)

    def _open_partition(self, table: str, day: date, part: str) -> tuple[pq.ParquetFile, Manifest]:
        path = partition_path(table, day, part)
        try:
            file = pq.ParquetFile(self.open(path))
            fields = json.loads((file.metadata.metadata or {})[_MANIFEST_KEY])
        except (pa.ArrowInvalid, KeyError):
            raise FootfallError(
                f"{self.uri}/{path} is damaged, or wasn't written by footfall. "
                "Delete it, and the next run makes it again."
            ) from None
        check_format(fields["format_version"], f"{self.uri}/{path}")
        return file, Manifest(**fields)


def partition_path(table: str, day: date, part: str = WHOLE) -> str:
    return f"{table}/date={day}/{part}.parquet"
