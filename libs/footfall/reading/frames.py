"""Queries in memory, whose cells may be any Python object."""

import json
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import FootfallError
from .batches import RawBatch
from .header import Header, match_header
from .kinds import Kind
from .nested import FieldPath, name_of, paths_in_schema, select_fields
from .settings import ReadingSettings

_PLAIN_OBJECTS = ("string", "bytes", "empty")


class Frame:
    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
        self._nested: dict[str, pa.Array] = {}
        for name, column in self._frame.loc[:, self._frame.dtypes.eq(object)].items():
            first = next((cell for cell in column if cell is not None), None)
            if isinstance(first, dict | list) or (isinstance(first, np.ndarray) and first.ndim):
                with suppress(pa.ArrowException, OverflowError, UnicodeError):
                    self._nested[name] = pa.array(column, from_pandas=True)
        types = [(name, self._type_of(name)) for name in self._frame.columns]
        self._paths: list[FieldPath] = paths_in_schema(pa.schema(types))

    def _type_of(self, name: str) -> pa.DataType:
        return self._nested[name].type if name in self._nested else pa.null()

    def header(self, kind: Kind, settings: ReadingSettings) -> Header:
        return match_header(list(map(name_of, self._paths)), replace(kind, is_query=True), settings)

    def batch(self, kind: Kind, settings: ReadingSettings) -> RawBatch:
        header = self.header(kind, settings)
        header.require_complete(kind)
        paths = {name: self._paths[at] for name, at in header.positions.items()}
        columns = {
            str(top): self._nested[str(top)] if inner else _to_arrow(self._frame[top])
            for top, *inner in paths.values()
        }
        return RawBatch(select_fields(pa.table(columns), paths, kind.required))


def _to_arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    # Arrow would give every value in a column of objects the first one's zone.
    is_plain = column.dtype != object or pd.api.types.infer_dtype(column) in _PLAIN_OBJECTS
    try:
        if is_plain:
            return pa.array(column, from_pandas=True)
        return pa.array(column.map(spell_cell, na_action="ignore"), pa.string(), from_pandas=True)
    except UnicodeError:
        raise FootfallError(f"{column.name} holds text that isn't valid Unicode") from None


def spell_cell(cell: object) -> str:
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, float) and cell.is_integer():
        # Spreadsheets keep 15 digits, and E-notation tells the reader of ids so.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.16E}"
    if isinstance(cell, dict | list):
        return json.dumps(cell, default=lambda each: np.asarray(each).tolist())
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
