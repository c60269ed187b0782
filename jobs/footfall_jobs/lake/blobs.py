"""One day of a blob, as bytes by name."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from .files import Files

_SUFFIX = ".zst"


@dataclass(frozen=True)
class BlobFiles:
    files: Files
    folder: str

    def __getitem__(self, name: str) -> bytes:
        with pa.CompressedInputStream(self.files.open(self._path(name)), "zstd") as stream:
            return stream.read()

    def __setitem__(self, name: str, content: bytes) -> None:
        self.files.write(self._path(name), pa.compress(content, "zstd"))

    def __delitem__(self, name: str) -> None:
        self.files.delete([self._path(name)])

    def upload(self, local: Path) -> None:
        for path in local.rglob("*"):
            if path.is_file():
                self[path.relative_to(local).as_posix()] = path.read_bytes()

    def download(self, local: Path) -> None:
        for name in self.names():
            (local / name).parent.mkdir(parents=True, exist_ok=True)
            (local / name).write_bytes(self[name])

    def names(self) -> list[str]:
        paths = (path for path in self.files.paths(self.folder) if path.endswith(_SUFFIX))
        return [path.removeprefix(f"{self.folder}/").removesuffix(_SUFFIX) for path in paths]

    def _path(self, name: str) -> str:
        return f"{self.folder}/{name}{_SUFFIX}"
