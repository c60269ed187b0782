"""A sample of an input for `footfall check`: all the rows of some visitors, from a few files."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from footfall.buckets import BUCKET_COUNT, buckets_of
from footfall.clock import microseconds
from footfall.errors import FootfallError
from footfall.reading.batches import Slice
from footfall.reading.conform import check_reject_share, describe_rejects
from footfall.reading.files import InputFile
from footfall.reading.kinds import SOURCES
from footfall.reading.reader import naming, read_slice

from ..engine.console import console, counted
from ..engine.state import PipelineState
from ..lake.privacy.paths import path_masker
from ..pipelines.common.inputs import CLOCK, nobody_is_excluded
from ..pipelines.common.privacy import excluded_visitors

_MOST_ROWS_READ, _MOST_ROWS_KEPT = 12_000_000, 1_000_000
_ENOUGH_ROWS, _MOST_FILES = 200_000, 500


def read_sample(state: PipelineState, files: list[InputFile]) -> pa.Table:
    """The first and last file, which are described, and others while the sample is small."""
    parts, visitors = [], list[pa.Array]()
    for file in [files[0], *files[1:][-1:]]:
        rows, rejected = _read_file(state, file, visitors)
        parts.append(rows)
        _describe(state, file, rows, rejected)
    row_count = sum(map(len, parts))
    for file in reversed(files[1:-1][-_MOST_FILES:]):
        if row_count >= _ENOUGH_ROWS:
            break
        parts.append(_read_file(state, file, visitors)[0])
        row_count += len(parts[-1])
    if len(parts) > 2:
        console.print(f"  and {counted(len(parts) - 2, 'more file')}")
    sample, excluded = pa.concat_tables(parts), excluded_visitors(state)
    if count := int(excluded.among(pa.chunked_array(visitors, pa.string()).unique()).sum()):
        console.print(f"  input.excluded_users matches {counted(count, 'visitor')}")
    elif excluded:
        console.print(f"  {nobody_is_excluded('in these files')}", style="yellow")
    return sample.filter(~excluded.among(sample["user_id"]))


def _read_file(
    state: PipelineState, file: InputFile, visitors: list[pa.Array]
) -> tuple[pa.Table, Counter[str]]:
    """Adds the ids of all its visitors to `visitors`, sampled or not."""
    kind, reading = SOURCES[state.pipeline.source.input], state.settings.input.reading
    parts: list[pa.Table] = []
    row_count, bucket_count, rejected = 0, BUCKET_COUNT, Counter[str]()
    for read in read_slice(Slice(file), kind, reading, state.load(CLOCK)):
        row_count, rejected = row_count + len(read.rows), rejected + read.reject_counts
        visitors.append(read.rows["user_id"].unique())
        parts += _in_first_buckets([read.rows], bucket_count)
        while bucket_count > 1 and sum(map(len, parts)) > _MOST_ROWS_KEPT:
            fewer = list(_in_first_buckets(parts, bucket_count // 2))
            # A file of one visitor has nobody else to keep.
            if not any(map(len, fewer)):
                break
            parts, bucket_count = fewer, bucket_count // 2
        if row_count + rejected.total() >= _MOST_ROWS_READ or rejected.total() > _ENOUGH_ROWS:
            break
    if not parts:
        raise FootfallError(f"{file.path}: it has no rows.")
    with naming(file.path):
        check_reject_share(row_count, rejected, reading)
    return pa.concat_tables(parts), rejected


def _in_first_buckets(parts: list[pa.Table], count: int) -> Iterator[pa.Table]:
    for rows in parts:
        is_whole = count == BUCKET_COUNT or not len(rows)
        yield (
            rows if is_whole else rows.filter(buckets_of(rows["user_id"].combine_chunks()) < count)
        )


def _describe(
    state: PipelineState, file: InputFile, rows: pa.Table, rejected: Counter[str]
) -> None:
    table = state.pipeline.source.input
    times = rows[SOURCES[table].time_column]
    local = pa.array(state.load(CLOCK).local_us(microseconds(times)), pa.timestamp("us"))
    first, last = (str(end)[:16] for end in pc.min_max(local).as_py().values())
    name = Path(path_masker(state.settings, table)(file.path)).name
    console.print(f"  {name}: {rows.num_rows:,} rows sampled, {first} to {last} local time")
    if rejected:
        console.print(f"    set aside: {describe_rejects(rejected)}")
