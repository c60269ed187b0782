"""Fields within objects and lists, which go by names such as `data.observations.x`."""

from collections.abc import Collection, Iterator, Mapping
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import FootfallError
from .values import is_list

type FieldPath = tuple[str | None, ...]
"""The members that lead to a field. None stands for each item of a list."""


def paths_in(shape: Any, above: FieldPath = ()) -> Iterator[FieldPath]:
    """`shape` has a dict for each object, and a list of one item for each list."""
    if isinstance(shape, list):
        yield from paths_in(shape[0], (*above, None))
    elif isinstance(shape, dict):
        for member, inner in shape.items():
            yield (*above, member)
            yield from paths_in(inner, (*above, member))


def paths_in_schema(schema: pa.Schema) -> list[FieldPath]:
    """The columns come first, so that their positions hold."""
    inner = (path for field in schema for path in paths_in(_shape_of(field.type), (field.name,)))
    return [*((name,) for name in schema.names), *inner]


def _shape_of(data_type: pa.DataType) -> Any:
    if pa.types.is_struct(data_type):
        return {field.name: _shape_of(field.type) for field in data_type}
    return [_shape_of(data_type.value_type)] if is_list(data_type) else None


def name_of(path: FieldPath) -> str:
    return ".".join(step for step in path if step is not None)


def select_fields(
    table: pa.Table, paths: Mapping[str, FieldPath], required: Collection[str]
) -> pa.Table:
    """A column for each of `paths`, and a row for each item of the lists that they lead through."""
    columns = {name: table[path[0]] for name, path in paths.items()}
    for depth in range(1, max(map(len, paths.values()), default=0)):
        steps = {name: path[depth] for name, path in paths.items() if depth < len(path)}
        listed = [name for name, step in steps.items() if step is None]
        if listed:
            _require_one_branch(paths, listed[0], depth)
            columns = _a_row_for_each_item(columns, listed, set(listed).isdisjoint(required))
        columns |= {
            name: pc.struct_field(columns[name], [columns[name].type.get_field_index(step)])
            for name, step in steps.items()
            if step is not None
        }
    # A feed also has records of other kinds, such as heartbeats, which have none of our fields.
    present = [columns[name].is_valid() for name in required if len(paths.get(name, ())) > 1]
    return pa.table(columns).filter(reduce(pc.or_, present)) if present else pa.table(columns)


def _require_one_branch(paths: Mapping[str, FieldPath], listed: str, depth: int) -> None:
    for name, path in paths.items():
        if None in path[depth:] and path[:depth] != paths[listed][:depth]:
            raise FootfallError(f"{name} and {listed} are in different lists, so no row has both")


def _a_row_for_each_item(
    columns: dict[str, pa.ChunkedArray], listed: list[str], keep_empty: bool
) -> dict[str, pa.ChunkedArray]:
    items = columns[listed[0]]
    if keep_empty:
        has_items = pc.greater(pc.list_value_length(items).fill_null(0), 0)
        items = pc.if_else(has_items, items, pa.scalar([None], items.type))
    rows, flat = pc.list_parent_indices(items), pc.list_flatten(items)
    return {name: flat if name in listed else column.take(rows) for name, column in columns.items()}
