"""Nested JSON, and the example configurations for vendors' feeds on made-up exports."""

import json
from datetime import UTC, datetime

import pandas as pd
import pytest

from footfall.clock import SiteClock
from footfall.errors import FootfallError
from footfall.reading import json_files, kinds
from footfall.reading.reader import read_frame, read_table
from footfall.reading.settings import ReadingSettings
from footfall.settings import load_settings
from support.processes import ROOT

CLOCK = SiteClock("UTC")
TIME = datetime(2026, 3, 14, 10, 5, tzinfo=UTC)
PHONE = "02:5a:c4:10:9e:b1"
RECORD = {"user_id": 2**70, "time": 1773482700, "position": {"x": 1.5, "y": 2, "floor": "B1"}}


def example(name):
    return load_settings(ROOT / f"examples/feeds/{name}.toml").input.reading


def read(folder, text, settings=None):
    (folder / "feed.json").write_text(text)
    return tuples(read_table(folder, kinds.POINTS, settings or ReadingSettings(), CLOCK))


def tuples(read):
    assert read.rejects.num_rows == 0
    return [tuple(row.values()) for row in read.rows.to_pylist()]


def lines(*records):
    return "\n".join(map(json.dumps, records))


def meraki_body(*observations):
    return {"version": "3.0", "type": "WiFi", "data": {"observations": list(observations)}}


def meraki_client(*floors):
    place = {
        "lng": -0.07,
        "lat": "51.5",
        "time": "2026-03-14T10:05:00Z",
        "rssiRecords": [{"rssi": -60}],
    }
    locations = [place | {"floorPlanId": f"g_100000000000000000{floor}"} for floor in floors]
    return {"clientMac": PHONE, "userId": None, "locations": locations}


def test_the_meraki_example(tmp_path):
    settings, body = example("meraki"), meraki_body(meraki_client(1, 2), meraki_client())
    expected = [(PHONE, TIME, -0.07, 51.5, floor) for floor in (0, 1)]
    assert read(tmp_path, lines(body, meraki_body(), body), settings) == expected * 2
    assert read(tmp_path, json.dumps(body, indent=2), settings) == expected
    assert read(tmp_path, lines(meraki_body(meraki_client())), settings) == []
    assert tuples(read_frame(pd.DataFrame([body]), kinds.POINTS, settings, CLOCK)) == expected


def test_the_cisco_spaces_example(tmp_path, monkeypatch):
    monkeypatch.setattr(json_files, "_BATCH_BYTES", 1)
    update = {"device": {"macAddress": PHONE.upper()}, "xPos": 10, "yPos": 20.5}
    update["mapId"] = "f9e8d7c6b5a49382716f5e4d3c2b1a00"
    keep_alive = {"eventType": "KEEP_ALIVE", "recordTimestamp": 1773482700000}
    event = keep_alive | {"eventType": "DEVICE_LOCATION_UPDATE", "deviceLocationUpdate": update}
    settings = example("cisco-spaces")
    assert read(tmp_path, lines(event, keep_alive), settings) == [(PHONE, TIME, 10, 20.5, 2)]
    assert settings.transform.points.factors == [0.3048, 0.3048]


@pytest.mark.parametrize(
    "text",
    [
        lines(RECORD, RECORD),
        "\ufeff" + json.dumps([RECORD, RECORD]),
        json.dumps({"count": 2, "results": [RECORD, RECORD]}, indent=1),
        json.dumps(RECORD, indent=1) * 2,
    ],
    ids=["lines", "list", "wrapped", "one after another"],
)
def test_fields_with_our_names_are_found_at_any_depth(tmp_path, text):
    assert read(tmp_path, text) == [(str(2**70), TIME, 1.5, 2, -1)] * 2


def test_parquet_may_be_nested_too(tmp_path):
    pd.DataFrame([RECORD | {"user_id": "u"}]).to_parquet(tmp_path / "a.parquet")
    found = read_table(tmp_path, kinds.POINTS, ReadingSettings(), CLOCK)
    assert tuples(found) == [("u", TIME, 1.5, 2, -1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps([RECORD | {"user_id": PHONE}] * 2)[:-9], "cut short"),
        (lines({"time": 1, "seen": {PHONE: {"x": 1, "y": 2}}}), "no column for user_id"),
        (lines({"user_id": PHONE, "time": 1, "a": [{"x": 1}], "b": [{"y": 1}]}), "different lists"),
    ],
    ids=["cut", "keyed by visitor", "two lists"],
)
def test_what_cannot_be_read_is_named_and_no_visitor(tmp_path, text, message):
    with pytest.raises(FootfallError, match=message) as error:
        read(tmp_path, text)
    assert "9e:b1" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("a.txt", '{"user_id": "u"}', r"\.jsonl"),
        ("a.json", '{"user_id": {"0": "u"}, "time": {"0": 1773453900}}', "records"),
        ("a.json", '{"columns": ["user_id"], "data": [["u"]]}', "records"),
        ("a.osm", "<?xml version='1.0'?>", "XML"),
    ],
)
def test_a_file_of_another_shape_is_named_as_such(tmp_path, name, text, advice):
    (tmp_path / name).write_text(text)
    with pytest.raises(FootfallError, match=advice):
        read_table(tmp_path / name, kinds.POINTS, ReadingSettings(), SiteClock("UTC"))


def test_a_row_without_a_fix_needs_no_floor(tmp_path):
    lines = ["user_id,time,x,y,floor", *["u,1773453901,0,0,", "u,1773453902,1,1,1"] * 2]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    read = read_table(tmp_path, kinds.POINTS, ReadingSettings(), SiteClock("UTC"))
    assert read.rows["x"].to_pylist() == [1, 1]
