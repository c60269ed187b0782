"""JSON lines: an object to a line, whose members are the columns."""

import io
from collections.abc import Iterator
from contextlib import suppress

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import FootfallError
from .batches import RawBatch, Slice, open_stream
from .header import match_header
from .kinds import Kind
from .settings import ReadingSettings

_BATCH_BYTES = 32 << 20


def read_json_lines(part: Slice, kind: Kind, settings: ReadingSettings) -> Iterator[RawBatch]:
    with (
        io.TextIOWrapper(open_stream(part.file), "utf-8-sig") as text,
        duckdb.connect(config={"threads": 1}) as database,
    ):
        try:
            while lines := text.readlines(_BATCH_BYTES):
                yield _parse(database, lines, kind, settings)
        except UnicodeError:
            raise FootfallError("it is not UTF-8 text, as JSON must be") from None


def _parse(
    database: duckdb.DuckDBPyConnection, texts: list[str], kind: Kind, settings: ReadingSettings
) -> RawBatch:
    """Every value comes as text, so that one of another type doesn't cost the others."""
    lines = pc.utf8_trim_whitespace(pa.array(texts, pa.string()))
    lines = lines.filter(pc.not_equal(lines, ""))
    is_object = _select(database, lines, "starts_with(line, '{') AND json_valid(line)")
    objects, malformed = lines.filter(is_object), lines.filter(pc.invert(is_object)).to_pylist()
    if not len(objects):
        if malformed:
            raise FootfallError("it is not JSON lines, with one object on each line")
        return RawBatch(pa.table({name: pa.nulls(0) for name in kind.required}))
    if not texts[-1].endswith("\n") and texts[-1].strip() and not is_object[-1].as_py():
        raise FootfallError("it ends in the middle of a row, like an unfinished upload")

    names = _select(database, objects, "json_keys(line)").flatten().unique().to_pylist()
    header = match_header(names, kind, settings.by_name)
    header.require_complete(kind)
    pointers = [
        "/" + names[at].replace("~", "~0").replace("/", "~1") for at in header.positions.values()
    ]
    values = _select(database, objects, "json_extract_string(line, ?)", pointers)
    columns = {name: pc.list_element(values, at) for at, name in enumerate(header.positions)}
    for name in columns:
        # JSON's numbers have a decimal point, whatever the site's CSV files have.
        if kind.columns[name] == "number":
            with suppress(pa.ArrowInvalid):
                columns[name] = columns[name].cast(pa.float64())
    return RawBatch(pa.table(columns), malformed)


def _select(
    database: duckdb.DuckDBPyConnection, lines: pa.Array, expression: str, *parameters: object
) -> pa.Array:
    database.register("lines", pa.table({"line": lines}))
    result = database.sql(f"SELECT {expression} FROM lines", params=parameters).to_arrow_table()
    return result.column(0).combine_chunks()
