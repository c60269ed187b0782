"""JSON: an object to a line, a list of objects, or one object that holds such lists."""

import io
import itertools
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import FootfallError
from .batches import RawBatch, open_stream
from .files import InputFile
from .header import match_header
from .kinds import Kind
from .nested import FieldPath, name_of, paths_in, select_fields
from .settings import ReadingSettings

MAX_OBJECT_BYTES = 256 << 20
_BATCH_BYTES = 32 << 20
_BATCH_OBJECTS = 100_000


def read_json(file: InputFile, kind: Kind, settings: ReadingSettings) -> Iterator[RawBatch]:
    paths: dict[str, FieldPath] = {}
    with _connect() as database:
        for texts in _records(file):
            is_object = _select(database, texts, "starts_with(text, '{') AND json_valid(text)")
            objects, malformed = texts.filter(is_object), texts.filter(pc.invert(is_object))
            if len(objects):
                shape = _select(database, objects, "json_group_structure(text::JSON)")[0].as_py()
                paths = _find_fields(json.loads(shape), kind, settings, paths)
            if paths and len(objects):
                columns = _extract(database, objects, paths, kind)
            else:
                columns = pa.table({name: pa.nulls(0) for name in kind.required})
            yield RawBatch(columns, malformed.to_pylist())


def _records(file: InputFile) -> Iterator[pa.Array]:
    """Lines are taken one by one, so that a broken one doesn't cost the others."""
    try:
        with io.TextIOWrapper(open_stream(file), "utf-8-sig") as text:
            lines = text.readlines(_BATCH_BYTES)
            first = next(filter(None, map(str.strip, lines)), "")
            if first.startswith("[") or first.endswith(("[", "{", ",")):
                yield from _records_of_document(itertools.chain(lines, text))
                return
            while lines:
                trimmed = pc.utf8_trim_whitespace(pa.array(lines, pa.string()))
                yield trimmed.filter(pc.not_equal(trimmed, ""))
                lines = text.readlines(_BATCH_BYTES)
    except UnicodeError:
        raise FootfallError("it is not UTF-8 text, as JSON must be") from None


def _records_of_document(lines: Iterable[str]) -> Iterator[pa.Array]:
    # DuckDB reads a path, and takes neither a BOM nor every compression.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as copy, _connect() as database:
        copy.writelines(lines)
        copy.flush()
        query = "FROM read_json_objects(?, format = 'auto', maximum_object_size = ?)"
        try:
            records = database.sql(
                query, params=[copy.name, min(2 * copy.tell(), MAX_OBJECT_BYTES)]
            )
            for batch in records.to_arrow_reader(_BATCH_OBJECTS):
                yield batch.column(0).cast(pa.string())
        except duckdb.Error, OSError:
            # DuckDB's own message may quote a record, and so a visitor's id.
            raise FootfallError(
                "it is not valid JSON, or is cut short, or has an object of over "
                f"{MAX_OBJECT_BYTES >> 20} MB"
            ) from None


def _connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1})


def _find_fields(
    shape: dict[str, Any], kind: Kind, settings: ReadingSettings, earlier: dict[str, FieldPath]
) -> dict[str, FieldPath]:
    """`earlier` are those of the file's last batch. With none, these records hold no row."""
    by_row_number = (isinstance(member, dict) and "0" in member for member in shape.values())
    if {"columns", "data"} <= shape.keys() or (shape and all(by_row_number)):
        raise FootfallError(
            'JSON needs an object for each row, as pandas writes with orient="records"'
        )
    paths = list(paths_in(shape))
    header = match_header(list(map(name_of, paths)), kind, settings.by_name)
    # In a quiet hour a feed's lists are empty, and don't show which fields they would have.
    is_quiet = header.missing and any(
        str(source).startswith(f"{name}.")
        for source in settings.columns.get(kind.table, {}).values()
        for name in _empty_lists(shape)
    )
    if is_quiet:
        return earlier
    if not earlier:
        header.require_complete(kind)
    return earlier | {name: paths[at] for name, at in header.positions.items()}


def _empty_lists(shape: Any, name: str = "") -> Iterator[str]:
    if shape == ["NULL"]:
        yield name
    elif isinstance(shape, list):
        yield from _empty_lists(shape[0], name)
    elif isinstance(shape, dict):
        for member, inner in shape.items():
            yield from _empty_lists(inner, f"{name}.{member}".removeprefix("."))


def _extract(
    database: duckdb.DuckDBPyConnection, objects: pa.Array, paths: dict[str, FieldPath], kind: Kind
) -> pa.Table:
    shape = json.dumps(_shape_of(list(paths.values())))
    records = _select(database, objects, "json_transform(text, ?)", shape)
    rows = select_fields(pa.Table.from_struct_array(records), paths, kind.required)
    for at, name in enumerate(rows.column_names):
        # JSON's numbers have a decimal point, whatever the site's CSV files have.
        if kind.columns.get(name) == "number":
            with suppress(pa.ArrowInvalid):
                rows = rows.set_column(at, name, rows[name].cast(pa.float64()))
    return rows


def _shape_of(paths: Sequence[FieldPath]) -> Any:
    """Every value comes as text, so that one of another type doesn't cost the others."""
    if not any(paths):
        return "VARCHAR"
    steps = {path[0] for path in paths if path}
    inner = {step: _shape_of([path[1:] for path in paths if path[:1] == (step,)]) for step in steps}
    return [inner[None]] if None in inner else inner


def _select(
    database: duckdb.DuckDBPyConnection, texts: pa.Array, expression: str, *parameters: object
) -> pa.Array:
    database.register("records", pa.table({"text": texts}))
    result = database.sql(f"SELECT {expression} FROM records", params=parameters).to_arrow_table()
    return result.column(0).combine_chunks()
