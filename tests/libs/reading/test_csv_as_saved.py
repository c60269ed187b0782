"""A file as people save it reads like a clean one, or fails with its cause."""

import gzip
from datetime import UTC, datetime

import pandas as pd
import pytest

from footfall.clock import SiteClock
from footfall.errors import FootfallError
from footfall.reading import csv_files, kinds
from footfall.reading.listing import require_files
from footfall.reading.reader import read_slice, read_table, slice_file
from footfall.reading.settings import ReadingSettings

CLOCK = SiteClock("Asia/Shanghai")
HEADER = "user_id,time,x,y,floor\n"
BODY = "007,2017-08-27 18:50:00,13021900.25,-0.5,1\n访客,2017-08-27 18:51:00,2.5,4390400.75,-1\n"
CLEAN = HEADER + BODY
EXPECTED = [
    ("007", datetime(2017, 8, 27, 10, 50, tzinfo=UTC), 13021900.25, -0.5, 1),
    ("访客", datetime(2017, 8, 27, 10, 51, tzinfo=UTC), 2.5, 4390400.75, -1),
]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="points.csv", kind=kinds.POINTS, **settings):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, kind, ReadingSettings(**settings), CLOCK)

    return read


def tuples(read):
    return [tuple(row.values()) for row in read.rows.to_pylist()]


AS_SAVED = {
    "clean": CLEAN,
    "paper headers": "User ID,Date and Time,X (m),Y (m),Floor ID\n" + BODY,
    "upper case": HEADER.upper() + BODY,
    "other order, extra column": (
        "note,floor,y,x,time,user_id\n"
        "a,1,-0.5,13021900.25,2017-08-27 18:50:00,007\n"
        '"b, c",-1,4390400.75,2.5,2017-08-27 18:51:00,访客\n'
    ),
    "semicolons and decimal commas": SEMICOLONS,
    "grouped digits": SEMICOLONS.replace("13021900", "13.021.900").replace("4390400", "4 390 400"),
    "quoted thousands": CLEAN.replace("13021900.25", '"13,021,900.25"'),
    "full-width digits": CLEAN.replace("2.5", "\uff12\uff0e\uff15"),
    "tabs": CLEAN.replace(",", "\t"),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "title": 'Positions, "August"\nExported by the vendor\n\n' + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "delimiter after each row": HEADER + BODY.replace("\n", ",\n"),
    "no last line break": CLEAN.rstrip(),
    "floor labels": CLEAN.replace(",1\n", ",F1\n").replace(",-1\n", ",b1\n"),
    "typeset minus": CLEAN.replace(",-", ",\u2212"),
    "floors as floats": CLEAN.replace("1\n", "1.0\n"),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_reads_like_a_clean_file(read, content):
    result = read(content)
    assert (tuples(result), result.rejects.num_rows) == (EXPECTED, 0)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_a_stated_encoding_is_read_and_an_unstated_one_is_named(read, encoding):
    assert tuples(read(CLEAN.encode(encoding), encoding=encoding)) == EXPECTED
    with pytest.raises(FootfallError, match=r"points\.csv.*input\.encoding"):
        read(CLEAN.encode(encoding))


def test_a_site_of_one_floor_may_leave_that_column_empty(read):
    result = read(CLEAN.replace(",1\n", ",\n").replace(",-1\n", ",NULL\n"))
    assert tuples(result) == [(*row[:-1], None) for row in EXPECTED]


def test_rows_without_a_fix_are_set_aside_and_no_fault_of_the_file(read):
    result = read(HEADER + BODY * 5 + "a,2017-08-27 18:50,,,\nb,2017-08-27 18:50,NaN,NaN,1\n")
    assert (result.rows.num_rows, result.reject_counts) == (10, {"x and y are missing": 2})


def test_gzip(read):
    assert tuples(read(gzip.compress(CLEAN.encode()), "points.csv.gz")) == EXPECTED


def test_other_names_and_positions_are_mapped_in_the_settings(read):
    renamed = CLEAN.replace("user_id", "MAC")
    assert tuples(read(renamed, columns={"points": {"user_id": "mac"}})) == EXPECTED
    positions = {"user_id": 1, "time": 2, "x": 3, "y": 4, "floor": 5}
    assert tuples(read(BODY, columns={"points": positions})) == EXPECTED


def test_a_mapping_can_swap_the_axes(read):
    swapped = read(CLEAN, columns={"points": {"x": "y", "y": "x"}})
    assert swapped.rows["x"].to_pylist() == [-0.5, 4390400.75]


@pytest.mark.parametrize("columns", [{}, {"points": {"user_id": 1, "time": 9}}])
def test_a_missing_header_names_the_setting_and_no_visitor(read, columns):
    with pytest.raises(FootfallError, match=r"input\.columns\.points") as error:
        read(BODY.replace("007", "secret"), columns=columns)
    assert "secret" not in str(error.value)


def test_a_doubled_column_is_refused(read):
    with pytest.raises(FootfallError, match="more than one column is named like x"):
        read("user_id,time,x,X,y,floor\n")


def test_a_comma_that_could_mean_either_is_refused_until_set(read):
    content = HEADER + 'a,2017-08-27 18:50,"1,234",2,1\n'
    with pytest.raises(FootfallError, match=r"'1,234'.*input\.decimal_comma"):
        read(content)
    assert read(content, decimal_comma=True).rows["x"].to_pylist() == [1.234]
    assert read(content, decimal_comma=False).rows["x"].to_pylist() == [1234]


def test_bad_rows_are_set_aside_with_their_reasons(read):
    bad = (
        "a,yesterday,1,1,1\n"
        "b,2017-08-27 18:50,inf,1,1\n"
        ",2017-08-27 18:50,1,1,1\n"
        "c,2017-08-27 18:50,1,1,roof\n"
        f"{'d' * 300},2017-08-27 18:50,1,1,1\n"
        "e,2017-08-27 18:50,1,1,1,1\n"
    )
    result = read(HEADER + bad + BODY * 100)
    assert result.rows.num_rows == 200
    assert [" ".join(reason.split()[:3]) for reason in result.rejects["reason"].to_pylist()] == [
        "the line has",
        "time is no",
        "x is not",
        "user_id is missing",
        "floor is not",
        "user_id is over",
    ]
    assert "yesterday" in result.rejects["row"][1].as_py()
    with pytest.raises(FootfallError, match=r"6 of 8 rows.*max_reject_share"):
        read(HEADER + bad + BODY)


@pytest.mark.parametrize("cut", [3, 10, 30])
def test_a_last_row_that_is_cut_short_is_set_aside(read, cut):
    result = read((HEADER + BODY * 100)[:-cut])
    assert (result.rows.num_rows, result.rejects.num_rows) == (199, 1)


@pytest.mark.parametrize("scan", ["ap1|-50;ap2|-60", "ap1|-50|true;", '"ap1|-50|no"', "NULL"])
def test_a_last_scan_needs_no_line_break(read, scan):
    result = read(
        f"user_id,shop_id,time,wifi_infos\nu,s,2017-08-27 18:50,{scan}", kind=kinds.PAYMENTS
    )
    assert result.rows["wifi_infos"].to_pylist() == [scan.strip('"')]


def test_cut_gzip_parquet_and_empty_files_are_refused(read):
    with pytest.raises(FootfallError, match="cut short"):
        read(gzip.compress((HEADER + BODY * 20_000).encode())[:-20], "points.csv.gz")
    parquet = pd.DataFrame(EXPECTED, columns=HEADER.strip().split(",")).to_parquet()
    with pytest.raises(FootfallError, match="cut short"):
        read(parquet[:-20], "points.parquet")
    with pytest.raises(FootfallError, match="empty"):
        read("")


def test_a_header_alone_is_an_empty_table(read):
    assert read(HEADER).rows.num_rows == 0


def test_an_unclosed_quote_cannot_swallow_rows(read):
    with pytest.raises(FootfallError, match="quote isn't closed"):
        read(HEADER + BODY * 100 + '"' + BODY * 100)


@pytest.mark.parametrize("rows_before", [0, 100])
def test_an_endless_line_is_refused(read, rows_before):
    with pytest.raises(FootfallError, match="limit of 4 MB"):
        read(HEADER + BODY * rows_before + "x" * (9 << 20) + "\n" + BODY)


def test_slices_of_a_large_file_hold_every_row_once(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_files, "SLICE_BYTES", 1 << 20)
    path = tmp_path / "points.csv"
    rows = "".join(f"{row},2017-08-27 18:50:00,1.5,2.5,1\n" for row in range(200_000))
    path.write_text("Title\n" + HEADER + rows)
    slices = slice_file(*require_files(path), kinds.POINTS, ReadingSettings())
    batches = [b for s in slices for b in read_slice(s, kinds.POINTS, ReadingSettings(), CLOCK)]
    assert len(slices) > 1
    assert [int(u) for b in batches for u in b.rows["user_id"].to_pylist()] == list(range(200_000))


def test_a_mac_address_is_one_visitor_in_either_case(read):
    ids = ["AA:BB:CC:00:11:22", "aa:bb:cc:00:11:22", "SeventeenLettersX"]
    result = read(HEADER + "".join(f"{each},2017-08-27 18:50,1,1,1\n" for each in ids))
    assert result.rows["user_id"].to_pylist() == [ids[1], ids[1], ids[2]]


def test_ids_that_went_through_floats(read):
    def user_ids(*ids):
        rows = "".join(f"{each},2017-08-27 18:50,1,1,1\n" for each in ids)
        return read(HEADER + rows).rows["user_id"].to_pylist()

    assert user_ids("12.0", "12", "1.10", "a.0") == ["12", "12", "1.10", "a.0"]
    with pytest.raises(FootfallError, match="lost digits"):
        user_ids("8.61234E+14")


def test_scans_without_ids_are_numbered_by_their_place_in_the_file(read):
    content = "time_stamp\n2017-08-27 18:50\nnever\n\n2017-08-27 18:51\n"
    assert read(content, kind=kinds.SCANS).rows["row_id"].to_pylist() == ["0", "2"]


def test_a_visit_may_lack_its_end_but_not_end_before_it_starts(read):
    rows = [f"u,s,2017-08-27 18:50,{end}\n" for end in ("", "NULL", "2017-08-27 18:49")]
    result = read("user_id,shop_id,arrived_at,left_at\n" + "".join(rows), kind=kinds.VISITS)
    assert result.rows["left_at"].to_pylist() == [None, None]
    assert result.reject_counts == {"left_at is before arrived_at": 1}


def test_the_public_samples(public_data):
    def sample(name, kind, **settings):
        result = read_table(
            public_data / "samples" / name, kind, ReadingSettings(**settings), CLOCK
        )
        assert result.rejects.num_rows == 0
        return result.rows

    day = sample("ccf-day-as-saved.csv", kinds.PAYMENTS)
    assert (day.num_rows, day["time_stamp"][0].as_py()) == (1070, EXPECTED[0][1])
    assert sample("ccf-wifi-rows.csv", kinds.PAYMENTS)["wifi_infos"].drop_null().length() == 131
    positions = {"points": {"time": 1, "x": 2, "y": 3, "floor": 4}}
    track = sample(
        "five-floor-track-no-header.csv", kinds.POINTS, columns=positions, visitor_per_file=True
    )
    assert (track.num_rows, len(track["floor"].unique())) == (314, 5)
    assert track["time"][0].as_py() == datetime.fromtimestamp(1514168740, UTC)
