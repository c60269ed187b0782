"""Which files an input setting means, and which of them belong together."""

import fnmatch
import glob
import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ..errors import FootfallError, TransientError
from ..storage import Entry, FolderTree, Location, entry_at, is_on_s3
from .files import UNREAD_DATA_SUFFIXES, InputFile, Source, is_hidden, may_be_data

log = logging.getLogger(__name__)

_UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
_SPARK_PART = re.compile(rf"part-\d+-{_UUID}")
# Other writers' parts have plainer names, so they count as parts only beside a `_SUCCESS`.
_ANY_PART = re.compile(rf"part[-_.]|.*{_UUID}")
_SPARK_STAGING = ("_temporary", ".spark-staging")
_DELTA_SUFFIXES = (".parquet", ".bin")
_PARTITION = re.compile(r"([^/=]+)=([^/]*)/")
_ALL_DATA = "/"
"""As the last step of a glob: every table in a folder and below. No name can be this."""


def list_sources(
    pattern: Location, was_marked: Callable[[str], bool] = lambda _folder: False
) -> list[Source]:
    """The file itself, the data anywhere under a folder, or what a glob matches, by path.

    A folder that `was_marked` with `_SUCCESS` before is unfinished while it isn't.
    """
    text = str(pattern) if is_on_s3(pattern) else str(Path(pattern).absolute())
    try:
        entry = entry_at(text)
        if entry and not entry.is_folder:
            return [Source(text, (InputFile(text, entry, _partition_of(text)),))]
        steps = text.split("/")
        depth = next((at for at, step in enumerate(steps) if glob.has_magic(step)), len(steps))
        if entry:
            depth = len(steps)
        root = "/".join(steps[:depth]) or "/"
        if not (entry or (depth < len(steps) and entry_at(root))):
            return []
        walk = _Walk(FolderTree(root), (*steps[depth:], _ALL_DATA), was_marked)
        walk.visit(root, {0}, None, ())
    except OSError as error:
        kind = TransientError if is_on_s3(text) else FootfallError
        raise kind(f"{pattern} can't be listed ({error}).") from None
    return sorted(walk.sources(), key=lambda source: source.path)


def require_files(pattern: Location) -> list[InputFile]:
    """Those that can be read. The others are refused, or named in the log."""
    files: list[InputFile] = []
    for source in list_sources(pattern):
        if source.is_refused:
            raise unread_error(source)
        if source.why_unread:
            log.warning("%s", unread_error(source))
        else:
            files += source.files
    if not files:
        raise no_files_error(pattern)
    return files


def unread_error(source: Source) -> FootfallError:
    return FootfallError(f"{source.path} isn't read: {source.why_unread}.")


def no_files_error(pattern: Location) -> FootfallError:
    return FootfallError(f"There is no CSV or Parquet file at {pattern}, nor any other table.")


def is_part_name(name: str) -> bool:
    return bool(_ANY_PART.match(name))


def write_id(source: Source, file: InputFile) -> str:
    """What the parts that were written together have in common. A Delta table is one whole."""
    if source.kind != "spark":
        return ""
    found = re.search(_UUID, file.name)
    return found[0] if found else re.sub(r"^part[-_.]?\d*", "", file.name).partition(".")[0]


class _Output(NamedTuple):
    """A folder that a job has marked as done, or is still writing."""

    folder: str
    is_unfinished: bool


@dataclass
class _Walk:
    tree: FolderTree
    steps: tuple[str, ...]
    """The glob below the tree's root, a folder at a time."""
    was_marked: Callable[[str], bool]
    whole: list[Source] = field(default_factory=list)
    parts: dict[tuple[str, bool], list[InputFile]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """By their source's folder, and whether it is unfinished."""
    marked: set[str] = field(default_factory=set)

    def visit(
        self, folder: str, at: set[int], output: _Output | None, above: tuple[str, ...]
    ) -> None:
        """`at` are the steps that its names may match. `output` is the nearest one around it."""
        real = folder if is_on_s3(folder) else os.path.realpath(folder)
        if real in above:
            return
        entries, at = self.tree.entries(folder), self._with_skipped_steps(at)
        names = {entry.name for entry in entries}
        if "_delta_log" in names:
            self._take_delta_table(folder, at)
            # Its folders, and its Parquet and deletion files, are the log's to account for.
            entries = [e for e in entries if not (e.is_folder or e.name.endswith(_DELTA_SUFFIXES))]
        elif "_SUCCESS" in names:
            output = _Output(folder, is_unfinished=False)
            self.marked.add(folder)
        elif self.was_marked(folder) or any(name.startswith(_SPARK_STAGING) for name in names):
            output = _Output(folder, is_unfinished=True)
        partition = _partition_of(f"{folder}/")
        for entry in entries:
            path = f"{folder.rstrip('/')}/{entry.name}"
            if not (reached := self._after(entry, at)):
                continue
            if entry.is_folder:
                self.visit(path, reached, output, (*above, real))
            elif self._is_named_by_glob(entry.name, at):
                self._take(InputFile(path, entry, partition), folder, output, is_readable=True)
            elif len(self.steps) - 1 in at and may_be_data(entry.name):
                file = InputFile(path, entry, partition)
                self._take(file, folder, output, file.is_readable)

    def sources(self) -> Iterator[Source]:
        yield from self.whole
        for (folder, is_unfinished), files in self.parts.items():
            why = "it has no _SUCCESS, so it is unfinished" if is_unfinished else ""
            yield Source(folder, tuple(files), "spark", folder in self.marked, why)

    def _with_skipped_steps(self, at: set[int]) -> set[int]:
        """`**` may stand for no folder at all."""
        for step, text in enumerate(self.steps):
            if step in at and text == "**":
                at = at | {step + 1}
        return at

    def _after(self, entry: Entry, at: set[int]) -> set[int]:
        reached = set()
        for step in at:
            text = self.steps[step]
            if entry.name == text:
                reached.add(step + 1)
            elif is_hidden(entry.name):
                continue
            elif text in ("**", _ALL_DATA):
                reached.add(step)
            elif fnmatch.fnmatchcase(entry.name, text):
                reached.add(step + 1)
        return reached

    def _is_named_by_glob(self, name: str, at: set[int]) -> bool:
        """Such a file is read whatever its suffix."""
        last = len(self.steps) - 2
        return (
            last in at and self.steps[last] != "**" and fnmatch.fnmatchcase(name, self.steps[last])
        )

    def _take(
        self, file: InputFile, folder: str, output: _Output | None, is_readable: bool
    ) -> None:
        if not is_readable:
            why = "footfall doesn't read this format. Convert it to CSV or Parquet"
            is_data = file.suffix in UNREAD_DATA_SUFFIXES
            self.whole.append(Source(file.path, (file,), why_unread=why, is_refused=is_data))
        elif not (_SPARK_PART.match(file.name) or (output and is_part_name(file.name))):
            self.whole.append(Source(file.path, (file,)))
        elif output and output.is_unfinished:
            self.parts[output].append(file)
        # Spark writes an empty part for an empty partition.
        elif file.entry.size:
            self.parts[_table_folder(output.folder if output else folder), False].append(file)

    def _take_delta_table(self, folder: str, at: set[int]) -> None:
        """Its log says which files count. A glob for other files, such as `*.csv`, passes it by."""
        from .delta_tables import delta_source

        source = delta_source(folder)
        names = [file.name for file in source.files] or ["part-0.parquet"]
        if len(self.steps) - 1 in at or any(fnmatch.filter(names, self.steps[-2])):
            self.whole.append(source)


def _table_folder(folder: str) -> str:
    """The folder above any partitions."""
    return re.sub(r"(/[^/=]+=[^/]*)+$", "", folder)


def _partition_of(path: str) -> dict[str, str | None]:
    return {
        unquote(column): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for column, value in _PARTITION.findall(path)
    }
