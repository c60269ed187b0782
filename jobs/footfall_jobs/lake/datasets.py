"""Declarations of what the lake holds. Everything is stored by business day."""

from dataclasses import dataclass, field
from enum import Enum, auto

import pyarrow as pa

from footfall.formats import FORMAT_VERSION

WHOLE = "part-0"


class Retention(Enum):
    """How `retention.keep_days` applies."""

    DATA = auto()
    """An old day stays while the training window needs it."""
    TRAINING = auto()
    """The results of an old training are never needed again."""
    PROFILE = auto()
    """What is known of an expired day stays while later days are compared with it."""


@dataclass(frozen=True)
class Dataset:
    name: str
    """Its folder under the site's lake. A name that starts with `_` is private to footfall."""
    retention: Retention = field(default=Retention.DATA, kw_only=True)
    format_version: int = field(default=FORMAT_VERSION, kw_only=True)

    @property
    def is_public(self) -> bool:
        return not self.name.startswith("_")

    @property
    def holds_visitors(self) -> bool:
        """Whether erasure and audit have to look in it."""
        raise NotImplementedError


@dataclass(frozen=True)
class Table(Dataset):
    """Rows, as a Parquet file for each day."""

    schema: pa.Schema = field(compare=False)
    visitor_columns: tuple[str, ...] = ()
    """Those that hold a visitor's id, whole or as a part of their text."""
    part: str = field(default=WHOLE, kw_only=True)
    """The name of its file. In a table that both pipelines write, each has its own."""
    order: tuple[str, ...] = field(default=(), kw_only=True)
    """The columns that `in_order` sorts by first."""

    @property
    def holds_visitors(self) -> bool:
        return bool(self.visitor_columns)

    def in_order(self, rows: pa.Table) -> pa.Table:
        """Sorted by every column if there is an order, so that the input's leaves no trace."""
        names = dict.fromkeys([*self.order, *rows.column_names])
        return rows.sort_by([(name, "ascending") for name in names]) if self.order else rows


@dataclass(frozen=True)
class IngestedTable(Table):
    """The rows of a site's own files, as the pieces that a ledger lists."""

    @property
    def input(self) -> str:
        """Its name under `[input]`."""
        return self.name.removeprefix("_ingest/")


@dataclass(frozen=True)
class Blob(Dataset):
    """What isn't rows: any number of files for each day, and a manifest that is written last."""

    is_personal: bool = field(default=False, kw_only=True)
    """Whether its files hold single visitors' rows, routes or histories."""

    @property
    def holds_visitors(self) -> bool:
        return self.is_personal


def work_name(pipeline: str, name: str) -> str:
    """The name of a dataset that only one pipeline's stages read."""
    return f"_work/{pipeline}/{name}"
