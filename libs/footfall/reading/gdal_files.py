"""Maps and spreadsheets, which GDAL reads whole."""

import json
import warnings
from pathlib import Path

import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from ..errors import FootfallError
from .batches import RawBatch, select_columns
from .files import SHEET_SUFFIXES
from .header import MAX_TITLE_ROWS, find_header, is_headerless, match_header
from .kinds import Kind
from .settings import ReadingSettings


def read_with_gdal(path: Path, kind: Kind, settings: ReadingSettings) -> RawBatch:
    is_sheet = path.suffix.lower() in SHEET_SUFFIXES
    options = {"HEADERS": "DISABLE", "FIELD_TYPES": "STRING"} if is_sheet else {}
    try:
        with warnings.catch_warnings(action="ignore"):
            source = _without_crs(path) if path.suffix.lower().endswith("json") else path
            tables = [
                pyogrio.read_arrow(source, layer, **options)[1]
                for layer in range(len(pyogrio.list_layers(source)))
            ]
    except (DataSourceError, DataLayerError, ValueError) as error:
        raise FootfallError(f"it is damaged or cut short ({error})") from None

    found = []
    for table in tables or [pa.table({})]:
        if is_sheet:
            top = table.slice(0, MAX_TITLE_ROWS).to_pylist()
            index, header = find_header(
                ([c or "" for c in row.values()] for row in top), kind, settings
            )
            found.append((header, table.slice(index + (not is_headerless(kind, settings)))))
        else:
            found.append((match_header(table.column_names, kind, settings), table))
    complete = [(header, table) for header, table in found if not header.missing]
    if not complete:
        found[0][0].require_complete(kind)
    # Plans often have a layer, and lists a sheet, for each floor.
    layers = [select_columns(table, header) for header, table in complete]
    return RawBatch(pa.concat_tables(layers, promote_options="permissive"))


def _without_crs(path: Path) -> bytes:
    """GeoJSON may give its CRS as a link, which GDAL would fetch. The CRS isn't used."""
    content = json.loads(
        path.read_bytes(),
        object_hook=lambda members: {key: members[key] for key in members if key != "crs"},
    )
    return json.dumps(content).encode()
