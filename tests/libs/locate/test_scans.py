import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from footfall.errors import FootfallError
from footfall.locate.scans import parse_scans
from footfall.reading.values import NULL_MARKERS
from footfall.reading.wifi import MAX_APS_IN_SCAN, wifi_problems


def parsed(*texts):
    scans = parse_scans(pa.chunked_array([texts[:1], texts[1:]], pa.string()))
    names = scans.names.take(scans.ap).to_pylist()
    readings = list(zip(names, scans.rssi_dbm.tolist(), scans.is_connected.tolist(), strict=True))
    return [readings[a:b] for a, b in zip(scans.offsets, scans.offsets[1:], strict=False)]


def plain_parse(text, below_dbm=0):
    heard = {}
    for entry in (text or "").split(";"):
        fields = [field.strip(" \t\r\n").encode().lower().decode() for field in entry.split("|")]
        name, strength, flag, *_ = [*fields, "", ""]
        whole, _, fraction = strength.replace(",", ".").partition(".")
        digits = whole[1:] if whole[:1] in ("+", "-") else whole
        if not 0 < len(name.encode()) <= 100:
            continue
        if not (1 <= len(digits) <= 3 and set(digits + fraction) <= set("0123456789")):
            continue
        dbm = pa.scalar(float(f"{whole}.{fraction}"), pa.float32()).as_py()
        if -127 <= dbm < below_dbm:
            best, was_connected = heard.get(name, (-127, False))
            heard[name] = max(best, dbm), was_connected or flag in ("true", "1", "t", "yes")
    return sorted(((name, *rest) for name, rest in heard.items()), key=lambda r: (-r[1], r[0]))


NAMES = st.sampled_from(["b_1", "b_2", "AA:0B:CC", "aa:0b:cc", " b_1 ", "", "商场", "x" * 101])
STRENGTHS = st.integers(-140, 5).map(str) | st.sampled_from(["-60.5", "-60,5", "null", "", "nan"])
FLAGS = st.sampled_from(["true", "False", "TRUE", "1", "", "null", "true|extra"])
ENTRIES = st.one_of(
    st.tuples(NAMES, STRENGTHS, FLAGS).map("|".join),
    st.tuples(NAMES, STRENGTHS).map("|".join),
    st.text("ab|-+.,;15 \n\0é", max_size=12),
    st.text(max_size=6),
)
COLUMNS = st.lists(st.none() | st.lists(ENTRIES, max_size=8).map(";".join), max_size=5)


@settings(max_examples=400)
@given(COLUMNS)
def test_parser_equals_a_plain_one_on_any_text(texts):
    assert parsed(*texts) == [plain_parse(text) for text in texts]


@settings(max_examples=200)
@given(COLUMNS)
def test_a_row_is_unreadable_when_it_has_content_but_no_reading(texts):
    blanks = (*NULL_MARKERS, "[]", "{}")
    expected = [
        not plain_parse(text, below_dbm=1000)
        and (text or "").strip(" \t\r\n;").lower() not in blanks
        for text in texts
    ]
    assert wifi_problems(pa.array(texts, pa.string()))["wifi_unreadable"].tolist() == expected


def test_a_repeated_ap_keeps_its_strongest_reading_and_its_connection():
    assert parsed("AA:01|-70|true;b|-60|false;junk;aa:01|-50|false;c|null|false") == [
        [("aa:01", -50, True), ("b", -60, False)]
    ]


def test_the_order_of_entries_is_of_no_account():
    assert parsed("b|-50|false;a|-50|false") == parsed("a|-50|false;b|-50|false")


def test_a_scan_past_the_limit_is_reported_and_refused():
    fits = "".join(f"ap{number}|-60|false;" for number in range(MAX_APS_IN_SCAN))
    column = pa.array([fits, fits + "more|-60|false"])
    assert wifi_problems(column)["wifi_oversized"].tolist() == [False, True]
    assert len(parsed(fits)[0]) == MAX_APS_IN_SCAN
    with pytest.raises(FootfallError, match="more than 1000 access points"):
        parse_scans(column)


def test_real_rows(public_data):
    texts = pd.read_csv(public_data / "samples" / "ccf-wifi-rows.csv")["wifi_infos"].tolist()
    assert parsed(*texts) == [plain_parse(text) for text in texts]
    assert parsed(texts[0])[0][0] == ("b_40209888", -59, False)
