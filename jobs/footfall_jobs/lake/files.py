"""The files under a folder or an S3 prefix, each written whole or not at all."""

import os
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from footfall.storage import file_system, is_on_s3


class Files:
    """Cheap to send to a Spark task, which opens its own connection."""

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self._system, self._root = file_system(uri)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Files, (self.uri,)

    def write(self, path: str, content: bytes | pa.Buffer, durable: bool = False) -> None:
        """What can't be made again is `durable`: on the disk before it appears."""
        if is_on_s3(self.uri):
            with self._system.open_output_stream(f"{self._root}/{path}", None) as upload:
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

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()

    def open(self, path: str) -> pa.NativeFile:
        return self._system.open_input_file(f"{self._root}/{path}")

    def names(self, folder: str) -> list[str]:
        """Of the files and folders directly in `folder`."""
        return [info.base_name for info in self._list(folder, recursive=False)]

    def paths(self, folder: str) -> list[str]:
        """Of the files anywhere under `folder`."""
        files = (info for info in self._list(folder, recursive=True) if info.is_file)
        return [info.path.removeprefix(f"{self._root}/") for info in files]

    def delete(self, paths: Iterable[str]) -> None:
        for path in paths:
            with suppress(FileNotFoundError):
                self._system.delete_file(f"{self._root}/{path}")

    def delete_drafts(self, folder: str) -> None:
        """Those that killed writers left."""
        self.delete(path for path in self.paths(folder) if path.endswith(".tmp"))

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            self._system.delete_dir(f"{self._root}/{folder}")

    def _list(self, folder: str, recursive: bool) -> list[fs.FileInfo]:
        selector = fs.FileSelector(f"{self._root}/{folder}", True, recursive)
        return self._system.get_file_info(selector)
