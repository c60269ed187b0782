"""Files that training stages hand to each other through the lake."""

from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from .lake import Lake, partition_path
from .run import Run


@dataclass(frozen=True)
class WorkFiles:
    """Files by name, each a part of one partition."""

    lake: Lake
    table: str
    day: date

    @classmethod
    def of(cls, run: Run) -> "WorkFiles":
        return cls(run.lake, run.work_table("files"), run.day)

    def __getitem__(self, name: str) -> bytes:
        return self.lake.read(self.table, self.day, name)["content"][0].as_py()

    def __setitem__(self, name: str, content: bytes) -> None:
        rows = pa.table({"content": pa.array([content], pa.large_binary())})
        self.lake.publish(self.table, self.day, rows, part=name)

    def __delitem__(self, name: str) -> None:
        self.lake.delete([partition_path(self.table, self.day, name)])
