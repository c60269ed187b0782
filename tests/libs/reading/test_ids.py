import uuid
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from footfall.clock import SiteClock
from footfall.errors import FootfallError
from footfall.privacy.visitors import Visitors
from footfall.reading import kinds
from footfall.reading.ids import listed_visitors, mixes_spellings, with_one_id_each
from footfall.reading.reader import read_frame, read_table
from footfall.reading.settings import ReadingSettings

PHONE = "02:0a:c4:10:9e:b1"
SPELLINGS = [
    "02-0A-C4-10-9E-B1",
    "020a.c410.9eb1",
    "020A-C410-9EB1",
    "020ac4-109eb1",
    "2:a:c4:10:9e:b1",
    "02 0a c4 10 9e b1",
]


@pytest.fixture
def read(tmp_path):
    def read(user_ids, kind=kinds.VISITS):
        others = {"shop_id": "s", "arrived_at": "2026-03-14 10:00", "time": "2026-03-14 10:00"}
        columns = {name: [value] * len(user_ids) for name, value in others.items()}
        pq.write_table(pa.table(columns | {"user_id": user_ids}), tmp_path / "rows.parquet")
        return read_table(tmp_path, kind, ReadingSettings(), SiteClock("UTC"))

    return read


def is_listed(ids, listed):
    return pa.array(Visitors.of(listed, b"key").among(ids))


def user_ids(read):
    return read.rows["user_id"].to_pylist()


def test_a_mac_address_has_one_spelling_and_what_only_looks_like_one_keeps_its_own(read):
    others = ["020AC4109EB1", "491701234567", "1234-5678-9012", "1-2-3-4-5-6", "1E5", "1.000"]
    others += ["1.1E2", "Nan", "0"]
    assert user_ids(read([*SPELLINGS, *others])) == [PHONE] * len(SPELLINGS) + others


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([Decimal(101), Decimal(0)], pa.decimal128(38, 10)), ["101", "0"]),
        (["101.0000000000", "101,00", " 101 "], ["101"] * 3),
        (
            ["1e+05", "4.91701234567E+11", "4.917012345E11"],
            ["100000", "491701234567", "491701234500"],
        ),
        (["101.000", "102.000"], ["101", "102"]),
        ([b"abc"], ["abc"]),
        ([bytes.fromhex("020ac4109eb1")], [PHONE]),
        (pa.array([uuid.UUID(int=255).bytes], pa.uuid()), [str(uuid.UUID(int=255))]),
    ],
)
def test_typed_ids_are_the_text_that_other_files_have(read, column, expected):
    assert user_ids(read(column)) == expected


@pytest.mark.parametrize(
    "column",
    [
        *([text] for text in ("4,91701E+11", "4.91701e+11", "5E+11", "4.91701E+011", "1.2E+07")),
        *(["1.23456789E+11"], [2.0**60], pa.array([2e7], pa.float32())),
    ],
)
def test_rounded_ids_are_refused_without_being_shown(read, column):
    with pytest.raises(FootfallError, match=r"rows\.parquet: ids were rounded\D+$"):
        read(column)


def test_a_null_marker_is_no_visitor_and_no_fault_of_the_file(read):
    markers = ["NULL", "\\N", "None", "#N/A", "<NA>", "undefined", "02:00:00:00:00:00", ""]
    markers += ["(blank)", "?", "-1", "FFFFFFFFFFFF"]
    result, others = read([*markers, *"abcdefghijkl"]), [*"abcdefghijkl"]
    assert (user_ids(result), result.reject_counts) == (others, {"user_id is missing": 12})
    with pytest.raises(FootfallError, match="12 where user_id is missing"):
        read([*markers, "a"])


def test_a_payment_is_kept_without_its_user(read):
    assert user_ids(read(["NULL", "", "u"], kinds.PAYMENTS)) == [None, None, "u"]


def test_stored_ids_get_the_one_spelling_and_bare_digits_join_their_twin():
    stored = ["020a.c410.9eb1", "020AC4109EB1", "02AAAAAAAAAA", "NULL", None, "007"]
    rows = pa.table({"user_id": stored, "shop_id": ["101.0000000000", "101"] * 3})
    assert with_one_id_each(rows).to_pydict() == {
        "user_id": [PHONE, PHONE, "02AAAAAAAAAA", None, None, "007"],
        "shop_id": ["101"] * 6,
    }


@pytest.mark.parametrize(
    ("ids", "is_mixed"),
    [
        ([PHONE, "02:aa:aa:aa:aa:aa", "Guest"], False),
        (["020AC4109EB1", "020000000001"], False),
        ([PHONE, "02aaaaaaaaaa"], True),
        (["020AC4109EB1", "02aaaaaaaaaa"], True),
    ],
)
def test_mixed_spellings_are_noticed(ids, is_mixed):
    assert mixes_spellings(pa.array(ids)) == is_mixed


@pytest.mark.parametrize(
    "line", [*SPELLINGS[:5], "020AC4109EB1", f'"{PHONE}",Ann', f"{PHONE} # 12"]
)
def test_an_exclusion_list_matches_every_spelling(line):
    stored = pd.Series([*SPELLINGS, "020ac4109eb1", "7", "12", "Ann", None])
    found = is_listed(pa.array(stored), listed_visitors([line, "", "7.0"]))
    assert found.to_pylist() == [True] * 8 + [False] * 3


def test_an_exclusion_list_may_have_comments_quotes_and_more_columns():
    device = str(uuid.UUID(int=255))
    lines = [f"# {PHONE} has left", "v1,Ann", "'v2'", device.upper(), "#7"]
    found = is_listed(pa.array([PHONE, "Ann", "v1", "v2", device, "#7"]), listed_visitors(lines))
    assert found.to_pylist() == [False] * 2 + [True] * 4


@pytest.mark.parametrize(
    "column", [[bytes.fromhex("020ac4109eb1")], [uuid.UUID(int=255).bytes], [Decimal("0E-10")]]
)
def test_a_query_has_the_ids_that_its_file_would(read, column):
    frame = pd.DataFrame({"user_id": column, "shop_id": "s", "arrived_at": "2026-03-14 10:00"})
    queried = read_frame(frame, kinds.VISITS, ReadingSettings(), SiteClock("UTC"))
    assert user_ids(queried) == user_ids(read(column))


def test_a_first_row_of_data_is_not_shown_as_a_header(tmp_path):
    (tmp_path / "a.csv").write_text("secret,2026-03-14 10:00,1,2,Level\n")
    with pytest.raises(FootfallError, match="no column for user_id, time, x, y in the file"):
        read_table(tmp_path, kinds.POINTS, ReadingSettings(), SiteClock("UTC"))
