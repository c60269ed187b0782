from datetime import UTC, date, datetime, time, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from footfall.clock import SiteClock
from footfall.errors import FootfallError
from footfall.reading import kinds
from footfall.reading.date_order import DateOrder
from footfall.reading.reader import read_frame, read_table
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
    "27.08.2017 18:50",
    "27 Aug 2017 18:50",
    "August 27, 2017 6:50 PM",
    "2017年8月27日 18:50",
    "20170827185000",
    "20170827T185000",
    "1503831000",
    "1503831000.0",
    "1503831000000",
    "1.503831000000000000e+09",
    "42974.784722",
    "42974,7847222222",
    "Sun Aug 27 10:50:00 +0000 2017",
    "Sun Aug 27 10:50:00 UTC 2017",
    "Sun Aug 27 18:50:00 2017",
    "Sun, 27 Aug 2017 10:50:00 GMT",
    "Sun Aug 27 2017 18:50:00 GMT+0800 (China Standard Time)",
    "2017-08-27 18:50:00 GMT+8",
    "2017-08-27 18:50:00 +0800 CST",
    "2017-08-27 18:50:00.0000000 +08:00",
    "2017-08-27 18:50:00:000",
    "2017-08-27T12:50:00+02:00[Europe/Berlin]",
    "2017-08-27_18-50-00",
    "27AUG2017:18:50:00",
    "August 27, 2017 at 6:50 PM",
    "Sun 27 Aug 10:50:00 UTC 2017",
    "2017-08-27 18:50:00.000 Asia/Shanghai",
    '{"$date":"2017-08-27T10:50:00Z"}',
    "20170827 18:50:00",
    "27/Aug/2017:18:50:00 +0800",
    "27-AUG-17 06.50.00.000000 PM",
    "Aug 27 2017  6:50PM",
    "2017/8/27 下午6:50:00",
    "2017年8月27日 18时50分00秒",
    "/Date(1503831000000+0800)/",
]


def parse(values, clock=SHANGHAI, **order):
    return parse_times(pa.array(values), clock, DateOrder(**order)).to_pylist()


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
        "42974",
        "0",
        "now",
        "636394278000000000",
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
    assert parse_dates(spellings, DateOrder()).to_pylist() == [
        date(2017, 8, 27),
        date(2099, 12, 31),
        None,
    ]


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


@pytest.mark.parametrize(
    "column",
    [
        ["1.50383E+12"],
        ["1503831000000", "1,50383E+12"],
        ["1.503831e+09", "1.503832e+09"],
        [1503830000000, 1503840000000] * 10,
        ["42974.78", "42974.79"] * 10,
        pa.array([1503831000.0], pa.float32()),
    ],
)
def test_rounded_times_are_refused(column):
    with pytest.raises(FootfallError, match="lost digits"):
        parse(column)


def test_serials_keep_their_fractions_and_seconds_of_the_day_are_none():
    assert parse([42974 + 67800.25 / 86400]) == [INSTANT + timedelta(seconds=0.25)]
    assert parse([36290.5, 53100.5]) == [None, None]


@pytest.mark.parametrize(
    ("dates", "order", "first"),
    [
        (["26/03/14", "26/03/15"], {}, date(2026, 3, 14)),
        (["14/03/26", "15/03/26"], {}, date(2026, 3, 14)),
        (["26.03.14", "26.03.15"], {}, date(2026, 3, 14)),
        (["14/03/26"], {}, date(2026, 3, 14)),
        (["3/14/26"], {}, date(2026, 3, 14)),
        (["26-03-14"], {"year_first": True}, date(2026, 3, 14)),
        (["26-03-14"], {"year_first": False}, date(2014, 3, 26)),
        (["26-03-14"], {"day_first": True}, date(2014, 3, 26)),
    ],
)
def test_where_a_two_digit_year_stands(dates, order, first):
    assert parse([f"{each} 12:00" for each in dates], **order)[0].date() == first


def test_the_dates_of_leases_may_lie_ahead_and_years_apart():
    ends = parse_dates(pa.array(["15/06/30", "15/07/21"]), DateOrder(is_of_events=False))
    assert ends.to_pylist() == [date(2030, 6, 15), date(2021, 7, 15)]


def test_a_two_digit_year_that_may_stand_first_is_asked_about():
    with pytest.raises(FootfallError, match=r"'26/03/14 12:00'.*input\.year_first"):
        parse(["26/03/14 12:00"])


def visits(**columns):
    frame = pd.DataFrame({"user_id": "u", "shop_id": "s", **columns})
    return read_frame(frame, kinds.VISITS, ReadingSettings(), SHANGHAI).rows.to_pydict()


@pytest.mark.parametrize(
    ("day", "time_of_day"),
    [
        ("2017-08-27", "18:50:00"),
        ("27/08/2017", "6:50 PM"),
        ("2017-08-27T00:00:00+08:00", "18.50.00"),
        (date(2017, 8, 27), time(18, 50)),
        (datetime(2017, 8, 27), timedelta(hours=18, minutes=50)),
        (20170827, datetime(1899, 12, 30, 18, 50)),
        (42974, 0.784722),
        ("20170827", "185000"),
        ("2001-01-01", "2017-08-27 18:50"),
    ],
)
def test_a_date_and_a_time_in_two_columns(day, time_of_day):
    assert visits(Date=[day], arrived_at=[time_of_day])["arrived_at"] == [INSTANT]


def test_a_visit_with_one_date_may_end_after_midnight():
    ends = visits(date="2017-08-27", arrived_at=["23:50", "18:00"], left_at=["00:10", "18:50"])
    assert ends["left_at"] == [datetime(2017, 8, 27, 16, 10, tzinfo=UTC), INSTANT]


@pytest.mark.parametrize(
    ("value", "has_arrow_schema"),
    [(INSTANT, False), (INSTANT, True), (datetime(2017, 8, 27, 18, 50), True)],
    ids=["as Spark and Hive", "zoned from Arrow", "naive from Arrow"],
)
def test_int96_is_utc_unless_its_writer_says_otherwise(tmp_path, value, has_arrow_schema):
    rows = pa.table({"user_id": ["u"], "shop_id": ["s"], "arrived_at": [value]})
    path = tmp_path / "visits.parquet"
    pq.write_table(rows, path, use_deprecated_int96_timestamps=True, store_schema=has_arrow_schema)
    read = read_table(path, kinds.VISITS, ReadingSettings(), SHANGHAI)
    assert read.rows["arrived_at"].to_pylist() == [INSTANT]


def points_at(count=1, settings=None, **columns):
    frame = pd.DataFrame({"user_id": ["u"] * count, "x": 1, "y": 1} | columns)
    return read_frame(frame, kinds.POINTS, settings or ReadingSettings(), SHANGHAI)


@pytest.mark.parametrize(
    "columns",
    [
        {"day": "2017-08-27", "time": "0 days 18:50:00"},
        {"Date": "2017-08-27", "Time of day": "18:50"},
        {"event_date": "2017-08-27", "event_time": "18:50"},
        {"time": pd.Period("2017-08-27 18:50", "s")},
    ],
)
def test_other_names_and_types_of_date_and_time(columns):
    assert points_at(**columns).rows["time"].to_pylist() == [INSTANT]


def test_a_time_of_day_takes_the_date_that_is_named_like_it_or_asks_for_one():
    settings = ReadingSettings(columns={"points": {"time": "seen_time"}})
    found = points_at(1, settings, seen_time="18:50", seen_date="2017-08-27", date="2001-01-01")
    assert found.rows["time"].to_pylist() == [INSTANT]
    assert "name the `date`" in str(points_at(time="18:50", born="1990-01-01").reject_counts)


@pytest.mark.parametrize("time", ["2017-08-27", 1503830000000, 20170800000000])
def test_points_piled_up_at_a_round_time_are_refused(time):
    with pytest.raises(FootfallError, match="lost digits"):
        points_at(21, time=time)


def test_many_phones_may_be_seen_at_midnight():
    assert points_at(30, user_id=range(30), time="2017-08-27 00:00").rows.num_rows == 30


def test_a_date_column_does_not_mend_whole_times_that_are_out_of_order():
    visit = {"user_id": "u", "shop_id": "s", "date": "2017-08-27"}
    visit |= {"arrived_at": "2017-08-27 23:00", "left_at": "2017-08-27 01:00"}
    read = read_frame(pd.DataFrame([visit]), kinds.VISITS, ReadingSettings(), SHANGHAI)
    assert read.reject_counts == {"left_at is before arrived_at": 1}
