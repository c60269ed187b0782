"""Spreadsheets, which calamine reads a sheet at a time."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, SheetTypeEnum, load_workbook

from ..errors import FootfallError
from .batches import RawBatch, with_floor_in_name
from .frames import spell_cell
from .header import MAX_TITLE_ROWS, Header, find_header, is_headerless, require_one_complete
from .kinds import LABELS, Kind
from .settings import ReadingSettings


def read_sheets(path: Path, kind: Kind, settings: ReadingSettings) -> Iterator[RawBatch]:
    """Every sheet that has our columns, and those in which its rows go on without a header."""
    headers: list[Header] = []
    header, last_row = None, list[Any]()
    for name, rows in _sheets(path):
        top = [list(map(spell_cell, row)) for row in rows[:MAX_TITLE_ROWS]]
        index, found = find_header(top, kind, settings)
        headers.append(found)
        if not found.missing:
            header, rows = found, rows[index + (not is_headerless(kind, settings)) :]
        elif header is None:
            continue
        else:
            is_alike = [_is_alike(row, last_row, header, kind) for row in rows[:MAX_TITLE_ROWS]]
            if not any(is_alike):
                continue
            if not next(alike for alike, row in zip(is_alike, rows, strict=False) if any(row)):
                raise FootfallError(
                    f"the sheet '{name}' has rows like the one before it, under another header. "
                    "Give both the same header, or remove that sheet"
                )
        columns = {
            column: _as_text([row[at] if at < len(row) else "" for row in rows], column, kind)
            for column, at in header.positions.items()
        }
        # The very last row may be one of totals.
        last_row = next((row for row in rows[-2::-1] + rows[-1:] if any(row)), last_row)
        yield RawBatch(with_floor_in_name(pa.table(columns), name, kind))
    require_one_complete(headers or [find_header([], kind, settings)[1]], kind)


def _sheets(path: Path) -> Iterator[tuple[str, list[list[Any]]]]:
    has_merges = path.suffix.lower() != ".ods"  # calamine can't tell those of OpenDocument
    try:
        with load_workbook(path) as book:
            for sheet in book.sheets_metadata:
                if sheet.typ == SheetTypeEnum.WorkSheet:
                    cells = book.get_sheet_by_name(sheet.name, load_merged_cells=has_merges)
                    rows: list[list[Any]] = cells.to_python(skip_empty_area=False)
                    # Cells merged down a column, as a floor's may be, hold for each of their rows.
                    for (top, left), (bottom, _) in cells.merged_cell_ranges if has_merges else ():
                        for row in rows[top + 1 : bottom + 1]:
                            row[left : left + 1] = rows[top][left : left + 1]
                    yield sheet.name, rows
    except CalamineError as error:
        raise FootfallError(f"it is damaged, cut short or has a password ({error})") from None


def _is_alike(row: list[Any], other: list[Any], header: Header, kind: Kind) -> bool:
    """Whether two rows have the same sort of value in each required column."""
    positions = {name: at for name, at in header.positions.items() if name in kind.required}
    if kind.table == "shops":
        # Any note would pass for an id, so it must be built as the other's is, in as wide a row.
        at = positions["shop_id"]
        return len(row) == len(other) > at and _pattern(row[at]) == _pattern(other[at])
    return len(row) > max(positions.values()) and all(
        row[at] != "" if kind.columns[name] in LABELS else "0" in _pattern(row[at])
        for name, at in positions.items()
    )


def _pattern(cell: object) -> str:
    """`a-0` for `Shop-101`."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", spell_cell(cell)))


def _as_text(cells: list[Any], column: str, kind: Kind) -> pa.Array:
    if kind.columns.get(column) == "number":
        # Written so, 1.234 is safe from the rules for decimal commas.
        cells = [f"{cell:.16E}" if isinstance(cell, float) else cell for cell in cells]
    return pa.array(map(spell_cell, cells), pa.string())
