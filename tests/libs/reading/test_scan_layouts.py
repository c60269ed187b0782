"""Every layout of the same scans gives the same payments."""

import json

import pandas as pd
import pyarrow as pa
import pytest

from footfall.clock import SiteClock
from footfall.errors import FootfallError
from footfall.reading import kinds, parquet_files
from footfall.reading.listing import require_files
from footfall.reading.reader import read_frame, read_table, slice_file
from footfall.reading.settings import ReadingSettings
from footfall.reading.wifi import tidy_scans

CLOCK = SiteClock("UTC")
A, B = "02:0a:5c:01:7e:04", "02:0a:5c:02:7e:05"
PAID = pd.DataFrame({"user_id": [*"uvw"], "shop_id": "s", "time_stamp": "2026-03-14 10:00"})
HEARD = [{A: -50, B: -61}, {B: -70}, {}]
LONG = PAID.iloc[[0, 1, 0, 2]].assign(BSSID=[A, B, B, None], RSSI=[-50, -70, -61, None])
OBJECTS = [[{"bssid": ap, "level": dbm} for ap, dbm in scan.items()] for scan in HEARD]
LAYOUTS = {
    "spelt otherwise": PAID.assign(
        wifi_infos=["2:A:5C:1:7E:4|-50;020a.5c02.7e05|-61", f"020A5C027E05|-70;{A}|0", f"{A}|100"]
    ),
    "100 for unheard": PAID.assign(**{A: [-50, 100, 100], f"rssi_{B}": [-61, -70, 100]}),
    "blank for unheard": PAID.assign(**{A.upper(): [-50, None, 0], B: [-61, -70, None]}),
    "-110 for unheard": PAID.assign(**{A: [-50, -110, -110], B: [-61, -70, -110]}),
    "-100 and blanks": PAID.assign(**{A: [-50, -100, None], B: [-61, -70, -100]}),
    "commas and units": PAID.assign(
        wifi_infos=[f"{A}|-50|false, {B}|-61|true", f"{B}|-70dBm;{A}|-128", ""]
    ),
    "as pandas saves lists": PAID.assign(wifi_list=list(map(repr, OBJECTS))),
    "other names": LONG.rename(columns={"BSSID": "wifi_bssid", "RSSI": "signal_level"}),
    "a row for each": LONG,
    "with units": LONG.assign(RSSI=["-50 dBm", "-70 dBm", "-61dBm", ""]),
    "JSON text": PAID.assign(wifi_infos=list(map(json.dumps, HEARD))),
}


def scans(read):
    assert (read.rows["user_id"].to_pylist(), read.rejects.num_rows) == ([*"uvw"], 0)
    texts = tidy_scans(read.rows["wifi_infos"]).fill_null("").to_pylist()
    entries = ([entry.split("|") for entry in text.split(";") if entry] for text in texts)
    return [{name: float(dbm) for name, dbm, *_ in scan} for scan in entries]


def read(path, **settings):
    return read_table(path, kinds.PAYMENTS, ReadingSettings(**settings), CLOCK)


@pytest.mark.parametrize("frame", LAYOUTS.values(), ids=LAYOUTS)
def test_in_files_and_in_queries(tmp_path, frame):
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    queries = read_frame(frame, kinds.SCANS, ReadingSettings(), CLOCK)
    assert scans(read(tmp_path / "a.csv")) == scans(read(tmp_path / "a.parquet")) == HEARD
    assert (scans(queries), queries.rows["row_id"].to_pylist()) == (HEARD, ["0", "1", "2"])


@pytest.mark.parametrize("name", ["wifi_infos", "networks"])
def test_lists_of_objects(tmp_path, name):
    frame = PAID.assign(**{name: OBJECTS})
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")
    assert scans(read(tmp_path / "a.jsonl")) == scans(read(tmp_path / "a.parquet")) == HEARD
    assert scans(read_frame(frame, kinds.SCANS, ReadingSettings(), CLOCK)) == HEARD


def test_columns_are_aps_by_their_names_or_by_the_setting(tmp_path):
    frame = PAID.assign(WAP001=[-50, 100, 100], Lobby=[-61, -70, 100], note="x", amount=12.5)
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert scans(read(tmp_path)) == [{"WAP001": -50}, {}, {}]
    assert scans(read(tmp_path, wifi_layout="column_per_ap"))[1] == {"Lobby": -70}
    assert scans(read(tmp_path, wifi_layout="wifi_infos")) == [{}] * 3


def test_a_scan_stays_whole_across_batches_and_slices(tmp_path, monkeypatch):
    for name, value in {"_WIDE_BATCH_ROWS": 1, "SLICE_ROWS": 1, "_SMALL_FILE_BYTES": 0}.items():
        monkeypatch.setattr(parquet_files, name, value)
    LONG.to_parquet(tmp_path / "a.parquet", row_group_size=1)
    assert len(slice_file(*require_files(tmp_path), kinds.PAYMENTS, ReadingSettings())) == 1
    assert scans(read(tmp_path)) == HEARD


def test_an_id_tells_apart_two_payments_of_one_minute(tmp_path):
    rows = PAID.iloc[[0, 0]].assign(payment_id=[1, 2], mac=A, rssi=-50, connected=[True, False])
    rows.to_csv(tmp_path / "a.csv")
    found = read(tmp_path, columns={"payments": {"bssid": "mac"}}).rows["wifi_infos"]
    assert found.to_pylist() == [f"{A}|-50|true", f"{A}|-50|false"]


def test_tidy_scans_are_left_as_they_are():
    column = pa.chunked_array([["b_1|-50|true;b_2|-60", f"{A}|-50|false;", None]])
    assert tidy_scans(column).to_pylist() == ["b_1|-50|true;b_2|-60", f"{A}|-50|false;", None]


def test_a_mapped_column_must_be_in_an_input_but_not_in_a_query(tmp_path):
    LAYOUTS["JSON text"].to_csv(tmp_path / "a.csv")
    columns = {"payments": {"wifi_infos": "ap_lsit"}}
    with pytest.raises(FootfallError, match=r"wifi_infos is the column 'ap_lsit'.*among"):
        read(tmp_path, columns=columns)
    assert (
        scans(read_table(tmp_path, kinds.SCANS, ReadingSettings(columns=columns), CLOCK)) == HEARD
    )


@pytest.mark.parametrize("names", [["mac", "rssi"], ["bssid", "pegel"], ["ap1", "rssi1"], ["scan"]])
def test_scans_in_an_unknown_layout_are_not_passed_over(tmp_path, names):
    PAID.assign(lon=9.5, lat=50.5, **dict.fromkeys(names, "")).to_csv(tmp_path / "a.csv")
    with pytest.raises(FootfallError, match=r"seems to hold Wi-Fi scans.*input\.wifi_layout"):
        read(tmp_path)
    assert scans(read(tmp_path, wifi_layout="wifi_infos")) == [{}] * 3


def test_readings_without_their_payment_are_rejected_one_by_one(tmp_path):
    pd.concat([LONG, LONG[["BSSID", "RSSI"]][:3]]).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(FootfallError, match="3 of 6 rows"):
        read(tmp_path)
