"""Scans with a column or a row for each AP, brought into the form of `wifi_infos`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import offsets_of
from .batches import RawBatch
from .header import AP_PREFIX
from .kinds import AP_READING
from .values import parse_numbers, parse_text, unwrap
from .wifi import WEAKEST_DBM

_BATCH_ROWS = 1 << 17
_STRONGEST_FILL_DBM = -99


def with_whole_scans(batches: Iterable[RawBatch]) -> Iterator[RawBatch]:
    """A scan's rows may lie anywhere in the file, so a file with a row for each AP is held."""
    held: list[RawBatch] = []
    for batch in batches:
        names = batch.columns.column_names
        if "bssid" in names:
            held.append(replace(batch, columns=_by_scan(_with_entries(batch.columns))))
        elif aps := [name for name in names if name.startswith(AP_PREFIX)]:
            yield replace(batch, columns=_from_column_per_ap(batch.columns, aps))
        else:
            yield batch
    if held:
        scans = _by_scan(pa.concat_tables([b.columns for b in held], promote_options="permissive"))
        malformed = [line for batch in held for line in batch.malformed_lines]
        for start in range(0, max(len(scans), 1), _BATCH_ROWS):
            rows = scans.take(np.arange(start, min(start + _BATCH_ROWS, len(scans))))
            yield RawBatch(rows, [] if start else malformed, held[0].delimiter)


def _with_entries(rows: pa.Table) -> pa.Table:
    names = [name for name in AP_READING if name in rows.column_names]
    bssid, rssi, *flag = (parse_text(unwrap(rows[name])) for name in names)
    connected = pc.utf8_lower(flag[0]).fill_null("false") if flag else "false"
    entries = pc.binary_join_element_wise(bssid, rssi, connected, "|")
    others = {name: unwrap(rows[name]) for name in rows.column_names if name not in names}
    return pa.table(others | {"wifi_infos": entries})


def _by_scan(rows: pa.Table) -> pa.Table:
    """Rows that agree in every other column are one scan. Scans keep the order of the file."""
    keys = [name for name in rows.column_names if name != "wifi_infos"]
    entries = rows["wifi_infos"].fill_null("").cast(pa.large_string())
    numbered = rows.select(keys).append_column("entry", entries)
    numbered = numbered.append_column("row", pa.arange(0, len(rows)))
    # Rows without a time are of no one scan, and each is rejected.
    lacks_time = rows["time_stamp"].is_null() if "time_stamp" in keys else False
    numbered = numbered.append_column("stray", pc.if_else(lacks_time, numbered["row"], None))
    scans = numbered.group_by([*keys, "stray"], use_threads=False)
    scans = scans.aggregate([("row", "min"), ("entry", "list")]).sort_by("row_min")
    text = pc.binary_join(scans["entry_list"], pa.scalar(";", pa.large_string()))
    return scans.select(keys).append_column("wifi_infos", pc.utf8_trim(text, ";"))


def _from_column_per_ap(rows: pa.Table, aps: list[str]) -> pa.Table:
    dbm = np.column_stack([_strengths_dbm(rows[name]) for name in aps])
    is_heard = (dbm >= WEAKEST_DBM) & (dbm < 0)
    # Without a mark such as 100, one such as -100 stands for "not heard".
    if not (dbm > 0).any():
        is_heard &= dbm > _STRONGEST_FILL_DBM
    names = pa.array([name.removeprefix(AP_PREFIX) for name in aps])
    names = pc.replace_substring_regex(names, "[|;]", " ").take(np.nonzero(is_heard)[1])
    strengths = pa.array(dbm[is_heard]).cast(pa.string())
    entries = pc.binary_join_element_wise(names, strengths, "false", "|")
    scans = pa.ListArray.from_arrays(offsets_of(is_heard.sum(axis=1)), entries)
    return rows.drop_columns(aps).append_column("wifi_infos", pc.binary_join(scans, ";"))


def _strengths_dbm(column: pa.ChunkedArray) -> np.ndarray:
    values = unwrap(column)
    if values.type == pa.string():
        values = pc.utf8_rtrim(values, " dDbBmM")
    elif not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        values = values.cast(pa.string())
    return parse_numbers(values, None, ";").to_numpy(zero_copy_only=False).astype(np.float32)
