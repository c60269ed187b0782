"""Files that must be unpacked, or fetched, before they can be read."""

import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..errors import FootfallError
from ..storage import entry_at, is_on_s3, open_file
from .batches import open_stream
from .files import ARCHIVE_SUFFIXES, TAR_SUFFIXES, InputFile
from .listing import list_sources

_SHAPEFILE_SUFFIXES = (".shx", ".dbf", ".cpg")


@contextmanager
def _opened(archive: InputFile) -> Iterator[zipfile.ZipFile]:
    try:
        with open_file(archive.path) as stream, zipfile.ZipFile(stream) as members:
            yield members
    except zipfile.BadZipFile as error:
        raise FootfallError(f"it is damaged, or cut short ({error})") from None
    except RuntimeError:
        raise FootfallError("it has a password, or an unusual compression") from None


def member_names(archive: InputFile) -> list[str]:
    with _opened(archive) as members:
        return members.namelist()


def _unpack(archive: InputFile, folder: str) -> None:
    if archive.suffix in TAR_SUFFIXES:
        with on_local_disk(archive) as path, tarfile.open(path) as tar:
            for member in filter(tarfile.TarInfo.isfile, tar):
                steps = (step for step in member.name.split("/") if step not in ("", ".."))
                member.name = "/".join(steps)
                tar.extract(member, folder, set_attrs=False)
    else:
        with _opened(archive) as members:
            members.extractall(folder)


@contextmanager
def unpacked(archive: InputFile) -> Iterator[list[InputFile]]:
    """The tables in an archive, found as they would be in a folder."""
    with tempfile.TemporaryDirectory(prefix="footfall-") as folder:
        _unpack(archive, folder)
        files: list[InputFile] = []
        for source in list_sources(folder):
            name = Path(source.path).relative_to(folder)
            if source.why_unread or any(f.suffix in ARCHIVE_SUFFIXES for f in source.files):
                why = source.why_unread or "an archive within an archive must be unpacked first"
                raise FootfallError(f"it holds {name}, and {why}")
            files += source.files
        if not files:
            raise FootfallError("it holds no table")
        yield [replace(file, partition={**archive.partition, **file.partition}) for file in files]


@contextmanager
def on_local_disk(file: InputFile) -> Iterator[Path]:
    """Uncompressed, for readers that move about in a file or open it by themselves."""
    if not (file.compression or is_on_s3(file.path)):
        yield Path(file.path)
        return
    with tempfile.TemporaryDirectory(prefix="footfall-") as folder:
        copy = Path(folder, f"copy{file.suffix}")
        with open_stream(file) as stream, copy.open("wb") as target:
            shutil.copyfileobj(stream, target)
        for suffix in _SHAPEFILE_SUFFIXES if file.suffix == ".shp" else ():
            if entry_at(companion := file.path[: -len(".shp")] + suffix):
                with open_file(companion) as stream:
                    stream.download(copy.with_suffix(suffix))
        yield copy
