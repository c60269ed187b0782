"""From a batch of raw values to typed rows and rejects."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from ..clock import SiteClock
from ..errors import FootfallError
from ..tables import INSTANT, REJECTS
from . import times, values
from .batches import RawBatch
from .kinds import Kind, ValueType
from .settings import ReadingSettings
from .wifi import MAX_APS_IN_SCAN, wifi_problems

_MAX_REJECT_CHARACTERS = 2000
_TOTALS = pa.array(["total", "totals", "grand total", "合计", "总计"])
_UNREADABLE: dict[ValueType, str] = {
    "time": "is no time from 1980 to 2099",
    "date": "is not a date",
    "number": "is not a number",
    "floor": "is not a known floor (see input.floors)",
    "geometry": "is not WKT or WKB",
}


@dataclass(frozen=True)
class Rows:
    rows: pa.Table
    """The kind's columns; an optional one that the file lacks is null."""
    rejects: pa.Table

    @property
    def reject_counts(self) -> Counter[str]:
        return Counter(self.rejects["reason"].to_pylist())


def conform(
    batch: RawBatch,
    kind: Kind,
    settings: ReadingSettings,
    clock: SiteClock,
    source: str,
    first_row_number: int = 0,
) -> Rows:
    """Every row that isn't blank ends up in either `rows` or `rejects`."""
    raw = _without_blank_rows(
        {name: values.unwrap(batch.columns[name]) for name in batch.columns.column_names}
    )
    row_count = len(next(iter(raw.values())))
    if "row_id" in kind.columns and "row_id" not in raw:
        if batch.malformed_lines:
            raise FootfallError("a line has the wrong number of fields, and no row_id shows which")
        raw["row_id"] = pa.arange(first_row_number, first_row_number + row_count)

    columns = {}
    for name, value_type in kind.columns.items():
        try:
            columns[name] = (
                _parse(raw[name], value_type, kind, settings, clock, batch.delimiter)
                if name in raw
                else pa.nulls(row_count, kind.schema.field(name).type)
            )
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise FootfallError(
                f"{name} has the type {raw[name].type}, which can't be read"
            ) from None
    rows = pa.table(columns)

    problems = {reason: mask for reason, mask in _problems(raw, columns, kind) if mask.true_count}
    reasons = ["the line has the wrong number of fields"] * len(batch.malformed_lines)
    texts = list(batch.malformed_lines)
    instants = [pa.nulls(len(texts), INSTANT)]
    spans_lines = any("\n" in line for line in texts)
    if problems:
        reason_of_row = pc.coalesce(
            *(pc.if_else(mask, reason, None) for reason, mask in problems.items())
        )
        instant = columns[kind.time_column] if kind.time_column else pa.nulls(row_count, INSTANT)
        instants.append(instant.filter(reason_of_row.is_valid()))
        rows = rows.filter(reason_of_row.is_null())
        reasons += reason_of_row.drop_null().to_pylist()
        rejected = pa.table(raw).filter(reason_of_row.is_valid())
        rejected = rejected.drop_columns(["geometry"] if "geometry" in raw else [])
        as_text = pa.table(
            {name: rejected[name].cast(pa.string()) for name in rejected.column_names}
        )
        texts += [json.dumps(row, ensure_ascii=False) for row in as_text.to_pylist()]
        spans_lines |= kind.table != "shops" and any(
            pc.match_substring(column, "\n").true_count
            for column in map(values.unwrap, as_text.columns)
        )
    if spans_lines:
        raise FootfallError("a quote isn't closed, so that several lines run together")
    texts = [text[:_MAX_REJECT_CHARACTERS] for text in texts]
    return Rows(
        rows,
        pa.table(
            [[source] * len(texts), pa.concat_arrays(instants), reasons, texts], schema=REJECTS
        ),
    )


def check_reject_share(kept: int, rejected: Mapping[str, int], settings: ReadingSettings) -> None:
    count = sum(rejected.values())
    if count > max(min(kept, 1), settings.max_reject_share * (kept + count)):
        raise FootfallError(
            f"{count:,} of {kept + count:,} rows can't be read, which is past "
            f"input.max_reject_share ({describe_rejects(rejected)})"
        )


def describe_rejects(rejected: Mapping[str, int]) -> str:
    return "; ".join(f"{count:,} where {why}" for why, count in Counter(rejected).most_common(3))


def _without_blank_rows(raw: dict[str, pa.Array]) -> dict[str, pa.Array]:
    if not all(column.null_count for column in raw.values()):
        return raw
    has_value = reduce(pc.or_, (column.is_valid() for column in raw.values()))
    return {name: column.filter(has_value) for name, column in raw.items()}


def _parse(
    column: pa.Array,
    value_type: ValueType,
    kind: Kind,
    settings: ReadingSettings,
    clock: SiteClock,
    delimiter: str,
) -> pa.Array:
    match value_type:
        case "text":
            return values.parse_text(column)
        case "id":
            return values.parse_ids(column)
        case "visitor":
            return values.normalise_visitors(values.parse_ids(column))
        case "number":
            return values.parse_numbers(column, settings.decimal_comma, delimiter)
        case "floor":
            labels = settings.floors.get("shops" if kind.table == "shops" else "points", {})
            return values.parse_floors(column, labels)
        case "time":
            return times.parse_times(column, clock, settings.day_first)
        case "date":
            return times.parse_dates(column, settings.day_first)
        case "geometry":
            return values.parse_geometries(column)


def _problems(
    raw: dict[str, pa.Array], columns: dict[str, pa.Array], kind: Kind
) -> Iterator[tuple[str, pa.Array]]:
    """Each reason to reject a row, with the rows that it applies to."""
    for name, column in raw.items():
        if not columns[name].null_count:
            continue
        is_null, is_absent = columns[name].is_null(), values.is_absent(column)
        if name in kind.required or name == "row_id":
            yield f"{name} is missing", pc.and_(is_null, is_absent)
        unreadable = _UNREADABLE.get(
            kind.columns[name], f"is over {values.MAX_ID_BYTES} bytes long"
        )
        yield f"{name} {unreadable}", pc.and_not(is_null, is_absent)
    for start, end in (("arrived_at", "left_at"), ("valid_from", "valid_to")):
        if start in raw and end in raw:
            yield f"{end} is before {start}", pc.less(columns[end], columns[start]).fill_null(False)
    if kind.table == "shops":
        # Any text is a good shop_id, so nothing else would stop a spreadsheet's last line.
        yield "it is a row of totals", pc.is_in(pc.utf8_lower(columns["shop_id"]), _TOTALS)
    if "wifi_infos" in raw:
        problems = wifi_problems(columns["wifi_infos"])
        yield "wifi_infos is not like bssid|rssi|connected;…", pa.array(problems["wifi_unreadable"])
        yield f"wifi_infos has over {MAX_APS_IN_SCAN:,} APs", pa.array(problems["wifi_oversized"])
