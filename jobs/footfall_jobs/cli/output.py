"""Writing a table for the user."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from footfall.reading.files import PARQUET_SUFFIXES

# What a spreadsheet would run. Ids such as `-7` or `+Zm9v` are left as they are.
_FORMULA = r"^([=@\t\r]|[+-].*[(!|])"


def write_table(table: pa.Table, path: Path) -> None:
    """Parquet or CSV, by the name, and whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{path.name}")
    try:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            pq.write_table(table, draft)
        else:
            columns = [
                pc.replace_substring_regex(column, _FORMULA, r"'\1")
                if column.type == pa.string()
                else column
                for column in table.columns
            ]
            with pa.output_stream(draft) as stream:
                arrow_csv.write_csv(pa.table(columns, table.column_names), stream)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
