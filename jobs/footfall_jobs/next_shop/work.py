"""What the next-shop stages hand to each other through the lake."""

import pyarrow as pa

from footfall.next_shop import storage
from footfall.next_shop.sequences import Sequences

from ..run import Run


def read_sequences(run: Run) -> Sequences:
    return Sequences(run.lake.read(run.work_table("sequences"), run.day))


def publish_arrays(run: Run, name: str, value: object) -> None:
    content = pa.array([storage.to_bytes(value)], pa.large_binary())
    run.lake.publish(run.work_table(name), run.day, pa.table({"safetensors": content}))


def read_arrays(run: Run, name: str, kind: type[storage.Stored]) -> storage.Stored:
    content = run.lake.read(run.work_table(name), run.day)["safetensors"][0].as_py()
    return storage.from_bytes(kind, content)
