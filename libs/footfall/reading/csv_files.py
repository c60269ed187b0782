"""Delimited text, plain or compressed, in batches of bounded size."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.csv as arrow_csv

from ..errors import FootfallError
from ..storage import open_file
from .batches import RawBatch, Slice, open_stream
from .files import InputFile
from .header import MAX_TITLE_ROWS, Header, find_header, fit_of, is_headerless
from .kinds import Kind
from .settings import ReadingSettings

MAX_LINE_BYTES = 4 << 20
SLICE_BYTES = 256 << 20
_BATCH_BYTES = 64 << 20
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    lines_above_data: int
    field_count: int
    header: Header


def slice_csv(file: InputFile, kind: Kind, settings: ReadingSettings) -> list[Slice]:
    size = file.entry.size
    # Only in points is every line break sure to end a row.
    is_divisible = kind.table == "points" and _has_plain_line_breaks(settings.encoding)
    if size <= SLICE_BYTES or file.compression or not is_divisible:
        return [Slice(file)]
    starts = [0]
    with open_file(file.path) as stream:
        for offset in range(SLICE_BYTES, size - MAX_LINE_BYTES, SLICE_BYTES):
            if line_bytes := stream.read_at(MAX_LINE_BYTES, offset).find(b"\n") + 1:
                starts.append(offset + line_bytes)
    return [Slice(file, start, stop) for start, stop in itertools.pairwise([*starts, size])]


def read_csv(part: Slice, kind: Kind, settings: ReadingSettings) -> Iterator[RawBatch]:
    try:
        if layout := _find_layout(part.file, kind, settings):
            yield from _read_rows(part, layout, settings.encoding, kind.table != "points")
    except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        # Arrow's own message may quote a row, and so a visitor's id.
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise _wrong_encoding(settings) from None
        raise FootfallError(
            f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MB, or a quote isn't closed"
        ) from None


def _find_layout(file: InputFile, kind: Kind, settings: ReadingSettings) -> _Layout | None:
    """The delimiter and the line that show the most of our columns; None if there are no rows."""
    with io.TextIOWrapper(open_stream(file), settings.encoding) as text:
        lines = [text.readline(MAX_LINE_BYTES) for _ in range(MAX_TITLE_ROWS + 1)]
    lines[0] = lines[0].removeprefix("\ufeff")
    if not lines[0]:
        raise FootfallError("the file is empty, like an upload that hasn't begun. Remove it")
    if any("\0" in line for line in lines):
        raise _wrong_encoding(settings)
    if re.match(r'\s*(\[\s*)?\{\s*"', "".join(lines[:3])):
        raise FootfallError("it holds JSON, so its name must end in .json or .jsonl")
    if lines[0].startswith("<?xml"):
        raise FootfallError(
            "XML is a format that isn't read. Convert it to CSV, or a map to GeoJSON"
        )
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES - 1))
    layouts = []
    for delimiter in _DELIMITERS:
        rows = [next(csv.reader([line], delimiter=delimiter), []) for line in lines]
        index, header = find_header(rows, kind, settings)
        first = index if is_headerless(kind, settings) else index + 1
        data = [row for row in rows[first:] if "".join(row).strip()]
        # Some exports end every row but the header with a delimiter, and some only the header.
        widths = {len(row) for row in data}
        width = len(rows[index])
        if widths == {width + 1} and not any(row[-1] for row in data):
            width += 1
        elif widths == {width - 1} and not rows[index][-1]:
            width -= 1
        layouts.append(_Layout(delimiter, first, width, header))
        if header.is_beyond_doubt:
            break
    layout = max(layouts, key=lambda layout: fit_of(layout.header))
    layout.header.require_complete(kind)
    return layout if any(lines[layout.lines_above_data :]) else None


def _read_rows(
    part: Slice, layout: _Layout, encoding: str, allow_line_breaks: bool
) -> Iterator[RawBatch]:
    malformed: list[str] = []

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(f" \t\r\x1a{layout.delimiter}"):
            malformed.append(row.text)
        return "skip"

    wanted = [str(position) for position in layout.header.positions.values()]
    reader = arrow_csv.open_csv(
        open_stream(part.file)
        if part.stop is None
        else open_file(part.file.path).get_stream(part.start, part.stop - part.start),
        arrow_csv.ReadOptions(
            use_threads=False,
            block_size=MAX_LINE_BYTES,
            skip_rows=0 if part.start else layout.lines_above_data,
            column_names=[str(position) for position in range(layout.field_count)],
            encoding=encoding,
        ),
        arrow_csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=allow_line_breaks,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(wanted, pa.string()),
            include_columns=list(dict.fromkeys(wanted)),
        ),
    )
    is_finished = False
    while not is_finished:
        blocks = list(itertools.islice(reader, _BATCH_BYTES // MAX_LINE_BYTES))
        is_finished = len(blocks) < _BATCH_BYTES // MAX_LINE_BYTES
        table = pa.Table.from_batches(blocks, reader.schema).select(wanted)
        # The reader's own thread may be adding more.
        lines = malformed[:]
        del malformed[: len(lines)]
        yield RawBatch(table.rename_columns(list(layout.header.positions)), lines, layout.delimiter)


def _has_plain_line_breaks(encoding: str) -> bool:
    return "\n".encode(encoding) == b"\n"


def _wrong_encoding(settings: ReadingSettings) -> FootfallError:
    return FootfallError(
        f'it is not {settings.encoding} text. Set input.encoding, for example to "gbk" or "utf-16"'
    )
