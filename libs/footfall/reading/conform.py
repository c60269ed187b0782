"""From a batch of raw values to typed rows and rejects."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from ..clock import SiteClock
from ..errors import FootfallError
from ..tables import INSTANT, REJECTS
from . import ids, times, values
from .batches import RawBatch
from .date_order import DateOrder
from .floors import parse_floors, split_floors
from .geometries import parse_geometries
from .kinds import LABELS, Kind, ValueType
from .settings import ReadingSettings
from .wifi import MAX_APS_IN_SCAN, in_usual_form, wifi_problems

log = logging.getLogger(__name__)
MALFORMED_LINE = "the line has the wrong number of fields"
_MAX_REJECT_CHARACTERS = 2000
_TEXT_TYPES = (pa.string(), pa.dictionary(pa.int32(), pa.string()))
_TOTALS = pa.array(["total", "totals", "grand total", "合计", "总计"])
_MAY_BE_SHOPS = pa.array(["NA", "None"])
_UNREADABLE: dict[ValueType, str] = {
    "id": f"is over {ids.MAX_ID_BYTES} bytes long",
    "visitor": f"is over {ids.MAX_ID_BYTES} bytes long",
    "time": "is no time from 1980 to 2099",
    "date": "is not a possible date",
    "number": "is not a number",
    "floor": "is not a known floor (see input.floors)",
    "geometry": "is not valid WKT, WKB or GeoJSON",
}
# A sound feed has such rows too: a phone that has no fix, or that withholds its id.
_NO_FIX, _NO_VISITOR = "x and y are missing", "user_id is missing"
_NO_FIX_AT_ORIGIN = "there is no fix, but 0,0 on no floor"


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
    raw = _raw_columns(batch.columns, kind, settings)
    row_count = len(next(iter(raw.values())))
    if "row_id" in kind.columns and "row_id" not in raw:
        if batch.malformed_lines:
            raise FootfallError("a line has the wrong number of fields, and no row_id shows which")
        raw["row_id"] = pa.arange(first_row_number, first_row_number + row_count)

    columns = {}
    for name in kind.columns:
        try:
            columns[name] = (
                _parse(name, raw, kind, settings, clock, batch.delimiter)
                if name in raw
                else pa.nulls(row_count, kind.schema.field(name).type)
            )
        except pa.ArrowNotImplementedError, pa.ArrowInvalid:
            if not _is_dispensable(name, kind):
                raise FootfallError(
                    f"{name} has the type {raw[name].type}, which can't be read"
                ) from None
            columns[name] = pa.nulls(row_count, kind.schema.field(name).type)
    if "date" in raw and "left_at" in raw and times.are_times_of_day(raw["left_at"]):
        columns["left_at"] = _past_midnight(columns["arrived_at"], columns["left_at"])
    if kind.table == "shops":
        columns |= _of_listed_shops(raw, columns)
    elif kind.table == "points":
        times.refuse_piled_up(columns["user_id"], columns["time"])
    rows = pa.table(columns)

    problems = {reason: mask for reason, mask in _problems(raw, columns, kind) if mask.true_count}
    reasons = [MALFORMED_LINE] * len(batch.malformed_lines)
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
    unknown = sum(rejected.get(why, 0) for why in (_NO_FIX, _NO_FIX_AT_ORIGIN, _NO_VISITOR))
    faults = count - unknown if unknown <= kept else count
    if faults > max(min(kept, 1), settings.max_reject_share * (kept + count)):
        raise FootfallError(
            f"{count:,} of {kept + count:,} rows can't be read, which is past "
            f"input.max_reject_share ({describe_rejects(rejected)})"
        )


def describe_rejects(rejected: Mapping[str, int]) -> str:
    return "; ".join(f"{count:,} where {why}" for why, count in Counter(rejected).most_common(3))


def _raw_columns(given: pa.Table, kind: Kind, settings: ReadingSettings) -> dict[str, pa.Array]:
    """As plain arrays, without blank rows, and with a row for each floor of a shop."""
    raw = {}
    plain_types = dict.fromkeys(kind.columns_of("time"), pa.timestamp("us"))
    if not settings.decimal_comma:
        plain_types |= dict.fromkeys(kind.columns_of("number"), pa.float64())
    for name, column in zip(given.column_names, given.columns, strict=True):
        if name in (*kind.columns_of(*LABELS), "date") and column.type in _TEXT_TYPES:
            raw[name] = values.unwrap_distinct(column)
        elif name in plain_types and (plain := values.cast_if_plain(column, plain_types[name])):
            raw[name] = plain
        elif name == "geometry":
            raw[name] = values.unwrap(column)
        else:
            raw[name] = values.as_plain_values(values.unwrap(column))
    if all(column.null_count for column in raw.values()):
        has_value = reduce(pc.or_, (column.is_valid() for column in raw.values()))
        raw = {name: column.filter(has_value) for name, column in raw.items()}
    if kind.table == "shops" and "floor" in raw:
        floors = split_floors(raw["floor"], settings.floors.get("shops", {}))
        raw = {name: column.take(floors.value_parent_indices()) for name, column in raw.items()}
        raw["floor"] = floors.flatten()
    # A system that knows of one floor only may leave that column empty.
    is_unmapped = "floor" in raw and "floor" not in settings.columns.get(kind.table, {})
    if is_unmapped and not values.is_absent(raw["floor"]).false_count:
        del raw["floor"]
    return raw


def _parse(
    name: str,
    raw: dict[str, pa.Array],
    kind: Kind,
    settings: ReadingSettings,
    clock: SiteClock,
    delimiter: str,
) -> pa.Array:
    column, order = raw[name], DateOrder(settings.day_first, settings.year_first)
    match kind.columns[name]:
        case "text":
            if name == "wifi_infos":
                return in_usual_form(column)
            return pc.replace_substring(values.parse_text(column), "\xa0", " ")
        case "id":
            return values.on_distinct(column, ids.parse_ids)
        case "visitor":
            return values.on_distinct(column, lambda each: ids.spell_visitors(ids.parse_ids(each)))
        case "number":
            return values.parse_numbers(column, settings.decimal_comma, delimiter)
        case "floor":
            labels = settings.floors.get("shops" if kind.table == "shops" else "points", {})
            return parse_floors(column, labels)
        case "time":
            if "date" in raw:
                column = times.with_dates(column, raw["date"], order)
            return times.parse_times(column, clock, order)
        case "date":
            return times.parse_dates(column, order._replace(is_of_events=False))
        case "geometry":
            return parse_geometries(column)


def _is_dispensable(name: str, kind: Kind) -> bool:
    """Such a value is left out where it can't be read, so that it doesn't cost a shop."""
    return kind.table == "shops" and name not in ("shop_id", "geometry")


def _of_listed_shops(raw: dict[str, pa.Array], columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """A shop may be called `NA`. A lease that ends before it begins is read without an end."""
    ends_early = pc.less(columns["valid_to"], columns["valid_from"]).fill_null(False)
    mended = {"valid_to": values.nulled(columns["valid_to"], ends_early)}
    for name in raw.keys() & {"shop_id", "name"}:
        text = raw[name].cast(pa.string())
        mended[name] = pc.if_else(pc.is_in(text, _MAY_BE_SHOPS), text, columns[name])
    return mended


def _past_midnight(arrived_at: pa.Array, left_at: pa.Array) -> pa.Array:
    """A visit has one date, that of its arrival."""
    ends_next_day = pc.greater(pc.subtract(arrived_at, left_at), timedelta(hours=12))
    return pc.if_else(ends_next_day.fill_null(False), pc.add(left_at, timedelta(days=1)), left_at)


def _problems(
    raw: dict[str, pa.Array], columns: dict[str, pa.Array], kind: Kind
) -> Iterator[tuple[str, pa.Array]]:
    """Each reason to reject a row, with the rows that it applies to. A row gets its first."""
    if kind.table == "points" and columns["x"].null_count:
        yield _NO_FIX, pc.and_(values.is_absent(raw["x"]), values.is_absent(raw["y"]))
    if kind.table == "points" and "floor" in raw and columns["floor"].null_count:
        is_origin = pc.and_(pc.equal(columns["x"], 0), pc.equal(columns["y"], 0))
        yield _NO_FIX_AT_ORIGIN, pc.and_(is_origin.fill_null(False), columns["floor"].is_null())
    # The reason that doesn't count against a file comes last, so that it hides no other.
    for name in sorted(columns, key=lambda name: name == "user_id"):
        if name not in raw or not columns[name].null_count or kind.columns[name] == "text":
            continue
        is_null, is_absent = columns[name].is_null(), values.is_absent(raw[name])
        if name == "user_id":
            lengths = pc.binary_length(raw[name].cast(pa.string()))
            is_absent = pc.less_equal(lengths, ids.MAX_ID_BYTES).fill_null(True)
        if name in kind.needs_value:
            yield f"{name} is missing", pc.and_(is_null, is_absent)
        reason, mask = f"{name} {_UNREADABLE[kind.columns[name]]}", pc.and_not(is_null, is_absent)
        if kind.columns[name] == "time" and times.are_times_of_day(raw[name]) and "date" not in raw:
            reason = f"{name} is a time of day; name the `date` under [input.columns.{kind.table}]"
        if not _is_dispensable(name, kind):
            yield reason, mask
        elif mask.true_count:
            example = raw[name].filter(mask)[0]
            log.warning("Shops whose %s, such as '%s', are read without it.", reason, example)
    if "left_at" in raw:
        ends_early = pc.less(columns["left_at"], columns["arrived_at"])
        yield "left_at is before arrived_at", ends_early.fill_null(False)
    if kind.table == "shops":
        # Any text is a good shop_id, so nothing else would stop a spreadsheet's last line.
        yield "it is a row of totals", pc.is_in(pc.utf8_lower(columns["shop_id"]), _TOTALS)
    if "wifi_infos" in raw:
        problems = wifi_problems(columns["wifi_infos"])
        yield "wifi_infos is not like bssid|rssi|connected;…", pa.array(problems["wifi_unreadable"])
        yield f"wifi_infos has over {MAX_APS_IN_SCAN:,} APs", pa.array(problems["wifi_oversized"])
