from datetime import UTC, date, datetime

import pandas as pd
import pyarrow as pa
import pytest

from footfall.clock import SiteClock
from footfall.errors import FootfallError
from footfall.reading import kinds
from footfall.reading.reader import read_frame
from footfall.reading.settings import ReadingSettings
from footfall.reading.times import parse_dates, parse_times

SHANGHAI, BERLIN = SiteClock("Asia/Shanghai"), SiteClock("Europe/Berlin")
INSTANT = datetime(2017, 8, 27, 10, 50, tzinfo=UTC)
SPELLINGS = [
    "2017-08-27 18:50:00",
    "2017-08-27T18:50",
    "2017/8/27 18:50",
    "2017.08.27 18:50:00,000",
    "2017-08-27T18:50:00+08:00",
    "2017-08-27 12:50:00+0200",
    "2017-08-27T10:50:00.000000000Z",
    "2017-08-27 10:50:00 UTC",
    "27/08/2017 18:50",
    "27.08.17 18:50",
    "27 Aug 2017 18:50",
    "August 27, 2017 6:50 PM",
    "2017年8月27日 18:50",
    "20170827185000",
    "20170827T185000",
    "1503831000",
    "1503831000.0",
    "1503831000000",
]


def parse(values, clock=SHANGHAI, day_first=None):
    return parse_times(pa.array(values), clock, day_first).to_pylist()


@pytest.mark.parametrize("spelling", [*SPELLINGS, "8/27/2017 6:50:00 PM"])
def test_each_spelling(spelling):
    assert parse([spelling]) == [INSTANT]


def test_spellings_mixed_in_one_column():
    assert parse([*SPELLINGS, None]) == [INSTANT] * len(SPELLINGS) + [None]


@pytest.mark.parametrize(
    "column",
    [
        pa.array([1503831000]),
        pa.array([1503831000000.0]),
        pa.array([1503831000_000000000], pa.timestamp("ns", "Europe/Berlin")),
        pa.array([datetime(2017, 8, 27, 18, 50)], pa.timestamp("ns")),
    ],
)
def test_typed_columns(column):
    assert parse(column) == [INSTANT]


@pytest.mark.parametrize(
    "value",
    [
        "18:50",
        "2017",
        "42974.78",
        "0",
        "now",
        "2017-02-30 10:00",
        "2017-08-27 18:50 CST",
        "9999-12-31",
    ],
)
def test_what_is_no_instant_is_never_guessed(value):
    assert parse([value]) == [None]
    assert parse([value, SPELLINGS[2]]) == [None, INSTANT]


def test_day_or_month_first_is_asked_for_only_where_the_column_leaves_it_open():
    with pytest.raises(FootfallError, match=r"'01/02/2017 08:00'.*input\.day_first"):
        parse(["01/02/2017 08:00"])
    assert parse(["01/02/2017 08:00"], day_first=False) == [datetime(2017, 1, 2, tzinfo=UTC)]
    assert parse(["01/02/2017 08:00", "13/02/2017 08:00"])[0] == datetime(2017, 2, 1, tzinfo=UTC)


@pytest.mark.parametrize("copies", [1, 1000])
def test_daylight_saving_nights(copies):
    walls = ["2026-10-25 01:30", "2026-10-25 02:30", "2026-10-25 03:30", "2026-10-25 12:00"]
    assert parse(walls * copies, BERLIN)[:3] == [
        datetime(2026, 10, 24, 23, 30, tzinfo=UTC),
        datetime(2026, 10, 25, 0, 30, tzinfo=UTC),
        datetime(2026, 10, 25, 2, 30, tzinfo=UTC),
    ]
    assert parse(["2026-03-29 02:30"] * copies, BERLIN)[0] == datetime(
        2026, 3, 29, 1, 30, tzinfo=UTC
    )
    offsets = parse(["2026-10-25 02:30+02:00", "2026-10-25 02:30+01:00"], BERLIN)
    assert [instant.hour for instant in offsets] == [0, 1]


def test_a_date_that_means_no_end_stays_far_ahead():
    spellings = pa.array(["2017/8/27", "9999-12-31", None])
    assert parse_dates(spellings, None).to_pylist() == [date(2017, 8, 27), date(2099, 12, 31), None]


def test_a_frame_may_mix_zones_and_types():
    frame = pd.DataFrame(
        {
            "user_id": [7, "007", 7.0],
            "shop_id": [1.0, 2.0, 3.0],
            "arrived_at": [INSTANT, datetime(2017, 8, 27, 18, 50), pd.Timestamp(SPELLINGS[5])],
            "left_at": [None, None, None],
        }
    )
    rows = read_frame(frame, kinds.VISITS, ReadingSettings(), SHANGHAI).rows.to_pydict()
    assert (rows["user_id"], rows["shop_id"]) == (["7", "007", "7"], ["1", "2", "3"])
    assert rows["arrived_at"] == [INSTANT] * 3
