"""A site's datasets, at `<root>/<name>/date=YYYY-MM-DD/`.

A table's manifest is in its file's footer. One rename, or one PUT, therefore publishes rows and
manifest together, and a reader that knows nothing of footfall never sees half of either.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from footfall.errors import FootfallError
from footfall.formats import check_format
from footfall.settings import Settings

from .blobs import BlobFiles
from .datasets import WHOLE, Blob, Dataset, Table
from .digests import digest_table
from .files import Files

_MANIFEST_KEY = b"footfall.manifest"
_MANIFEST_FILE_NAME = "_manifest.json"


class Partition(NamedTuple):
    rows: pa.Table
    counts: Mapping[str, int] | None = None
    """What became of the input, rule by rule."""
    details: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Manifest:
    format_version: int
    fingerprint: str
    """Of the inputs and settings that the day was made from."""
    digest: str
    """Of a table's rows. A blob is known by its fingerprint."""
    rows: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Lake:
    files: Files

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(Files(f"{(settings.lake or '').rstrip('/')}/{settings.site}"))

    def publish(
        self, table: Table, day: date, partition: Partition, fingerprint: str, part: str = ""
    ) -> None:
        """Replaces a partition, whole or not at all. `part` must be safe as a file name."""
        rows, counts, details = partition
        if rows.schema != table.schema:
            raise TypeError(f"{table.name} is declared as\n{table.schema}\nnot as\n{rows.schema}")
        manifest = Manifest(
            table.format_version,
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
        self.files.write(partition_path(table, day, part), sink.getvalue())

    def read(self, table: Table, day: date) -> pa.Table:
        with self.files.open(partition_path(table, day)) as file:
            return pq.ParquetFile(file).read(use_threads=False).cast(table.schema)

    def blob(self, blob: Blob, day: date) -> BlobFiles:
        return BlobFiles(self.files, day_folder(blob, day))

    def seal(
        self, blob: Blob, day: date, fingerprint: str = "", details: Mapping[str, Any] | None = None
    ) -> None:
        """A blob's files count from here on."""
        manifest = Manifest(
            blob.format_version, fingerprint, fingerprint, details={**(details or {})}
        )
        self.files.write(_manifest_path(blob, day), json.dumps(asdict(manifest)).encode())

    def manifest(self, dataset: Dataset, day: date) -> Manifest | None:
        path = _manifest_path(dataset, day)
        try:
            with self.files.open(path) as file:
                if isinstance(dataset, Table):
                    fields = json.loads((pq.read_metadata(file).metadata or {})[_MANIFEST_KEY])
                else:
                    fields = json.loads(file.read())
        except FileNotFoundError:
            return None
        except ValueError, KeyError:
            raise FootfallError(
                f"{self.files.uri}/{path} is damaged, or wasn't written by footfall. "
                "Delete it, and the next run makes it again."
            ) from None
        check_format(fields["format_version"], f"{self.files.uri}/{path}")
        return Manifest(**fields)

    def days(self, dataset: Dataset) -> list[date]:
        names = self.files.names(dataset.name)
        return sorted(date.fromisoformat(name[5:]) for name in names if name.startswith("date="))

    def drop(self, dataset: Dataset, day: date) -> None:
        # The manifest goes first, so that half a blob is never taken for a whole one.
        self.files.delete([_manifest_path(dataset, day)])
        is_shared = isinstance(dataset, Table) and dataset.part != WHOLE
        if not (is_shared and self.files.names(day_folder(dataset, day))):
            self.files.delete_folder(day_folder(dataset, day))


def day_folder(dataset: Dataset, day: date) -> str:
    return f"{dataset.name}/date={day}"


def partition_path(table: Table, day: date, part: str = "") -> str:
    return f"{day_folder(table, day)}/{part or table.part}.parquet"


def _manifest_path(dataset: Dataset, day: date) -> str:
    if isinstance(dataset, Table):
        return partition_path(dataset, day)
    return f"{day_folder(dataset, day)}/{_MANIFEST_FILE_NAME}"
